//! The bars of a flow batch's stages and phases.

use std::collections::BTreeSet;

use flow_bench_protocol::stored::batch::Batch;

use super::stages::typical_calls;
use crate::analysis::metric::Metric;
use crate::analysis::stages::{MeanUsage, Phase, StagePart};
use crate::analysis::{Analysis, ConfigFigures};
use crate::format;
use crate::view::chart::{Bar, BarSegment, Chart, Fill, Hue, Plot, Symbol};
use crate::view::{comparisons, figures};

/// The mark is the phase's initial, or two letters where phases share one. A digit would read as a value.
pub fn fill(phase: Phase, batch: &Batch) -> Fill {
    let hue = match phase {
        Phase::StartUp | Phase::Direct => Hue::Neutral,
        Phase::Mapped(place) => Hue::Numbered(place),
        Phase::Review => Hue::Numbered(batch.phases.len()),
        Phase::Unmapped => Hue::Leftover,
    };
    let start = |phase: Phase, letters| phase.label(batch).chars().take(letters).collect::<String>();
    let mut all = (0..batch.phases.len()).map(Phase::Mapped).chain([Phase::Direct, Phase::Unmapped]);
    let is_shared = all.any(|other| other != phase && start(other, 1) == start(phase, 1));
    Fill { hue, mark: format::one_line(&start(phase, if is_shared { 2 } else { 1 })).to_uppercase() }
}

pub fn legend(phases: impl IntoIterator<Item = Phase>, batch: &Batch) -> Vec<(Symbol, String)> {
    let phases = BTreeSet::from_iter(phases).into_iter();
    phases.map(|phase| (Symbol::Fill(fill(phase, batch)), format::name(phase.label(batch)))).collect()
}

/// Cost, tokens and time.
pub fn by_stage(analysis: &Analysis) -> Vec<Chart> {
    let chart = |metric| stacked(analysis, metric, "stage", |config| config.stages.rows().collect());
    MeanUsage::METRICS.into_iter().filter_map(chart).collect()
}

/// Cost, tokens and time.
pub fn by_phase(analysis: &Analysis) -> Vec<Chart> {
    let batch = &analysis.data.batch;
    let chart = |metric| {
        stacked(analysis, metric, "phase", |config| {
            config.stages.phases.iter().map(|(&phase, part)| (phase.label(batch), phase, part)).collect()
        })
    };
    MeanUsage::METRICS.into_iter().filter_map(chart).collect()
}

fn stacked<'a>(
    analysis: &'a Analysis,
    metric: Metric,
    grouping: &str,
    parts: impl Fn(&'a ConfigFigures) -> Vec<(&'a str, Phase, &'a StagePart)>,
) -> Option<Chart> {
    let configs: Vec<_> = analysis.comparable().iter().filter(|config| config.counts.scored() > 0).collect();
    let length = |config| parts(config).iter().filter_map(|(_, _, part)| part.mean.get(metric)).sum::<f64>();
    let longest = configs.iter().map(|config| length(config)).reduce(f64::max)?;
    let bar = |config: &&'a ConfigFigures| {
        let mut end = 0.0;
        let segments = parts(config).into_iter().filter_map(|(label, phase, part)| {
            let value = part.mean.get(metric).filter(|&value| value > 0.0)?;
            let start = end;
            let length = value / longest;
            end += length;
            let value = figures::write_bounded(metric, value, config.counts.lower_bound > 0);
            Some(BarSegment {
                start,
                length,
                fill: fill(phase, &analysis.data.batch),
                label: format::name(label),
                value,
                link: if grouping == "stage" && phase != Phase::StartUp {
                    typical_calls(analysis, config, label)
                } else {
                    None
                },
            })
        });
        let mut notes = vec![figures::runs_in_brief(&config.counts)];
        if grouping == "stage" && !config.stages.absent.is_empty() {
            notes.push(format!("absent: {}", format::name(&config.stages.absent.join(", "))));
        }
        Bar {
            label: format::name(&config.id),
            total: figures::mean(config, metric).unwrap_or(format::UNKNOWN.into()),
            note: notes.join("; "),
            segments: segments.collect(),
        }
    };
    let bars: Vec<_> = configs.iter().map(bar).collect();
    let totals: Vec<_> = bars.iter().map(|bar| format!("{} {}", bar.label, bar.total)).collect();
    let phases = configs.iter().flat_map(|config| config.stages.phases.keys().copied());
    Some(Chart {
        name: format!("{}-by-{grouping}", metric.label().to_lowercase()),
        title: format!("{} by {grouping}", metric.label()),
        subtitle: format!("Mean per run{}", comparisons::on_common_tasks(analysis)),
        description: format!(
            "In all: {}. The tables by {grouping} have each part.",
            format::list(&totals, 8)
        ),
        legend: legend(phases, &analysis.data.batch),
        plot: Plot::Bars(bars),
    })
}
