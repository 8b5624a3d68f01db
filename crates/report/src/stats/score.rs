//! Intervals for bounded scores: the normal interval, after adding imagined runs at both ends of the scale.
//!
//! On pass/fail data this is the adjustment of Agresti and Coull for one mean and of Agresti and Caffo for a
//! difference. Here the spread of the runs is their observed one, with Bessel's correction.

use super::sample::{Group, Paired, Sample, has_repeats, mean, pooled_relative_variance};
use super::{ALPHA, Contrast, critical_z};

/// A mean over tasks after the imagined runs were added.
#[derive(Clone, Copy)]
pub(super) struct Adjusted {
    pub centre: f64,
    pub variance: f64,
}

impl Adjusted {
    /// `imagined` runs at each end are shared out among the groups.
    fn of(groups: &[Group], imagined: f64) -> Self {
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

    pub fn of_difference(ours: &[Group], theirs: &[Group], z: f64) -> Self {
        let (ours, theirs) = (Self::of(ours, z * z / 4.0), Self::of(theirs, z * z / 4.0));
        Self { centre: ours.centre - theirs.centre, variance: ours.variance + theirs.variance }
    }

    /// The interval within `possible`, and never without the `observed` value.
    fn interval(self, z: f64, observed: f64, possible: [f64; 2]) -> Option<[f64; 2]> {
        let margin = z * self.variance.sqrt();
        let low = (self.centre - margin).max(possible[0]).min(observed);
        let high = (self.centre + margin).min(possible[1]).max(observed);
        (low < high).then_some([low, high])
    }
}

pub(super) fn interval(sample: &Sample) -> Option<[f64; 2]> {
    let mut groups = sample.groups();
    if !has_repeats(&groups) {
        if groups.len() < 2 {
            return None;
        }
        let means: Vec<_> = groups.iter().map(|group| group.mean).collect();
        groups = vec![Group::of(&means, highest_ceiling(&groups))];
    }
    let z = critical_z(ALPHA);
    let mut adjusted = Adjusted::of(&groups, z * z / 2.0);
    // Without this correction, coverage of all-or-nothing scores dips to 93%.
    let runs = groups.iter().map(|group| group.runs).sum::<f64>() + z * z;
    adjusted.variance *= runs / (runs - 1.0);
    adjusted.interval(z, sample.mean()?, [0.0, sample.ceiling()?])
}

pub(super) fn difference(paired: &Paired, alpha: f64) -> Contrast {
    let z = critical_z(alpha);
    let adjusted = if paired.has_repeats() {
        Some(Adjusted::of_difference(&paired.ours, &paired.theirs, z))
    } else {
        between_tasks(paired, z)
    };
    let value = mean(&paired.ours) - mean(&paired.theirs);
    let widest = mean_ceiling(&paired.ours);
    Contrast { value, interval: adjusted.and_then(|adjusted| adjusted.interval(z, value, [-widest, widest])) }
}

/// Without repeats, each task's difference is one observation, on a scale from `-ceiling` to `ceiling`.
fn between_tasks(paired: &Paired, z: f64) -> Option<Adjusted> {
    let ceiling = highest_ceiling(&paired.ours);
    let shifted: Vec<_> = paired.pairs().map(|(ours, theirs)| ours.mean - theirs.mean + ceiling).collect();
    (shifted.len() > 1).then(|| {
        let adjusted = Adjusted::of(&[Group::of(&shifted, 2.0 * ceiling)], z * z / 4.0);
        Adjusted { centre: adjusted.centre - ceiling, ..adjusted }
    })
}

pub(super) fn mean_ceiling(groups: &[Group]) -> f64 {
    groups.iter().map(|group| group.ceiling).sum::<f64>() / groups.len() as f64
}

fn highest_ceiling(groups: &[Group]) -> f64 {
    groups.iter().map(|group| group.ceiling).fold(0.0, f64::max)
}
