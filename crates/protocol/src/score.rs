//! `score.json`: how a run ended and what it delivered.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Score {
    pub version: u32,
    pub rehearsal: bool,
    pub outcome: Outcome,
    /// The cap that ended the run.
    pub cap: Option<Cap>,
    /// Why the run was not scored.
    pub reason: Option<String>,
    /// Every field is null in a run that was not scored.
    #[serde(flatten)]
    pub grade: Grade,
    /// Where the graded work was found.
    pub work: Option<WorkPlace>,
    /// What a person in the owner's seat would have had to do.
    pub owner: OwnerBurden,
    /// Things worth knowing that did not change the outcome.
    pub flags: Vec<Flag>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Completed,
    /// A cap ended it. Its partial work is scored.
    Capped,
    /// It did not get its treatment.
    Invalid,
    /// The harness, the sandbox or the provider failed.
    Infrastructure,
    /// An interrupt, the batch's budget or a rejected credential stopped it.
    Cancelled,
}

impl Outcome {
    /// Whether the run counts in a config's figures.
    pub fn is_scored(self) -> bool {
        match self {
            Self::Completed | Self::Capped => true,
            Self::Invalid | Self::Infrastructure | Self::Cancelled => false,
        }
    }

    /// Whether running it again could not be expected to help.
    pub fn is_final(self) -> bool {
        match self {
            Self::Completed | Self::Capped | Self::Invalid => true,
            Self::Infrastructure | Self::Cancelled => false,
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(match self {
            Self::Completed => "completed",
            Self::Capped => "capped",
            Self::Invalid => "invalid",
            Self::Infrastructure => "infrastructure",
            Self::Cancelled => "cancelled",
        })
    }
}

/// A key of a suite's `caps`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cap {
    DriverTurns,
    MaxTurns,
    WallMinutes,
    Usd,
    Requests,
}

impl fmt::Display for Cap {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(match self {
            Self::DriverTurns => "driver_turns",
            Self::MaxTurns => "max_turns",
            Self::WallMinutes => "wall_minutes",
            Self::Usd => "usd",
            Self::Requests => "requests",
        })
    }
}

/// What the verifier found in one patch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Grade {
    /// Requirements passed.
    pub hidden: Option<Tally>,
    /// Bug probes that failed.
    pub bugs: Option<u32>,
    /// Whether the repo's original tests and the run's own both pass.
    pub suite: Option<bool>,
    /// Null too when the suite has no `typecheck` command.
    pub typecheck: Option<bool>,
    pub diff: Option<DiffStat>,
    /// Test cases that the patch adds, less those that it removes; never below zero.
    pub tests_added: Option<u32>,
    pub requirements: Vec<Check>,
    pub probes: Vec<Check>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Tally {
    pub passed: u32,
    pub total: u32,
}

/// One requirement or bug probe.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    /// `R1` and so on, or else the test's name.
    pub id: String,
    pub status: CheckStatus,
    /// Whether the agent was told it; null for a probe, or a requirement that the brief does not list.
    pub told: Option<bool>,
    /// The hidden tests that make it up.
    pub tests: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CheckStatus {
    Passed,
    Failed,
    /// Its tests never ran: their file did not load, or the runner crashed.
    CouldNotLoad,
    TimedOut,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DiffStat {
    #[serde(flatten)]
    pub all: LineCounts,
    pub by_kind: BTreeMap<FileKind, LineCounts>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LineCounts {
    pub added: u64,
    pub removed: u64,
    pub files: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FileKind {
    Source,
    Tests,
    Documents,
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct WorkPlace {
    pub kind: WorkPlaceKind,
    /// The folder, or the branch's name.
    pub name: String,
    /// Whether any of the work was not committed.
    pub uncommitted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WorkPlaceKind {
    /// `/repo` itself.
    WorkCopy,
    Worktree,
    /// A branch that is checked out nowhere.
    Branch,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct OwnerBurden {
    pub replies: u32,
    /// Words in the agent's closing messages and in the documents that it wrote.
    pub words_read: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Flag {
    pub kind: FlagKind,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FlagKind {
    /// A step did not load a skill that it `expects`.
    FlowNotFollowed,
    /// A review step looked only at commits while the work was uncommitted.
    ReviewDidNotRun,
    /// The CLI stayed alive after its result and was ended.
    Lingered,
    /// A shell command that the agent left running in the background was ended.
    BackgroundCommandKilled,
    /// The memory limit killed one of the agent's commands.
    OutOfMemory,
    /// A grading command reached the time limit.
    GradingTimedOut,
    /// The patch's own tests pass, but the repo's original tests do not.
    OriginalTestsFail,
    /// The gateway refused a request, such as one for a web tool.
    RequestRefused,
}
