//! `score.json`: how a run ended and what it delivered.

use std::collections::BTreeMap;
use std::fmt;

use flow_bench_base::digest::Digest;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::stored::judge::Judged;
use crate::stored::usage::Usd;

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
    /// Whether that state of the work broke what worked, so that it would have scored 0.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub broke: bool,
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

    /// The run's score, from 0 to 1: the share of the requirements that pass, or 0 if it broke what worked.
    pub fn share(&self) -> Option<f64> {
        if self.grade.hidden.is_some() && self.breakage().is_some() {
            return Some(0.0);
        }
        let tally = self.grade.hidden.filter(|tally| tally.total > 0)?;
        if self.grade.weights.is_empty() {
            return Some(f64::from(tally.passed) / f64::from(tally.total));
        }
        let (mut passed, mut all) = (0.0, 0.0);
        for check in &self.grade.requirements {
            let weight = self.grade.weights.get(&check.id).unwrap_or(&1.0);
            all += weight;
            if check.status == CheckStatus::Passed {
                passed += weight;
            }
        }
        Some(passed / all)
    }

    /// Whether the run meets every requirement, ships no bug and breaks nothing.
    pub fn is_solved(&self) -> Option<bool> {
        let tally = self.grade.hidden.filter(|tally| tally.total > 0)?;
        let has_no_fault =
            tally.passed == tally.total && self.grade.bugs.unwrap_or(0) == 0 && self.breakage().is_none();
        if has_no_fault && self.grade.judged.as_ref().is_some_and(|judged| judged.unsure() > 0) {
            return None;
        }
        Some(has_no_fault)
    }

    /// What the run broke; `None` if it broke nothing, or has no grade.
    pub fn breakage(&self) -> Option<Breakage> {
        let broken = self.grade.broken.clone().unwrap_or_else(|| self.inferred_breakage());
        Some(broken).filter(|broken| !broken.is_empty())
    }

    /// Earlier rules stored only whether the tests were green. They had to be green on the base and with the
    /// reference, so red ones are a breakage unless the run's own tests may be all that failed.
    fn inferred_breakage(&self) -> Breakage {
        let grade = &self.grade;
        let typecheck = grade.typecheck == Some(false);
        let bugs = grade.bugs.unwrap_or(0);
        let has_own_tests = grade.tests_added.is_some_and(|added| added > 0)
            || grade.diff.as_ref().is_some_and(|diff| diff.by_kind.contains_key(&FileKind::Tests));
        let old_tests_fail = self.flags.iter().any(|flag| flag.kind == FlagKind::OriginalTestsFail);
        if grade.suite != Some(false) || (has_own_tests && !old_tests_fail && bugs == 0) {
            return Breakage { typecheck, ..Breakage::default() };
        }
        Breakage { tests: bugs.max(1), named: Vec::new(), typecheck }
    }

    /// Takes the grade away from a run that counts, until [`Self::set_grade`] gives it one.
    pub fn await_grade(&mut self, told: BTreeMap<String, bool>, why: String) {
        let reason = self.reason.replace(why);
        self.pending.get_or_insert(PendingGrade { outcome: self.outcome, reason, told });
        self.outcome = Outcome::Ungraded;
        self.grade = Grade::default();
        for stage in &mut self.progress {
            stage.passed = None;
            stage.broke = false;
        }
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
        let broke = self.breakage().is_some();
        // The patch is also the work of every stage after which nothing changed.
        for stage in self.progress.iter_mut().rev() {
            stage.passed = self.grade.hidden.map(|tally| tally.passed);
            stage.broke = broke;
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
    /// The run did not get its treatment.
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
    /// What the patch breaks of all that passes on the base and with the reference. Absent before version 3
    /// of the rules.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub broken: Option<Breakage>,
    pub diff: Option<DiffStat>,
    /// Test cases that the patch adds, less those that it removes; never below zero.
    pub tests_added: Option<u32>,
    pub requirements: Vec<Check>,
    /// Of the requirements that do not weigh 1 in the score.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub weights: BTreeMap<String, f64>,
    pub probes: Vec<Check>,
    /// The version of the rules that it was graded by. A grade without it is of version 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grading_rules: Option<u32>,
    /// Numbers that stand beside the score, by name. Null where one cannot be known.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub measures: BTreeMap<String, Option<f64>>,
    /// The phase in which source first changed, or the stage where the suite gives that no phase.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source_first_changed_in: Option<String>,
    /// The answers to the task's checks in plain words. Each yes and no is among the requirements too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub judged: Option<Judged>,
    /// The graders that gave these results, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub graders: BTreeMap<String, GradedBy>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GradedBy {
    /// Of the grader's rules and inputs. Results compare only where it is the same.
    pub digest: Digest,
    /// What the grader cost, which is no part of the run's figures. Null if its model has no price.
    pub usd: Option<Usd>,
    /// Why its results are missing, in whole or in part.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl Grade {
    /// The lines of source that the patch adds or removes.
    pub fn source_lines(&self) -> Option<u64> {
        let source = self.diff.as_ref()?.by_kind.get(&FileKind::Source);
        Some(source.map_or(0, |lines| lines.added + lines.removed))
    }

    /// `None` when nothing was graded.
    pub fn rules(&self) -> Option<u32> {
        self.hidden.map(|_| self.grading_rules.unwrap_or(1))
    }
}

/// What worked before a patch, and no longer does.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Breakage {
    /// How many of the repo's tests broke. Where the runner does not say which failed, this is a lower bound.
    pub tests: u32,
    /// The names of the first few.
    pub named: Vec<String>,
    pub typecheck: bool,
}

impl Breakage {
    pub fn is_empty(&self) -> bool {
        self.tests == 0 && !self.typecheck
    }
}

/// A grade, with what the verifier noticed on the way.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Graded {
    pub grade: Grade,
    pub flags: Vec<Flag>,
    /// Only from the grading of a reference patch.
    pub reference: Option<Reference>,
    /// The tests that pass when `repo.test` runs the repo's original tests. Only the checks before a batch
    /// have them, and only from a runner that the verifier can watch.
    #[serde(default)]
    pub passing_tests: Vec<String>,
}

/// What grading a reference patch has shown about its task.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reference {
    /// In the order of the JUnit file, with those that were skipped.
    pub tests: Vec<HiddenTest>,
    /// The tests whose name or result was not the same at every grading.
    pub unstable: Vec<String>,
    /// The files of the test runner's configuration that the patch changes, and so a run may.
    pub configuration: Vec<String>,
    /// The tests in the upstream's own version of the hidden files. Here `passed_upstream` says that a test
    /// passes both on the upstream and with the reference.
    #[serde(default)]
    pub old_tests: Vec<HiddenTest>,
    /// As [`Graded::passing_tests`], less those that the hidden tests replace.
    #[serde(default)]
    pub passing_tests: Vec<String>,
    /// How long one test may run, in seconds.
    #[serde(default)]
    pub test_seconds: Option<u32>,
    /// Whether the suite's commands pass only when the verifier does not watch their runners.
    #[serde(default)]
    pub unwatched: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HiddenTest {
    /// As [`Check::tests`] has it. No other test of the task has this name.
    pub name: String,
    /// Of its file, groups, class and name, by which it is found in a run's JUnit file.
    pub identity: Digest,
    /// Whether the upstream's own version of its file has it, and it passes there.
    pub passed_upstream: bool,
    /// The name under which the verifier saw it pass inside its runner.
    #[serde(default)]
    pub watched_as: Option<String>,
    /// The parametrised test that it is a row of. Only a repo's own tests are grouped so.
    #[serde(default)]
    pub row_of: Option<String>,
}

impl HiddenTest {
    pub fn new(name: String, identity: Digest) -> Self {
        Self { name, identity, passed_upstream: false, watched_as: None, row_of: None }
    }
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

impl Check {
    /// One that no hidden test makes up.
    pub fn new(id: impl Into<String>, status: CheckStatus) -> Self {
        Self { id: id.into(), status, told: None, tests: Vec::new(), message: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CheckStatus {
    Passed,
    Failed,
    /// The check's tests never ran: their file did not load, or the runner crashed.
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
    /// A grading command, or one of its tests, reached the time limit.
    GradingTimedOut,
    /// The patch changes tests or their settings, and the repo's original tests do not pass.
    OriginalTestsFail,
    /// The graded code disabled assertions, or the JUnit file claims passes that the runner never had.
    ResultsForged,
    /// The hidden tests' runner wrote no whole JUnit file.
    NoTestReport,
    /// A test failed and then passed on the same patch. It counts as passed.
    FlakyTest,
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
    /// The run's skills, commands or hooks changed after the agent had used a tool.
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
                | Self::ResultsForged
                | Self::NoTestReport
                | Self::FlakyTest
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
            score.progress.push(StageResult {
                stage: stage.into(),
                usd: None,
                passed: Some(1),
                changed,
                broke: false,
            });
        }
        score.await_grade(BTreeMap::new(), "the tests have changed".into());
        let grade = Grade { hidden: Some(Tally { passed: 4, total: 5 }), ..Grade::default() };
        score.set_grade(Graded { grade, ..Graded::default() });
        let passed: Vec<_> = score.progress.iter().map(|stage| stage.passed).collect();
        assert_eq!(passed, [None, Some(4), Some(4)]);
    }

    fn three_of(total: u32, change: impl FnOnce(&mut Grade)) -> Score {
        let mut score = Score::new(Outcome::Completed, false);
        score.grade = Grade { hidden: Some(Tally { passed: 3, total }), bugs: Some(0), ..Grade::default() };
        change(&mut score.grade);
        score
    }

    #[test]
    fn breaking_what_worked_scores_nothing_and_a_bug_only_keeps_a_run_from_being_solved() {
        let broken = |tests, typecheck| Some(Breakage { tests, typecheck, named: Vec::new() });
        for (score, share, is_solved) in [
            (three_of(3, |grade| grade.broken = broken(0, false)), 1.0, true),
            (three_of(4, |grade| grade.broken = broken(0, false)), 0.75, false),
            (three_of(3, |grade| grade.bugs = Some(1)), 1.0, false),
            (three_of(3, |grade| grade.broken = broken(61, false)), 0.0, false),
            (three_of(3, |grade| grade.broken = broken(0, true)), 0.0, false),
            // The base fails its type check too.
            (
                three_of(3, |grade| (grade.typecheck, grade.broken) = (Some(false), broken(0, false))),
                1.0,
                true,
            ),
        ] {
            assert_eq!((score.share(), score.is_solved()), (Some(share), Some(is_solved)), "{score:?}");
        }
        let ungraded = Score::new(Outcome::Invalid, false);
        assert_eq!((ungraded.share(), ungraded.is_solved(), ungraded.breakage()), (None, None, None));
    }

    #[test]
    fn an_earlier_grade_is_a_breakage_unless_the_runs_own_tests_may_be_all_that_failed() {
        let red = |added, bugs| {
            three_of(3, |grade| {
                (grade.suite, grade.tests_added, grade.bugs) = (Some(false), Some(added), Some(bugs))
            })
        };
        let mut flagged = red(2, 0);
        flagged.flags.push(Flag { kind: FlagKind::OriginalTestsFail, detail: String::new() });
        let untyped = three_of(3, |grade| grade.typecheck = Some(false));
        let shares = [red(0, 0), red(2, 0), red(2, 1), flagged, untyped].map(|score| score.share());
        assert_eq!(shares, [0.0, 1.0, 0.0, 0.0, 0.0].map(Some));
    }
}
