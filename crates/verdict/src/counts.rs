//! How a config's runs ended.

use flow_bench_protocol::stored::record::RunRecord;
use flow_bench_protocol::stored::score::{FlagKind, Outcome};
use schemars::JsonSchema;
use serde::Serialize;

use crate::run::Run;

/// How a config's runs ended. Only completed, capped and failed runs are in its figures.
#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
pub struct RunCounts {
    pub completed: usize,
    pub capped: usize,
    pub failed: usize,
    /// Also the runs that ended without a score where others have one, such as an imported row with a blank.
    pub ungraded: usize,
    pub invalid: usize,
    pub infrastructure: usize,
    pub cancelled: usize,
    /// Planned, and without a record.
    pub missing: usize,
    /// Planned, and not made because `--until-decided` had stopped the config. They are not missing.
    pub saved: usize,
    /// Scored runs whose cost is unknown. They are in no figure of cost.
    pub unpriced: usize,
    /// Scored runs whose own cost is only a lower bound.
    pub lower_bound: usize,
    /// Scored runs that were interrupted and carried on from their recorded responses.
    pub resumed: usize,
    /// The runs whose recorded responses stopped fitting before they ended.
    pub went_live_early: usize,
    /// Scored runs with a check that the judge could not decide. Their scores leave those checks out.
    pub unsure: usize,
}

impl RunCounts {
    pub(crate) fn add(&mut self, run: &Run) {
        let record = &run.record;
        match record.outcome {
            Outcome::Completed => self.completed += 1,
            Outcome::Capped => self.capped += 1,
            Outcome::Failed => self.failed += 1,
            Outcome::Ungraded => self.ungraded += 1,
            Outcome::Invalid => self.invalid += 1,
            Outcome::Infrastructure => self.infrastructure += 1,
            Outcome::Cancelled => self.cancelled += 1,
        }
        if record.outcome.is_scored() {
            self.unpriced += usize::from(run.usd.is_none());
            self.lower_bound += usize::from(run.has_inexact_cost());
            self.unsure += usize::from(run.unsure_answers() > 0);
            self.resumed += usize::from(record.stages.resumed.is_some());
            self.went_live_early += usize::from(went_live_early(record));
        }
    }

    pub fn scored(&self) -> usize {
        self.completed + self.capped + self.failed
    }

    /// The planned runs that have no score. A saved one is not lost.
    pub fn lost(&self) -> usize {
        self.ungraded + self.invalid + self.infrastructure + self.cancelled + self.missing
    }

    /// Without the saved ones.
    pub fn total(&self) -> usize {
        self.scored() + self.lost()
    }

    pub fn is_mostly_capped(&self) -> bool {
        2 * self.capped > self.scored()
    }

    /// Whether the true cost may be higher than the figures say.
    pub fn understates_cost(&self) -> bool {
        self.is_mostly_capped() || self.lower_bound > 0 || self.unpriced > 0
    }
}

pub fn went_live_early(record: &RunRecord) -> bool {
    record.score.flags.iter().any(|flag| flag.kind == FlagKind::WentLiveEarly)
}
