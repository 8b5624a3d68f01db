//! Intervals that stay honest with three runs. `docs/statistics.md` gives the formulas and their limits.

mod amount;
mod power;
mod sample;
mod score;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;

use schemars::JsonSchema;
use serde::Serialize;
use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

pub use self::power::{Needed, runs_needed};
pub use self::sample::{Observation, Paired, Sample};

/// The chance of error that an interval, or a batch's comparisons together, may have.
pub const ALPHA: f64 = 0.05;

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
}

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
        let ci95 = scale.and_then(|scale| match scale {
            Scale::Score => score::interval(sample),
            Scale::Amount => amount::interval(sample),
        });
        Self { n: sample.runs(), mean: sample.mean(), median: sample.median(), ci95 }
    }
}

/// A difference of mean scores, or a ratio of mean amounts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Contrast {
    pub value: f64,
    pub interval: Option<[f64; 2]>,
}

impl Contrast {
    /// `None` for a ratio in which either side is zero.
    pub fn of(paired: &Paired, scale: Scale, alpha: f64) -> Option<Self> {
        match scale {
            Scale::Score => Some(score::difference(paired, alpha)),
            Scale::Amount => amount::ratio(paired, alpha),
        }
    }
}

/// Bonferroni's share of [`ALPHA`] for each of so many comparisons.
pub fn alpha_each(comparisons: usize) -> f64 {
    ALPHA / comparisons.max(1) as f64
}

/// The two-sided critical value of the normal distribution.
fn critical_z(alpha: f64) -> f64 {
    Normal::standard().inverse_cdf(1.0 - alpha / 2.0)
}

/// The two-sided critical value of Student's t.
fn critical_t(alpha: f64, freedom: f64) -> Option<f64> {
    // Beyond this the value barely moves, and its numerical inversion loses precision.
    const AMPLE_FREEDOM: f64 = 10_000.0;
    let distribution = StudentsT::new(0.0, 1.0, freedom.min(AMPLE_FREEDOM)).ok()?;
    Some(distribution.inverse_cdf(1.0 - alpha / 2.0))
}
