//! One config's mean, and the contrast of two configs, each by the method that suits it.

use schemars::JsonSchema;
use serde::Serialize;

use super::across_tasks::{self, FEWEST_TASKS};
use super::sample::{Paired, Sample, Scale};
use super::{amount, score};

/// One metric of one config.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Estimate {
    /// The scored runs in which the metric is known.
    pub n: usize,
    /// Every task weighs the same. Null when `n` is 0.
    pub mean: Option<f64>,
    /// Over runs. Null when `n` is 0.
    pub median: Option<f64>,
    /// A 95% interval for the mean. Null for one run, for an amount that was always zero, and for counts.
    pub ci95: Option<[f64; 2]>,
}

impl Estimate {
    /// Without a scale there is no interval.
    pub fn of(sample: &Sample, scale: Option<Scale>) -> Self {
        let ci95 = match scale {
            Some(Scale::Score) => score::interval(sample),
            Some(Scale::Amount) => amount::interval(sample),
            None => None,
        };
        Self { n: sample.runs(), mean: sample.mean(), median: sample.median(), ci95 }
    }
}

/// What an interval speaks of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Claim {
    /// What more runs of the same tasks would show.
    TheseTasks,
    /// What other tasks from the same source would show.
    TasksLikeThese,
}

impl Claim {
    /// The most that so many tasks can speak of.
    pub fn widest(tasks: usize) -> Self {
        if tasks < FEWEST_TASKS { Self::TheseTasks } else { Self::TasksLikeThese }
    }
}

/// A difference of scores, or a ratio of amounts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Contrast {
    pub value: f64,
    pub interval: Option<[f64; 2]>,
}

impl Contrast {
    /// `None` for a ratio with a zero in it, and for a claim that has too few tasks.
    pub fn of(paired: &Paired, scale: Scale, claim: Claim, alpha: f64) -> Option<Self> {
        if claim == Claim::TasksLikeThese && paired.tasks().len() < FEWEST_TASKS {
            return None;
        }
        let (value, interval) = match (scale, claim) {
            (Scale::Score, Claim::TheseTasks) if paired.has_repeats() => {
                (paired.difference(), score::difference(paired, alpha))
            }
            // Without repeats, the noise of a run shows only in how the tasks' differences vary.
            (Scale::Score, _) => (paired.difference(), across_tasks::difference(paired, alpha)),
            (Scale::Amount, Claim::TheseTasks) => (paired.ratio()?, amount::ratio(paired, alpha)),
            (Scale::Amount, Claim::TasksLikeThese) => across_tasks::geometric_ratio(paired, alpha)?,
        };
        Some(Self { value, interval })
    }
}
