//! How many runs it would take to tell two configs apart.

use super::amount::LogVariance;
use super::sample::{Group, Paired, mean, pooled_relative_variance};
use super::score::{Adjusted, mean_ceiling};
use super::{Scale, critical_z};

/// The normal quantile of 80% power.
const POWER_Z: f64 = 0.841_621_233_572_914_3;
/// A gap seen to be smaller than this would take without end to confirm, so these are planned for instead.
const SMALLEST_RATIO: f64 = 1.2;
const SMALLEST_SHARE_OF_CEILING: f64 = 0.1;
/// The least standard deviation that is planned for, as a share of an amount's mean or of a score's ceiling.
/// A few runs that happen to agree would otherwise promise too cheap an answer.
const LEAST_SPREAD: f64 = 0.15;
const MOST_REPEATS: u32 = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Needed {
    /// Runs of each config on each task, in all. Always more than the side with fewer has now.
    pub repeats: u32,
    /// The difference, or the ratio above 1, that so many runs would detect four times in five.
    pub gap: f64,
}

pub fn runs_needed(paired: &Paired, scale: Scale, alpha: f64) -> Option<Needed> {
    let gap = match scale {
        Scale::Score => paired.difference().abs().max(SMALLEST_SHARE_OF_CEILING * mean_ceiling(&paired.ours)),
        Scale::Amount => (mean(&paired.ours) / mean(&paired.theirs)).ln().abs().exp().max(SMALLEST_RATIO),
    };
    let unrepeated = if scale == Scale::Score { variance_without_repeats(paired) } else { 0.0 };
    let suffices = |repeats: u32| {
        let [ours, theirs] =
            [&paired.ours, &paired.theirs].map(|side| projected(side, scale, repeats, unrepeated));
        match scale {
            Scale::Score => {
                let z = critical_z(alpha);
                let kept = f64::from(repeats) / (f64::from(repeats) + z * z / (2.0 * ours.len() as f64));
                gap * kept >= (z + POWER_Z) * Adjusted::of_difference(&ours, &theirs, z).variance.sqrt()
            }
            Scale::Amount => {
                let variance = LogVariance::of_means(&[&ours, &theirs]);
                variance.margin(alpha).is_some_and(|half| gap.ln() >= half + POWER_Z * variance.total.sqrt())
            }
        }
    };
    let fewest = paired.ours.iter().chain(&paired.theirs).map(|group| group.runs as u32).min()?;
    let (mut too_few, mut enough) = (fewest, MOST_REPEATS);
    if !gap.is_finite() || gap <= 0.0 || too_few >= enough || !suffices(enough) {
        return None;
    }
    while enough - too_few > 1 {
        let middle = too_few.midpoint(enough);
        if suffices(middle) { enough = middle } else { too_few = middle }
    }
    Some(Needed { repeats: enough, gap })
}

/// A run's variance relative to its ceiling, for when no task was repeated: half that of the tasks' differences.
fn variance_without_repeats(paired: &Paired) -> f64 {
    let pairs = paired.pairs().filter(|(ours, _)| ours.ceiling > 0.0);
    let differences: Vec<_> = pairs.map(|(ours, theirs)| (ours.mean - theirs.mean) / ours.ceiling).collect();
    if differences.is_empty() { 0.0 } else { Group::of(&differences, 1.0).variance.unwrap_or(0.0) / 2.0 }
}

/// The same means and spreads, with every task brought up to `repeats` runs.
fn projected(groups: &[Group], scale: Scale, repeats: u32, unrepeated: f64) -> Vec<Group> {
    let unit = |group: &Group| if scale == Scale::Score { group.ceiling } else { group.mean };
    let pooled = pooled_relative_variance(groups, unit).unwrap_or(unrepeated);
    let project = |group: &Group| {
        let observed = group.variance.unwrap_or(pooled * unit(group).powi(2));
        let variance = Some(observed.max((LEAST_SPREAD * unit(group)).powi(2)));
        Group { runs: group.runs.max(repeats.into()), variance, ..*group }
    };
    groups.iter().map(project).collect()
}
