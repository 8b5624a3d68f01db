//! Each metric's mean, median and interval, in words.

use flow_bench_verdict::counts::RunCounts;

use super::page::Section;
use super::table::{Cell, Link, Table};
use crate::analysis::metric::Metric;
use crate::analysis::{Analysis, ConfigFigures};
use crate::format;

pub fn write(metric: Metric, value: f64) -> String {
    match metric {
        Metric::Usd | Metric::UsdCold => format::dollars(value),
        Metric::Wall => format::duration(value),
        Metric::Tokens => format::tokens(value),
        Metric::Measure(_) if !metric.is_score() => format::ratio(value),
        Metric::Measure(_)
        | Metric::Score
        | Metric::Solved
        | Metric::Suite
        | Metric::Typecheck
        | Metric::Pass
        | Metric::Precision
        | Metric::Recall
        | Metric::F1 => format::percent(value),
        Metric::Hidden
        | Metric::Bugs
        | Metric::LinesAdded
        | Metric::LinesRemoved
        | Metric::Files
        | Metric::TestsAdded
        | Metric::Replies
        | Metric::WordsRead => format::number(value),
    }
}

/// As [`write`], marked when responses broke off.
pub fn write_bounded(metric: Metric, value: f64, incomplete: bool) -> String {
    format!("{}{}", if incomplete && metric.is_metered() { "≥" } else { "" }, write(metric, value))
}

/// A config's mean, such as `4.33 of 5` or `≥$1.20`.
pub fn mean(config: &ConfigFigures, metric: Metric) -> Option<String> {
    let mean = write_bounded(metric, config.estimate(metric).mean?, config.counts.lower_bound > 0);
    if metric != Metric::Hidden {
        return Some(mean);
    }
    Some(format!("{mean} of {}", format::number(config.sample(metric).ceiling()?)))
}

/// The mean, and how many runs it lacks.
pub fn mean_cell(config: &ConfigFigures, metric: Metric) -> Cell {
    let known = config.estimate(metric).n;
    let scored = config.runs();
    let cell = Cell::known(mean(config, metric));
    if known > 0 && known < scored {
        cell.detail(format!("known for {known} of {scored} runs"))
    } else {
        cell
    }
}

/// As [`mean_cell`], with the interval as its first detail.
pub fn interval_cell(config: &ConfigFigures, metric: Metric) -> Cell {
    let estimate = config.estimate(metric);
    let mut cell = mean_cell(config, metric);
    if estimate.n > 0 {
        let interval = estimate.ci95.map(|ends| format::range(ends, |end| write(metric, end)));
        cell.details.insert(0, interval.unwrap_or("no interval".into()));
    }
    cell
}

pub fn usd_per_requirement(config: &ConfigFigures) -> Cell {
    match config.usd_per_requirement {
        Some(usd) => Cell::new(write_bounded(Metric::Usd, usd, config.counts.lower_bound > 0)),
        None if config.estimate(Metric::Score).mean == Some(0.0) => Cell::muted("none passed"),
        None => Cell::known(None),
    }
}

/// Such as `2 capped` and `1 invalid`; empty when every run completed.
pub fn setbacks(counts: &RunCounts) -> Vec<String> {
    let kinds = [
        (counts.capped, "capped"),
        (counts.failed, "failed"),
        (counts.ungraded, "ungraded"),
        (counts.invalid, "invalid"),
        (counts.infrastructure, "infrastructure"),
        (counts.cancelled, "cancelled"),
        (counts.missing, "missing"),
        (counts.saved, "saved"),
        (counts.unpriced, "unpriced"),
        (counts.unsure, "with an unsure answer"),
        (counts.resumed, "resumed"),
        (counts.went_live_early, "went live early"),
    ];
    kinds.into_iter().filter(|&(runs, _)| runs > 0).map(|(runs, kind)| format!("{runs} {kind}")).collect()
}

/// Such as `3 of 4 runs scored`.
pub fn scored(counts: &RunCounts) -> String {
    match (counts.scored(), counts.total()) {
        (1, 1) => "1 run".into(),
        (scored, total) if scored == total => format!("{scored} runs"),
        (scored, total) => format!("{scored} of {total} scored"),
    }
}

/// Such as `3 of 4 scored, 1 capped, 1 invalid`.
pub fn runs_in_brief(counts: &RunCounts) -> String {
    [vec![scored(counts)], setbacks(counts)].concat().join(", ")
}

/// A config's name, with its runs beside it.
pub fn titled(config: &ConfigFigures) -> String {
    format!("{} ({})", format::name(&config.id), runs_in_brief(&config.counts))
}

fn heading(place: usize, config: &ConfigFigures) -> Cell {
    Cell::config(place, &config.id).detail(runs_in_brief(&config.counts))
}

/// A table with a row for each config that has a scored run.
pub fn per_config(analysis: &Analysis, table: Table, cells: impl Fn(&ConfigFigures) -> Vec<Cell>) -> Table {
    let configs = analysis.configs.iter().enumerate().filter(|(_, config)| config.counts.scored() > 0);
    table.rows(configs.map(|(place, config)| [vec![heading(place, config)], cells(config)].concat()))
}

/// `more` are tables that follow each config's.
pub fn section(analysis: &Analysis, more: Vec<Table>) -> Section {
    let configs = analysis.configs.iter().filter(|config| config.counts.scored() > 0);
    let mut tables: Vec<_> =
        configs.map(|config| of_config(config.place, config, analysis.metrics().all)).collect();
    tables.extend(more);
    let intro = "Completed, capped and failed runs count; no other run is averaged in. Every task weighs the same in a \
                 mean. One run has no interval, and counts have none.";
    Section::new("figures", "Every figure, with its median and interval", intro, tables)
}

fn of_config(place: usize, config: &ConfigFigures, metrics: &[Metric]) -> Table {
    let row = |&metric: &Metric| {
        let estimate = config.estimate(metric);
        let interval = estimate.ci95.map(|ends| format::range(ends, |end| write(metric, end)));
        let median = estimate.median.map(|value| write_bounded(metric, value, config.counts.lower_bound > 0));
        vec![
            Cell::new(metric.label()),
            Cell::known(mean(config, metric)),
            Cell::known(median),
            interval.map_or_else(|| Cell::muted("none"), Cell::new),
            Cell::new(estimate.n.to_string()).link(Link::Config(place)),
        ]
    };
    Table::new(&titled(config), ["Metric", "Mean", "Median", "95% interval", "Runs"])
        .rows(metrics.iter().map(row))
}

pub fn by_task(analysis: &Analysis) -> Table {
    let tasks = analysis.data.scored_tasks();
    let questions = analysis.questions();
    let columns = ["Task", "Config", "Runs"].into_iter().chain(questions.iter().map(|metric| metric.label()));
    let table = Table::new("Means by task", columns);
    if tasks.len() < 2 {
        return table;
    }
    let mut rows = Vec::new();
    for task in tasks {
        for config in &analysis.configs {
            let Some(runs) = config.tasks.get(&task) else { continue };
            let mut row = vec![
                Cell::new(analysis.data.task_name(task)),
                Cell::config(config.place, &config.id),
                Cell::new(runs.to_string()),
            ];
            for &metric in &questions {
                let mean = config.sample(metric).on_task(task).map(|(_, mean)| mean);
                row.push(Cell::known(
                    mean.map(|mean| write_bounded(metric, mean, config.counts.lower_bound > 0)),
                ));
            }
            rows.push(row);
        }
    }
    table.rows(rows)
}
