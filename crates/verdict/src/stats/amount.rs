//! Money, time and tokens on these tasks: Welch's t on the logarithm of the arithmetic mean, with Cox's variance.

use super::critical::{ALPHA, critical_t};
use super::moments::Moments;
use super::sample::{Paired, Sample, Scale, pooled_relative_variance};

/// Equal values must not read as certainty, so at least one run is taken to be this share off the mean.
/// Published runs of small tasks vary by 9 to 16%.
pub const LEAST_DEVIATION: f64 = 0.15;

/// The variance of a logarithm, gathered from independent parts.
#[derive(Clone, Copy, Default)]
pub struct LogVariance {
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
    pub fn of_means(sides: &[Vec<Moments>]) -> Self {
        let mut sum = Self::default();
        for groups in sides {
            let total: f64 = groups.iter().map(|group| group.mean).sum();
            let pooled = pooled_relative_variance(groups, |group| group.mean).unwrap_or(0.0);
            for group in groups.iter().filter(|group| group.mean > 0.0) {
                let observed = group.variance.map_or(pooled, |variance| variance / group.mean.powi(2));
                let freedom = (group.runs - 1.0).max(1.0);
                let spread = observed.max(LEAST_DEVIATION.powi(2) / freedom);
                let variance = spread / group.runs + spread.powi(2) / (2.0 * freedom);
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
}

/// `None` if it would reach infinity.
pub fn around(centre: f64, log_margin: f64) -> Option<[f64; 2]> {
    let factor = log_margin.exp();
    (centre * factor).is_finite().then_some([centre / factor, centre * factor])
}

pub fn interval(sample: &Sample) -> Option<[f64; 2]> {
    let groups = sample.groups_with_repeats()?;
    around(sample.mean()?, LogVariance::of_means(&[groups]).margin(ALPHA)?)
}

/// For the ratio of the two means.
pub fn ratio(paired: &Paired, alpha: f64) -> Option<[f64; 2]> {
    let variance = if paired.has_repeats() {
        LogVariance::of_means(&paired.noise(Scale::Amount))
    } else {
        between_tasks(paired)?
    };
    around(paired.ratio()?, variance.margin(alpha)?)
}

/// Without repeats, the noise shows only in how the ratio varies from task to task. A dear task has more say in a
/// ratio of means than a cheap one, so each weighs as its share of the cost.
fn between_tasks(paired: &Paired) -> Option<LogVariance> {
    let each_log = paired.each_log_ratio()?;
    let logs = Moments::of(&each_log, 0.0);
    let freedom = logs.runs - 1.0;
    let spread = (logs.variance? + paired.unseen_variance()).max(2.0 * LEAST_DEVIATION.powi(2) / freedom);
    let [our_mean, their_mean] = paired.means();
    // Kish's variance takes every task to be as noisy. White's allows for a run that is dear because it is an outlier.
    let mut kish = 0.0;
    let mut white = 0.0;
    for ((ours, theirs), log) in paired.pairs().zip(each_log) {
        let share = (ours.mean / our_mean).midpoint(theirs.mean / their_mean) / logs.runs;
        let residual = log - logs.mean;
        kish += share.powi(2) * spread;
        white += (share * residual).powi(2) * logs.runs / freedom;
    }
    let mut variance = LogVariance::default();
    variance.add(f64::max(kish, white), freedom);
    Some(variance)
}
