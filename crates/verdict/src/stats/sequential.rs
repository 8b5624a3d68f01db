//! Group-sequential bounds: Lan and DeMets's spending function of the Pocock type, solved by the recursive
//! integration of Armitage, McPherson and Rowe.

use std::f64::consts::E;

use statrs::distribution::{Continuous, ContinuousCDF, Normal};

/// Of Simpson's rule. So many give each bound to four places.
const INTERVALS: usize = 64;

/// The two-sided level at which to test at each look, so that all the looks together err with chance `alpha`.
/// `fractions` are the shares of the planned runs that each look has: they rise, and end at 1.
pub fn nominal_levels(fractions: &[f64], alpha: f64) -> Vec<f64> {
    let normal = Normal::standard();
    let spent_by = |fraction: f64| alpha * (1.0 + (E - 1.0) * fraction).ln();
    // Where the sum of the observations is, among the batches that have not stopped: places and their chances.
    let mut going_on = vec![(0.0, 1.0)];
    let mut previous = 0.0;
    let mut levels = Vec::new();
    for &fraction in fractions {
        let step = (fraction - previous).sqrt();
        let chance_beyond = |bound: f64| -> f64 {
            let beyond = |place: f64| normal.sf((bound - place) / step) + normal.cdf((-bound - place) / step);
            going_on.iter().map(|&(place, chance)| chance * beyond(place)).sum()
        };
        let allowed = spent_by(fraction) - spent_by(previous);
        let bound = least(0.0, 10.0, |bound| chance_beyond(bound) <= allowed);
        levels.push(2.0 * normal.sf(bound / fraction.sqrt()));

        let density = |at: f64| -> f64 {
            going_on.iter().map(|&(place, chance)| chance * normal.pdf((at - place) / step) / step).sum()
        };
        going_on = simpson_points(bound).map(|(at, weight)| (at, weight * density(at))).collect();
        previous = fraction;
    }
    levels
}

/// The places from `-bound` to `bound`, and their weights.
fn simpson_points(bound: f64) -> impl Iterator<Item = (f64, f64)> {
    let width = 2.0 * bound / INTERVALS as f64;
    (0..=INTERVALS).map(move |index| {
        let factor = match index {
            0 | INTERVALS => 1.0,
            odd if odd % 2 == 1 => 4.0,
            _ => 2.0,
        };
        (index as f64 * width - bound, factor * width / 3.0)
    })
}

/// By bisection, the least value between `low` and `high` from which on `holds` does.
fn least(mut low: f64, mut high: f64, holds: impl Fn(f64) -> bool) -> f64 {
    for _ in 0..50 {
        let middle = low.midpoint(high);
        if holds(middle) {
            high = middle;
        } else {
            low = middle;
        }
    }
    high
}
