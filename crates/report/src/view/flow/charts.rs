//! The charts of a flow batch.

use std::collections::BTreeSet;

use flow_bench_protocol::batch::Batch;
use flow_bench_protocol::score::Tally;

use crate::analysis::dataset::Run;
use crate::analysis::metric::Metric;
use crate::analysis::stages::{MeanUsage, Part, Phase};
use crate::analysis::{Analysis, ConfigFigures};
use crate::format;
use crate::view::chart::{
    Axis, Bar, Chart, Dot, Fill, Hue, Plot, Scatter, Segment, Series, Symbol, round_steps,
};
use crate::view::table::Link;
use crate::view::{comparisons, figures, runs};

/// The mark is the phase's initial, or two letters where phases share one. A digit would read as a value.
pub fn fill(phase: Phase, batch: &Batch) -> Fill {
    let hue = match phase {
        Phase::Direct => Hue::Neutral,
        Phase::Mapped(place) => Hue::Numbered(place),
        Phase::Unmapped => Hue::Leftover,
    };
    let start = |phase: Phase, letters| phase.label(batch).chars().take(letters).collect::<String>();
    let all = (0..batch.phases.len()).map(Phase::Mapped).chain([Phase::Direct, Phase::Unmapped]);
    let is_shared = all.filter(|&other| start(other, 1) == start(phase, 1)).count() > 1;
    Fill { hue, mark: format::one_line(&start(phase, if is_shared { 2 } else { 1 })).to_uppercase() }
}

pub fn legend(phases: impl IntoIterator<Item = Phase>, batch: &Batch) -> Vec<(Symbol, String)> {
    let phases = BTreeSet::from_iter(phases).into_iter();
    phases.map(|phase| (Symbol::Fill(fill(phase, batch)), format::name(phase.label(batch)))).collect()
}

/// Cost, tokens and time.
pub fn by_stage(analysis: &Analysis) -> Vec<Chart> {
    let chart = |metric| {
        stacked(analysis, metric, "stage", |config| {
            config.stages.stages.iter().map(|(name, phase, part)| (name.as_str(), *phase, part)).collect()
        })
    };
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
    parts: impl Fn(&'a ConfigFigures) -> Vec<(&'a str, Phase, &'a Part)>,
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
            Some(Segment {
                start,
                length,
                fill: fill(phase, &analysis.data.batch),
                label: format::name(label),
                value,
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

pub fn cost_against_score(analysis: &Analysis) -> Option<Chart> {
    let configs = analysis.comparable();
    let runs_of = |config: &ConfigFigures| {
        let mut runs = analysis.data.scored_runs_of(&config.id);
        runs.retain(|run| config.tasks.contains_key(&run.task));
        runs
    };
    let all_runs: Vec<_> = configs.iter().flat_map(runs_of).collect();
    let points: Vec<_> = all_runs.iter().filter_map(|run| point(run)).collect();
    let dearest = points.iter().map(|&(usd, _)| usd).reduce(f64::max)?;
    // The axis makes room for the intervals, unless that would squeeze the runs into a corner.
    let highs = configs.iter().filter_map(|config| Some(config.estimate(Metric::Usd).ci95?[1]));
    let x_steps = round_steps(highs.fold(dearest, f64::max).min(1.5 * dearest), 0.0001);
    let widest = *x_steps.last()?;
    let y_ticks = match all_runs.iter().find_map(|run| run.record.score.grade.hidden) {
        Some(Tally { total: total @ 1..=10, .. }) if analysis.quality == Metric::Hidden => {
            (0..=total).map(|n| (f64::from(n) / f64::from(total), n.to_string())).collect()
        }
        _ => [0.0, 0.25, 0.5, 0.75, 1.0].map(|share| (share, format::percent(share))).into(),
    };

    let mut series = Vec::new();
    let mut legend = Vec::new();
    for config in configs {
        let dots: Vec<_> =
            runs_of(config).into_iter().filter_map(|run| dot(run, analysis.quality, widest)).collect();
        if dots.is_empty() {
            continue;
        }
        legend.push((Symbol::Marker(config.place), figures::titled(config)));
        series.push(Series {
            marker: config.place,
            mean: if dots.len() > 1 { mean_dot(config, analysis.quality, widest) } else { None },
            dots,
            x_interval: config.estimate(Metric::Usd).ci95.map(|ends| ends.map(|end| (end / widest).min(1.0))),
            y_interval: config.estimate(Metric::Score).ci95,
        });
    }
    let mut subtitle =
        format!("Each run{}, and each mean with its 95% intervals", comparisons::on_common_tasks(analysis));
    if points.len() < all_runs.len() {
        subtitle += &format!(". Not shown: {} without a cost or a score", all_runs.len() - points.len());
    }
    let x_ticks = x_steps.iter().map(|&usd| (usd / widest, round_dollars(usd))).collect();
    Some(Chart {
        name: "cost-against-score".into(),
        title: "Cost against score".into(),
        subtitle,
        description: "Each run's cost and score. The tables of runs have the same values.".into(),
        legend,
        plot: Plot::Scatter(Scatter {
            x: Axis { title: "Cost per run".into(), ticks: x_ticks },
            y: Axis { title: analysis.quality.label().into(), ticks: y_ticks },
            series,
        }),
    })
}

/// A run's cost and score.
fn point(run: &Run) -> Option<(f64, f64)> {
    Metric::Usd.of(run).zip(Metric::Score.of(run))
}

fn dot(run: &Run, quality: Metric, widest: f64) -> Option<Dot> {
    let (usd, score) = point(run)?;
    let [cost, passed] = [Metric::Usd, quality].map(|metric| runs::value(run, metric).text);
    Some(Dot {
        x: usd / widest,
        y: score,
        title: format!("{}: {cost}, {passed}, {}", format::name(&run.record.name), run.record.outcome),
        link: Some(Link::Run(run.index)),
    })
}

fn mean_dot(config: &ConfigFigures, quality: Metric, widest: f64) -> Option<Dot> {
    let means = [figures::mean(config, Metric::Usd)?, figures::mean(config, quality)?];
    Some(Dot {
        x: (config.estimate(Metric::Usd).mean? / widest).min(1.0),
        y: config.estimate(Metric::Score).mean?,
        title: format!("{}, mean: {}", format::name(&config.id), means.join(", ")),
        link: None,
    })
}

fn round_dollars(usd: f64) -> String {
    let exact = format!("${usd:.4}");
    let cents = exact.strip_suffix("00").or(exact.strip_suffix('0')).unwrap_or(&exact);
    cents.strip_suffix(".00").unwrap_or(cents).into()
}
