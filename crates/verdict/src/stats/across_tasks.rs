//! Intervals for tasks like these: the paired t-test, with each task as one observation.

use super::amount::{LEAST_DEVIATION, around};
use super::critical::critical_t;
use super::sample::{Paired, highest_ceiling};

/// With fewer, nothing is said about other tasks.
pub const FEWEST_TASKS: usize = 4;

/// The geometric mean of the tasks' ratios, and its interval.
pub fn geometric_ratio(paired: &Paired, alpha: f64) -> Option<(f64, Option<[f64; 2]>)> {
    let logs = paired.log_ratios()?;
    let tasks = logs.runs;
    let least_variance = (LEAST_DEVIATION / paired.mean_runs()).powi(2) / (tasks - 1.0);
    let variance = (logs.variance? + paired.unseen_variance()).max(least_variance);
    let margin = critical_t(alpha, tasks - 1.0)? * (variance / tasks).sqrt();
    Some((logs.mean.exp(), around(logs.mean.exp(), margin)))
}

/// At each end, the wider of the t interval and Wilson's score interval.
///
/// The t interval takes tasks that all agree for certainty. Wilson's allows for a share of tasks that would be
/// won or lost outright, and that the sample happened to miss.
pub fn difference(paired: &Paired, alpha: f64) -> Option<[f64; 2]> {
    let ceiling = highest_ceiling(&paired.ours);
    if ceiling <= 0.0 {
        return None;
    }
    let differences = paired.differences();
    let ends = of_shares(
        differences.mean / ceiling,
        differences.variance? / ceiling.powi(2),
        differences.runs,
        alpha,
    )?;
    Some(ends.map(|end| end * ceiling))
}

/// As [`difference`], from the mean and variance of so many tasks' differences from -1 to 1.
pub fn of_shares(mean: f64, variance: f64, tasks: f64, alpha: f64) -> Option<[f64; 2]> {
    let t = critical_t(alpha, tasks - 1.0)?;
    let margin = t * (variance / tasks).sqrt();
    Some(widened([mean - margin, mean + margin], mean, t * t / tasks))
}

/// At each end, the wider of an interval and Wilson's, for a `mean` from -1 to 1.
pub fn widened([low, high]: [f64; 2], mean: f64, width: f64) -> [f64; 2] {
    [low.min(-wilson_upper(-mean, width)).max(-1.0), high.max(wilson_upper(mean, width)).min(1.0)]
}

/// The largest δ with (mean − δ)² ≤ width × |δ| (1 − |δ|), where `width` is t² over the number of tasks.
fn wilson_upper(mean: f64, width: f64) -> f64 {
    let discriminant = |mean: f64| width * width + 4.0 * width * mean * (1.0 - mean);
    if discriminant(mean) >= 0.0 {
        (2.0 * mean + width + discriminant(mean).sqrt()) / (2.0 * (1.0 + width))
    } else {
        (2.0 * mean - width + discriminant(-mean).sqrt()) / (2.0 * (1.0 + width))
    }
}

/// The smallest mean difference whose Wilson interval leaves out zero.
pub fn least_visible_difference(t: f64, tasks: f64) -> f64 {
    ((1.0 + t * t / tasks).sqrt() - 1.0) / 2.0
}
