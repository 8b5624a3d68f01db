//! What a design can show, and how many runs it would take to show more. Both are for four chances in five.

use super::across_tasks::{FEWEST_TASKS, least_visible_difference, of_shares};
use super::amount::{LEAST_DEVIATION, LogVariance};
use super::critical::{critical_t, critical_z};
use super::moments::Moments;
use super::sample::{Paired, Scale, pooled_relative_variance};
use super::score::Adjusted;

/// The two-sided level whose critical value is the quantile of 80% power.
const POWER_LEVEL: f64 = 0.4;
const MOST_REPEATS: u32 = 1 << 16;
const MOST_TASKS: u32 = 1 << 16;

/// The runs of each config on each task that would detect `gap` on these tasks: a difference, or a ratio above 1.
/// The answer is always more than the side with fewer has now.
pub fn repeats_needed(paired: &Paired, scale: Scale, gap: f64, alpha: f64) -> Option<u32> {
    let unrepeated = if scale == Scale::Score { variance_without_repeats(paired) } else { 0.0 };
    let noise = paired.noise(scale);
    // A difference has twice a score's variance, on a scale that is twice as long.
    let share = if scale == Scale::Score && paired.matched.is_some() { 0.5 } else { 1.0 };
    let [unrepeated, least] = [unrepeated, LEAST_DEVIATION.powi(2)].map(|variance| share * variance);
    let suffices = |repeats: u32| {
        let project = |groups: &Vec<Moments>| projected(groups, scale, repeats, unrepeated, least);
        let noise: Vec<_> = noise.iter().map(project).collect();
        gap_on_these_tasks(&noise, scale, repeats, alpha).is_some_and(|visible| visible <= gap)
    };
    let made = paired.ours.iter().chain(&paired.theirs).map(|group| group.runs as u32).min()?;
    fewest(made, MOST_REPEATS, suffices)
}

/// The tasks, with as many runs each as now, that would show which side of `limit` tasks like these are on, if they
/// are `gap` away from it on the side that they seem to be. It is always more than there are.
pub fn tasks_needed(paired: &Paired, scale: Scale, limit: f64, gap: f64, alpha: f64) -> Option<usize> {
    let seen = match scale {
        Scale::Score => paired.differences(),
        Scale::Amount => paired.log_ratios()?,
    };
    // A few tasks that happen to agree would otherwise promise too cheap an answer.
    let variance = seen.variance?.max(2.0 * LEAST_DEVIATION.powi(2) / paired.mean_runs());
    let power = critical_z(POWER_LEVEL);
    let suffices = |tasks: u32| {
        let tasks = f64::from(tasks);
        let error = (variance / tasks).sqrt();
        // One batch in five is nearer to the limit than this.
        let unlucky = |gap: f64| gap - power * error;
        match scale {
            Scale::Amount => critical_t(alpha, tasks - 1.0).is_some_and(|t| t * error < unlucky(gap.ln())),
            Scale::Score if seen.mean > limit => {
                of_shares((limit + unlucky(gap)).clamp(-1.0, 1.0), variance, tasks, alpha)
                    .is_some_and(|[low, _]| low > limit)
            }
            Scale::Score => of_shares((limit - unlucky(gap)).clamp(-1.0, 1.0), variance, tasks, alpha)
                .is_some_and(|[_, high]| high < limit),
        }
    };
    fewest(paired.tasks().len() as u32, MOST_TASKS, suffices).map(|tasks| tasks as usize)
}

/// By bisection, the least number above `too_few` that `suffices`. `None` if not even `enough` does.
fn fewest(mut too_few: u32, mut enough: u32, suffices: impl Fn(u32) -> bool) -> Option<u32> {
    if too_few >= enough || !suffices(enough) {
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
    Some(enough)
}

fn gap_on_these_tasks(noise: &[Vec<Moments>], scale: Scale, repeats: u32, alpha: f64) -> Option<f64> {
    let power = critical_z(POWER_LEVEL);
    match scale {
        Scale::Score => {
            let z = critical_z(alpha);
            // The imagined runs draw the two means together.
            let kept = f64::from(repeats) / (f64::from(repeats) + z * z / (2.0 * noise[0].len() as f64));
            Some((z + power) * Adjusted::of_difference(noise, z).variance.sqrt() / kept)
        }
        Scale::Amount => {
            let variance = LogVariance::of_means(noise);
            Some((variance.margin(alpha)? + power * variance.total.sqrt()).exp())
        }
    }
}

/// A run's variance relative to its ceiling, for when no task was repeated: half that of the tasks' differences.
fn variance_without_repeats(paired: &Paired) -> f64 {
    let pairs = paired.pairs().filter(|(ours, _)| ours.ceiling > 0.0);
    let differences: Vec<_> = pairs.map(|(ours, theirs)| (ours.mean - theirs.mean) / ours.ceiling).collect();
    Moments::of(&differences, 1.0).variance.unwrap_or(0.0) / 2.0
}

/// The same means and spreads, with every task brought up to `repeats` runs. The two variances are relative ones.
fn projected(groups: &[Moments], scale: Scale, repeats: u32, unrepeated: f64, least: f64) -> Vec<Moments> {
    let pooled = pooled_relative_variance(groups, |group| group.unit(scale)).unwrap_or(unrepeated);
    let project = |group: &Moments| {
        let observed = group.variance.unwrap_or(pooled * group.unit(scale).powi(2));
        // A few runs that happen to agree would otherwise promise too cheap an answer.
        let variance = Some(observed.max(least * group.unit(scale).powi(2)));
        Moments { runs: group.runs.max(repeats.into()), variance, ..*group }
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
            vec![Moments { runs: repeats.into(), mean, variance: Some(spread.of_run), ceiling: 1.0 }; tasks];
        gap_on_these_tasks(&[groups.clone(), groups], scale, repeats, alpha)?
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
