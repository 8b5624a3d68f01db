//! The figures of one config.

use std::collections::BTreeMap;

use flow_bench_verdict::Decision;
use flow_bench_verdict::comparison::Comparison;
use flow_bench_verdict::contest::Contest;
use flow_bench_verdict::counts::RunCounts;
use flow_bench_verdict::stats::{Estimate, Sample};
use flow_bench_verdict::worth::Worth;

use super::bill::BillFigures;
use super::dataset::{Dataset, Run};
use super::metric::{Metric, MetricSet, prices, sample_of};
use super::progress::ProgressFigures;
use super::requirements::in_requirements;
use super::skills::SkillFigures;
use super::stages::StageFigures;

pub struct ConfigFigures {
    /// Among the dataset's configs.
    pub place: usize,
    pub id: String,
    pub counts: RunCounts,
    /// The number of scored runs, by task.
    pub tasks: BTreeMap<usize, usize>,
    metrics: BTreeMap<Metric, (Sample, Estimate)>,
    /// `None` when unpriced, or when no requirement passed.
    pub usd_per_requirement: Option<f64>,
    /// What a run cost to buy, on average.
    pub price: Option<f64>,
    pub stages: StageFigures,
    pub bill: BillFigures,
    pub progress: ProgressFigures,
    pub skills: SkillFigures,
    /// The place of the config that it is compared with.
    pub baseline: Option<usize>,
    /// One for each compared metric and each measure. Empty without a baseline.
    pub against_baseline: Vec<Comparison>,
    /// `None` without a baseline or a rule.
    pub worth: Option<Worth>,
}

impl ConfigFigures {
    /// Over `runs`, which are scored runs of the config at `place`.
    pub(super) fn of(data: &Dataset, decision: &Decision, place: usize, runs: &[&Run]) -> Self {
        let measure = |metric: Metric| {
            let sample = metric.sample(runs);
            let estimate = Estimate::of(&sample, metric.scale());
            (metric, (sample, estimate))
        };
        let all = MetricSet::of(data.kind()).all.iter().copied();
        let mut tasks = BTreeMap::new();
        for run in runs {
            *tasks.entry(run.task).or_default() += 1;
        }
        let stages = StageFigures::of(runs, &data.batch);
        let contest = decision.contest(place);
        let comparisons = |contest: &Contest| -> Vec<Comparison> {
            contest
                .comparisons
                .iter()
                .chain(&contest.measures)
                .copied()
                .chain(in_requirements(data, contest))
                .collect()
        };
        Self {
            place,
            id: data.configs[place].clone(),
            counts: data.counts(&data.configs[place]),
            tasks,
            metrics: all.chain(data.measures().into_iter().map(Metric::Measure)).map(measure).collect(),
            usd_per_requirement: usd_per_requirement(runs),
            price: prices(runs).mean(),
            bill: BillFigures::of(runs, &data.batch),
            progress: ProgressFigures::of(runs, &stages),
            stages,
            skills: SkillFigures::of(runs),
            baseline: contest.map(|contest| contest.against),
            against_baseline: contest.map(comparisons).unwrap_or_default(),
            worth: contest.and_then(|contest| contest.worth),
        }
    }

    /// The runs that the figures are over.
    pub fn runs(&self) -> usize {
        self.tasks.values().sum()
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

/// Mean cost over mean requirements passed, of the runs that have both.
fn usd_per_requirement(runs: &[&Run]) -> Option<f64> {
    let has_both = |run: &&Run| Metric::Usd.of(run).is_some() && Metric::Hidden.of(run).is_some();
    let runs: Vec<_> = runs.iter().copied().filter(has_both).collect();
    let delivered = sample_of(&runs, |record| match record.score.breakage() {
        Some(_) => Some(0.0),
        None => Some(record.score.grade.hidden?.passed.into()),
    });
    let passed = delivered.mean().filter(|&passed| passed > 0.0)?;
    Some(Metric::Usd.sample(&runs).mean()? / passed)
}
