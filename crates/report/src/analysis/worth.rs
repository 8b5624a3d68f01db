//! Whether a config is worth its cost, by the user's rule.

use flow_bench_protocol::batch::WorthRule;
use schemars::JsonSchema;
use serde::Serialize;

use super::counts::RunCounts;
use super::dataset::Run;
use super::metric::Metric;
use crate::stats::{Claim, Contrast, FEWEST_TASKS, Paired, Sample, Scale, wilson};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Yes,
    No,
    CannotTell,
}

/// Why the answer is what it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// Both intervals are inside the rule.
    InsideRule,
    /// The interval of the cost is wholly above the limit.
    TooDear,
    /// The interval of the gain is wholly below the gain asked.
    TooLittleGain,
    /// The config has not run, and the baseline scores so well that even a perfect one would gain too little.
    NoRoom,
    Rehearsal,
    /// There is no interval yet.
    TooFewRuns,
    /// An interval reaches across the rule's limit.
    AcrossLimit,
    /// A cost is unknown or only a lower bound, or a cap ended most runs of either config.
    CostUnderstated,
    /// The typical task is inside the rule, but the total bill is not.
    BillOverLimit,
}

impl Reason {
    pub fn answer(self) -> Answer {
        match self {
            Self::InsideRule => Answer::Yes,
            Self::TooDear | Self::TooLittleGain | Self::NoRoom => Answer::No,
            Self::Rehearsal
            | Self::TooFewRuns
            | Self::AcrossLimit
            | Self::CostUnderstated
            | Self::BillOverLimit => Answer::CannotTell,
        }
    }
}

/// What the rule needs to know of one config.
pub struct Measured {
    pub score: Sample,
    pub usd: Sample,
    pub counts: RunCounts,
}

impl Measured {
    pub fn of<'a>(runs: impl IntoIterator<Item = &'a Run>) -> Self {
        let scored: Vec<_> = runs.into_iter().filter(|run| run.is_scored()).collect();
        let mut counts = RunCounts::default();
        for run in &scored {
            counts.add(&run.record);
        }
        Self { score: Metric::Score.sample(&scored), usd: Metric::Usd.sample(&scored), counts }
    }

    /// The lowest that its true score may be, on the tasks that it has not run too. Zero without a run.
    pub fn lowest_score(&self, alpha: f64) -> f64 {
        let Some(mean) = self.score.mean() else { return 0.0 };
        let values = if self.score.tasks() < FEWEST_TASKS { self.score.runs() } else { self.score.tasks() };
        wilson(mean, values, alpha)[0]
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Worth {
    pub reason: Reason,
    pub claim: Claim,
    /// The difference in score, from -1 to 1.
    pub gain: Option<Contrast>,
    pub cost: Option<Contrast>,
    /// The ratio of the total costs, on the tasks that both have.
    pub bill: Option<f64>,
}

impl Worth {
    /// With too few tasks it speaks of these tasks, whichever claim is asked for.
    pub fn of(rule: WorthRule, ours: &Measured, theirs: &Measured, asked: Claim, alpha: f64) -> Self {
        let scores = Paired::of(&ours.score, &theirs.score);
        let costs = Paired::of(&ours.usd, &theirs.usd);
        let tasks = match scores.as_ref().or(costs.as_ref()) {
            Some(paired) => paired.tasks().len(),
            None => theirs.score.tasks(),
        };
        let claim = if tasks < FEWEST_TASKS { Claim::TheseTasks } else { asked };
        let mut worth = Self {
            reason: Reason::TooFewRuns,
            claim,
            gain: scores.and_then(|paired| Contrast::of(&paired, Scale::Score, claim, alpha)),
            cost: costs.as_ref().and_then(|paired| Contrast::of(paired, Scale::Amount, claim, alpha)),
            bill: costs.as_ref().and_then(Paired::ratio),
        };
        if ours.counts.scored() > 0 {
            worth.reason = worth.reason_by(rule, ours.counts, theirs.counts);
        } else if 1.0 - theirs.lowest_score(alpha) < rule.min_gain / 100.0 {
            worth.reason = Reason::NoRoom;
        }
        worth
    }

    pub fn answer(&self) -> Answer {
        self.reason.answer()
    }

    fn reason_by(&self, rule: WorthRule, ours: RunCounts, theirs: RunCounts) -> Reason {
        let min_gain = rule.min_gain / 100.0;
        let gain = self.gain.and_then(|gain| gain.interval);
        let cost = self.cost.and_then(|cost| cost.interval);

        // A cost that is understated on our side can only be further over the limit.
        if let Some(([low, _], max_cost)) = cost.zip(rule.max_cost)
            && low > max_cost
            && !theirs.understates_cost()
            && ours.unpriced == 0
        {
            return Reason::TooDear;
        }
        let Some([least_gain, most_gain]) = gain else { return Reason::TooFewRuns };
        if most_gain < min_gain {
            return Reason::TooLittleGain;
        }
        if least_gain < min_gain {
            return Reason::AcrossLimit;
        }
        let Some(max_cost) = rule.max_cost else {
            // A cap cuts the baseline's score short too, which would flatter the gain.
            return if theirs.is_mostly_capped() { Reason::CostUnderstated } else { Reason::InsideRule };
        };
        if ours.understates_cost() || theirs.understates_cost() {
            return Reason::CostUnderstated;
        }
        match cost {
            None => Reason::TooFewRuns,
            Some([_, high]) if high > max_cost => Reason::AcrossLimit,
            Some(_) if self.bill.is_none_or(|bill| bill > max_cost) => Reason::BillOverLimit,
            Some(_) => Reason::InsideRule,
        }
    }
}
