//! What the runs delivered, and what they asked of a person.

use flow_bench_protocol::stored::record::RunRecord;
use flow_bench_protocol::stored::score::{Check, CheckStatus, FileKind, WorkPlace, WorkPlaceKind};
use indexmap::IndexSet;

use crate::analysis::dataset::Run;
use crate::analysis::metric::{Metric, sample_of};
use crate::analysis::{Analysis, ConfigFigures};
use crate::format;
use crate::view::page::Section;
use crate::view::runs::runs_by;
use crate::view::table::{Cell, Table, Tone};
use crate::view::{figures, judged};

const MOST_CHECK_COLUMNS: usize = 40;

pub fn requirements(analysis: &Analysis) -> Section {
    let mut by_task = runs_by(analysis.data.runs.iter().filter(|run| run.is_scored()), |run| [run.task]);
    by_task.sort_keys();
    let mut requirements = by_task.values().flatten().flat_map(|run| &run.record.score.grade.requirements);
    let has_briefs = requirements.any(|check| check.told.is_some());
    let mut tables = Vec::from_iter(has_briefs.then(|| told_and_passed(analysis)));
    for (task, runs) in by_task {
        tables.push(check_grid(analysis.data.task_name(task), &runs));
    }
    let mut intro = String::from("A failing bug probe is a bug shipped.");
    if has_briefs {
        intro += " A config that asks gets told more, so a higher score may only show that it asked. What the \
                  request itself states counts as neither told nor not told.";
    }
    Section::new("requirements", "Each requirement, run by run", intro, tables)
}

fn told_and_passed(analysis: &Analysis) -> Table {
    let columns =
        ["Config", "Told", "Passed when told", "Passed when not told", "Cost per requirement passed"];
    figures::per_config(analysis, Table::new("Over all scored runs", columns), |config| {
        let runs = analysis.data.scored_runs_of(&config.id);
        let tally = |told: bool| {
            let checks = runs.iter().flat_map(|run| &run.record.score.grade.requirements);
            let checks = checks.filter(|check| check.told == Some(told));
            checks.fold((0, 0), |(passed, all), check| (passed + usize::from(has_passed(check)), all + 1))
        };
        let share = |(part, all): (usize, usize)| match all {
            0 => Cell::muted("no case"),
            _ => Cell::new(format!("{part} of {all}")),
        };
        let told = tally(true);
        let untold = tally(false);
        vec![
            share((told.1, told.1 + untold.1)),
            share(told),
            share(untold),
            figures::usd_per_requirement(config),
        ]
    })
}

fn check_grid(task: &str, runs: &[&Run]) -> Table {
    fn checks(run: &Run) -> impl Iterator<Item = &Check> {
        run.record.score.grade.requirements.iter().chain(&run.record.score.grade.probes)
    }
    let mut ids: IndexSet<_> =
        runs.iter().flat_map(|run| checks(run)).map(|check| check.id.as_str()).collect();
    let hidden = ids.len().saturating_sub(MOST_CHECK_COLUMNS);
    ids.truncate(MOST_CHECK_COLUMNS);
    let row = |run: &&Run| {
        let cell = |id: &&str| {
            checks(run)
                .find(|check| check.id == *id)
                .map_or(Cell::known(None), |check| check_cell(check, &run.record))
        };
        [Cell::run(run)].into_iter().chain(ids.iter().map(cell)).collect()
    };
    let table = Table::new(&format!("Task {}, by run", format::name(task)), ["Run"].iter().chain(&ids));
    if ids.is_empty() {
        return table;
    }
    let table = table.rows(runs.iter().map(row));
    if hidden > 0 { table.note(&format!("Each run's page has {hidden} more checks.")) } else { table }
}

pub fn has_passed(check: &Check) -> bool {
    check.status == CheckStatus::Passed
}

pub fn check_cell(check: &Check, record: &RunRecord) -> Cell {
    let cell = Cell::new(match check.status {
        CheckStatus::Passed => "✓ passed",
        CheckStatus::Failed => "✗ failed",
        CheckStatus::CouldNotLoad => "✗ could not load",
        CheckStatus::TimedOut => "✗ timed out",
    });
    let cell = cell.tone(if has_passed(check) { Tone::Good } else { Tone::Bad });
    let cell = judged::mark_of(record, Some(&check.id)).into_iter().fold(cell, Cell::detail);
    match check.told {
        Some(true) => cell.detail("told"),
        Some(false) => cell.detail("not told"),
        None => cell,
    }
}

pub fn burden(analysis: &Analysis) -> Section {
    let metrics = [Metric::Replies, Metric::WordsRead];
    let columns =
        ["Config"].into_iter().chain(metrics.map(Metric::label)).chain(["The simulated owner's cost"]);
    let table = figures::per_config(analysis, Table::new("Means per run", columns), |config| {
        let with_bar = |metric: Metric| {
            let means = analysis.configs.iter().filter_map(|config| config.estimate(metric).mean);
            let largest = means.fold(0.0, f64::max);
            figures::mean_cell(config, metric).bar(config.estimate(metric).mean, largest)
        };
        let owner = mean_of(analysis, config, |record| record.stages.owner.usd.map(|usd| usd.dollars()));
        metrics.map(with_bar).into_iter().chain([Cell::known(owner.map(format::dollars))]).collect()
    });
    let intro = "A simulated owner stood in for a person. Words are those of the agent's closing messages and of \
                 the documents that it wrote. The owner's cost and time are in no config's figures.";
    Section::new("owner", "What a person had to answer and read", intro, vec![table])
}

pub fn changes(analysis: &Analysis) -> Section {
    let metrics = [Metric::Bugs, Metric::Suite, Metric::Typecheck, Metric::TestsAdded, Metric::Files];
    let health = Table::new("Means per run", ["Config"].into_iter().chain(metrics.map(Metric::label)));
    let health = figures::per_config(analysis, health, |config| {
        metrics.map(|metric| figures::mean_cell(config, metric)).into()
    });
    let columns = ["Config", "Source", "Tests", "Documents", "Other", "Where the work was found"];
    let diff = figures::per_config(analysis, Table::new("Lines added and removed", columns), |config| {
        let kinds = [FileKind::Source, FileKind::Tests, FileKind::Documents, FileKind::Other];
        let runs = analysis.data.scored_runs_of(&config.id);
        let places = runs_by(runs, |run| run.record.score.work.as_ref().map(work_place));
        let places: Vec<_> = places.iter().map(|(place, runs)| format!("{place} ({})", runs.len())).collect();
        let places = Cell::known((!places.is_empty()).then(|| places.join("; ")));
        kinds.map(|kind| lines_of_kind(analysis, config, kind)).into_iter().chain([places]).collect()
    });
    let intro = "The suite is green only if the repository's original tests pass as well as the run's own.";
    Section::new("changes", "The code that was delivered", intro, vec![health, diff])
}

fn lines_of_kind(analysis: &Analysis, config: &ConfigFigures, kind: FileKind) -> Cell {
    let lines = |record: &RunRecord| {
        record.score.grade.diff.as_ref().map(|diff| diff.by_kind.get(&kind).copied().unwrap_or_default())
    };
    let added = mean_of(analysis, config, |record| lines(record).map(|lines| lines.added as f64));
    let removed = mean_of(analysis, config, |record| lines(record).map(|lines| lines.removed as f64));
    Cell::known(added.zip(removed).map(|(a, r)| format!("+{} / -{}", format::number(a), format::number(r))))
}

pub fn work_place(place: &WorkPlace) -> String {
    let kind = match place.kind {
        WorkPlaceKind::WorkCopy => "work copy",
        WorkPlaceKind::Worktree => "worktree",
        WorkPlaceKind::Branch => "branch",
    };
    if place.uncommitted { format!("{kind}, uncommitted") } else { kind.into() }
}

/// `None` unless every scored run has the value.
pub fn mean_of(
    analysis: &Analysis,
    config: &ConfigFigures,
    value: impl Fn(&RunRecord) -> Option<f64>,
) -> Option<f64> {
    let sample = sample_of(&analysis.data.scored_runs_of(&config.id), value);
    if sample.runs() == config.counts.scored() { sample.mean() } else { None }
}
