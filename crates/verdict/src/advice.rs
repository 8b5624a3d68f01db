//! What would settle a contest that is still open.

use flow_bench_base::limits::MOST_REPEATS;
use flow_bench_protocol::stored::batch::WorthRule;
use schemars::JsonSchema;
use serde::Serialize;

use crate::bounds::Bounded;
use crate::choice::Standing;
use crate::comparison::Withheld;
use crate::contest::Contest;
use crate::dataset::Dataset;
use crate::metric::Metric;
use crate::side::Side;
use crate::stats::{Claim, FEWEST_TASKS, SMALLEST_SHARE_OF_CEILING, Scale, repeats_needed, tasks_needed};
use crate::worth::{Demand, Reason, RuleInputs, Worth};

/// Closer to a rule's limit than this, it hardly matters which side a config is on: 5 points, or a tenth of the cost.
pub const NEAR_GAIN: f64 = 0.05;
pub const NEAR_COST: f64 = 1.1;
/// A batch that lacks this share of its runs is to be finished before more are planned.
const UNDER_WAY: f64 = 0.2;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Advice {
    /// Planned runs have yet to finish.
    Finish { more_runs: usize, more_usd: Option<f64> },
    /// So many more runs of the two configs would settle it, four times in five.
    Grow {
        /// Zero when the same tasks are to be repeated.
        more_tasks: usize,
        /// Runs of each config on each task, counting those already made.
        repeat: usize,
        more_runs: usize,
        /// With the owner. Null when unpriced.
        more_usd: Option<f64>,
    },
    /// More runs are not needed, or would not help.
    NoMoreRuns { because: Obstacle },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Obstacle {
    /// The whole interval is near the rule's limit.
    AtTheLimit,
    /// The baseline scores so well that these tasks have no room for the gain asked.
    NoRoom,
    /// An answer would take more repeats or tasks than a batch can have.
    OutOfReach,
    MostlyCapped,
    UnknownCost,
    /// Checks that the judge could not decide would decide it.
    Unsure,
    /// The rule's measure is unknown in runs that would decide it.
    UnknownMeasure,
    /// Runs that are invalid, or were imported without a score, would decide it.
    LostRuns,
    /// The typical task and the total bill are on opposite sides of the limit.
    BillDisagrees,
    /// The two have no score of the same task.
    NoData,
    /// These tasks never led the model to what the fork changes.
    Untested,
}

impl Advice {
    /// `None` when the contest is settled. `has_room` is false for a config that was stopped for lack of it.
    pub(crate) fn of(data: &Dataset, contest: &Contest, has_room: bool) -> Option<Self> {
        if Standing::of(contest) != Standing::Open || data.is_rehearsal() {
            return None;
        }
        if !has_room {
            return Some(Self::NoMoreRuns { because: Obstacle::NoRoom });
        }
        let side = |place: usize| Side::of(data, &data.configs[place], |_, _| true);
        let sides: Vec<_> =
            data.with_ancestors([contest.config, contest.against]).into_iter().map(side).collect();
        let price_of = |runs: Vec<usize>| {
            let each = runs.into_iter().zip(&sides).filter(|&(runs, _)| runs > 0);
            each.map(|(runs, side)| Some(runs as f64 * side.prices().mean()?)).sum::<Option<f64>>()
        };
        let (unfinished, to_buy): (Vec<_>, Vec<_>) = sides.iter().map(Side::unfinished).unzip();
        let more_runs: usize = unfinished.into_iter().sum::<usize>();
        let size = size_that_settles(contest, data.batch.worth);
        // A few unfinished runs settle nothing, and the command that adds runs finishes them too.
        let planned: usize = sides.iter().map(|side| side.counts.total()).sum();
        let is_under_way = data.batch.looks.is_some() || more_runs as f64 >= UNDER_WAY * planned as f64;
        let size = match size {
            _ if more_runs > 0 && (is_under_way || size.is_err()) => {
                return Some(Self::Finish { more_runs, more_usd: price_of(to_buy) });
            }
            Ok(size) => size,
            Err(because) => return Some(Self::NoMoreRuns { because }),
        };
        let tasks = contest.evidence.score.seen.as_ref()?.tasks();
        let made = |side: &Side<'_>| tasks.iter().map(|&task| side.final_runs_on(task)).collect::<Vec<_>>();
        let made: Vec<_> = sides.iter().map(made).collect();
        let (more_tasks, repeat) = match (tasks.len() < FEWEST_TASKS, contest.exposure) {
            (true, _) => (0, size),
            // A parent's further repetitions tell nothing about its fork.
            (false, Some(_)) => (size - tasks.len(), made[0].iter().copied().max()?),
            (false, None) => (size - tasks.len(), made[..2].iter().flatten().copied().max()?),
        };
        let lacking = |made: &Vec<usize>| {
            more_tasks * repeat + made.iter().map(|&made| repeat.saturating_sub(made)).sum::<usize>()
        };
        let runs: Vec<_> = made.iter().map(lacking).collect();
        Some(Self::Grow { more_tasks, repeat, more_runs: runs.iter().sum(), more_usd: price_of(runs) })
    }
}

/// The tasks in all or, with too few to speak of others, the repeats of each.
fn size_that_settles(contest: &Contest, rule: Option<WorthRule>) -> Result<usize, Obstacle> {
    let evidence = &contest.evidence;
    if contest.is_untested() {
        return Err(Obstacle::Untested);
    }
    if contest.counts.iter().any(|counts| counts.is_mostly_capped()) {
        return Err(Obstacle::MostlyCapped);
    }
    if evidence.score.seen.is_none() {
        let has_lost = contest.counts.iter().any(|counts| counts.lost() > 0);
        return Err(if has_lost { Obstacle::LostRuns } else { Obstacle::NoData });
    }
    match rule.zip(contest.worth) {
        Some((rule, _)) if rule.min_score_gain() >= 0.0 && contest.is_against_perfect() => {
            Err(Obstacle::NoRoom)
        }
        Some((rule, worth)) => size_by_rule(rule, &worth, evidence, contest.levels),
        None if contest.verdict(Metric::Score) == Err(Withheld::LostRuns) => Err(Obstacle::LostRuns),
        None if contest.verdict(Metric::Score) == Err(Withheld::Unsure) => Err(Obstacle::Unsure),
        None => {
            let question = Question {
                pair: &evidence.score,
                demand: Demand::AtLeast(0.0),
                near: SMALLEST_SHARE_OF_CEILING,
            };
            question.size(contest.levels)
        }
    }
}

pub(crate) fn size_by_rule(
    rule: WorthRule,
    worth: &Worth,
    evidence: &RuleInputs,
    levels: [f64; 2],
) -> Result<usize, Obstacle> {
    match worth.reason {
        Reason::LostRuns => return Err(Obstacle::LostRuns),
        Reason::Unsure => return Err(Obstacle::Unsure),
        Reason::UnknownMeasure => return Err(Obstacle::UnknownMeasure),
        Reason::CostUnderstated => return Err(Obstacle::UnknownCost),
        Reason::BillOverLimit | Reason::BillUnderLimit => return Err(Obstacle::BillDisagrees),
        _ => {}
    }
    let mut open = Vec::new();
    if worth.is_gain_open {
        open.push(Question { pair: &evidence.score, demand: Demand::of_score(rule), near: NEAR_GAIN });
    }
    if let Some((pair, demand)) =
        evidence.measure.as_ref().zip(Demand::of_measure(rule)).filter(|_| worth.is_measure_open)
    {
        open.push(Question {
            pair,
            demand,
            near: if pair.scale == Scale::Score { NEAR_GAIN } else { NEAR_COST },
        });
    }
    if let Some(limit) = rule.max_cost.filter(|_| worth.is_cost_open) {
        open.push(Question { pair: &evidence.cost, demand: Demand::AtMost(limit), near: NEAR_COST });
    }
    // One part that is outside the rule makes a no. A yes takes them all.
    let outside = open.iter().filter(|question| question.looks_outside(levels[0]));
    if let Some(size) = outside.filter_map(|question| question.size(levels).ok()).min() {
        return Ok(size);
    }
    open.iter().try_fold(0, |most, question| Ok(most.max(question.size(levels)?)))
}

/// Which side of a limit a contrast is on.
pub(crate) struct Question<'a> {
    pub pair: &'a Bounded,
    pub demand: Demand,
    /// The smallest difference from the limit, or ratio to it, that is worth telling.
    pub near: f64,
}

impl Question<'_> {
    fn claim(&self) -> Claim {
        Claim::widest(self.pair.tasks())
    }

    fn looks_outside(&self, alpha: f64) -> bool {
        self.pair.contrast(self.claim(), alpha).is_some_and(|contrast| !self.demand.is_met_by(contrast.value))
    }

    /// `levels` are those of this look and of the next.
    pub(crate) fn size(&self, [level, next_level]: [f64; 2]) -> Result<usize, Obstacle> {
        let scale = self.pair.scale;
        if self.pair.is_unbounded() {
            return Err(Obstacle::UnknownCost);
        }
        let contrast = self.pair.contrast(self.claim(), level);
        let (paired, contrast) = self.pair.seen.as_ref().zip(contrast).ok_or(Obstacle::UnknownCost)?;
        let is_near = |value: f64| scale.distance(value, self.demand.limit()) <= self.near;
        if self.pair.interval(self.claim(), level).is_some_and(|ends| ends.into_iter().all(is_near)) {
            return Err(Obstacle::AtTheLimit);
        }
        let gap = scale.distance(contrast.value, self.demand.limit()).max(self.near);
        let size = match self.claim() {
            Claim::TheseTasks => repeats_needed(paired, scale, gap, next_level)
                .filter(|&repeats| repeats <= MOST_REPEATS)
                .map(|repeats| repeats as usize),
            Claim::TasksLikeThese => tasks_needed(paired, scale, self.demand.limit(), gap, next_level),
        };
        size.ok_or(Obstacle::OutOfReach)
    }
}
