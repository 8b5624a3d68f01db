//! What a design can show, and how many runs it would take to show more. Both are for four chances in five.

use super::across_tasks::{FEWEST_TASKS, least_visible_difference};
use super::amount::{LEAST_DEVIATION, LogVariance};
use super::critical::{critical_t, critical_z};
use super::sample::{Group, Paired, Scale, mean_ceiling, pooled_relative_variance};
use super::score::Adjusted;

/// The two-sided level whose critical value is the quantile of 80% power.
const POWER_LEVEL: f64 = 0.4;
/// A gap seen to be smaller than this would take without end to confirm, so these are planned for instead.
const SMALLEST_RATIO: f64 = 1.2;
const SMALLEST_SHARE_OF_CEILING: f64 = 0.1;
const MOST_REPEATS: u32 = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Needed {
    /// Runs of each config on each task, in all. Always more than the side with fewer has now.
    pub repeats: u32,
    /// The difference, or the ratio above 1, that so many runs would detect on these tasks.
    pub gap: f64,
}

pub fn runs_needed(paired: &Paired, scale: Scale, alpha: f64) -> Option<Needed> {
    let gap = match scale {
        Scale::Score => paired.difference().abs().max(SMALLEST_SHARE_OF_CEILING * mean_ceiling(&paired.ours)),
        Scale::Amount => paired.ratio()?.ln().abs().exp().max(SMALLEST_RATIO),
    };
    let unrepeated = if scale == Scale::Score { variance_without_repeats(paired) } else { 0.0 };
    let suffices = |repeats: u32| {
        let ours = projected(&paired.ours, scale, repeats, unrepeated);
        let theirs = projected(&paired.theirs, scale, repeats, unrepeated);
        gap_on_these_tasks(&ours, &theirs, scale, repeats, alpha).is_some_and(|visible| visible <= gap)
    };
    let mut too_few = paired.ours.iter().chain(&paired.theirs).map(|group| group.runs as u32).min()?;
    let mut enough = MOST_REPEATS;
    if !gap.is_finite() || gap <= 0.0 || too_few >= enough || !suffices(enough) {
        return None;
    }
    while enough - too_few > 1 {
        let middle = too_few.midpoint(enough);
        if suffices(middle) {
            enough = middle;
        } else {
            too_few = middle;
        }
    }
    Some(Needed { repeats: enough, gap })
}

fn gap_on_these_tasks(
    ours: &[Group],
    theirs: &[Group],
    scale: Scale,
    repeats: u32,
    alpha: f64,
) -> Option<f64> {
    let power = critical_z(POWER_LEVEL);
    match scale {
        Scale::Score => {
            let z = critical_z(alpha);
            // The imagined runs draw the two means together.
            let kept = f64::from(repeats) / (f64::from(repeats) + z * z / (2.0 * ours.len() as f64));
            Some((z + power) * Adjusted::of_difference(ours, theirs, z).variance.sqrt() / kept)
        }
        Scale::Amount => {
            let variance = LogVariance::of_means(&[ours, theirs]);
            Some((variance.margin(alpha)? + power * variance.total.sqrt()).exp())
        }
    }
}

/// A run's variance relative to its ceiling, for when no task was repeated: half that of the tasks' differences.
fn variance_without_repeats(paired: &Paired) -> f64 {
    let pairs = paired.pairs().filter(|(ours, _)| ours.ceiling > 0.0);
    let differences: Vec<_> = pairs.map(|(ours, theirs)| (ours.mean - theirs.mean) / ours.ceiling).collect();
    Group::of(&differences, 1.0).variance.unwrap_or(0.0) / 2.0
}

/// The same means and spreads, with every task brought up to `repeats` runs.
fn projected(groups: &[Group], scale: Scale, repeats: u32, unrepeated: f64) -> Vec<Group> {
    let pooled = pooled_relative_variance(groups, |group| group.unit(scale)).unwrap_or(unrepeated);
    let project = |group: &Group| {
        let observed = group.variance.unwrap_or(pooled * group.unit(scale).powi(2));
        // A few runs that happen to agree would otherwise promise too cheap an answer.
        let variance = Some(observed.max((LEAST_DEVIATION * group.unit(scale)).powi(2)));
        Group { runs: group.runs.max(repeats.into()), variance, ..*group }
    };
    groups.iter().map(project).collect()
}

/// Variances of a score from 0 to 1, or of an amount's logarithm.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    /// Of the gap between two configs, from task to task.
    pub of_effect: f64,
    /// Of one config on one task, from run to run.
    pub of_run: f64,
}

impl Spread {
    /// What is assumed without earlier runs: single runs of two configs disagree on about a fifth of the tasks,
    /// and a run's cost varies by 38%, as in published runs on real pull requests.
    pub fn typical(scale: Scale) -> Self {
        match scale {
            Scale::Score => Self { of_effect: 0.05, of_run: 0.08 },
            Scale::Amount => Self { of_effect: 0.2 * 0.2, of_run: 0.38 * 0.38 },
        }
    }

    /// `None` when the runs have neither repeats nor enough tasks. What they cannot show is taken as typical.
    pub fn of(paired: &Paired, scale: Scale) -> Option<Self> {
        let typical = Self::typical(scale);
        let within =
            pooled_relative_variance(&[&paired.ours[..], &paired.theirs].concat(), |group| group.unit(scale));
        if paired.tasks().len() < FEWEST_TASKS {
            return Some(Self { of_run: within?.max(LEAST_DEVIATION.powi(2)), ..typical });
        }
        let between = match scale {
            Scale::Score => paired.differences().variance?,
            Scale::Amount => paired.log_ratios()?.variance?,
        };
        let of_run = within.unwrap_or(typical.of_run.min(between / 2.0)).max(LEAST_DEVIATION.powi(2));
        Some(Self { of_run, of_effect: (between - 2.0 * of_run / paired.mean_runs()).max(0.0) })
    }
}

/// The smallest difference, or ratio above 1, that so many tasks and repeats can show: for tasks like these if
/// there are enough. `None` if they can show none.
pub fn smallest_gap(scale: Scale, spread: Spread, tasks: usize, repeats: u32, alpha: f64) -> Option<f64> {
    let gap = if tasks < FEWEST_TASKS && repeats > 1 {
        let mean = if scale == Scale::Score { 0.5 } else { 1.0 };
        let groups =
            vec![Group { runs: repeats.into(), mean, variance: Some(spread.of_run), ceiling: 1.0 }; tasks];
        gap_on_these_tasks(&groups, &groups, scale, repeats, alpha)?
    } else {
        let tasks = tasks as f64;
        let error = ((spread.of_effect + 2.0 * spread.of_run / f64::from(repeats)) / tasks).sqrt();
        let t = critical_t(alpha, tasks - 1.0)?;
        let for_power = critical_t(POWER_LEVEL, tasks - 1.0)? * error;
        match scale {
            Scale::Score => (t * error).max(least_visible_difference(t, tasks)) + for_power,
            Scale::Amount => (t * error + for_power).exp(),
        }
    };
    let is_possible = gap.is_finite() && (scale == Scale::Amount || gap <= 1.0);
    is_possible.then_some(gap)
}
