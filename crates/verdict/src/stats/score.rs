//! Bounded scores on these tasks: the normal interval, after adding imagined runs at both ends of the scale.
//!
//! On pass/fail data this is the adjustment of Agresti and Coull for one mean and of Agresti and Caffo for a
//! difference, and that of Bonett and Price for runs that began together.
//! Here the spread of the runs is their observed one, with Bessel's correction.

use super::across_tasks::widened;
use super::critical::{ALPHA, critical_z};
use super::moments::Moments;
use super::sample::{Paired, Sample, Scale, mean_ceiling, pooled_relative_variance};

/// A mean over tasks after the imagined runs were added.
#[derive(Clone, Copy)]
pub struct Adjusted {
    pub centre: f64,
    pub variance: f64,
}

impl Adjusted {
    /// `imagined` runs at each end are shared out among the groups.
    fn of(groups: &[Moments], imagined: f64) -> Self {
        let tasks = groups.len() as f64;
        let each = imagined / tasks;
        let pooled = pooled_relative_variance(groups, |group| group.ceiling).unwrap_or(0.0);
        let mut sum = Self { centre: 0.0, variance: 0.0 };
        for group in groups {
            let runs = group.runs + 2.0 * each;
            let centre = (group.runs * group.mean + each * group.ceiling) / runs;
            let observed = group.variance.unwrap_or(pooled * group.ceiling.powi(2));
            let squares = group.runs * (observed + (group.mean - centre).powi(2))
                + each * (centre.powi(2) + (group.ceiling - centre).powi(2));
            sum.centre += centre / tasks;
            sum.variance += squares / (runs * tasks).powi(2);
        }
        sum
    }

    /// From [`Paired::noise`].
    pub fn of_difference(noise: &[Vec<Moments>], z: f64) -> Self {
        let parts: Vec<_> = noise.iter().map(|groups| Self::of(groups, z * z / 4.0)).collect();
        let centre = match parts[..] {
            [ours, theirs] => ours.centre - theirs.centre,
            _ => parts[0].centre - mean_ceiling(&noise[0]) / 2.0,
        };
        Self { centre, variance: parts.iter().map(|part| part.variance).sum() }
    }

    /// The interval within `possible`, and never without the `observed` value.
    fn interval(self, z: f64, observed: f64, possible: [f64; 2]) -> Option<[f64; 2]> {
        let margin = z * self.variance.sqrt();
        let low = (self.centre - margin).max(possible[0]).min(observed);
        let high = (self.centre + margin).min(possible[1]).max(observed);
        (low < high).then_some([low, high])
    }
}

pub fn interval(sample: &Sample) -> Option<[f64; 2]> {
    let groups = sample.groups_with_repeats()?;
    let z = critical_z(ALPHA);
    let mut adjusted = Adjusted::of(&groups, z * z / 2.0);
    // Bessel's correction. Without it, coverage of all-or-nothing scores dips to 93%.
    let runs = groups.iter().map(|group| group.runs).sum::<f64>() + z * z;
    adjusted.variance *= runs / (runs - 1.0);
    adjusted.interval(z, sample.mean()?, [0.0, sample.ceiling()?])
}

/// Both sides must have repeats.
pub fn difference(paired: &Paired, alpha: f64) -> Option<[f64; 2]> {
    let z = critical_z(alpha);
    let widest = mean_ceiling(&paired.ours);
    let adjusted = Adjusted::of_difference(&paired.noise(Scale::Score), z);
    let ends = adjusted.interval(z, paired.difference(), [-widest, widest])?;
    let Some(matched) = &paired.matched else { return Some(ends) };
    // Pairs that all agree leave room for a share that would be lost outright.
    let shares = widened(ends.map(|end| end / widest), paired.difference() / widest, z * z / matched.pairs());
    Some(shares.map(|end| end * widest))
}

/// Wilson's interval for the mean of so many values from 0 to 1. It allows them the widest spread possible.
pub fn wilson(mean: f64, values: usize, alpha: f64) -> [f64; 2] {
    let width = critical_z(alpha).powi(2) / values as f64;
    let root = (width * width + 4.0 * width * mean * (1.0 - mean)).sqrt();
    [-root, root].map(|root| (2.0 * mean + width + root) / (2.0 * (1.0 + width)))
}
