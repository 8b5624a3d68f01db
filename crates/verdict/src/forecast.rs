//! What planned runs are likely to cost, how long they will take, and what they will be able to show.

use std::collections::{BTreeMap, HashMap};

use flow_bench_protocol::stored::batch::{Batch, PlannedRun, WorthRule};
use flow_bench_protocol::stored::usage::Usd;
use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::Serialize;

use crate::dataset::{Dataset, Run};
use crate::metric::{Metric, MetricSet};
use crate::stats::{Claim, Paired, Scale, Spread, alpha_each, nominal_levels, smallest_gap};
use crate::{forks, growth};

pub struct Design<'a> {
    /// With all its planned runs, made or not.
    pub batch: &'a Batch,
    /// The runs that are still to make.
    pub to_run: &'a [PlannedRun],
    /// What is left of it.
    pub budget: Option<Usd>,
    /// How many runs are made at once.
    pub parallel: usize,
}

/// Null always means unknown, never zero.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Forecast {
    /// The earlier runs that it goes by. A rehearsal has none.
    pub earlier_runs: usize,
    /// With the owner. Null when no config has an earlier run with a price.
    pub expected_usd: Option<f64>,
    /// The agents' and the owner's time, over the runs that are made at once. Set-up and grading come on top.
    pub expected_s: Option<f64>,
    /// The configs without an earlier cost. With any, the expected figures are a lower bound.
    pub unknown_configs: Vec<String>,
    /// What is left of the budget.
    pub budget_usd: Option<Usd>,
    /// Null without a budget, or when what is known of the cost does not decide it.
    pub budget_lasts: Option<bool>,
    /// Null when no config is compared with a baseline.
    pub smallest_gaps: Option<SmallestGaps>,
    pub worth: Option<WorthRule>,
}

/// What the design would show four times in five, for the config with the most runs.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct SmallestGaps {
    pub claim: Claim,
    pub tasks: usize,
    pub repeats: u32,
    /// A difference, from 0 to 1. Null when none could be shown.
    pub score: Option<f64>,
    /// A ratio. Null when none could be shown.
    pub usd: Option<f64>,
    /// Whether the spread is that of the earlier runs, and not a typical one.
    pub from_earlier_runs: bool,
}

pub fn forecast(design: &Design<'_>, mut datasets: Vec<Dataset>) -> Forecast {
    datasets.retain(|data| !data.is_rehearsal());
    let runs: Vec<_> = datasets.iter().flat_map(|data| &data.runs).filter(|run| run.is_scored()).collect();

    let usd = Means::of(&runs, |run| run.price().map(Usd::dollars).or(Metric::Usd.of(run)));
    let time = Means::of(&runs, |run| Some(Metric::Wall.of(run)? + run.record.stages.owner.wall_s));
    let expected_usd = usd.expected(design.to_run);
    let unknown: IndexSet<_> =
        design.to_run.iter().filter(|run| usd.of_run(run).is_none()).map(|run| &run.config).collect();
    let budget_lasts = match expected_usd.zip(design.budget) {
        Some((expected, budget)) if expected > budget.dollars() => Some(false),
        Some(_) if unknown.is_empty() => Some(true),
        _ => None,
    };
    let at_once = design.parallel.min(design.to_run.len()).max(1);
    Forecast {
        earlier_runs: runs.len(),
        expected_usd,
        expected_s: time.expected(design.to_run).map(|seconds| seconds / at_once as f64),
        unknown_configs: unknown.into_iter().cloned().collect(),
        budget_usd: design.budget,
        budget_lasts,
        smallest_gaps: smallest_gaps(design.batch, &datasets),
        worth: design.batch.worth,
    }
}

/// An amount's mean in earlier runs, by config and task.
struct Means<'a>(HashMap<&'a str, BTreeMap<&'a str, f64>>);

impl<'a> Means<'a> {
    fn of(runs: &[&'a Run], amount: impl Fn(&Run) -> Option<f64>) -> Self {
        let mut values = HashMap::<_, Vec<f64>>::new();
        for run in runs {
            if let Some(value) = amount(run) {
                values.entry((run.record.config.as_str(), run.record.task.as_str())).or_default().push(value);
            }
        }
        let mut means = HashMap::<_, BTreeMap<_, _>>::new();
        for ((config, task), values) in values {
            means.entry(config).or_default().insert(task, values.iter().sum::<f64>() / values.len() as f64);
        }
        Self(means)
    }

    /// The mean of the run's config on the same task, or else over the tasks that it has run.
    fn of_run(&self, run: &PlannedRun) -> Option<f64> {
        let by_task = self.0.get(run.config.as_str())?;
        match by_task.get(run.task.as_str()) {
            Some(&mean) => Some(mean),
            None => Some(by_task.values().sum::<f64>() / by_task.len() as f64),
        }
    }

    /// The sum over the runs for which anything is known.
    fn expected(&self, runs: &[PlannedRun]) -> Option<f64> {
        if runs.is_empty() {
            return Some(0.0);
        }
        runs.iter().filter_map(|run| self.of_run(run)).reduce(|sum, each| sum + each)
    }
}

fn smallest_gaps(batch: &Batch, earlier: &[Dataset]) -> Option<SmallestGaps> {
    let mut planned = BTreeMap::<&str, BTreeMap<&str, u32>>::new();
    for run in &batch.runs {
        *planned.entry(&run.config).or_default().entry(&run.task).or_default() += 1;
    }
    let baseline = forks::planned_baseline(batch)?;
    let baseline = baseline.as_str();
    let theirs = planned.remove(baseline)?;
    // For each other config: the tasks that both have, and the fewest runs that either has of one.
    let size = |ours: &BTreeMap<&str, u32>| {
        let shared: Vec<_> =
            ours.iter().filter_map(|(task, runs)| Some(*runs.min(theirs.get(task)?))).collect();
        Some((shared.len(), *shared.iter().min()?))
    };
    let (tasks, repeats) = planned.values().filter_map(size).max()?;

    let contenders = planned.values().filter(|tasks| tasks.values().sum::<u32>() > 1).count();
    let earlier_looks =
        planned.keys().map(|config| growth::earlier_looks(batch, [config, baseline])).max()?;
    let mut alpha = growth::level_after(earlier_looks, alpha_each(contenders));
    if let Some(looks) = &batch.looks {
        alpha = *nominal_levels(&looks.fractions(), alpha).last()?;
    }
    let of_score = widest_spread(earlier, Scale::Score);
    let of_usd = widest_spread(earlier, Scale::Amount);
    let gap = |scale, spread: Option<Spread>| {
        smallest_gap(scale, spread.unwrap_or(Spread::typical(scale)), tasks, repeats, alpha)
    };
    Some(SmallestGaps {
        claim: Claim::widest(tasks),
        tasks,
        repeats,
        score: gap(Scale::Score, of_score),
        usd: gap(Scale::Amount, of_usd),
        from_earlier_runs: of_score.is_some() || of_usd.is_some(),
    })
}

/// Of all the earlier comparisons, so that the forecast does not promise too much.
fn widest_spread(earlier: &[Dataset], scale: Scale) -> Option<Spread> {
    let mut spreads = Vec::new();
    for data in earlier {
        let metric = if scale == Scale::Score { MetricSet::of(data.kind()).score } else { Metric::Usd };
        let sample = |place: usize| metric.sample(&data.scored_runs_of(&data.configs[place]));
        let spread =
            |place: usize| Spread::of(&Paired::of(&sample(place), &sample(data.baseline_of(place)?))?, scale);
        spreads.extend((0..data.configs.len()).filter_map(spread));
    }
    let total = |spread: &Spread| spread.of_effect + 2.0 * spread.of_run;
    spreads.into_iter().max_by(|ours, theirs| total(ours).total_cmp(&total(theirs)))
}
