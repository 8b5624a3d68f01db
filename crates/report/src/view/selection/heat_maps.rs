//! Tasks and skills against conditions, shaded by share.

use flow_bench_protocol::stored::selection::Selection;
use indexmap::IndexSet;

use crate::analysis::dataset::Run;
use crate::analysis::skills::Pooled;
use crate::analysis::{Analysis, ConfigFigures};
use crate::format;
use crate::view::page::Section;
use crate::view::table::{Cell, Link, Table};

const NO_RUNS: &str = "-";

pub fn by_task(analysis: &Analysis, selection: &Selection) -> Section {
    let data = &analysis.data;
    let cell = |config: &ConfigFigures, task: usize| {
        let runs = data.runs_on(&config.id, task);
        let graded: Vec<(&Run, bool)> =
            runs.iter().filter_map(|run| Some((run, run.record.skill_grade()?.pass))).collect();
        let telling = graded.iter().find(|(_, passed)| !passed).map(|(run, _)| *run).or(runs.first());
        let cell = share(graded.iter().filter(|(_, passed)| *passed).count(), graded.len());
        Cell { link: telling.map(|run| Link::Run(run.index)), ..cell }
    };
    let row = |task: usize| {
        let name = data.task_name(task);
        let expected = match selection.tasks.get(name).map(|task| task.expected_skills.as_slice()) {
            Some([]) => Some("(none)".into()),
            skills => skills.map(|skills| skills.join(", ")),
        };
        let cells = analysis.configs.iter().map(|config| cell(config, task));
        [Cell::new(format::name(name)), Cell::known(expected)].into_iter().chain(cells).collect()
    };
    let table = table("Per-task breakdown", &["Task", "Expected"], analysis)
        .note("Runs that passed, of those graded.")
        .rows(data.scored_tasks().into_iter().map(row));
    let intro = "A cell leads to its first run that failed, or else to its first run.";
    Section::new("tasks", "By task", intro, vec![table])
}

pub fn by_skill(analysis: &Analysis) -> Section {
    let skills: IndexSet<&String> =
        analysis.configs.iter().flat_map(|config| config.skills.by_skill.keys()).collect();
    let map = |title: &str, note: &str, wrong: fn(&Pooled) -> usize| {
        let row = |skill: &&String| {
            let cell = |config: &ConfigFigures| {
                let counts = config.skills.by_skill.get(*skill).copied().unwrap_or_default();
                share(counts.correct, counts.correct + wrong(&counts))
            };
            [Cell::new(format::name(skill))]
                .into_iter()
                .chain(analysis.configs.iter().map(cell))
                .collect::<Vec<_>>()
        };
        let rows = skills.iter().map(row).filter(|row| row.iter().any(|cell| cell.heat.is_some()));
        table(title, &["Skill"], analysis).note(note).rows(rows)
    };
    let tables = vec![
        map("Skill detection recall", "Runs that loaded it, of those that should have.", |counts| {
            counts.missing
        }),
        map("Skill detection precision", "Loads that were expected, of all but the allowed.", |counts| {
            counts.extra
        }),
    ];
    Section::new("skills", "By skill", "A dash means that there was nothing to count.", tables)
}

fn table(title: &str, first: &[&str], analysis: &Analysis) -> Table {
    Table::new(title, first.iter().copied().chain(analysis.configs.iter().map(|config| config.id.as_str())))
}

fn share(part: usize, whole: usize) -> Cell {
    if whole == 0 {
        return Cell::muted(NO_RUNS);
    }
    let share = part as f64 / whole as f64;
    Cell { heat: Some(share), ..Cell::new(format!("{} ({part}/{whole})", format::percent(share))) }
}
