//! The proof of one candidate: its tests pass with the change and fail without it, twice each, and the repo's
//! own tests are green with it. What stands in the way is mended where that leaves a fair task. Most candidates that
//! are no task pass their tests without the change, and one run shows that, so it comes first.

use std::collections::HashMap;

use bytes::Bytes;
use flow_bench_protocol::job::grading::{Grading, HIDDEN_LOG, Oracle};
use flow_bench_protocol::stored::commands::Probes;
use flow_bench_protocol::stored::score::{Check, Graded};
use serde::{Deserialize, Serialize};

use crate::checks::prover::{NotRun, Prover};
use crate::checks::trial::{Trial, log_tail, passes};
use crate::tasks::history::{Candidate, NewTests, Source, Tuning};

const MINUTES_UNTIL_MEASURED: f64 = 20.0;
const MINUTES_FOR_A_FIRST_LOOK: f64 = 2.0;
const MOST_RED_ROUNDS: u32 = 3;
const MEASURED: &str = "flow-bench measured";

/// Why a candidate is no task.
#[derive(Serialize, Deserialize)]
pub enum Rejection {
    Unsound(String),
    NotRun(String),
}

impl From<NotRun> for Rejection {
    fn from(job: NotRun) -> Self {
        Self::NotRun(job.reason)
    }
}

pub async fn prove(prover: Prover, source: &Source, candidate: &mut Candidate) -> Result<Tuning, Rejection> {
    let new_tests = NewTests::of(source, &candidate.change).map_err(|it| Rejection::NotRun(it.message))?;
    let mut proof = CandidateProof { prover, new_tests, candidate };
    while let Some(problem) = proof.hidden_tests().await? {
        let Candidate { recipe, tuning, .. } = &mut *proof.candidate;
        if tuning.tests_types || recipe.as_ref().is_none_or(|recipe| recipe.type_tests.is_none()) {
            return Err(Rejection::Unsound(problem));
        }
        tuning.tests_types = true;
    }
    proof.own_tests().await?;
    Ok(candidate.tuning.clone())
}

struct CandidateProof<'a> {
    prover: Prover,
    new_tests: NewTests,
    candidate: &'a mut Candidate,
}

impl CandidateProof<'_> {
    /// Returns the problem, if no test tells the change from its absence.
    async fn hidden_tests(&mut self) -> Result<Option<String>, Rejection> {
        let mut first = self.first_without_the_change().await?;
        if !first.is_empty() && first.iter().all(passes) {
            return Ok(Some("its tests pass without the change".into()));
        }
        let built = self.candidate.tuning.builds;
        let oracle = self.with_the_change().await?;
        if self.candidate.tuning.builds != built {
            first = self.first_without_the_change().await?;
        }
        self.again_without_the_change(oracle, &first).await
    }

    /// The tests that ran. There are none if one of them hung.
    async fn first_without_the_change(&mut self) -> Result<Vec<Check>, Rejection> {
        self.announce("without the change");
        let mut grading = Grading { trial_runs: Some(1), ..self.grading() };
        grading.commands.timeout_minutes = MINUTES_FOR_A_FIRST_LOOK;
        Ok(self.prover.grade("before", grading, Bytes::new()).await?.graded.grade.requirements)
    }

    /// A worker runs the hidden tests twice. If none passes, they are tried again after a build.
    async fn with_the_change(&mut self) -> Result<Oracle, Rejection> {
        loop {
            self.announce("with it");
            let mut after = self.prover.grade("after", self.grading(), self.patch()).await?;
            self.measure(&after);
            if let Some(limits) = after.limits_reached() {
                return Err(Rejection::Unsound(format!("with the change, {limits}")));
            }
            let Candidate { change, recipe, tuning } = &mut *self.candidate;
            let failing = after.graded.grade.requirements.iter().filter(|check| !passes(check));
            tuning.ignored_tests = failing.map(|check| check.id.clone()).collect();
            tuning.ignored_tests.extend_from_slice(after.unstable());
            after.ignore_tests(&tuning.ignored_tests);
            if !after.graded.grade.requirements.is_empty() {
                return Ok(Oracle::new(&after.graded));
            }
            if tuning.builds || recipe.as_ref().is_none_or(|recipe| recipe.build.is_none()) {
                let cause =
                    if change.changes_dependencies() { ", which may need its new dependencies" } else { "" };
                let log = log_tail(&after.logs, HIDDEN_LOG);
                return Err(Rejection::Unsound(format!(
                    "none of its tests passes with the change{cause}\n{log}"
                )));
            }
            tuning.builds = true;
        }
    }

    /// Returns the problem, if no fair test fails both times.
    async fn again_without_the_change(
        &mut self,
        mut oracle: Oracle,
        first: &[Check],
    ) -> Result<Option<String>, Rejection> {
        let mut grading = Grading { oracle: Some(oracle.clone()), ..self.grading() };
        // Without the change, a test may hang.
        if let Some(minutes) = self.candidate.tuning.grading_minutes() {
            grading.commands.timeout_minutes = minutes.into();
        }
        let mut again = self.prover.grade("before-again", grading, Bytes::new()).await?;
        self.measure(&again);
        let first: HashMap<&String, bool> = first.iter().map(|check| (&check.id, passes(check))).collect();
        let (mut flaky, mut private) = (Vec::new(), Vec::new());
        for check in &again.graded.grade.requirements {
            if first.get(&check.id).is_some_and(|passed| *passed != passes(check)) {
                flaky.push(check.id.clone());
            } else if !passes(check) && self.new_tests.needs_a_private_name(&check.id) {
                private.push(check.id.clone());
            }
        }
        again.ignore_tests(&[&flaky[..], &private].concat());
        oracle.complete(&again.graded.grade, Probes::Passing);
        let tuning = &mut self.candidate.tuning;
        tuning.ignored_tests.extend_from_slice(&flaky);
        tuning.private_tests = private;
        if !oracle.requirements.is_empty() {
            return Ok(None);
        }
        if let Some(test) = tuning.private_tests.first() {
            return Ok(Some(format!(
                "each test that fails without the change needs a private name, such as: {test}"
            )));
        }
        Ok(Some(match (flaky.first(), tuning.ignored_tests.first()) {
            (Some(test), _) => format!("no test fails every time without the change; flaky: {test}"),
            (None, Some(test)) => {
                format!(
                    "each test that fails without the change fails with it too, or is flaky, such as: {test}"
                )
            }
            (None, None) => "its tests pass without the change".into(),
        }))
    }

    /// Leaves out units of the repo's own tests until the rest are green with the change. They take the longest of
    /// all, so they run without the change only to tell whose fault a failure is.
    async fn own_tests(&mut self) -> Result<(), Rejection> {
        let mut red_rounds = 0;
        let mut has_checked_types = false;
        loop {
            tracing::info!("running the repo's other tests at {}", self.candidate.id());
            let mut grading = self.grading_by_own_tests();
            if has_checked_types {
                grading.commands.typecheck = None;
            }
            has_checked_types = true;
            let after = self.prover.grade("own-tests-after", grading, self.patch()).await?;
            self.measure(&after);
            self.candidate.tuning.skips_typecheck |= after.graded.grade.typecheck == Some(false);
            let is_red = |trial: &Trial| trial.graded.grade.suite != Some(true);
            // Where the runner names its tests, a run is held only to those that also pass without the change.
            if !is_red(&after) && !after.graded.passing_tests.is_empty() {
                return Ok(());
            }
            let mut grading = self.grading_by_own_tests();
            grading.commands.typecheck = None;
            let suspects = if is_red(&after) { self.blamed_by(&after) } else { Vec::new() };
            if let Some(command) = self.candidate.test_command_for(&suspects) {
                grading.commands.test = measured(&command);
            }
            let before = self.prover.grade("own-tests-before", grading, Bytes::new()).await?;
            self.measure(&before);
            let (red, when) = if is_red(&before) { (&before, "without") } else { (&after, "with") };
            if !is_red(red) {
                return Ok(());
            }
            if let Some(limits) = red.limits_reached() {
                if self.leaves_out_old_tests(&[]) {
                    continue;
                }
                return Err(Rejection::Unsound(format!("in the repo's own tests, {limits}")));
            }
            let blamed = self.blamed_by(red);
            red_rounds += 1;
            // What only the change turns red is a fault of the change, and no quirk of the sandbox.
            if is_red(&before) && !blamed.is_empty() && red_rounds <= MOST_RED_ROUNDS {
                self.candidate.tuning.red_units.extend(blamed);
            } else if !self.leaves_out_old_tests(&blamed) {
                let log = log_tail(&red.logs, red.test_log());
                return Err(Rejection::Unsound(format!(
                    "the repo's other tests are red {when} the change\n{log}"
                )));
            }
        }
    }

    fn grading_by_own_tests(&self) -> Grading {
        let oracle = Some(Oracle::new(&Graded::default()));
        let mut grading = Grading { oracle, hidden_only: false, ..self.grading() };
        grading.commands.hidden = "true".into();
        grading
    }

    /// The units that a red run blames, and that are not left out yet.
    fn blamed_by(&self, red: &Trial) -> Vec<String> {
        let Candidate { recipe, tuning, .. } = &*self.candidate;
        let log = red.logs.text(red.test_log()).unwrap_or_default();
        let mut blamed = recipe.as_ref().map(|recipe| recipe.red_units(&log)).unwrap_or_default();
        blamed.retain(|unit| !tuning.red_units.contains(unit) && !tuning.contradicted_units.contains(unit));
        blamed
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

    /// The hidden tests alone, by the candidate's commands as they are tuned by now.
    fn grading(&self) -> Grading {
        let candidate = &self.candidate;
        let mut grading =
            self.prover.plan.grading(candidate.id(), None).expect("a candidate has hidden tests");
        grading.commands.hidden = measured(&candidate.hidden_command());
        grading.commands.test = measured(&candidate.test_command());
        grading.commands.typecheck = candidate.typecheck_command().as_deref().map(measured);
        grading.commands.timeout_minutes = MINUTES_UNTIL_MEASURED;
        Grading { hidden_only: true, trial_runs: Some(2), ..grading }
    }

    fn patch(&self) -> Bytes {
        self.candidate.change.patch.clone().into()
    }

    fn measure(&mut self, Trial { logs, .. }: &Trial) {
        for (seconds, disk_mb) in logs.paths().filter_map(|path| measurement(&logs.text(path)?)) {
            self.candidate.tuning.measure(seconds, disk_mb);
        }
    }

    fn announce(&self, when: &str) {
        let tests = if self.candidate.tuning.tests_types { "tests and their types" } else { "tests" };
        tracing::info!("running {}'s {tests} {when}", self.candidate.id());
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
