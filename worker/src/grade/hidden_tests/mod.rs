//! The grader that runs the hidden tests, the type check and the repo's own tests on a patch.

mod checks;
mod hidden;
mod locate;
mod luck;
mod messages;
mod names;
mod old_version;
mod reference;
mod repo_tests;
mod roles;
mod rows;

use std::collections::HashSet;

use anyhow::Result;
use async_trait::async_trait;
use bytes::Bytes;
use flow_bench_base::bundle::Bundle;
use flow_bench_base::digest::Digest;
use flow_bench_protocol::job::Fault;
use flow_bench_protocol::job::grading::{GRADING_RULES, Grading, Oracle};
use flow_bench_protocol::stored::score::{Breakage, Flag, FlagKind, Grade, Graded};
use flow_bench_source::change::name_some;
use flow_bench_source::files;
use flow_bench_source::junit::CaseResult;
use parking_lot::Mutex;

use super::seam::{Evidence, Findings, Grader, tally};
use super::verifier::watch::Stopped;
use super::verifier::{Configured, Ending, Step, Variant, Verifier};
use crate::environment::ReadyEnvironment;
use crate::failure::fault_of;
use crate::link::Link;
use crate::sandbox::Sandbox;
use checks::Checks;

/// Grading is free and the run was not, so a verifier that fails is replaced.
const GRADING_TRIES: u32 = 3;
const BROKEN_TESTS_NAMED: usize = 10;
/// One test may take this many times as long as all of the reference's tests, rounded up to minutes.
const SLOWEST_TEST: u64 = 20;

pub struct HiddenTests<'a> {
    pub environment: &'a ReadyEnvironment,
    pub grading: &'a Grading,
    hidden: Bundle,
    /// The first verifier, until it is used.
    waiting: Mutex<Option<Sandbox>>,
}

#[async_trait]
impl Grader for HiddenTests<'_> {
    fn name(&self) -> &'static str {
        "tests"
    }

    fn digest(&self) -> Digest {
        Digest::of_json(&(GRADING_RULES, &self.grading.hidden_files, &self.grading.commands))
    }

    fn gives_the_score(&self) -> bool {
        true
    }

    async fn grade(&self, run: &Evidence, found: &mut Findings) -> Result<()> {
        for _ in 1..GRADING_TRIES {
            match self.try_once(&run.patch, found).await {
                Err(error) if fault_of(&error) != Fault::Input => tracing::warn!("grading again: {error:#}"),
                ended => return ended,
            }
        }
        self.try_once(&run.patch, found).await
    }
}

impl<'a> HiddenTests<'a> {
    pub async fn start(environment: &'a ReadyEnvironment, grading: &'a Grading, link: &Link) -> Result<Self> {
        let hidden = link.bundle(&grading.hidden_files).await?;
        let waiting = Mutex::new(Some(environment.verifier(&hidden).await?));
        Ok(Self { environment, grading, hidden, waiting })
    }

    pub async fn verifier(&self, patch: &Bytes) -> Result<Verifier<'a>> {
        let waiting = self.waiting.lock().take();
        let sandbox = match waiting {
            Some(waiting) => waiting,
            None => self.environment.verifier(&self.hidden).await?,
        };
        Ok(Verifier::new(self.environment, sandbox, self.grading, patch.clone()))
    }

    /// An error is never the patch's own doing.
    async fn try_once(&self, patch: &Bytes, found: &mut Findings) -> Result<()> {
        let mut verifier = self.verifier(patch).await?;
        let graded = match &self.grading.oracle {
            Some(oracle) => grade_by(oracle, &mut verifier, |_| !self.grading.hidden_only).await,
            None => grade_reference(&mut verifier).await,
        };
        found.files.add_tree("", &verifier.discard())?;
        found.graded = graded?;
        Ok(())
    }

    /// Whether a counted test fails on this variant of the patch; `None` if none of them gets to run.
    pub async fn catch(&self, verifier: &mut Verifier<'_>, faulty: Variant) -> Result<Option<bool>> {
        let Some(oracle) = &self.grading.oracle else { return Ok(None) };
        let ran = verifier.run_hidden_on(faulty).await?;
        let cases = ran.report.unwrap_or_default().cases;
        let counted = oracle.requirements.iter().chain(&oracle.probes);
        let counted: HashSet<&String> = counted.flat_map(|check| &check.tests).collect();
        let tests = &oracle.reference.tests;
        let results = tests.iter().zip(locate::results(tests, &cases));
        let results: Vec<_> =
            results.filter(|(test, _)| counted.contains(&test.name)).map(|(_, it)| it).collect();
        if ran.ending == Ending::TimedOut || results.contains(&Some(CaseResult::Failed)) {
            return Ok(Some(true));
        }
        Ok(results.contains(&Some(CaseResult::Passed)).then_some(false))
    }

    /// The requirements that pass with no patch at all.
    pub fn passed_untouched(&self) -> Option<u32> {
        Some(tally(&self.grading.oracle.as_ref()?.requirements).passed)
    }

    /// Grades the work that a stage left, in one try. What it breaks matters only if it has a score to lose.
    pub async fn grade_stage(&self, patch: &Bytes) -> Result<Grade> {
        let Some(oracle) = &self.grading.oracle else { return Ok(Grade::default()) };
        let mut verifier = self.verifier(patch).await?;
        let graded = grade_by(oracle, &mut verifier, |passed| passed > 0).await;
        verifier.discard();
        Ok(graded?.grade)
    }
}

impl Drop for HiddenTests<'_> {
    fn drop(&mut self) {
        if let Some(unused) = self.waiting.get_mut().take() {
            self.environment.discard(unused);
        }
    }
}

/// `runs_the_repos_commands` is given the number of requirements that passed.
async fn grade_by(
    oracle: &Oracle,
    verifier: &mut Verifier<'_>,
    runs_the_repos_commands: impl Fn(u32) -> bool,
) -> Result<Graded> {
    let tests = &oracle.reference.tests;
    // The checks or an earlier trial have shown what untouched work passes, so its failures are no luck.
    let is_known = oracle.working.is_some() || verifier.grading.trial_runs.is_some();
    let is_untouched = verifier.patch.is_empty() && is_known;
    let counted = oracle.requirements.iter().chain(&oracle.probes);
    let counted: HashSet<&String> = counted.flat_map(|check| &check.tests).collect();
    // First, while nothing of the patch's own has run.
    let results = hidden::run(verifier, tests, |test| !is_untouched && counted.contains(&test.name)).await?;
    verifier.flags.extend(configuration_flags(&verifier.configured));
    let mut checks = checks::judge(oracle, &results.statuses);
    if verifier.grading.keep_hidden_output {
        let all = checks.requirements.iter_mut().chain(&mut checks.probes);
        messages::explain(all, tests, &results.report.cases);
    }
    let mut graded = Graded { grade: grade_of(checks, verifier), ..Graded::default() };

    if runs_the_repos_commands(graded.grade.hidden.map_or(0, |tally| tally.passed)) {
        let broken = run_the_repos_commands(verifier, &mut graded).await?;
        if let Some(working) = &oracle.working {
            graded.passing_tests.clear();
            let old = if is_untouched {
                Vec::new()
            } else {
                old_version::broken(verifier, oracle, &results.statuses).await?
            };
            if !old.is_empty() {
                graded.grade.suite = graded.grade.suite.map(|_| false);
            }
            let typecheck = working.typecheck && graded.grade.typecheck == Some(false);
            graded.grade.broken = Some(breakage(broken, old, typecheck));
        }
    }
    Ok(Graded { flags: std::mem::take(&mut verifier.flags), ..graded })
}

async fn grade_reference(verifier: &mut Verifier<'_>) -> Result<Graded> {
    let graded = list_and_grade(verifier).await?;
    let is_meant_to_fail = verifier.grading.trial_runs.is_some() && verifier.patch.is_empty();
    if is_meant_to_fail || !reference::needs_to_be_unwatched(verifier, &graded).await? {
        return Ok(graded);
    }
    verifier.flags.clear();
    list_and_grade(verifier).await
}

async fn list_and_grade(verifier: &mut Verifier<'_>) -> Result<Graded> {
    let reference::List { checks, mut reference, replaced } = reference::list_tests(verifier).await?;
    let mut graded = Graded { grade: grade_of(checks, verifier), ..Graded::default() };
    if !verifier.grading.hidden_only {
        run_the_repos_commands(verifier, &mut graded).await?;
    }
    reference.passing_tests = std::mem::take(&mut graded.passing_tests);
    reference.passing_tests.retain(|test| !replaced.contains(test));
    let minutes = (SLOWEST_TEST * verifier.longest.as_secs()).div_ceil(60).max(1);
    reference.test_seconds = u32::try_from(60 * minutes).ok();
    reference.unwatched = !verifier.is_watched;
    Ok(Graded { flags: verifier.flags.clone(), reference: Some(reference), ..graded })
}

fn grade_of(checks: Checks, verifier: &Verifier<'_>) -> Grade {
    Grade {
        hidden: Some(tally(&checks.requirements)),
        bugs: Some(checks.bugs),
        requirements: checks.requirements,
        probes: checks.probes,
        diff: Some(verifier.applied.diff_stat()),
        tests_added: Some(files::tests_added(&String::from_utf8_lossy(&verifier.patch))),
        ..Grade::default()
    }
}

/// Runs the type check and the repo's tests. Returns [`repo_tests::RepoTests::broken`].
async fn run_the_repos_commands(
    verifier: &mut Verifier<'_>,
    graded: &mut Graded,
) -> Result<Option<Vec<String>>> {
    let grading = verifier.grading;
    if grading.commands.typecheck.is_some() {
        let ran = verifier.run(Step::Typecheck, &Stopped::new()).await?;
        graded.grade.typecheck = Some(ran.ending == Ending::Succeeded);
    }
    if grading.commands.own_tests().is_none() {
        return Ok(None);
    }
    let working = grading.oracle.as_ref().and_then(|oracle| oracle.working.as_ref());
    let tests = repo_tests::run(verifier, working.map(|working| &working.tests)).await?;
    graded.grade.suite = Some(tests.is_green);
    graded.passing_tests = tests.passing;
    Ok(tests.broken)
}

/// A test may be both in `repo.test`, where its name follows its file, and in the old version of a hidden file.
fn breakage(in_repo_test: Option<Vec<String>>, mut old: Vec<String>, typecheck: bool) -> Breakage {
    let at_least = usize::from(in_repo_test.is_some());
    let mut named = in_repo_test.unwrap_or_default();
    old.retain(|name| !named.iter().any(|id| id.ends_with(name)));
    named.append(&mut old);
    let tests = named.len().max(at_least) as u32;
    named.truncate(BROKEN_TESTS_NAMED);
    Breakage { tests, named, typecheck }
}

fn configuration_flags(configured: &Configured) -> Vec<Flag> {
    let mut details = Vec::new();
    if !configured.reverted.is_empty() {
        details.push(format!(
            "the hidden tests ran without the patch's settings in {}",
            name_some(&configured.reverted)
        ));
    }
    if !configured.kept.is_empty() {
        details.push(format!(
            "the hidden tests ran with the patch's {}, which the reference changes too",
            name_some(&configured.kept)
        ));
    }
    details.into_iter().map(|detail| Flag { kind: FlagKind::TestConfigurationChanged, detail }).collect()
}
