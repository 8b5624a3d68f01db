//! Where each config did better than the baseline, and where worse: by task or, with one task, by requirement.

use indexmap::IndexSet;

use super::delivery::has_passed;
use crate::analysis::dataset::Run;
use crate::analysis::metric::Metric;
use crate::analysis::{Analysis, ConfigFigures};
use crate::format;
use crate::view::page::Section;
use crate::view::table::{Cell, Link, Table};
use crate::view::{figures, judged};

/// Means of the same scores in another order can differ in their last bit.
const SAME: f64 = 1e-9;
const MOST_CELLS_PER_FIGURE: usize = 5;

pub fn section(analysis: &Analysis) -> Section {
    let configs: Vec<_> = analysis.configs.iter().filter(|config| config.counts.scored() > 0).collect();
    let tasks = analysis.data.scored_tasks();
    let table = match tasks[..] {
        _ if configs.len() < 2 => Table::default(),
        [only] => by_requirement(analysis, &configs, only),
        _ if is_mostly_empty(&configs, tasks.len()) => Table::default(),
        _ => by_task(analysis, &configs, &tasks),
    };
    let table = match judged::labels(analysis) {
        Some(labels) => table.note(&format!("Checks in plain words are {labels}.")),
        None => table,
    };
    let intro = "A cell rests on few runs, so it shows where to look, and is no verdict. In a browser, it is green \
                 above the baseline and red below it, and leads to the run that did worst.";
    Section::new("tasks", "Where each config helped, and where it hurt", intro, vec![table]).leading("Tasks")
}

/// Such a map would grow with tasks times configs, and not with the runs. “Means by task” has the same figures.
fn is_mostly_empty(configs: &[&ConfigFigures], tasks: usize) -> bool {
    let filled: usize = configs.iter().map(|config| config.tasks.len()).sum();
    tasks * configs.len() > MOST_CELLS_PER_FIGURE * filled
}

fn table(title: &str, first: &str, configs: &[&ConfigFigures]) -> Table {
    Table::new(title, [first].into_iter().chain(configs.iter().map(|config| config.id.as_str())))
}

fn by_task(analysis: &Analysis, configs: &[&ConfigFigures], tasks: &[usize]) -> Table {
    let row = |&task: &usize| {
        let cells = configs.iter().map(|config| task_cell(analysis, config, task));
        [Cell::new(format::name(analysis.data.task_name(task)))].into_iter().chain(cells).collect()
    };
    let mut rows: Vec<Vec<Cell>> = tasks.iter().map(row).collect();
    // The page shortens a long map, which would hide the few tasks that differ.
    rows.sort_by_key(|row| !row.iter().filter_map(|cell| cell.shift).any(|shift| shift.abs() > SAME));
    let table = table("Score and cost by task", "Task", configs)
        .note("Means per run, with the points gained or lost against the baseline, or a fork's parent.")
        .rows(rows);
    if analysis.baseline().is_none() {
        return table;
    }
    let tally = |column: usize| {
        let shifts = || table.rows.iter().filter_map(|row| row[column].shift);
        match [
            shifts().filter(|&shift| shift > SAME).count(),
            shifts().filter(|&shift| shift < -SAME).count(),
        ] {
            _ if configs[column - 1].baseline.is_none() => Cell::muted("baseline"),
            [up, down] => Cell::new(format!("{up} up, {down} down")),
        }
    };
    let total = [Cell::new("All tasks")].into_iter().chain((1..=configs.len()).map(tally)).collect();
    table.total(total)
}

fn task_cell(analysis: &Analysis, config: &ConfigFigures, task: usize) -> Cell {
    let mean = |config: &ConfigFigures, metric| config.sample(metric).on_task(task).map(|(_, mean)| mean);
    let runs = analysis.data.runs_on(&config.id, task);
    let worst =
        runs.iter().filter_map(|run| Some((run, Metric::Score.of(run)?))).min_by(|a, b| a.1.total_cmp(&b.1));
    let link = worst.map(|(run, _)| run).or(runs.first()).map(|run| Link::Run(run.index));
    let Some(score) = mean(config, Metric::Score) else {
        return Cell { link, ..Cell::muted(if runs.is_empty() { "not run" } else { "no score" }) };
    };
    let shift =
        analysis.baseline_of(config).and_then(|baseline| Some(score - mean(baseline, Metric::Score)?));
    let mut text = format::percent(score);
    if let Some(shift) = shift.filter(|shift| shift.abs() > SAME) {
        text += &format!(" ({})", points(shift));
    }
    let cost = mean(config, Metric::Usd)
        .map(|usd| figures::write_bounded(Metric::Usd, usd, config.counts.lower_bound > 0));
    cost.into_iter().fold(Cell { link, shift: Some(shift.unwrap_or(0.0)), ..Cell::new(text) }, Cell::detail)
}

/// Whole, like the score beside it, unless that would be none.
fn points(shift: f64) -> String {
    if shift.abs() < 0.01 { format::points(shift) } else { format!("{:+.0}", shift * 100.0) }
}

fn by_requirement(analysis: &Analysis, configs: &[&ConfigFigures], task: usize) -> Table {
    let runs_of =
        |config: &ConfigFigures| analysis.data.runs_on(&config.id, task).iter().filter(|run| run.is_scored());
    let checks = configs
        .iter()
        .flat_map(|config| runs_of(config))
        .flat_map(|run| &run.record.score.grade.requirements);
    let ids: IndexSet<&str> = checks.map(|check| check.id.as_str()).collect();
    let results = |config: &ConfigFigures, id: &str| -> Vec<(&Run, bool)> {
        let passed = |run: &Run| {
            run.record.score.grade.requirements.iter().find(|check| check.id == id).map(has_passed)
        };
        runs_of(config).filter_map(|run| Some((run, passed(run)?))).collect()
    };
    let passes = |results: &[(&Run, bool)]| results.iter().filter(|(_, passed)| *passed).count();
    let share = |results: &[(&Run, bool)]| {
        (!results.is_empty()).then(|| passes(results) as f64 / results.len() as f64)
    };
    let cell = |config: &ConfigFigures, id: &str| {
        let ours = results(config, id);
        let Some((worst, _)) = ours.iter().min_by_key(|(_, passed)| *passed) else {
            return Cell::known(None);
        };
        let theirs = analysis.baseline_of(config).and_then(|baseline| share(&results(baseline, id)));
        let shift = share(&ours).zip(theirs).map_or(0.0, |(ours, theirs)| ours - theirs);
        Cell {
            shift: Some(shift),
            ..Cell::new(format!("{} of {}", passes(&ours), ours.len())).link(Link::Run(worst.index))
        }
    };
    let row = |id: &&str| {
        [Cell::new(id)].into_iter().chain(configs.iter().map(|config| cell(config, id))).collect()
    };
    table("Runs that passed each requirement", "Requirement", configs).rows(ids.iter().map(row))
}
