//! A metric's values, grouped by task.

use std::collections::BTreeMap;

use super::matched::Matched;
use super::moments::Moments;

/// A smaller gap would take without end to confirm, and would change no choice.
pub const SMALLEST_SHARE_OF_CEILING: f64 = 0.1;
pub const SMALLEST_RATIO: f64 = 1.2;
/// A task's ratio counts as at most this many times the median task's, and at least the inverse. Otherwise one run
/// that cost nothing would leave no logarithm, and so no verdict on all the others.
const FURTHEST_FROM_MEDIAN: f64 = 50.0;

/// The kind of quantity, which decides its interval and how two configs are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    /// Between zero and a known ceiling; compared as a difference.
    Score,
    /// Not negative and skewed to the right, like money and time; compared as a ratio.
    Amount,
}

impl Scale {
    /// What a comparison of equals gives.
    pub fn parity(self) -> f64 {
        match self {
            Self::Score => 0.0,
            Self::Amount => 1.0,
        }
    }

    /// How far apart two contrasts are: a difference from 0 up, or a ratio from 1 up.
    pub fn distance(self, ours: f64, theirs: f64) -> f64 {
        match self {
            Self::Score => (ours - theirs).abs(),
            Self::Amount => (ours / theirs).max(theirs / ours),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Observation {
    /// Equal for runs of the same task.
    pub task: usize,
    pub value: f64,
    /// The best possible value of a score. Amounts ignore it.
    pub ceiling: f64,
}

impl Moments {
    /// What its spread is measured against.
    pub fn unit(&self, scale: Scale) -> f64 {
        match scale {
            Scale::Score => self.ceiling,
            Scale::Amount => self.mean,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Sample {
    tasks: BTreeMap<usize, Moments>,
    sorted: Vec<f64>,
}

impl FromIterator<Observation> for Sample {
    fn from_iter<I: IntoIterator<Item = Observation>>(observations: I) -> Self {
        let mut tasks = BTreeMap::<usize, (Vec<f64>, f64)>::new();
        let mut sorted = Vec::new();
        for Observation { task, value, ceiling } in observations {
            let (values, highest) = tasks.entry(task).or_default();
            values.push(value);
            *highest = ceiling.max(*highest);
            sorted.push(value);
        }
        sorted.sort_by(f64::total_cmp);
        let tasks = tasks.into_iter().map(|(task, (values, ceiling))| (task, Moments::of(&values, ceiling)));
        Self { tasks: tasks.collect(), sorted }
    }
}

impl Sample {
    pub const EMPTY: Self = Self { tasks: BTreeMap::new(), sorted: Vec::new() };

    pub fn runs(&self) -> usize {
        self.sorted.len()
    }

    pub fn tasks(&self) -> usize {
        self.tasks.len()
    }

    /// The mean of the tasks' means, so that a task which lost a run does not count for less.
    pub fn mean(&self) -> Option<f64> {
        self.mean_over_tasks(|group| group.mean)
    }

    pub fn median(&self) -> Option<f64> {
        let last = self.sorted.len().checked_sub(1)?;
        Some(self.sorted[last / 2].midpoint(self.sorted[last.div_ceil(2)]))
    }

    /// What the mean would be if every run were perfect.
    pub fn ceiling(&self) -> Option<f64> {
        self.mean_over_tasks(|group| group.ceiling)
    }

    /// The share that one run of `task` has in the mean.
    pub fn weight(&self, task: usize) -> f64 {
        self.tasks.get(&task).map_or(0.0, |group| 1.0 / (group.runs * self.tasks() as f64))
    }

    /// The runs of `task`, and their mean.
    pub fn on_task(&self, task: usize) -> Option<(usize, f64)> {
        self.tasks.get(&task).map(|group| (group.runs as usize, group.mean))
    }

    /// The tasks' runs. Without repeats, the tasks' means stand in as the runs of one task.
    pub(super) fn groups_with_repeats(&self) -> Option<Vec<Moments>> {
        let groups: Vec<_> = self.tasks.values().copied().collect();
        if has_repeats(&groups) {
            return Some(groups);
        }
        let means: Vec<_> = groups.iter().map(|group| group.mean).collect();
        (means.len() > 1).then(|| vec![Moments::of(&means, highest_ceiling(&groups))])
    }

    fn mean_over_tasks(&self, value: impl Fn(&Moments) -> f64) -> Option<f64> {
        (self.tasks() > 0).then(|| self.tasks.values().map(value).sum::<f64>() / self.tasks() as f64)
    }
}

/// What two configs' runs have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pairing {
    ByTask,
    /// Each run began together with the other config's run at the same place in its list.
    ByRun,
}

/// Two configs on the tasks that both have runs of; at least one.
#[derive(Clone, Debug)]
pub struct Paired {
    pub(super) ours: Vec<Moments>,
    pub(super) theirs: Vec<Moments>,
    tasks: Vec<usize>,
    pub(super) matched: Option<Matched>,
}

impl Paired {
    pub fn of(ours: &Sample, theirs: &Sample) -> Option<Self> {
        let shared = ours.tasks.keys().copied().filter(|task| theirs.tasks.contains_key(task));
        let tasks: Vec<_> = shared.collect();
        let groups = |sample: &Sample| tasks.iter().map(|task| sample.tasks[task]).collect();
        (!tasks.is_empty()).then(|| Self {
            ours: groups(ours),
            theirs: groups(theirs),
            tasks: tasks.clone(),
            matched: None,
        })
    }

    /// Each list has a place for each run, which is empty if the run has no value.
    pub fn of_runs([ours, theirs]: [Vec<Option<Observation>>; 2], pairing: Pairing) -> Option<Self> {
        if pairing == Pairing::ByTask {
            return Self::of(&ours.into_iter().flatten().collect(), &theirs.into_iter().flatten().collect());
        }
        let mut pairs: Vec<_> =
            ours.into_iter().zip(theirs).filter_map(|(ours, theirs)| ours.zip(theirs)).collect();
        pairs.sort_by_key(|(ours, _)| ours.task);
        let (ours, theirs): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
        let by_task = pairs.chunk_by(|one, next| one.0.task == next.0.task);
        let values =
            by_task.map(|pairs| pairs.iter().map(|(ours, theirs)| [ours.value, theirs.value]).collect());
        let paired = Self::of(&Sample::from_iter(ours), &Sample::from_iter(theirs))?;
        Some(Self { matched: Some(Matched(values.collect())), ..paired })
    }

    /// The independent sources of noise on these tasks: each side's runs, or the gaps of runs that began together.
    pub(super) fn noise(&self, scale: Scale) -> Vec<Vec<Moments>> {
        match (&self.matched, scale) {
            (None, _) => vec![self.ours.clone(), self.theirs.clone()],
            (Some(matched), Scale::Score) => {
                vec![matched.differences(self.pairs().map(|(ours, theirs)| ours.ceiling.max(theirs.ceiling)))]
            }
            (Some(matched), Scale::Amount) => {
                vec![matched.shares(self.means().map(|mean| mean * self.tasks.len() as f64))]
            }
        }
    }

    /// What [`Matched::unseen_divergence`] adds to the variance of the tasks' log ratios.
    pub(super) fn unseen_variance(&self) -> f64 {
        let squares = self.matched.as_ref().map_or(0.0, Matched::unseen_divergence);
        squares / self.mean_runs().powi(2) / (self.tasks.len() as f64 - 1.0)
    }

    pub fn tasks(&self) -> &[usize] {
        &self.tasks
    }

    /// Our mean less theirs.
    pub fn difference(&self) -> f64 {
        mean(&self.ours) - mean(&self.theirs)
    }

    /// Our mean and theirs.
    pub fn means(&self) -> [f64; 2] {
        [mean(&self.ours), mean(&self.theirs)]
    }

    /// What a mean score would be if every run were perfect.
    pub fn ceiling(&self) -> f64 {
        mean_ceiling(&self.theirs)
    }

    pub fn smallest_gap_that_matters(&self, scale: Scale) -> f64 {
        match scale {
            Scale::Score => SMALLEST_SHARE_OF_CEILING * self.ceiling(),
            Scale::Amount => SMALLEST_RATIO,
        }
    }

    /// Our mean over theirs. `None` if either is zero.
    pub fn ratio(&self) -> Option<f64> {
        let ratio = mean(&self.ours) / mean(&self.theirs);
        (ratio > 0.0 && ratio.is_finite()).then_some(ratio)
    }

    /// Of the tasks' means.
    pub(super) fn differences(&self) -> Moments {
        let differences: Vec<_> = self.pairs().map(|(ours, theirs)| ours.mean - theirs.mean).collect();
        Moments::of(&differences, 0.0)
    }

    /// Of the tasks' means. `None` if the median task has a zero on one side.
    pub(super) fn log_ratios(&self) -> Option<Moments> {
        Some(Moments::of(&self.each_log_ratio()?, 0.0))
    }

    pub(super) fn each_log_ratio(&self) -> Option<Vec<f64>> {
        let log = |(ours, theirs): (&Moments, &Moments)| {
            if ours.mean == theirs.mean { 0.0 } else { (ours.mean / theirs.mean).ln() }
        };
        let logs: Vec<_> = self.pairs().map(log).collect();
        let mut sorted = logs.clone();
        sorted.sort_by(f64::total_cmp);
        let last = sorted.len() - 1;
        let median =
            Some(sorted[last / 2].midpoint(sorted[last.div_ceil(2)])).filter(|log| log.is_finite())?;
        let reach = FURTHEST_FROM_MEDIAN.ln();
        Some(logs.into_iter().map(|log| log.clamp(median - reach, median + reach)).collect())
    }

    /// The runs of one config on one task, on average.
    pub(super) fn mean_runs(&self) -> f64 {
        let runs: f64 = self.pairs().map(|(ours, theirs)| ours.runs + theirs.runs).sum();
        runs / (2 * self.tasks.len()) as f64
    }

    pub(super) fn pairs(&self) -> impl Iterator<Item = (&Moments, &Moments)> {
        self.ours.iter().zip(&self.theirs)
    }

    pub(super) fn has_repeats(&self) -> bool {
        has_repeats(&self.ours) && has_repeats(&self.theirs)
    }
}

fn mean(groups: &[Moments]) -> f64 {
    groups.iter().map(|group| group.mean).sum::<f64>() / groups.len() as f64
}

pub(super) fn mean_ceiling(groups: &[Moments]) -> f64 {
    groups.iter().map(|group| group.ceiling).sum::<f64>() / groups.len() as f64
}

pub(super) fn highest_ceiling(groups: &[Moments]) -> f64 {
    groups.iter().map(|group| group.ceiling).fold(0.0, f64::max)
}

/// Whether repeats say at least as much about the noise as the spread between tasks does.
fn has_repeats(groups: &[Moments]) -> bool {
    let freedom: f64 = groups.iter().map(|group| group.runs - 1.0).sum();
    freedom >= (groups.len() as f64 - 1.0).max(1.0)
}

/// The variance of the tasks that have one, relative to each task's `unit`. A task with one run borrows it.
pub(super) fn pooled_relative_variance(groups: &[Moments], unit: impl Fn(&Moments) -> f64) -> Option<f64> {
    let mut squares = 0.0;
    let mut freedom = 0.0;
    for group in groups.iter().filter(|group| unit(group) > 0.0) {
        squares += group.variance.unwrap_or(0.0) / unit(group).powi(2) * (group.runs - 1.0);
        freedom += group.runs - 1.0;
    }
    (freedom > 0.0).then(|| squares / freedom)
}
