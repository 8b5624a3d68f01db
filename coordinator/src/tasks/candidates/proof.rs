//! The proof of one candidate: its tests pass with the change and fail without it, twice each, and the repo's
//! own tests are green both ways. What stands in the way is mended where that leaves a fair task.

use bytes::Bytes;
use flow_bench_protocol::job::grading::{Grading, HIDDEN_LOG, Oracle};
use flow_bench_protocol::stored::commands::Probes;
use flow_bench_protocol::stored::score::Graded;
use futures::future::try_join;
use serde::{Deserialize, Serialize};

use crate::checks::prover::{NotRun, Prover};
use crate::checks::trial::{Trial, log_tail, passes};
use crate::tasks::history::{Candidate, Tuning};

const MINUTES_UNTIL_MEASURED: f64 = 20.0;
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

pub async fn prove(prover: Prover, candidate: &mut Candidate) -> Result<Tuning, Rejection> {
    let mut proof = CandidateProof { prover, candidate };
    loop {
        let oracle = proof.with_the_change().await?;
        let Some(problem) = proof.without_the_change(oracle).await? else { break };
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
    candidate: &'a mut Candidate,
}

impl CandidateProof<'_> {
    /// A worker runs the hidden tests twice. If none passes, they are tried again after a build.
    async fn with_the_change(&mut self) -> Result<Oracle, Rejection> {
        loop {
            self.announce("with the change");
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

    /// Returns the problem, if no test fails both times.
    async fn without_the_change(&mut self, mut oracle: Oracle) -> Result<Option<String>, Rejection> {
        self.announce("without it");
        let mut grading = Grading { oracle: Some(oracle.clone()), ..self.grading() };
        // Without the change, a test may hang.
        if let Some(minutes) = self.candidate.tuning.grading_minutes() {
            grading.commands.timeout_minutes = minutes.into();
        }
        let untouched = Bytes::new();
        let (mut first, second) =
            self.grade_both(grading, [("before", &untouched), ("before-again", &untouched)]).await?;
        let pairs = first.graded.grade.requirements.iter().zip(&second.graded.grade.requirements);
        let flaky = pairs.filter(|(first, second)| passes(first) != passes(second));
        let flaky: Vec<String> = flaky.map(|(check, _)| check.id.clone()).collect();
        first.ignore_tests(&flaky);
        oracle.complete(&first.graded.grade, Probes::Passing);
        let tuning = &mut self.candidate.tuning;
        tuning.requirements = oracle.requirements.len();
        tuning.ignored_tests.extend_from_slice(&flaky);
        if tuning.requirements > 0 {
            return Ok(None);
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

    /// Leaves out units of the repo's own tests until the rest are green, with the change and without.
    async fn own_tests(&mut self) -> Result<(), Rejection> {
        let mut red_rounds = 0;
        loop {
            tracing::info!("running the repo's other tests at {}", self.candidate.id());
            let oracle = Some(Oracle::new(&Graded::default()));
            let mut grading = Grading { oracle, hidden_only: false, ..self.grading() };
            grading.commands.hidden = "true".into();
            let patches = [("own-tests-after", &self.patch()), ("own-tests-before", &Bytes::new())];
            let (after, before) = self.grade_both(grading, patches).await?;
            self.candidate.tuning.skips_typecheck |= after.graded.grade.typecheck == Some(false);
            let is_red = |trial: &Trial| trial.graded.grade.suite != Some(true);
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
            let Candidate { recipe, tuning, .. } = &mut *self.candidate;
            let log = red.logs.text(red.test_log()).unwrap_or_default();
            let mut blamed = recipe.as_ref().map(|recipe| recipe.red_units(&log)).unwrap_or_default();
            blamed.retain(|unit| !tuning.red_units.contains(unit));
            red_rounds += 1;
            // What only the change turns red is a fault of the change, and no quirk of the sandbox.
            if is_red(&before) && !blamed.is_empty() && red_rounds <= MOST_RED_ROUNDS {
                tuning.red_units.extend(blamed);
            } else if !self.leaves_out_old_tests(&blamed) {
                let log = log_tail(&red.logs, red.test_log());
                return Err(Rejection::Unsound(format!(
                    "the repo's other tests are red {when} the change\n{log}"
                )));
            }
        }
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
        Grading { hidden_only: true, ..grading }
    }

    fn patch(&self) -> Bytes {
        self.candidate.change.patch.clone().into()
    }

    async fn grade_both(
        &mut self,
        grading: Grading,
        patches: [(&str, &Bytes); 2],
    ) -> Result<(Trial, Trial), NotRun> {
        let [first, second] =
            patches.map(|(label, patch)| self.prover.grade(label, grading.clone(), patch.clone()));
        let (first, second) = try_join(first, second).await?;
        self.measure(&first);
        self.measure(&second);
        Ok((first, second))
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
