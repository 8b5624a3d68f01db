//! One config against its baseline, on one metric.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::bounds::Bounded;
use crate::metric::Metric;
use crate::side::Side;
use crate::stats::{Claim, Contrast, FEWEST_TASKS, Paired, Pairing, Scale, repeats_needed};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// A higher score, cheaper or faster.
    Better,
    Worse,
    CannotTell,
}

impl Verdict {
    pub fn of(interval: Option<[f64; 2]>, scale: Scale) -> Self {
        let (if_above, if_below) = match scale {
            Scale::Score => (Self::Better, Self::Worse),
            Scale::Amount => (Self::Worse, Self::Better),
        };
        match interval {
            Some([low, _]) if low > scale.parity() => if_above,
            Some([_, high]) if high < scale.parity() => if_below,
            _ => Self::CannotTell,
        }
    }
}

/// Why there is no verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Withheld {
    Rehearsal,
    /// The model met what the fork changes in none of its runs.
    Untested,
    /// A cap ended more than half of the scored runs of the config or of the baseline.
    MostlyCapped,
    /// A scored run of either has no price, and its cost could change the verdict.
    Unpriced,
    /// A cost is known only within bounds, and they would give different verdicts.
    LowerBound,
    /// Runs without a score could change the verdict that the others give.
    LostRuns,
    /// The two have no task with a value in common, or one side of a ratio is zero.
    NoData,
}

/// What it would take to tell on these tasks, four times in five.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct ToTell {
    /// The difference, or the ratio above 1, that is planned for.
    pub gap: f64,
    /// Runs of each of the two configs on each task, counting those already made.
    pub repeat: u32,
    /// The runs of the two configs that are still to make.
    pub more_runs: u64,
    /// What those would cost, with the owner. Null when unpriced.
    pub more_usd: Option<f64>,
}

/// A config and the one that it is compared with.
pub(crate) struct Pair<'a> {
    pub ours: &'a Side<'a>,
    pub theirs: &'a Side<'a>,
    /// The chance of error that each interval may have, now and at one more look.
    pub levels: [f64; 2],
    pub pairing: Pairing,
    pub is_rehearsal: bool,
    pub is_untested: bool,
}

/// The answer to one claim.
#[derive(Clone, Copy, Debug)]
pub struct Conclusion {
    /// Of the runs that have a value.
    pub contrast: Option<Contrast>,
    /// The interval, widened to hold whatever the unknown values are. The verdict goes by it.
    pub bounds: Option<[f64; 2]>,
    /// What the bounds show, whether or not the verdict is withheld.
    pub measured: Option<Verdict>,
    pub verdict: Result<Verdict, Withheld>,
}

#[derive(Clone, Copy, Debug)]
pub struct Comparison {
    pub metric: Metric,
    /// How many tasks both have a value for.
    pub tasks: usize,
    /// The config's mean on those tasks, and the baseline's.
    pub means: Option<[f64; 2]>,
    pub these_tasks: Conclusion,
    /// `None` with too few tasks.
    pub tasks_like_these: Option<Conclusion>,
    pub to_tell: Option<ToTell>,
}

impl Comparison {
    pub fn on(&self, claim: Claim) -> Option<&Conclusion> {
        match claim {
            Claim::TheseTasks => Some(&self.these_tasks),
            Claim::TasksLikeThese => self.tasks_like_these.as_ref(),
        }
    }

    pub fn leading(&self) -> &Conclusion {
        self.on(self.leading_claim()).unwrap_or(&self.these_tasks)
    }

    /// For tasks like these, unless there are too few, or the typical task's verdict goes against the total.
    pub fn leading_claim(&self) -> Claim {
        let Some(typical) = &self.tasks_like_these else { return Claim::TheseTasks };
        let total = self.these_tasks.contrast.filter(|_| !self.metric.is_score());
        match (typical.measured, total) {
            (Some(Verdict::Better), Some(total)) if total.value >= 1.0 => Claim::TheseTasks,
            (Some(Verdict::Worse), Some(total)) if total.value <= 1.0 => Claim::TheseTasks,
            _ => Claim::TasksLikeThese,
        }
    }
}

impl Pair<'_> {
    pub fn bounded(&self, metric: Metric) -> Bounded {
        let scale = metric.scale().unwrap_or(Scale::Amount);
        Bounded::of(scale, &self.ours.readings(metric), &self.theirs.readings(metric), self.pairing)
    }

    pub fn compare(&self, metric: Metric) -> Comparison {
        let pair = self.bounded(metric);
        let scale = pair.scale;
        let conclude = |claim: Claim| {
            let contrast = pair.contrast(claim, self.levels[0]);
            let bounds = pair.interval(claim, self.levels[0]);
            let measured = contrast.map(|_| Verdict::of(bounds, scale));
            let as_seen = contrast.map(|contrast| Verdict::of(contrast.interval, scale));
            Conclusion { contrast, bounds, measured, verdict: self.verdict(metric, measured, as_seen) }
        };
        let these_tasks = conclude(Claim::TheseTasks);
        Comparison {
            metric,
            tasks: pair.tasks(),
            means: pair.seen.as_ref().map(Paired::means),
            these_tasks,
            tasks_like_these: (pair.tasks() >= FEWEST_TASKS).then(|| conclude(Claim::TasksLikeThese)),
            to_tell: pair.seen.as_ref().and_then(|paired| self.to_tell(paired, metric, &these_tasks)),
        }
    }

    /// `as_seen` is the verdict of the runs that have a value, taken alone.
    fn verdict(
        &self,
        metric: Metric,
        measured: Option<Verdict>,
        as_seen: Option<Verdict>,
    ) -> Result<Verdict, Withheld> {
        let ours = self.ours.counts;
        let theirs = self.theirs.counts;
        let is_cost = metric == Metric::Usd;
        if self.is_rehearsal {
            return Err(Withheld::Rehearsal);
        }
        if self.is_untested {
            return Err(Withheld::Untested);
        }
        if ours.is_mostly_capped() || theirs.is_mostly_capped() {
            return Err(Withheld::MostlyCapped);
        }
        match measured {
            Some(verdict @ (Verdict::Better | Verdict::Worse)) => Ok(verdict),
            _ if is_cost && ours.unpriced + theirs.unpriced > 0 => Err(Withheld::Unpriced),
            None => Err(Withheld::NoData),
            Some(verdict) if measured == as_seen => Ok(verdict),
            Some(_) if is_cost && ours.lower_bound + theirs.lower_bound > 0 => Err(Withheld::LowerBound),
            Some(_) => Err(Withheld::LostRuns),
        }
    }

    /// `None` where there is a verdict, where a gap that matters is ruled out, and where no score can be higher.
    fn to_tell(&self, paired: &Paired, metric: Metric, conclusion: &Conclusion) -> Option<ToTell> {
        let scale = metric.scale()?;
        let smallest = paired.smallest_gap_that_matters(scale);
        let is_small = |value: f64| scale.distance(value, scale.parity()) < smallest;
        if conclusion.verdict != Ok(Verdict::CannotTell)
            || conclusion.bounds.is_some_and(|ends| ends.into_iter().all(is_small))
            || (scale == Scale::Score && paired.means()[1] >= paired.ceiling())
        {
            return None;
        }
        let gap = scale.distance(conclusion.contrast?.value, scale.parity()).max(smallest);
        let repeat = repeats_needed(paired, scale, gap, self.levels[1])?;
        let mut plan = ToTell { gap, repeat, more_runs: 0, more_usd: Some(0.0) };
        for side in [self.ours, self.theirs] {
            let sample = metric.sample(&side.counted());
            let prices = side.prices();
            for &task in paired.tasks() {
                let made = sample.on_task(task).map_or(0, |(runs, _)| runs as u64);
                let more = u64::from(repeat).saturating_sub(made);
                let each = prices.on_task(task).map(|(_, usd)| usd);
                plan.more_runs += more;
                plan.more_usd = plan.more_usd.zip(each).map(|(sum, each)| sum + each * more as f64);
            }
        }
        Some(plan)
    }
}
