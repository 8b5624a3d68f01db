//! The one rule for what is unknown. A lost score or an unknown cost lies between bounds, and an answer stands if
//! the case that is least favourable to it gives it too.

use crate::stats::{Claim, Contrast, Observation, Paired, Pairing, Sample, Scale};

/// A run that never finished would have taken at most this many times what its like took, and at least the inverse.
/// Runs of real pull requests vary by 38%, which makes this over four standard deviations.
pub const UNFINISHED_FACTOR: f64 = 5.0;

/// What is known of one planned run, on one metric.
#[derive(Clone, Copy, Debug)]
pub struct RunValue {
    pub task: usize,
    /// What the figures have of it.
    pub seen: Option<f64>,
    pub bounds: Bounds,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bounds {
    /// The upper end may be infinite.
    Between([f64; 2]),
    /// The amount of a run that never finished, which had `spent` this much and may not pass its `cap`.
    Unfinished { spent: f64, cap: f64 },
}

impl RunValue {
    pub fn exact(task: usize, value: f64) -> Self {
        Self { task, seen: Some(value), bounds: Bounds::Between([value; 2]) }
    }

    fn is_exact(&self) -> bool {
        self.seen.is_some_and(|value| self.bounds == Bounds::Between([value; 2]))
    }
}

/// Two configs on one metric: as they were seen, and in the two extreme cases.
#[derive(Clone, Debug)]
pub struct Bounded {
    pub scale: Scale,
    pub seen: Option<Paired>,
    /// The cases with the lowest and with the highest contrast. `None` when every value is known.
    extremes: Option<[Case; 2]>,
}

#[derive(Clone, Debug)]
enum Case {
    Finite(Paired),
    /// An amount has no upper bound.
    Unbounded,
}

impl Bounded {
    pub fn of(scale: Scale, ours: &[RunValue], theirs: &[RunValue], pairing: Pairing) -> Self {
        let seen = Paired::of_runs([ours, theirs].map(seen), pairing);
        if seen.is_none() || ours.iter().chain(theirs).all(RunValue::is_exact) {
            return Self { scale, seen, extremes: None };
        }
        let ratio = seen.as_ref().and_then(Paired::ratio).unwrap_or(1.0);
        let [our_seen, their_seen] =
            [ours, theirs].map(|runs| self::seen(runs).into_iter().flatten().collect());
        let [our_low, our_high] = ends(ours, &our_seen, &their_seen, ratio);
        let [their_low, their_high] = ends(theirs, &their_seen, &our_seen, 1.0 / ratio);
        let case = |sides| match Paired::of_runs(sides, pairing) {
            Some(paired) if paired.means().iter().all(|mean| mean.is_finite()) => Case::Finite(paired),
            _ => Case::Unbounded,
        };
        Self { scale, seen, extremes: Some([[our_low, their_high], [our_high, their_low]].map(case)) }
    }

    /// The same pair, as if the runs that are unknown had never been planned.
    pub fn as_seen(&self) -> Self {
        Self { scale: self.scale, seen: self.seen.clone(), extremes: None }
    }

    pub fn is_unbounded(&self) -> bool {
        self.extremes.iter().flatten().any(|case| matches!(case, Case::Unbounded))
    }

    /// The tasks that both configs have a value of.
    pub fn tasks(&self) -> usize {
        self.seen.as_ref().map_or(0, |paired| paired.tasks().len())
    }

    /// Of the values that were seen.
    pub fn contrast(&self, claim: Claim, alpha: f64) -> Option<Contrast> {
        Contrast::of(self.seen.as_ref()?, self.scale, claim, alpha)
    }

    /// From the lower end of the lowest case's interval to the upper end of the highest's.
    pub fn interval(&self, claim: Claim, alpha: f64) -> Option<[f64; 2]> {
        self.span(|paired| Contrast::of(paired, self.scale, claim, alpha)?.interval)
    }

    /// The least and the most that the ratio of the totals can be.
    pub fn ratio_of_totals(&self) -> Option<[f64; 2]> {
        self.span(|paired| {
            let [ours, theirs] = paired.means();
            Some([ours / theirs; 2]).filter(|[ratio, _]| !ratio.is_nan())
        })
    }

    fn span(&self, of: impl Fn(&Paired) -> Option<[f64; 2]>) -> Option<[f64; 2]> {
        let Some(extremes) = &self.extremes else { return of(self.seen.as_ref()?) };
        let end = |end: usize| match &extremes[end] {
            Case::Finite(paired) => Some(of(paired)?[end]),
            Case::Unbounded => Some([0.0, f64::INFINITY][end]),
        };
        Some([end(0)?, end(1)?])
    }
}

fn seen(readings: &[RunValue]) -> Vec<Option<Observation>> {
    let observe =
        |reading: &RunValue| Some(Observation { task: reading.task, value: reading.seen?, ceiling: 1.0 });
    readings.iter().map(observe).collect()
}

/// One config's runs, all at their lower bounds and all at their upper ones. `ratio` is its own to the other's.
fn ends(readings: &[RunValue], own: &Sample, other: &Sample, ratio: f64) -> [Vec<Option<Observation>>; 2] {
    let own_mean = own.mean().unwrap_or_default();
    let like = |task| match (own.on_task(task), other.on_task(task)) {
        (Some((_, mean)), _) => mean,
        (None, Some((_, mean))) => mean * ratio,
        (None, None) => own_mean,
    };
    let bounds = |reading: &RunValue| match reading.bounds {
        Bounds::Between(bounds) => bounds,
        Bounds::Unfinished { spent, cap } => {
            let like = like(reading.task).min(cap);
            [like / UNFINISHED_FACTOR, (like * UNFINISHED_FACTOR).min(cap).max(spent)]
        }
    };
    [0, 1].map(|end| {
        let observe = |reading: &RunValue| Observation {
            task: reading.task,
            value: bounds(reading)[end],
            ceiling: 1.0,
        };
        readings.iter().map(observe).map(Some).collect()
    })
}
