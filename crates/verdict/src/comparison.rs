//! One config against its baseline, on one metric.

use std::collections::HashSet;

use flow_bench_protocol::stored::measure::Measure;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::bounds::Bounded;
use crate::metric::Metric;
use crate::side::Side;
use crate::stats::{Claim, Contrast, FEWEST_TASKS, Paired, Pairing, Scale, repeats_needed};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// A higher score, cheaper or faster. A measure is higher, or else lower if it is `footprint`,
    /// `added_dependency` or `coded_early`.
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

    fn on(metric: Metric, interval: Option<[f64; 2]>, scale: Scale) -> Self {
        match Self::of(interval, scale) {
            verdict if scale == Scale::Amount || !metric.is_better_lower() => verdict,
            Self::Better => Self::Worse,
            Self::Worse => Self::Better,
            Self::CannotTell => Self::CannotTell,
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
    /// Checks that the judge could not decide could change the verdict.
    Unsure,
    /// Runs in which the measure is unknown could change the verdict that the others give.
    UnknownMeasure,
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
#[derive(Clone, Copy)]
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
        let mut sides = [self.ours, self.theirs].map(|side| side.readings(metric));
        if let Metric::Measure(_) = metric {
            // A task on which no run can be measured, such as one without a reference, favours neither config.
            let known = sides.iter().flatten().filter(|run| run.seen.is_some());
            let known: HashSet<_> = known.map(|run| run.task).collect();
            sides.iter_mut().for_each(|side| side.retain(|run| known.contains(&run.task)));
        }
        Bounded::of(scale, &sides[0], &sides[1], self.pairing)
    }

    /// The measures that both configs have values of share one chance of error.
    pub fn compare_measures(&self, measures: &[Measure]) -> Vec<Comparison> {
        let metrics = || measures.iter().copied().map(Metric::Measure);
        let looked_at = metrics().filter(|&metric| self.bounded(metric).seen.is_some()).count().max(1);
        let pair = Self { levels: self.levels.map(|level| level / looked_at as f64), ..*self };
        metrics().map(|metric| pair.compare(metric)).collect()
    }

    pub fn compare(&self, metric: Metric) -> Comparison {
        let pair = self.bounded(metric);
        let scale = pair.scale;
        let conclude = |claim: Claim| {
            let contrast = pair.contrast(claim, self.levels[0]);
            let bounds = pair.interval(claim, self.levels[0]);
            let measured = contrast.map(|_| Verdict::on(metric, bounds, scale));
            let as_seen = contrast.map(|contrast| Verdict::on(metric, contrast.interval, scale));
            Conclusion { contrast, bounds, measured, verdict: self.verdict(metric, measured, as_seen) }
        };
        let these_tasks = conclude(Claim::TheseTasks);
        Comparison {
            metric,
            tasks: pair.tasks(),
            means: pair.seen.as_ref().map(Paired::means),
            these_tasks,
            tasks_like_these: (pair.tasks() >= FEWEST_TASKS).then(|| conclude(Claim::TasksLikeThese)),
            to_tell: pair.seen.as_ref().and_then(|paired| self.needed_to_tell(paired, metric, &these_tasks)),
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
            Some(_) if matches!(metric, Metric::Measure(_)) => Err(Withheld::UnknownMeasure),
            Some(_) if ours.lost() + theirs.lost() == 0 && ours.unsure + theirs.unsure > 0 => {
                Err(Withheld::Unsure)
            }
            Some(_) => Err(Withheld::LostRuns),
        }
    }

    /// `None` where there is a verdict, where a gap that matters is ruled out, and where no score can be higher.
    fn needed_to_tell(&self, paired: &Paired, metric: Metric, conclusion: &Conclusion) -> Option<ToTell> {
        let scale = metric.scale()?;
        let smallest = paired.smallest_gap_that_matters(scale);
        let is_small = |value: f64| scale.distance(value, scale.parity()) < smallest;
        if conclusion.verdict != Ok(Verdict::CannotTell)
            || matches!(metric, Metric::Measure(_))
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
