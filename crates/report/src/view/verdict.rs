//! The verdicts: the comparison table, and what it would take to say more.

use std::collections::BTreeSet;

use flow_bench_protocol::text::count;

use super::figures;
use crate::analysis::comparison::{Comparison, ToTell, Verdict, Withheld};
use crate::analysis::metric::Metric;
use crate::analysis::{Analysis, ConfigFigures};
use crate::format;
use crate::view::table::Judgement;
use crate::view::{Cell, Link, Table, Tone};

const MOST_NAMES: usize = 3;

pub fn label(comparison: &Comparison) -> &'static str {
    match (comparison.verdict, comparison.metric) {
        (Ok(Verdict::Better), Metric::Usd) => "cheaper",
        (Ok(Verdict::Worse), Metric::Usd) => "dearer",
        (Ok(Verdict::Better), Metric::Wall) => "faster",
        (Ok(Verdict::Worse), Metric::Wall) => "slower",
        (Ok(Verdict::Better), _) => "better",
        (Ok(Verdict::Worse), _) => "worse",
        (Ok(Verdict::CannotTell), _) => "cannot tell",
        (Err(Withheld::Rehearsal), _) => "no verdict",
        (Err(Withheld::MostlyCapped), _) => "not ranked: capped",
        (Err(Withheld::Unpriced), _) => "no verdict: unpriced",
        (Err(Withheld::LowerBound), _) => "no verdict: lower bound",
        (Err(Withheld::NoData), _) => "no verdict: no data",
    }
}

/// Such as `3.20× (1.80× to 5.69×)` or `+0.33 (-2.1 to +2.5)`.
pub fn contrast(comparison: &Comparison) -> Option<String> {
    let write = match comparison.metric {
        Metric::Hidden => format::signed,
        Metric::F1 => format::points,
        _ => format::ratio,
    };
    let contrast = comparison.contrast?;
    let interval = contrast.interval.map_or("no interval".into(), |ends| format::range(ends, write));
    Some(format!("{} ({interval})", write(contrast.value)))
}

pub fn reason(withheld: Withheld) -> &'static str {
    match withheld {
        Withheld::Rehearsal => "this is a rehearsal",
        Withheld::MostlyCapped => "most runs of a config were capped",
        Withheld::Unpriced => "some runs have no price",
        Withheld::LowerBound => "the lower cost is only a lower bound",
        Withheld::NoData => "there are no figures to compare",
    }
}

pub fn scope(analysis: &Analysis) -> String {
    let data = &analysis.data;
    let configs = data.configs.iter().filter_map(|id| data.batch.lock.configs.get(id));
    let models = Vec::from_iter(configs.map(|config| format::name(&config.model)).collect::<BTreeSet<_>>());
    let models =
        if analysis.rehearsal { "the scripted model".into() } else { format::list(&models, MOST_NAMES) };
    match runs_and_tasks(analysis) {
        runs if data.scored_tasks().is_empty() => format!("{runs}."),
        runs => format!("{runs}, with {models}. The figures say nothing about other tasks."),
    }
}

/// Such as `9 of 10 runs scored, on 1 task`.
pub fn runs_and_tasks(analysis: &Analysis) -> String {
    let data = &analysis.data;
    let scored: usize = analysis.configs.iter().map(|config| config.counts.scored()).sum();
    let runs = format!("{scored} of {} scored", count(data.runs.len() + data.missing.len(), "run"));
    match data.scored_tasks().len() {
        0 => runs,
        tasks => format!("{runs}, on {}", count(tasks, "task")),
    }
}

pub fn summary(analysis: &Analysis) -> Table {
    let compared = analysis.data.metrics().compared;
    let row = |(place, config): (usize, &ConfigFigures)| {
        let mut name = Cell::config(place, &config.id);
        if place == 0 && analysis.baseline().is_some() {
            name = name.detail("baseline");
        }
        let runs = Cell::new(figures::scored(&config.counts));
        let runs = figures::setbacks(&config.counts).into_iter().fold(runs, Cell::detail);
        let figures = compared.iter().map(|&metric| figure(config, metric).link(Link::Config(place)));
        [name, runs].into_iter().chain(figures).collect()
    };
    let mut note = String::from("Means per run, with 95% intervals.");
    if let Some(baseline) = analysis.baseline().filter(|_| !analysis.challengers().is_empty()) {
        note += &format!(
            " Differences and ratios are against {}. {}",
            format::name(&baseline.id),
            about_intervals(analysis)
        );
    }
    let columns = ["Config", "Runs"].into_iter().chain(compared.iter().map(|metric| metric.label()));
    Table::new("Comparison", columns).note(&note).rows(analysis.configs.iter().enumerate().map(row))
}

pub fn about_intervals(analysis: &Analysis) -> String {
    let intervals = match analysis.comparisons {
        1 => "The interval is at 95%.".into(),
        all => format!("Their intervals are widened to hold for all {all} comparisons at once."),
    };
    intervals + if analysis.rehearsal { " A rehearsal gets no verdicts." } else { "" }
}

fn figure(config: &ConfigFigures, metric: Metric) -> Cell {
    let mut cell = figures::interval_cell(config, metric);
    if metric == Metric::Usd && config.usd_per_requirement.is_some() {
        cell = cell.detail(format!("{} per requirement", figures::usd_per_requirement(config).text));
    }
    Cell { verdict: config.comparison(metric).map(judgement), ..cell }
}

pub fn judgement(comparison: &Comparison) -> Judgement {
    Judgement {
        label: (comparison.verdict != Err(Withheld::Rehearsal)).then(|| label(comparison)),
        tone: match comparison.verdict {
            Ok(Verdict::Better) => Tone::Good,
            Ok(Verdict::Worse) => Tone::Bad,
            Ok(Verdict::CannotTell) => Tone::Plain,
            Err(_) => Tone::Muted,
        },
        contrast: contrast(comparison),
    }
}

pub fn gap(metric: Metric, plan: &ToTell) -> String {
    match format::number(plan.gap) {
        _ if metric == Metric::F1 => format!("{:.0} points", plan.gap * 100.0),
        _ if metric != Metric::Hidden => format::ratio(plan.gap),
        one if one == "1" => "1 requirement".into(),
        gap => format!("{gap} requirements"),
    }
}

pub fn to_tell(analysis: &Analysis) -> Table {
    let rows = analysis.configs.iter().enumerate().flat_map(|(place, config)| {
        config.against_baseline.iter().filter_map(move |comparison| {
            let plan = comparison.to_tell?;
            Some(vec![
                Cell::config(place, &config.id),
                Cell::new(comparison.metric.label()),
                Cell::new(gap(comparison.metric, &plan)),
                Cell::new(plan.repeat.to_string()),
                Cell::new(format::whole(plan.more_runs as f64)),
                Cell::known(plan.more_usd.map(|usd| format!("about {}", format::rough_dollars(usd)))),
            ])
        })
    });
    let columns = ["Config", "Metric", "To detect a gap of", "Set --repeat to", "More runs", "More spend"];
    let note = "A rough plan for four chances in five, from the gap and the spread seen so far. It counts runs \
                of the config and of the baseline.";
    let can_grow = !analysis.data.is_imported() && analysis.data.batch.derived.is_none();
    let growing =
        if can_grow { " A higher --repeat with the same --out adds only the new runs." } else { "" };
    Table::new("What it would take to tell", columns).note(&format!("{note}{growing}")).rows(rows)
}
