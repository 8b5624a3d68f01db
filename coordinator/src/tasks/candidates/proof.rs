//! The proof of one candidate: its tests pass with the change and fail without it, twice each, and the repo's
//! own tests are green both ways. What stands in the way is mended where that leaves a fair task.

use bytes::Bytes;
use flow_bench_protocol::job::JobReport;
use flow_bench_protocol::job::grading::{Grading, Oracle};
use flow_bench_protocol::stored::commands::Probes;
use flow_bench_protocol::stored::score::{Check, CheckStatus, Graded};
use serde::{Deserialize, Serialize};

use crate::checks::graders::ignore_tests;
use crate::checks::log_tail::{limits_reached, log_tail};
use crate::engine::JobResult;
use crate::plan::{Plan, Submission};
use crate::tasks::history::{Candidate, Tuning};

const MINUTES_UNTIL_MEASURED: f64 = 20.0;
const MOST_RED_ROUNDS: u32 = 3;
const MEASURED: &str = "flow-bench measured";

#[derive(Serialize, Deserialize)]
pub enum Verdict {
    Sound(Tuning),
    Unsound(String),
    /// It could not be run.
    Broken(String),
}

pub struct Proof {
    pub candidate: Candidate,
    pub verdict: Option<Verdict>,
    next: Step,
    red_rounds: u32,
}

enum Step {
    /// The hidden tests with the change. A worker runs them twice.
    After,
    Before(Oracle),
    OwnTests,
}

/// One grading.
struct Outcome {
    graded: Graded,
    result: JobResult,
}

impl Proof {
    pub fn new(candidate: Candidate) -> Self {
        Self { candidate, verdict: None, next: Step::After, red_rounds: 0 }
    }

    pub fn jobs(&self, plan: &Plan) -> Vec<Submission> {
        let candidate = &self.candidate;
        let Some(mut grading) = plan.grading(candidate.id(), None) else { return Vec::new() };
        grading.commands.hidden = measured(&candidate.hidden_command());
        grading.commands.test = measured(&candidate.test_command());
        grading.commands.typecheck = candidate.typecheck_command().as_deref().map(measured);
        grading.commands.timeout_minutes = MINUTES_UNTIL_MEASURED;
        grading.hidden_only = true;
        let change = Bytes::from(candidate.change.patch.clone());
        let trials = match &self.next {
            Step::After => vec![("after", change)],
            Step::Before(oracle) => {
                // Without the change, a test may hang.
                grading.commands.timeout_minutes =
                    candidate.tuning.grading_minutes().map_or(MINUTES_UNTIL_MEASURED, f64::from);
                grading.oracle = Some(oracle.clone());
                vec![("before", Bytes::new()), ("before-again", Bytes::new())]
            }
            Step::OwnTests => {
                grading.commands.hidden = "true".into();
                grading =
                    Grading { oracle: Some(Oracle::new(&Graded::default())), hidden_only: false, ..grading };
                vec![("own-tests-after", change), ("own-tests-before", Bytes::new())]
            }
        };
        let job =
            |(label, patch)| plan.grading_job(&format!("{}:{label}", candidate.id()), grading.clone(), patch);
        trials.into_iter().map(job).collect()
    }

    pub fn describe_next(&self) -> String {
        let tests = if self.candidate.tuning.tests_types { "tests and their types" } else { "tests" };
        let id = self.candidate.id();
        match self.next {
            Step::After => format!("{id}'s {tests} with the change"),
            Step::Before(_) => format!("{id}'s {tests} without it"),
            Step::OwnTests => format!("the repo's other tests at {id}"),
        }
    }

    /// The results of [`Self::jobs`].
    pub fn take(&mut self, results: Vec<JobResult>) {
        let mut outcomes = Vec::new();
        for result in results {
            match &result.report {
                JobReport::Graded(graded) => outcomes.push(Outcome { graded: *graded.clone(), result }),
                JobReport::Failed { reason, .. } => {
                    return self.verdict = Some(Verdict::Broken(reason.clone()));
                }
                JobReport::Prepared(_) | JobReport::Ran(_) | JobReport::Solved(_) => {}
            }
        }
        for log in outcomes.iter().flat_map(Outcome::logs) {
            if let Some((seconds, disk_mb)) = measurement(&log) {
                self.candidate.tuning.measure(seconds, disk_mb);
            }
        }
        self.verdict = match (std::mem::replace(&mut self.next, Step::After), &outcomes[..]) {
            (Step::After, [after]) => self.after(after),
            (Step::Before(oracle), [first, second]) => self.before(oracle, &first.graded, &second.graded),
            (Step::OwnTests, [after, before]) => self.own_tests(after, before),
            _ => Some(Verdict::Broken("it was not graded".into())),
        };
    }

    fn after(&mut self, outcome: &Outcome) -> Option<Verdict> {
        if let Some(limits) = limits_reached(&outcome.graded) {
            return Some(Verdict::Unsound(format!("with the change, {limits}")));
        }
        let mut graded = outcome.graded.clone();
        let mut ignored = ids(graded.grade.requirements.iter().filter(|check| !passes(check)));
        ignored.extend(graded.reference.iter().flat_map(|reference| reference.unstable.clone()));
        ignore_tests(&mut graded, &ignored);
        self.candidate.tuning.ignored_tests = ignored;
        if !graded.grade.requirements.is_empty() {
            self.next = Step::Before(Oracle::new(&graded));
            return None;
        }
        if self.tries_a_build() {
            return None;
        }
        let cause = if self.candidate.change.changes_dependencies() {
            ", which may need its new dependencies"
        } else {
            ""
        };
        let log = log_tail(&outcome.result.artefacts, "hidden.log");
        Some(Verdict::Unsound(format!("none of its tests passes with the change{cause}\n{log}")))
    }

    fn before(&mut self, mut oracle: Oracle, first: &Graded, second: &Graded) -> Option<Verdict> {
        let pairs = first.grade.requirements.iter().zip(&second.grade.requirements);
        let flaky =
            ids(pairs.filter(|(first, second)| passes(first) != passes(second)).map(|(first, _)| first));
        let mut untouched = first.clone();
        ignore_tests(&mut untouched, &flaky);
        oracle.complete(&untouched.grade, Probes::Passing);
        let tuning = &mut self.candidate.tuning;
        tuning.requirements = oracle.requirements.len();
        let fails_either_way = !tuning.ignored_tests.is_empty();
        tuning.ignored_tests.extend(flaky.iter().cloned());
        if tuning.requirements > 0 {
            self.next = Step::OwnTests;
            return None;
        }
        let can_test_types = self.candidate.recipe.as_ref().is_some_and(|recipe| recipe.type_tests.is_some());
        if can_test_types && !tuning.tests_types {
            tuning.tests_types = true;
            return None;
        }
        Some(Verdict::Unsound(match tuning.ignored_tests.first() {
            Some(test) if !flaky.is_empty() => {
                format!("no test fails every time without the change; flaky: {test}")
            }
            Some(test) if fails_either_way => {
                format!(
                    "each test that fails without the change fails with it too, or is flaky, such as: {test}"
                )
            }
            _ => "its tests pass without the change".into(),
        }))
    }

    fn own_tests(&mut self, after: &Outcome, before: &Outcome) -> Option<Verdict> {
        self.candidate.tuning.skips_typecheck |= after.graded.grade.typecheck == Some(false);
        let red: Vec<&Outcome> =
            [before, after].into_iter().filter(|outcome| outcome.graded.grade.suite != Some(true)).collect();
        let Some(first) = red.first() else { return Some(Verdict::Sound(self.candidate.tuning.clone())) };
        if let Some(limits) = limits_reached(&first.graded) {
            if self.leaves_out_old_tests(&[]) {
                self.next = Step::OwnTests;
                return None;
            }
            return Some(Verdict::Unsound(format!("in the repo's own tests, {limits}")));
        }
        let log = first.test_log();
        let known = &mut self.candidate.tuning.red_units;
        let mut blamed =
            self.candidate.recipe.as_ref().map(|recipe| recipe.red_units(&log)).unwrap_or_default();
        blamed.retain(|unit| !known.contains(unit));
        self.red_rounds += 1;
        // What only the change turns red is a fault of the change, and no quirk of the sandbox.
        if std::ptr::eq(*first, before) && !blamed.is_empty() && self.red_rounds <= MOST_RED_ROUNDS {
            known.extend(blamed);
            self.next = Step::OwnTests;
            return None;
        }
        if self.leaves_out_old_tests(&blamed) {
            self.next = Step::OwnTests;
            return None;
        }
        let when = if std::ptr::eq(*first, before) { "without" } else { "with" };
        let log = log_tail(&first.result.artefacts, first.test_log_name());
        Some(Verdict::Unsound(format!("the repo's other tests are red {when} the change\n{log}")))
    }

    /// The old form of a rewritten unit stays among the repo's tests unless the change contradicts it.
    fn leaves_out_old_tests(&mut self, blamed: &[String]) -> bool {
        let left_out = &mut self.candidate.tuning.contradicted_units;
        let outdated = self.candidate.recipe.iter().flat_map(|recipe| &recipe.outdated);
        let mut suspects: Vec<String> = outdated.filter(|unit| !left_out.contains(unit)).cloned().collect();
        if suspects.iter().any(|unit| blamed.contains(unit)) {
            suspects.retain(|unit| blamed.contains(unit));
        }
        left_out.extend_from_slice(&suspects);
        !suspects.is_empty()
    }

    fn tries_a_build(&mut self) -> bool {
        let can_build = self.candidate.recipe.as_ref().is_some_and(|recipe| recipe.build.is_some());
        can_build && !std::mem::replace(&mut self.candidate.tuning.builds, true)
    }
}

impl Outcome {
    fn logs(&self) -> impl Iterator<Item = String> {
        self.result.artefacts.paths().filter_map(|path| self.result.artefacts.text(path))
    }

    fn test_log_name(&self) -> &'static str {
        if self.result.artefacts.get("original-tests.log").is_some() {
            "original-tests.log"
        } else {
            "test.log"
        }
    }

    fn test_log(&self) -> String {
        self.result.artefacts.text(self.test_log_name()).unwrap_or_default()
    }
}

/// The command, which then says how long it took and how full the folders are.
fn measured(command: &str) -> String {
    format!(
        "(\n{command}\n); status=$?; echo; echo {MEASURED} $SECONDS $(df -m --output=used /repo /tmp ~ | tail -n 3); exit $status"
    )
}

fn measurement(log: &str) -> Option<(u32, u32)> {
    // The repo's own code wrote the log too, so the numbers are bounded.
    let numbers = log.rsplit_once(MEASURED)?.1.split_whitespace().map_while(|word| word.parse::<u16>().ok());
    let numbers: Vec<u32> = numbers.map(u32::from).collect();
    let (seconds, folders) = numbers.split_first()?;
    Some((*seconds, *folders.iter().max()?))
}

fn passes(check: &Check) -> bool {
    check.status == CheckStatus::Passed
}

fn ids<'a>(checks: impl Iterator<Item = &'a Check>) -> Vec<String> {
    checks.map(|check| check.id.clone()).collect()
}
