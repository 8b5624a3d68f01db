//! The figures of a batch. Every output takes its numbers from here.

pub mod comparison;
pub mod metric;
pub mod skills;
pub mod stages;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use flow_bench_protocol::batch::Derivation;
use flow_bench_protocol::batch::RESULTS_LOG;
use flow_bench_protocol::{REHEARSAL_NOTICE, REPLAY_NOTICE};

use self::comparison::Comparison;
use self::metric::Metric;
use self::skills::SkillFigures;
use self::stages::StageFigures;
use crate::dataset::{Dataset, Run, RunCounts};
use crate::spend::Spend;
use crate::stats::{Estimate, Sample};
use flow_bench_store::StoreError;

pub struct Analysis {
    pub data: Dataset,
    pub spend: Spend,
    pub rehearsal: bool,
    /// In the order of [`Dataset::configs`].
    pub configs: Vec<ConfigFigures>,
    /// How many comparisons share the 5% chance of a false verdict.
    pub comparisons: usize,
}

pub struct ConfigFigures {
    /// Among [`Analysis::configs`].
    pub place: usize,
    pub id: String,
    pub counts: RunCounts,
    metrics: BTreeMap<Metric, (Sample, Estimate)>,
    /// `None` when unpriced, or when no requirement passed.
    pub usd_per_requirement: Option<f64>,
    pub stages: StageFigures,
    pub skills: SkillFigures,
    /// The place of the config that it is compared with.
    pub baseline: Option<usize>,
    /// One for each compared metric. Empty without a baseline.
    pub against_baseline: Vec<Comparison>,
}

impl Analysis {
    /// What every output must say when no real model made the figures.
    pub fn notice(&self) -> Option<&'static str> {
        match self.data.batch.derivation() {
            Some(Derivation::Replay) => Some(REPLAY_NOTICE),
            _ => self.rehearsal.then_some(REHEARSAL_NOTICE),
        }
    }

    pub fn load(dir: &Path) -> Result<Self, StoreError> {
        let data = Dataset::load(dir)?;
        let spend = Spend::load(dir, &data)?;
        check_totals(&data, dir)?;
        check_kind(&data, dir)?;
        let rehearsal = data.is_rehearsal();
        let configs =
            data.configs.iter().enumerate().map(|(place, id)| ConfigFigures::of(place, id, &data)).collect();
        let mut analysis = Self { data, spend, rehearsal, configs, comparisons: 0 };
        analysis.compare();
        Ok(analysis)
    }

    /// A flow batch's one baseline.
    pub fn baseline(&self) -> Option<&ConfigFigures> {
        self.configs.first().filter(|first| Some(&first.id) == self.data.batch.baseline.as_ref())
    }

    /// The configs that are compared with the baseline.
    pub fn challengers(&self) -> &[ConfigFigures] {
        if self.baseline().is_some() { &self.configs[1..] } else { &[] }
    }

    pub fn baseline_of(&self, config: &ConfigFigures) -> Option<&ConfigFigures> {
        self.configs.get(config.baseline?)
    }

    /// Each config that has a baseline, and that baseline.
    pub fn pairs(&self) -> impl Iterator<Item = (&ConfigFigures, &ConfigFigures)> {
        self.configs.iter().filter_map(|config| Some((config, self.baseline_of(config)?)))
    }

    fn compare(&mut self) {
        let metrics = self.data.metrics().compared;
        // A config with one run has no interval, and so no chance of a false verdict to share.
        let contenders = self.pairs().filter(|(config, _)| config.counts.total() > 1).count();
        self.comparisons = contenders.max(1) * metrics.len();
        let compare = |(ours, theirs): (&ConfigFigures, &ConfigFigures)| {
            (ours.place, metrics.iter().map(|&metric| Comparison::of(metric, ours, theirs, self)).collect())
        };
        for (place, comparisons) in self.pairs().map(compare).collect::<Vec<_>>() {
            self.configs[place].against_baseline = comparisons;
        }
    }
}

impl ConfigFigures {
    fn of(place: usize, id: &str, data: &Dataset) -> Self {
        let runs = data.scored_runs_of(id);
        let measure = |&metric: &Metric| {
            let sample = metric.sample(&runs);
            let estimate = Estimate::of(&sample, metric.scale());
            (metric, (sample, estimate))
        };
        let has_baseline = data.configs.first() == data.batch.baseline.as_ref();
        Self {
            place,
            id: id.to_owned(),
            counts: data.counts(id),
            metrics: data.metrics().all.iter().map(measure).collect(),
            usd_per_requirement: usd_per_requirement(&runs),
            stages: StageFigures::of(&runs, &data.batch),
            skills: SkillFigures::of(&runs),
            baseline: skills::unhinted_twin(id, data).or((has_baseline && place > 0).then_some(0)),
            against_baseline: Vec::new(),
        }
    }

    /// Empty for a metric that this kind of batch lacks.
    pub fn sample(&self, metric: Metric) -> &Sample {
        static EMPTY: Sample = Sample::EMPTY;
        self.metrics.get(&metric).map_or(&EMPTY, |(sample, _)| sample)
    }

    pub fn estimate(&self, metric: Metric) -> Estimate {
        self.metrics.get(&metric).map(|(_, estimate)| *estimate).unwrap_or_default()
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
fn check_totals(data: &Dataset, dir: &Path) -> Result<(), StoreError> {
    let mut first_of_task = HashMap::new();
    for run in data.runs.iter().filter(|run| run.is_scored()) {
        let Some(tally) = run.record.score.grade.hidden else { continue };
        let name = &run.record.name;
        let (first, total) = *first_of_task.entry(run.task).or_insert((name, tally.total));
        if total != tally.total {
            let cause =
                format!("`{first}` has {total} requirements, and `{name}` on the same task {}", tally.total);
            let fix = "grade all runs against the same hidden tests with `flow-bench regrade`";
            return Err(StoreError::new(&dir.join(RESULTS_LOG), cause, fix));
        }
    }
    Ok(())
}

/// A selection run's fields are read as a whole or not at all, so one that is damaged shows here.
fn check_kind(data: &Dataset, dir: &Path) -> Result<(), StoreError> {
    match data.runs.iter().find(|run| run.record.selection.is_some() != data.selection().is_some()) {
        None => Ok(()),
        Some(run) => {
            let cause =
                format!("the line of `{}` is damaged, or is from another kind of suite", run.record.name);
            Err(StoreError::new(&dir.join(RESULTS_LOG), cause, "restore the line from a copy, or delete it"))
        }
    }
}
