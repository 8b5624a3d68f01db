//! The count, mean and variance of some values.

/// A summary of values, such as the runs of one config on one task.
#[derive(Clone, Copy, Debug)]
pub struct Moments {
    pub runs: f64,
    pub mean: f64,
    /// With Bessel's correction; `None` for one run.
    pub variance: Option<f64>,
    pub ceiling: f64,
}

impl Moments {
    /// Without values, the mean is not a number.
    pub fn of(values: &[f64], ceiling: f64) -> Self {
        let runs = values.len() as f64;
        let mean = values.iter().sum::<f64>() / runs;
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        Self { runs, mean, variance: (values.len() > 1).then(|| squares / (runs - 1.0)), ceiling }
    }
}
