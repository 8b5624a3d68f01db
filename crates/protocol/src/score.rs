//! `score.json`: how a run ended and what it delivered.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::usage::Usd;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Score {
    pub version: u32,
    pub rehearsal: bool,
    pub outcome: Outcome,
    /// The cap that ended the run.
    pub cap: Option<Cap>,
    /// Why the run failed, or was not scored.
    pub reason: Option<String>,
    /// Only in an `ungraded` run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pending: Option<PendingGrade>,
    /// Every field is null in a run that was not scored.
    #[serde(flatten)]
    pub grade: Grade,
    /// The work as each stage left it, in order. A stage that came back has an entry for each time.
    #[serde(default)]
    pub progress: Vec<StageResult>,
    /// The requirements that pass with no work at all, which is where `progress` starts. Null after a regrade.
    #[serde(default)]
    pub passed_untouched: Option<u32>,
    /// Where the graded work was found.
    pub work: Option<WorkPlace>,
    /// What a person in the owner's seat would have had to do.
    pub owner: OwnerBurden,
    /// Things worth knowing that did not change the outcome.
    pub flags: Vec<Flag>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StageResult {
    pub stage: String,
    /// The agent's spend so far.
    pub usd: Option<Usd>,
    /// Requirements passed. Null where that state of the work was not graded, as after a regrade.
    pub passed: Option<u32>,
    /// Whether the work differs from what the stage began with.
    pub changed: bool,
}

/// What a run's score will say once its patch is graded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PendingGrade {
    pub outcome: Outcome,
    pub reason: Option<String>,
    /// Whether the agent was told each requirement that the brief lists.
    pub told: BTreeMap<String, bool>,
}

impl Score {
    /// With no grade, work or flag yet.
    pub fn new(outcome: Outcome, rehearsal: bool) -> Self {
        Self {
            version: crate::FORMAT_VERSION,
            rehearsal,
            outcome,
            cap: None,
            reason: None,
            pending: None,
            grade: Grade::default(),
            progress: Vec::new(),
            passed_untouched: None,
            work: None,
            owner: OwnerBurden::default(),
            flags: Vec::new(),
        }
    }

    /// Takes the grade away from a run that counts, until [`Self::set_grade`] gives it one.
    pub fn await_grade(&mut self, told: BTreeMap<String, bool>, why: String) {
        let reason = self.reason.replace(why);
        self.pending.get_or_insert(PendingGrade { outcome: self.outcome, reason, told });
        self.outcome = Outcome::Ungraded;
        self.grade = Grade::default();
        self.progress.iter_mut().for_each(|stage| stage.passed = None);
        self.passed_untouched = None;
        self.flags.retain(|flag| !flag.kind.is_from_grading());
    }

    /// Does nothing unless the run awaits its grade.
    pub fn set_grade(&mut self, graded: Graded) {
        let Some(pending) = self.pending.take() else { return };
        self.outcome = pending.outcome;
        self.reason = pending.reason;
        self.grade = graded.grade;
        self.flags.extend(graded.flags);
        // The patch is also the work of every stage after which nothing changed.
        for stage in self.progress.iter_mut().rev() {
            stage.passed = self.grade.hidden.map(|tally| tally.passed);
            if stage.changed {
                break;
            }
        }
        for check in &mut self.grade.requirements {
            check.told = pending.told.get(&check.id).copied();
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Completed,
    /// A cap ended it. Its partial work is scored.
    Capped,
    /// The agent or its pack broke it off. Its partial work is scored.
    Failed,
    /// The agent has finished, and the verifier failed. Its stored patch can be graded for free.
    Ungraded,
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
            Self::Completed | Self::Capped | Self::Failed => true,
            Self::Ungraded | Self::Invalid | Self::Infrastructure | Self::Cancelled => false,
        }
    }

    /// Whether nothing is left to do for it.
    pub fn is_final(self) -> bool {
        match self {
            Self::Completed | Self::Capped | Self::Failed | Self::Invalid => true,
            Self::Ungraded | Self::Infrastructure | Self::Cancelled => false,
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(match self {
            Self::Completed => "completed",
            Self::Capped => "capped",
            Self::Failed => "failed",
            Self::Ungraded => "ungraded",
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
    /// The version of the rules that it was graded by. A grade without it is of version 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grading_rules: Option<u32>,
}

impl Grade {
    /// `None` when nothing was graded.
    pub fn rules(&self) -> Option<u32> {
        self.hidden.map(|_| self.grading_rules.unwrap_or(1))
    }
}

/// A grade, with what the verifier noticed on the way.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Graded {
    pub grade: Grade,
    pub flags: Vec<Flag>,
    /// Only from the grading of a reference patch.
    pub reference: Option<Reference>,
}

/// What grading a reference patch has shown about its task.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reference {
    /// In the order of the JUnit file, with those that were skipped.
    pub tests: Vec<HiddenTest>,
    /// The tests whose name or result was another at the second grading.
    pub unstable: Vec<String>,
    /// The files of the test runner's configuration that the patch changes, and so a run may.
    pub configuration: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HiddenTest {
    /// As [`Check::tests`] has it. No other test of the task has this name.
    pub name: String,
    /// Of its file, groups, class and name, by which it is found in a run's JUnit file.
    pub identity: Digest,
    /// Whether the upstream's own version of its file has it, and it passes there.
    pub passed_upstream: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Tally {
    pub passed: u32,
    pub total: u32,
}

/// One requirement or bug probe.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    /// `R1` and so on, or else the test's name, after its group, class or file if it has a namesake.
    pub id: String,
    pub status: CheckStatus,
    /// Whether the agent was told it; null for a probe, or a requirement that the brief does not list.
    pub told: Option<bool>,
    /// The hidden tests that make it up.
    pub tests: Vec<String>,
    /// Why it did not pass, in the test runner's words. Only where the suite sets `keep_hidden_output`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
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
    /// The provider refused one request, such as a subagent's for a model that the account lacks.
    ProviderRefused,
    /// The owner spent its allowance, so the interview was wrapped up.
    OwnerAllowanceSpent,
    /// Some of the CLI's output, or of the recorded exchanges, was too large to keep.
    OutputCut,
    /// A file was too large for the patch, and was left out of it.
    FileLeftOut,
    /// The agent's sandbox ran out of disk.
    DiskFull,
    /// Several worktrees or branches changed source. One was graded, and each one's diff is kept.
    SeveralCandidates,
    /// The patch changes the test runner's configuration. The hidden tests ran without that change, unless
    /// the reference changes the same file.
    TestConfigurationChanged,
    /// The verifier ran out of disk or memory or was killed, or its JUnit file was past its limit.
    GradingLimitReached,
    /// After a break, the recorded responses stopped fitting before they ended, and the rest was bought again.
    WentLiveEarly,
    /// Its skills, commands or hooks changed after the agent had used a tool.
    TreatmentChanged,
    /// A pack's hook ended with an error. One that blocks on purpose has not failed.
    HookFailed,
    /// A program that a pack names was called, and is not installed.
    ProgramMissing,
    /// The provider or a proxy rejected deferred tools, so the CLI sent every tool in each request.
    ToolSearchRejected,
}

impl FlagKind {
    /// Whether grading the patch again decides it afresh.
    pub fn is_from_grading(self) -> bool {
        matches!(
            self,
            Self::GradingTimedOut
                | Self::OriginalTestsFail
                | Self::TestConfigurationChanged
                | Self::GradingLimitReached
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_grade_speaks_only_for_the_stages_that_had_the_final_patch() {
        let mut score = Score::new(Outcome::Completed, false);
        for (stage, changed) in [("plan", true), ("build", true), ("review", false)] {
            score.progress.push(StageResult { stage: stage.into(), usd: None, passed: Some(1), changed });
        }
        score.await_grade(BTreeMap::new(), "the tests have changed".into());
        let grade = Grade { hidden: Some(Tally { passed: 4, total: 5 }), ..Grade::default() };
        score.set_grade(Graded { grade, ..Graded::default() });
        let passed: Vec<_> = score.progress.iter().map(|stage| stage.passed).collect();
        assert_eq!(passed, [None, Some(4), Some(4)]);
    }
}
