//! The charts of a selection batch.

use crate::analysis::metric::Metric;
use crate::analysis::{Analysis, ConfigFigures};
use crate::format;
use crate::view::chart::{Axis, Chart, Heat, Interval, Intervals, Plot};
use crate::view::table::Table;
use crate::view::{comparisons, figures};

pub fn f1(analysis: &Analysis) -> Option<Chart> {
    let row = |config: &ConfigFigures| {
        let estimate = config.estimate(Metric::F1);
        let range = estimate.ci95.map_or("no interval".into(), |ends| format::range(ends, format::percent));
        Some(Interval {
            label: format::name(&config.id),
            value: format::percent(estimate.mean?),
            note: format!("{range}, {}", figures::runs_in_brief(&config.counts)),
            marker: marker(analysis, config),
            at: estimate.mean?,
            ends: estimate.ci95,
        })
    };
    let plot = Intervals {
        axis: Axis::percent("F1 of the skills loaded"),
        reference: None,
        rows: analysis.comparable().iter().filter_map(row).collect(),
    };
    chart(
        "f1-by-condition",
        "F1 by condition",
        &format!("Mean and 95% interval{}", comparisons::on_common_tasks(analysis)),
        plot,
    )
}

pub fn hint_effect(analysis: &Analysis) -> Option<Chart> {
    let effects = super::hints::hint_pairs(analysis).into_iter().filter_map(|(hinted, plain)| {
        let comparison = &hinted.comparison(Metric::F1)?.these_tasks;
        Some((plain, comparison, comparison.contrast?))
    });
    let effects: Vec<_> = effects.collect();
    let ends = effects.iter().flat_map(|(.., contrast)| contrast.interval.unwrap_or([contrast.value; 2]));
    let reach = (ends.map(f64::abs).fold(0.1, f64::max) * 5.0).ceil() / 5.0;
    let share = |difference: f64| 0.5 + difference / (2.0 * reach);
    let rows = effects.iter().map(|(plain, comparison, contrast)| {
        let range =
            contrast.interval.map_or("no interval".into(), |ends| format::range(ends, format::points));
        let notes: Vec<_> =
            comparisons::chip(Metric::F1, comparison).label.into_iter().chain([&*range]).collect();
        Interval {
            label: format::name(&plain.id),
            value: format::points(contrast.value),
            note: notes.join(", "),
            marker: marker(analysis, plain),
            at: share(contrast.value),
            ends: contrast.interval.map(|ends| ends.map(share)),
        }
    });
    let tick = |step: f64| (share(step * reach), format::signed((step * reach * 100.0).round()));
    let plot = Intervals {
        axis: Axis {
            title: "Points of F1 gained with a hint".into(),
            ticks: [-1.0, -0.5, 0.0, 0.5, 1.0].map(tick).into(),
        },
        reference: Some(0.5),
        rows: rows.collect(),
    };
    chart("hint-effect", "The hint's effect", "Paired by task; an interval across 0 cannot tell", plot)
}

/// The last columns of `table`, which are the conditions', as a picture.
pub fn heat_map(name: &str, table: &Table) -> Chart {
    let skipped = if name == "pass-by-task" { 2 } else { 1 };
    let rows = table.rows.iter().filter_map(|row| {
        let cells = row.iter().skip(skipped).map(|cell| (cell.heat, cell.text.clone()));
        Some((row.first()?.text.clone(), cells.collect()))
    });
    Chart {
        name: name.into(),
        title: table.title.clone(),
        subtitle: table.note.clone(),
        description: "A heat map. results.md has the same figures as a table.".into(),
        legend: Vec::new(),
        plot: Plot::Heat(Heat {
            columns: table.columns.iter().skip(skipped).cloned().collect(),
            rows: rows.collect(),
        }),
    }
}

/// A condition and its twin with hints share one.
fn marker(analysis: &Analysis, config: &ConfigFigures) -> usize {
    let place = config.baseline.unwrap_or(config.place);
    1 + analysis.configs.iter().take(place).filter(|earlier| earlier.baseline.is_none()).count()
}

fn chart(name: &str, title: &str, subtitle: &str, plot: Intervals) -> Option<Chart> {
    let said: Vec<_> =
        plot.rows.iter().map(|row| format!("{}: {} ({}).", row.label, row.value, row.note)).collect();
    (!said.is_empty()).then(|| Chart {
        name: name.into(),
        title: title.into(),
        subtitle: subtitle.into(),
        description: said.join(" "),
        legend: Vec::new(),
        plot: Plot::Intervals(plot),
    })
}
