//! The figures of a flow batch. Every output takes its numbers from here.

pub mod comparison;
pub mod metric;
pub mod stages;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use flow_bench_protocol::batch::RESULTS_LOG;

use self::comparison::Comparison;
use self::metric::Metric;
use self::stages::StageFigures;
use crate::error::ReportError;
use crate::roster::{Roster, Run, RunCounts};
use crate::spend::Spend;
use crate::stats::{Estimate, Sample};

pub struct Analysis {
    pub roster: Roster,
    pub spend: Spend,
    pub rehearsal: bool,
    /// In the order of [`Roster::configs`].
    pub configs: Vec<ConfigFigures>,
    /// How many comparisons share the 5% chance of a false verdict.
    pub comparisons: usize,
}

pub struct ConfigFigures {
    pub id: String,
    pub counts: RunCounts,
    metrics: BTreeMap<Metric, (Sample, Estimate)>,
    /// `None` when unpriced, or when no requirement passed.
    pub usd_per_requirement: Option<f64>,
    pub stages: StageFigures,
    /// One for each of [`Metric::COMPARED`]. Empty for the baseline, and in a batch without one.
    pub against_baseline: Vec<Comparison>,
}

impl Analysis {
    pub fn load(dir: &Path) -> Result<Self, ReportError> {
        let roster = Roster::load(dir)?;
        let spend = Spend::load(dir, &roster)?;
        check_totals(&roster, dir)?;
        let rehearsal = roster.is_rehearsal();
        let configs = roster.configs.iter().map(|id| ConfigFigures::of(id, &roster)).collect();
        let mut analysis = Self { roster, spend, rehearsal, configs, comparisons: 0 };
        analysis.compare();
        Ok(analysis)
    }

    pub fn baseline(&self) -> Option<&ConfigFigures> {
        self.configs.first().filter(|first| Some(&first.id) == self.roster.batch.baseline.as_ref())
    }

    /// The configs that are compared with the baseline.
    pub fn challengers(&self) -> &[ConfigFigures] {
        if self.baseline().is_some() { &self.configs[1..] } else { &[] }
    }

    fn compare(&mut self) {
        // A config with one run has no interval, and so no chance of a false verdict to share.
        let contenders = self.challengers().iter().filter(|config| config.counts.total() > 1).count();
        self.comparisons = contenders.max(1) * Metric::COMPARED.len();
        let Some(baseline) = self.baseline() else { return };
        let compare = |config| Metric::COMPARED.map(|metric| Comparison::of(metric, config, baseline, self));
        let compared: Vec<_> = self.challengers().iter().map(compare).collect();
        for (config, comparisons) in self.configs.iter_mut().skip(1).zip(compared) {
            config.against_baseline = comparisons.into();
        }
    }
}

impl ConfigFigures {
    fn of(id: &str, roster: &Roster) -> Self {
        let runs = roster.scored_runs_of(id);
        let measure = |metric: Metric| {
            let sample = metric.sample(&runs);
            let estimate = Estimate::of(&sample, metric.scale());
            (metric, (sample, estimate))
        };
        Self {
            id: id.to_owned(),
            counts: roster.counts(id),
            metrics: Metric::ALL.map(measure).into(),
            usd_per_requirement: usd_per_requirement(&runs),
            stages: StageFigures::of(&runs, &roster.batch),
            against_baseline: Vec::new(),
        }
    }

    pub fn sample(&self, metric: Metric) -> &Sample {
        &self.metrics[&metric].0
    }

    pub fn estimate(&self, metric: Metric) -> Estimate {
        self.metrics[&metric].1
    }

    pub fn comparison(&self, metric: Metric) -> Option<&Comparison> {
        self.against_baseline.iter().find(|comparison| comparison.metric == metric)
    }
}

/// Mean cost over mean score, of the runs that have both.
fn usd_per_requirement(runs: &[&Run]) -> Option<f64> {
    let has_both = |run: &&Run| [Metric::Usd, Metric::Hidden].iter().all(|m| m.of(&run.record).is_some());
    let runs: Vec<_> = runs.iter().copied().filter(has_both).collect();
    let passed = Metric::Hidden.sample(&runs).mean().filter(|&passed| passed > 0.0)?;
    Some(Metric::Usd.sample(&runs).mean()? / passed)
}

/// Runs that were graded against different lists of requirements cannot be pooled.
fn check_totals(roster: &Roster, dir: &Path) -> Result<(), ReportError> {
    let mut first_of_task = HashMap::new();
    for run in roster.runs.iter().filter(|run| run.is_scored()) {
        let Some(tally) = run.record.score.grade.hidden else { continue };
        let name = &run.record.name;
        let (first, total) = *first_of_task.entry(run.task).or_insert((name, tally.total));
        if total != tally.total {
            let cause =
                format!("`{first}` has {total} requirements, and `{name}` on the same task {}", tally.total);
            let fix = "grade all runs against the same hidden tests with `flow-bench regrade`";
            return Err(ReportError::new(&dir.join(RESULTS_LOG), cause, fix));
        }
    }
    Ok(())
}
