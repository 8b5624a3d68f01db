//! Whether a config is worth its cost, by the user's rule.

use flow_bench_protocol::stored::batch::WorthRule;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::bounds::Bounded;
use crate::counts::RunCounts;
use crate::stats::{Claim, Contrast, Paired};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WorthAnswer {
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
    /// The interval of the cost is wholly above the limit, and so is the total bill.
    TooDear,
    /// The interval of the gain is wholly below the gain asked.
    TooLittleGain,
    /// The config has not run, and the baseline scores so well that even a perfect one would gain too little.
    NoRoom,
    Rehearsal,
    /// The model met what the fork changes in none of its runs.
    Untested,
    /// There is no interval yet.
    TooFewRuns,
    /// An interval reaches across the rule's limit.
    AcrossLimit,
    /// Runs without a score could change the answer that the others give.
    LostRuns,
    /// A cost that is unknown could change the answer, or a cap ended most runs of either config.
    CostUnderstated,
    /// The typical task is inside the rule, but the total bill is not.
    BillOverLimit,
    /// The typical task is over the limit, but the total bill is not.
    BillUnderLimit,
}

impl Reason {
    pub fn answer(self) -> WorthAnswer {
        match self {
            Self::InsideRule => WorthAnswer::Yes,
            Self::TooDear | Self::TooLittleGain | Self::NoRoom => WorthAnswer::No,
            Self::Rehearsal
            | Self::Untested
            | Self::TooFewRuns
            | Self::AcrossLimit
            | Self::CostUnderstated
            | Self::LostRuns
            | Self::BillOverLimit
            | Self::BillUnderLimit => WorthAnswer::CannotTell,
        }
    }
}

/// What the rule needs to know of a config and the one that it is compared with.
#[derive(Clone, Debug)]
pub struct ScoreAndCost {
    pub score: Bounded,
    pub cost: Bounded,
    pub counts: [RunCounts; 2],
}

#[derive(Clone, Copy, Debug)]
pub struct Worth {
    pub reason: Reason,
    pub claim: Claim,
    /// Which halves of the rule are not settled. Neither is open in a yes or a no.
    pub is_gain_open: bool,
    pub is_cost_open: bool,
    /// The difference in score, from -1 to 1.
    pub gain: Option<Contrast>,
    pub cost: Option<Contrast>,
    /// The ratio of the total costs, on the tasks that both have.
    pub bill: Option<f64>,
}

/// Where the gain, or the cost, stands to its half of the rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Half {
    Inside,
    Outside(Claim),
    Open(Reason),
}

impl Worth {
    /// With too few tasks it speaks of these tasks, whichever claim is asked for.
    pub fn of(rule: WorthRule, evidence: &ScoreAndCost, asked: Claim, alpha: f64) -> Self {
        let tasks = evidence.score.tasks().max(evidence.cost.tasks());
        let asked =
            if tasks > 0 && Claim::widest(tasks) == Claim::TheseTasks { Claim::TheseTasks } else { asked };
        let test = Test { rule, claim: asked, alpha, counts: evidence.counts };
        let halves = [test.gain(&evidence.score), test.cost(&evidence.cost)];
        let mut reason = reason(halves);
        let is_open = reason.answer() == WorthAnswer::CannotTell;
        if is_open && evidence.counts.iter().any(|counts| counts.lost() > 0 || counts.lower_bound > 0) {
            let as_seen = [test.gain(&evidence.score.as_seen()), test.cost(&evidence.cost.as_seen())];
            if self::reason(as_seen).answer() != WorthAnswer::CannotTell && reason != Reason::CostUnderstated
            {
                let has_lost = evidence.counts.iter().any(|counts| counts.lost() > 0);
                reason = if has_lost { Reason::LostRuns } else { Reason::CostUnderstated };
            }
        }
        let claim = if let Half::Outside(claim) = halves[1] { claim } else { asked };
        let [is_gain_open, is_cost_open] = halves.map(|half| is_open && half != Half::Inside);
        Self {
            reason,
            claim,
            is_gain_open,
            is_cost_open,
            gain: evidence.score.contrast(claim, alpha),
            cost: evidence.cost.contrast(claim, alpha),
            bill: evidence.cost.seen.as_ref().and_then(Paired::ratio),
        }
    }

    pub fn answer(&self) -> WorthAnswer {
        self.reason.answer()
    }
}

/// The halves are the gain and the cost.
fn reason(halves: [Half; 2]) -> Reason {
    match halves {
        [_, Half::Outside(_)] => Reason::TooDear,
        [Half::Outside(_), _] => Reason::TooLittleGain,
        [Half::Open(reason), _] | [_, Half::Open(reason)] => reason,
        [Half::Inside, Half::Inside] => Reason::InsideRule,
    }
}

struct Test {
    rule: WorthRule,
    claim: Claim,
    alpha: f64,
    counts: [RunCounts; 2],
}

impl Test {
    fn gain(&self, score: &Bounded) -> Half {
        let min_gain = self.rule.min_gain / 100.0;
        match score.interval(self.claim, self.alpha) {
            None => Half::Open(Reason::TooFewRuns),
            Some([_, most]) if most < min_gain => Half::Outside(self.claim),
            Some([least, _]) if least < min_gain => Half::Open(Reason::AcrossLimit),
            // A cap cuts the baseline's score short too, which would flatter the gain.
            Some(_) if self.counts[1].is_mostly_capped() => Half::Open(Reason::CostUnderstated),
            Some(_) => Half::Inside,
        }
    }

    /// The typical task and the total bill must agree.
    fn cost(&self, cost: &Bounded) -> Half {
        let Some(max_cost) = self.rule.max_cost else { return Half::Inside };
        let [ours, theirs] = self.counts;
        let unknown = Half::Open(Reason::CostUnderstated);
        let Some(([low, high], [least_bill, most_bill])) =
            cost.interval(self.claim, self.alpha).zip(cost.ratio_of_totals())
        else {
            return if ours.unpriced + theirs.unpriced > 0 {
                unknown
            } else {
                Half::Open(Reason::TooFewRuns)
            };
        };
        // A cap on our side can only hide a cost that is further over the limit.
        if theirs.is_mostly_capped() {
            return unknown;
        }
        if low > max_cost {
            return if least_bill > max_cost {
                Half::Outside(self.claim)
            } else {
                Half::Open(Reason::BillUnderLimit)
            };
        }
        let is_bill_surely_over =
            || cost.interval(Claim::TheseTasks, self.alpha).is_some_and(|[low, _]| low > max_cost);
        if ours.is_mostly_capped() || (cost.is_unbounded() && high > max_cost) {
            unknown
        } else if high > max_cost {
            Half::Open(Reason::AcrossLimit)
        } else if most_bill <= max_cost {
            Half::Inside
        } else if is_bill_surely_over() {
            Half::Outside(Claim::TheseTasks)
        } else {
            Half::Open(Reason::BillOverLimit)
        }
    }
}
