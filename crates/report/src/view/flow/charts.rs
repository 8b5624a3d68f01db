//! The bars of a flow batch's stages and phases.

use super::fills::Fills;
use super::stages::typical_calls;
use crate::analysis::metric::Metric;
use crate::analysis::stages::{MeanUsage, Phase, StagePart};
use crate::analysis::{Analysis, ConfigFigures};
use crate::format;
use crate::view::chart::{Bar, BarSegment, Chart, Plot};
use crate::view::{comparisons, figures};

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
    let fills = if grouping == "stage" { Fills::by_stage(analysis) } else { Fills::by_phase(analysis) };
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
                fill: fills.of(label, phase),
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
    let shown = configs.iter().flat_map(|config| parts(config)).map(|(label, phase, _)| (label, phase));
    Some(Chart {
        name: format!("{}-by-{grouping}", metric.label().to_lowercase()),
        title: format!("{} by {grouping}", metric.label()),
        subtitle: format!("Mean per run{}", comparisons::on_common_tasks(analysis)),
        description: format!(
            "In all: {}. The tables by {grouping} have each part.",
            format::list(&totals, 8)
        ),
        legend: fills.legend(shown),
        plot: Plot::Bars(bars),
    })
}
