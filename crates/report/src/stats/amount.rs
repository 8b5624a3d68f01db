//! Intervals for money, time and tokens: Student's t on the logarithm of the arithmetic mean.

use super::sample::{Group, Paired, Sample, has_repeats, mean, pooled_relative_variance};
use super::{ALPHA, Contrast, critical_t};

/// One imagined deviation of this share of the mean, so that equal values do not read as certainty.
const IMAGINED_DEVIATION: f64 = 0.15;

/// A small sample of a wide distribution tends to miss its tail. Cox's interval for a log-normal mean has
/// this term with a factor of one half; the simulation needs 2 to reach 95%.
const SKEW_ALLOWANCE: f64 = 2.0;

/// The variance of a logarithm, gathered from independent parts.
#[derive(Clone, Copy, Default)]
pub(super) struct LogVariance {
    pub total: f64,
    /// The denominator of Satterthwaite's degrees of freedom.
    spread_of_parts: f64,
}

impl LogVariance {
    fn add(&mut self, variance: f64, freedom: f64) {
        self.total += variance;
        self.spread_of_parts += variance.powi(2) / freedom;
    }

    /// Of the mean of each of `sides`, together.
    pub fn of_means(sides: &[&[Group]]) -> Self {
        let mut sum = Self::default();
        for groups in sides {
            let total: f64 = groups.iter().map(|group| group.mean).sum();
            let pooled = pooled_relative_variance(groups, |group| group.mean).unwrap_or(0.0);
            for group in groups.iter().filter(|group| group.mean > 0.0) {
                let observed = group.variance.map_or(pooled, |variance| variance / group.mean.powi(2));
                let freedom = (group.runs - 1.0).max(1.0);
                let spread = observed + IMAGINED_DEVIATION.powi(2) / freedom;
                let variance = spread / group.runs + SKEW_ALLOWANCE * spread.powi(2) / freedom;
                sum.add((group.mean / total).powi(2) * variance, freedom);
            }
        }
        sum
    }

    /// Half the width of the interval, on the logarithmic scale.
    pub fn margin(self, alpha: f64) -> Option<f64> {
        if self.spread_of_parts <= 0.0 {
            return None;
        }
        Some(critical_t(alpha, self.total.powi(2) / self.spread_of_parts)? * self.total.sqrt())
    }

    fn around(self, centre: f64, alpha: f64) -> Option<[f64; 2]> {
        let factor = self.margin(alpha)?.exp();
        (centre * factor).is_finite().then_some([centre / factor, centre * factor])
    }
}

pub(super) fn interval(sample: &Sample) -> Option<[f64; 2]> {
    let mut groups = sample.groups();
    if !has_repeats(&groups) {
        if groups.len() < 2 {
            return None;
        }
        groups = vec![Group::of(&groups.iter().map(|group| group.mean).collect::<Vec<_>>(), 0.0)];
    }
    LogVariance::of_means(&[&groups]).around(sample.mean()?, ALPHA)
}

pub(super) fn ratio(paired: &Paired, alpha: f64) -> Option<Contrast> {
    let (ours, theirs) = (mean(&paired.ours), mean(&paired.theirs));
    let value = ours / theirs;
    if ours <= 0.0 || theirs <= 0.0 || !value.is_finite() {
        return None;
    }
    let variance = if paired.has_repeats() {
        Some(LogVariance::of_means(&[&paired.ours, &paired.theirs]))
    } else {
        between_tasks(paired)
    };
    Some(Contrast { value, interval: variance.and_then(|variance| variance.around(value, alpha)) })
}

/// Without repeats, the noise shows only in how the ratio varies from task to task.
fn between_tasks(paired: &Paired) -> Option<LogVariance> {
    let logs: Vec<_> = paired.pairs().map(|(ours, theirs)| (ours.mean / theirs.mean).ln()).collect();
    let observed = Group::of(&logs, 0.0).variance.filter(|variance| variance.is_finite())?;
    let freedom = logs.len() as f64 - 1.0;
    let spread = observed + 2.0 * IMAGINED_DEVIATION.powi(2) / freedom;
    // A dear task has more say in a ratio of means than a cheap one.
    let concentration = |groups: &[Group]| {
        let total: f64 = groups.iter().map(|group| group.mean).sum();
        groups.iter().map(|group| (group.mean / total).powi(2)).sum::<f64>()
    };
    let mut variance = LogVariance::default();
    variance.add(spread * concentration(&paired.ours).midpoint(concentration(&paired.theirs)), freedom);
    Some(variance)
}
