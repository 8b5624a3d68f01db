//! One config against its baseline, on one metric.

use schemars::JsonSchema;
use serde::Serialize;

use super::counts::RunCounts;
use super::dataset::Run;
use super::metric::{Metric, sample_of};
use crate::stats::{Claim, Contrast, FEWEST_TASKS, Needed, Paired, Scale, runs_needed};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// A higher score, cheaper or faster.
    Better,
    Worse,
    CannotTell,
}

impl Verdict {
    pub fn of(contrast: Contrast, scale: Scale) -> Self {
        let (if_above, if_below) = match scale {
            Scale::Score => (Self::Better, Self::Worse),
            Scale::Amount => (Self::Worse, Self::Better),
        };
        match contrast.interval {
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
    /// A cap ended more than half of the scored runs of the config or of the baseline.
    MostlyCapped,
    /// A scored run of either has no price.
    Unpriced,
    /// The side that looks cheaper has a cost that is only a lower bound.
    LowerBound,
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

/// A config's scored runs, and what became of all its runs.
pub struct Side<'a> {
    pub runs: Vec<&'a Run>,
    pub counts: RunCounts,
}

/// A config and its baseline.
pub struct Pair<'a> {
    pub ours: Side<'a>,
    pub theirs: Side<'a>,
    /// The chance of error that each interval may have.
    pub alpha: f64,
    pub rehearsal: bool,
}

/// The answer to one claim.
#[derive(Clone, Copy, Debug)]
pub struct Conclusion {
    pub contrast: Option<Contrast>,
    /// What the interval shows, whether or not the verdict is withheld.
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

    /// For tasks like these if there are enough, and else for these tasks.
    pub fn leading(&self) -> &Conclusion {
        self.tasks_like_these.as_ref().unwrap_or(&self.these_tasks)
    }

    pub fn leading_claim(&self) -> Claim {
        if self.tasks_like_these.is_some() { Claim::TasksLikeThese } else { Claim::TheseTasks }
    }
}

impl Pair<'_> {
    pub fn compare(&self, metrics: &[Metric]) -> Vec<Comparison> {
        let mut comparisons: Vec<_> = metrics.iter().map(|&metric| self.compare_on(metric)).collect();
        // A count of requirements would let the task with the most of them outvote the others.
        let score = comparisons.iter().find(|found| found.metric == Metric::Score).copied();
        let hidden = comparisons.iter_mut().find(|found| found.metric == Metric::Hidden);
        if let Some((hidden, score)) = hidden.zip(score) {
            hidden.these_tasks.measured = score.these_tasks.measured;
            hidden.these_tasks.verdict = score.these_tasks.verdict;
            if score.these_tasks.verdict != Ok(Verdict::CannotTell) {
                hidden.to_tell = None;
            }
        }
        comparisons
    }

    fn compare_on(&self, metric: Metric) -> Comparison {
        let scale = metric.scale().unwrap_or(Scale::Amount);
        let paired = Paired::of(&metric.sample(&self.ours.runs), &metric.sample(&self.theirs.runs));
        let conclude = |claim: Claim| {
            let contrast = paired.as_ref().and_then(|paired| Contrast::of(paired, scale, claim, self.alpha));
            let measured = contrast.map(|contrast| Verdict::of(contrast, scale));
            Conclusion { contrast, measured, verdict: self.verdict(metric, measured) }
        };
        let mut comparison = Comparison {
            metric,
            tasks: paired.as_ref().map_or(0, |paired| paired.tasks().len()),
            means: paired.as_ref().map(Paired::means),
            these_tasks: conclude(Claim::TheseTasks),
            tasks_like_these: None,
            to_tell: None,
        };
        if comparison.tasks >= FEWEST_TASKS {
            comparison.tasks_like_these = Some(conclude(Claim::TasksLikeThese));
        }
        if let Some(paired) = &paired
            && comparison.these_tasks.verdict == Ok(Verdict::CannotTell)
        {
            let needed = runs_needed(paired, scale, self.alpha);
            comparison.to_tell = needed.map(|needed| self.to_tell(needed, metric, paired.tasks()));
        }
        comparison
    }

    fn verdict(&self, metric: Metric, measured: Option<Verdict>) -> Result<Verdict, Withheld> {
        let ours = self.ours.counts;
        let theirs = self.theirs.counts;
        let is_cost = metric == Metric::Usd;
        if self.rehearsal {
            return Err(Withheld::Rehearsal);
        }
        if ours.is_mostly_capped() || theirs.is_mostly_capped() {
            return Err(Withheld::MostlyCapped);
        }
        if is_cost && ours.unpriced + theirs.unpriced > 0 {
            return Err(Withheld::Unpriced);
        }
        match measured {
            Some(Verdict::Better) if is_cost && ours.lower_bound > 0 => Err(Withheld::LowerBound),
            Some(Verdict::Worse) if is_cost && theirs.lower_bound > 0 => Err(Withheld::LowerBound),
            Some(verdict) => Ok(verdict),
            None => Err(Withheld::NoData),
        }
    }

    fn to_tell(&self, needed: Needed, metric: Metric, tasks: &[usize]) -> ToTell {
        let mut plan = ToTell { gap: needed.gap, repeat: needed.repeats, more_runs: 0, more_usd: Some(0.0) };
        for side in [&self.ours, &self.theirs] {
            let sample = metric.sample(&side.runs);
            let with_owner = sample_of(&side.runs, |record| {
                Some((record.stages.total.usd? + record.stages.owner.usd?).dollars())
            });
            for &task in tasks {
                let made = sample.on_task(task).map_or(0, |(runs, _)| runs as u64);
                let more = u64::from(needed.repeats).saturating_sub(made);
                let each = with_owner.on_task(task).map(|(_, usd)| usd);
                plan.more_runs += more;
                plan.more_usd = plan.more_usd.zip(each).map(|(sum, each)| sum + each * more as f64);
            }
        }
        plan
    }
}
