//! Each config's cost against its score.

use flow_bench_protocol::stored::score::Tally;

use crate::analysis::dataset::Run;
use crate::analysis::metric::Metric;
use crate::analysis::{Analysis, ConfigFigures};
use crate::format;
use crate::view::chart::{Axis, Chart, Dot, Plot, Scatter, Series, Symbol};
use crate::view::table::Link;
use crate::view::{comparisons, figures, runs};

/// More runs than this would bury the means, and the dearest would squeeze them into a corner.
const MOST_DOTS: usize = 60;

pub fn cost_against_score(analysis: &Analysis) -> Option<Chart> {
    let configs = analysis.comparable();
    let runs_of = |config: &ConfigFigures| {
        let mut runs = analysis.data.scored_runs_of(&config.id);
        runs.retain(|run| config.tasks.contains_key(&run.task));
        runs
    };
    let all_runs: Vec<_> = configs.iter().flat_map(runs_of).collect();
    let points: Vec<_> = all_runs.iter().filter_map(|run| point(run)).collect();
    let has_dots = points.len() <= MOST_DOTS;
    let means = configs.iter().filter_map(mean_point);
    let dearest =
        means.chain(points.iter().copied().filter(|_| has_dots)).map(|(usd, _)| usd).reduce(f64::max)?;
    // The axis makes room for the intervals, unless that would squeeze the rest into a corner.
    let highs = configs.iter().filter_map(|config| Some(config.estimate(Metric::Usd).ci95?[1]));
    let (x, widest) = Axis::dollars("Cost per run", highs.fold(dearest, f64::max).min(1.5 * dearest));

    let mut series = Vec::new();
    let mut legend = Vec::new();
    for config in configs {
        let Some(mean) = mean_dot(config, analysis.quality, widest) else { continue };
        let runs = if has_dots && config.runs() > 1 { runs_of(config) } else { Vec::new() };
        legend.push((Symbol::Marker(config.place), figures::titled(config)));
        series.push(Series {
            marker: config.place,
            label: format::name(&config.id),
            mean,
            dots: runs.into_iter().filter_map(|run| dot(run, analysis.quality, widest)).collect(),
            path: Vec::new(),
            x_interval: config.estimate(Metric::Usd).ci95.map(|ends| ends.map(|end| (end / widest).min(1.0))),
            y_interval: config.estimate(Metric::Score).ci95,
        });
    }
    let mut subtitle = format!("Means{}, with 95% intervals", comparisons::on_common_tasks(analysis));
    if has_dots {
        subtitle += "; a small mark is one run";
    }
    subtitle += ". Up and left is better";
    if points.len() < all_runs.len() {
        subtitle += &format!(". Not shown: {} without a cost or a score", all_runs.len() - points.len());
    }
    Some(Chart {
        name: "cost-against-score".into(),
        title: "Cost against score".into(),
        subtitle,
        description: "Each config's cost and score. The comparison has the same values.".into(),
        legend,
        plot: Plot::Scatter(Scatter { x, y: score_axis(analysis), series }),
    })
}

/// In requirements, where every task has the same few.
pub fn score_axis(analysis: &Analysis) -> Axis {
    let scored = analysis.data.runs.iter().filter(|run| run.is_scored());
    match scored.filter_map(|run| run.record.score.grade.hidden).next() {
        Some(Tally { total: total @ 1..=10, .. }) if analysis.quality == Metric::Hidden => Axis {
            title: Metric::Hidden.label().into(),
            ticks: (0..=total).map(|n| (f64::from(n) / f64::from(total), n.to_string())).collect(),
        },
        _ => Axis::percent(analysis.quality.label()),
    }
}

/// A run's cost and score.
fn point(run: &Run) -> Option<(f64, f64)> {
    Metric::Usd.of(run).zip(Metric::Score.of(run))
}

fn mean_point(config: &ConfigFigures) -> Option<(f64, f64)> {
    config.estimate(Metric::Usd).mean.zip(config.estimate(Metric::Score).mean)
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
    let (usd, score) = mean_point(config)?;
    let means = [figures::mean(config, Metric::Usd)?, figures::mean(config, quality)?];
    Some(Dot {
        x: (usd / widest).min(1.0),
        y: score,
        title: format!("{}, mean: {}", format::name(&config.id), means.join(", ")),
        link: Some(Link::Config(config.place)),
    })
}
