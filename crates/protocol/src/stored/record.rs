//! The append-only logs of a batch, and a run's conversation with its owner.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::stored::ledger::LedgerLine;
use crate::stored::score::{Outcome, Score};
use crate::stored::selection::{SelectionRecord, SkillGrade};
use crate::stored::stages::Stages;
use crate::stored::treatment::Treatment;

/// Runs with this tag stay out of results.
pub const SMOKE_TAG: &str = "smoke";

/// One line of `results.jsonl`. A run that was cancelled or failed gets another when it is run again, and
/// the last line for a name is the one that counts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunRecord {
    pub version: u32,
    /// Also its folder under `runs/`.
    pub name: String,
    pub config: String,
    pub task: String,
    pub rep: u32,
    pub outcome: Outcome,
    pub rehearsal: bool,
    pub tag: Option<String>,
    /// From 1. Earlier attempts are under `attempts/`.
    pub attempt: u32,
    pub worker: String,
    /// The version of flow-bench that made it. Without it, the one that began the batch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flow_bench: Option<String>,
    /// When it ended.
    #[schemars(with = "String")]
    pub timestamp: Timestamp,
    pub score: Score,
    pub stages: Stages,
    pub treatment: Treatment,
    /// Only in a selection batch.
    #[serde(flatten)]
    pub selection: Option<SelectionRecord>,
}

impl RunRecord {
    pub fn skill_grade(&self) -> Option<&SkillGrade> {
        if self.outcome.is_scored() { self.selection.as_ref()?.grade.as_ref() } else { None }
    }
}

/// One line of `spend.jsonl`, which has every request of the batch: failed attempts, smoke runs and the
/// owner too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SpendLine {
    pub run: String,
    /// Unique to one try at the run on one worker. With `seq` it identifies the request.
    pub lease: String,
    #[serde(flatten)]
    pub request: LedgerLine,
}

/// One line of `leases.jsonl`: a worker began an attempt at a run, or reported its end.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LeaseLine {
    pub version: u32,
    pub run: String,
    pub lease: String,
    pub worker: String,
    pub ended: bool,
}

/// One line of a run's `conversation.jsonl`: a turn as the owner saw it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ConversationTurn {
    pub version: u32,
    pub turn: u32,
    pub step: u32,
    /// What was typed to the agent.
    pub prompt: String,
    /// The agent's closing message.
    pub message: String,
    /// Documents that the turn wrote or changed, which the owner was shown.
    pub documents: Vec<String>,
    /// Null when no owner was asked.
    pub verdict: Option<OwnerDecision>,
}

/// What the owner made of a turn.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct OwnerDecision {
    pub action: OwnerAction,
    /// The next prompt; empty when the step is done.
    #[serde(default)]
    pub reply: String,
    /// The requirements that the reply gives away.
    #[serde(default)]
    pub told: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OwnerAction {
    Answer,
    Choose,
    Approve,
    Continue,
    /// Ends an interview so that the remaining steps fit the caps.
    WrapUp,
    Done,
}
