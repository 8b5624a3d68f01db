//! Error rates and critical values.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

/// The chance of error that an interval may have, or one question across all of a batch's configs.
pub const ALPHA: f64 = 0.05;

/// Bonferroni's share of [`ALPHA`] for each of so many comparisons.
pub fn alpha_each(comparisons: usize) -> f64 {
    ALPHA / comparisons.max(1) as f64
}

/// The two-sided critical value of the normal distribution.
pub fn critical_z(alpha: f64) -> f64 {
    Normal::standard().inverse_cdf(1.0 - alpha / 2.0)
}

/// The two-sided critical value of Student's t.
pub fn critical_t(alpha: f64, freedom: f64) -> Option<f64> {
    // Beyond this the value barely moves, and its numerical inversion loses precision.
    const AMPLE_FREEDOM: f64 = 10_000.0;
    let distribution = StudentsT::new(0.0, 1.0, freedom.min(AMPLE_FREEDOM)).ok()?;
    Some(distribution.inverse_cdf(1.0 - alpha / 2.0))
}
