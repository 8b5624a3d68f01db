//! Whether a config is worth its cost, by the user's rule.

use flow_bench_protocol::stored::batch::WorthRule;
use flow_bench_protocol::stored::measure::Measure;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::bounds::Bounded;
use crate::counts::RunCounts;
use crate::metric::Metric;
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
    /// Every interval is inside the rule.
    InsideRule,
    /// The interval of the cost is wholly above the limit, and so is the total bill.
    TooDear,
    /// The interval of the gain is wholly below the gain asked.
    TooLittleGain,
    /// The interval of the rule's measure is wholly short of the gain asked.
    TooLittleInMeasure,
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
    /// Checks that the judge could not decide could change the answer.
    Unsure,
    /// The rule's measure is unknown in runs that could change the answer.
    UnknownMeasure,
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
            Self::TooDear | Self::TooLittleGain | Self::TooLittleInMeasure | Self::NoRoom => WorthAnswer::No,
            Self::Rehearsal
            | Self::Untested
            | Self::TooFewRuns
            | Self::AcrossLimit
            | Self::CostUnderstated
            | Self::LostRuns
            | Self::Unsure
            | Self::UnknownMeasure
            | Self::BillOverLimit
            | Self::BillUnderLimit => WorthAnswer::CannotTell,
        }
    }
}

/// What the rule needs to know of a config and the one that it is compared with.
#[derive(Clone, Debug)]
pub struct RuleInputs {
    pub score: Bounded,
    pub cost: Bounded,
    /// The one that the rule names.
    pub measure: Option<Bounded>,
    pub counts: [RunCounts; 2],
}

#[derive(Clone, Copy, Debug)]
pub struct Worth {
    pub reason: Reason,
    pub claim: Claim,
    /// Which parts of the rule are not settled. None is open in a yes or a no.
    pub is_gain_open: bool,
    pub is_measure_open: bool,
    pub is_cost_open: bool,
    /// The difference in score, from -1 to 1.
    pub gain: Option<Contrast>,
    /// Only with a rule that names one.
    pub measure: Option<(Measure, Option<Contrast>)>,
    pub cost: Option<Contrast>,
    /// The ratio of the total costs, on the tasks that both have.
    pub bill: Option<f64>,
}

/// What a part of the rule asks of a difference or a ratio.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Demand {
    AtLeast(f64),
    AtMost(f64),
}

impl Demand {
    pub fn of_score(rule: WorthRule) -> Self {
        Self::AtLeast(rule.min_score_gain() / 100.0)
    }

    pub fn of_measure(rule: WorthRule) -> Option<Self> {
        let metric = Metric::Measure(rule.measure?);
        let parity = metric.scale()?.parity();
        let gain = rule.min_gain / 100.0;
        Some(if metric.is_better_lower() {
            Self::AtMost(parity - gain)
        } else {
            Self::AtLeast(parity + gain)
        })
    }

    pub fn limit(self) -> f64 {
        let (Self::AtLeast(limit) | Self::AtMost(limit)) = self;
        limit
    }

    pub fn is_met_by(self, value: f64) -> bool {
        match self {
            Self::AtLeast(limit) => value >= limit,
            Self::AtMost(limit) => value <= limit,
        }
    }
}

/// Where the score, the measure or the cost stands to its part of the rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum RulePart {
    Inside,
    Outside(Claim),
    Open(Reason),
}

impl Worth {
    /// With too few tasks it speaks of these tasks, whichever claim is asked for.
    pub fn of(rule: WorthRule, evidence: &RuleInputs, asked: Claim, alpha: f64) -> Self {
        let tasks = evidence.score.tasks().max(evidence.cost.tasks());
        let asked =
            if tasks > 0 && Claim::widest(tasks) == Claim::TheseTasks { Claim::TheseTasks } else { asked };
        let test = Test { rule, claim: asked, alpha, counts: evidence.counts };
        let measure = test.measure(evidence.measure.as_ref());
        let parts = [test.gain(&evidence.score, Demand::of_score(rule)), measure, test.cost(&evidence.cost)];
        let mut reason = reason(parts);
        let is_open = reason.answer() == WorthAnswer::CannotTell;
        if is_open
            && evidence.counts.iter().any(|counts| counts.lost() + counts.lower_bound + counts.unsure > 0)
        {
            let gain = test.gain(&evidence.score.as_seen(), Demand::of_score(rule));
            let as_seen = [gain, measure, test.cost(&evidence.cost.as_seen())];
            if self::reason(as_seen).answer() != WorthAnswer::CannotTell && reason != Reason::CostUnderstated
            {
                let has_lost = evidence.counts.iter().any(|counts| counts.lost() > 0);
                reason = if has_lost {
                    Reason::LostRuns
                } else if gain != parts[0] {
                    Reason::Unsure
                } else {
                    Reason::CostUnderstated
                };
            }
        }
        let claim = if let RulePart::Outside(claim) = parts[2] { claim } else { asked };
        let [is_gain_open, is_measure_open, is_cost_open] =
            parts.map(|part| is_open && part != RulePart::Inside);
        Self {
            reason,
            claim,
            is_gain_open,
            is_measure_open,
            is_cost_open,
            measure: rule.measure.zip(evidence.measure.as_ref().map(|pair| pair.contrast(claim, alpha))),
            gain: evidence.score.contrast(claim, alpha),
            cost: evidence.cost.contrast(claim, alpha),
            bill: evidence.cost.seen.as_ref().and_then(Paired::ratio),
        }
    }

    pub fn answer(&self) -> WorthAnswer {
        self.reason.answer()
    }
}

/// The parts are the score, the measure and the cost.
fn reason(parts: [RulePart; 3]) -> Reason {
    match parts {
        [_, _, RulePart::Outside(_)] => Reason::TooDear,
        [RulePart::Outside(_), _, _] => Reason::TooLittleGain,
        [_, RulePart::Outside(_), _] => Reason::TooLittleInMeasure,
        [_, RulePart::Open(reason @ Reason::UnknownMeasure), _]
        | [RulePart::Open(reason), _, _]
        | [_, RulePart::Open(reason), _]
        | [_, _, RulePart::Open(reason)] => reason,
        [RulePart::Inside, RulePart::Inside, RulePart::Inside] => Reason::InsideRule,
    }
}

struct Test {
    rule: WorthRule,
    claim: Claim,
    alpha: f64,
    counts: [RunCounts; 2],
}

impl Test {
    fn gain(&self, pair: &Bounded, demand: Demand) -> RulePart {
        match pair.interval(self.claim, self.alpha).map(|ends| ends.map(|end| demand.is_met_by(end))) {
            None => RulePart::Open(Reason::TooFewRuns),
            Some([false, false]) => RulePart::Outside(self.claim),
            Some([true, false] | [false, true]) => RulePart::Open(Reason::AcrossLimit),
            // A cap cuts the baseline's score short too, which would flatter the gain.
            Some(_) if self.counts[1].is_mostly_capped() => RulePart::Open(Reason::CostUnderstated),
            Some(_) => RulePart::Inside,
        }
    }

    fn measure(&self, pair: Option<&Bounded>) -> RulePart {
        let Some((pair, demand)) = pair.zip(Demand::of_measure(self.rule)) else { return RulePart::Inside };
        let lacks_values = pair.seen.is_none() && self.counts.iter().all(|counts| counts.scored() > 0);
        match [pair, &pair.as_seen()].map(|pair| self.gain(pair, demand)) {
            [RulePart::Open(_), RulePart::Inside | RulePart::Outside(_)] => {
                RulePart::Open(Reason::UnknownMeasure)
            }
            _ if lacks_values => RulePart::Open(Reason::UnknownMeasure),
            [part, _] => part,
        }
    }

    /// The typical task and the total bill must agree.
    fn cost(&self, cost: &Bounded) -> RulePart {
        let Some(max_cost) = self.rule.max_cost else { return RulePart::Inside };
        let [ours, theirs] = self.counts;
        let unknown = RulePart::Open(Reason::CostUnderstated);
        let Some(([low, high], [least_bill, most_bill])) =
            cost.interval(self.claim, self.alpha).zip(cost.ratio_of_totals())
        else {
            return if ours.unpriced + theirs.unpriced > 0 {
                unknown
            } else {
                RulePart::Open(Reason::TooFewRuns)
            };
        };
        // A cap on our side can only hide a cost that is further over the limit.
        if theirs.is_mostly_capped() {
            return unknown;
        }
        if low > max_cost {
            return if least_bill > max_cost {
                RulePart::Outside(self.claim)
            } else {
                RulePart::Open(Reason::BillUnderLimit)
            };
        }
        let is_bill_surely_over =
            || cost.interval(Claim::TheseTasks, self.alpha).is_some_and(|[low, _]| low > max_cost);
        if ours.is_mostly_capped() || (cost.is_unbounded() && high > max_cost) {
            unknown
        } else if high > max_cost {
            RulePart::Open(Reason::AcrossLimit)
        } else if most_bill <= max_cost {
            RulePart::Inside
        } else if is_bill_surely_over() {
            RulePart::Outside(Claim::TheseTasks)
        } else {
            RulePart::Open(Reason::BillOverLimit)
        }
    }
}
