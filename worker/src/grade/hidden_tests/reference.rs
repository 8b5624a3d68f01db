//! What only a task's reference patch goes through, since its grading fixes the list of hidden tests.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use anyhow::Result;
use flow_bench_protocol::job::Fault;
use flow_bench_protocol::stored::commands::Probes;
use flow_bench_protocol::stored::score::{CheckStatus, FlagKind, Graded, HiddenTest, Reference};
use tokio::time::Instant;

use super::checks::{self, Checks, Listed};
use super::hidden::Round;
use super::names::{plain_name, unique_names};
use super::{locate, luck, old_version, rows};
use crate::failure::blame;
use crate::grade::verifier::journal::Journal;
use crate::grade::verifier::watch::Stopped;
use crate::grade::verifier::{Ending, Step, Verifier};
use flow_bench_source::change::name_some;
use flow_bench_source::junit::{Case, CaseResult};

/// Between the first two runs, so that a name which holds the time in seconds differs too.
const PAUSE: Duration = Duration::from_secs(1);
/// How often the hidden tests run: as a rule; when one fails, which may be luck; and when luck is likely. A test
/// that fails one time in four passes 20 runs in 0.3% of checks.
const RUNS: usize = 2;
const RUNS_AFTER_A_FAILURE: usize = 4;
const RUNS_WITH_LUCK: usize = 20;
/// No run beyond the first two begins after this long.
const TIME_FOR_RUNS: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct List {
    pub checks: Checks,
    pub reference: Reference,
    /// The ids of the tests inside source files that the hidden tests replace. A run need not update its copies.
    pub replaced: HashSet<String>,
}

pub async fn list_tests(verifier: &mut Verifier<'_>) -> Result<List> {
    let first = Round::without(Stopped::new()).run(verifier).await?;
    let ended = Instant::now();
    let trial_runs = verifier.grading.trial_runs;
    let (first, journal) = match whole_report(first) {
        // Without its change, a candidate's code may well crash the runner.
        Err(_) if trial_runs.is_some() && verifier.patch.is_empty() => return Ok(List::default()),
        whole => whole?,
    };
    if first.is_empty() || verifier.has_flag(FlagKind::GradingTimedOut) {
        return Ok(List::default());
    }
    let planted =
        if trial_runs.is_none() { plant_a_failure(verifier, &first, &journal).await? } else { None };
    let Listed { checks, mut tests, unstable } = if trial_runs == Some(1) {
        checks::list(&first, &[], false)
    } else {
        tokio::time::sleep_until(ended + PAUSE).await;
        repeat(verifier, &first).await?
    };
    note_what_was_watched(&mut tests, &first, &journal);
    if verifier.grading.commands.runs_the_repos_tests() {
        let own = verifier.hidden_files().subtree(&format!("test_{}", verifier.grading.task));
        let mut tables: HashMap<_, _> =
            unique_names(&first).into_iter().zip(rows::tables(&first, &own)).collect();
        tests.iter_mut().for_each(|test| test.row_of = tables.remove(&test.name).flatten());
    }
    if let Some(round) = planted {
        require_all_reported(&round, &tests, &unstable)?;
    }
    let mut reference =
        Reference { unstable, configuration: verifier.configured.kept.clone(), ..Reference::default() };
    if verifier.grading.commands.probes == Probes::Passing && trial_runs.is_none() {
        reference.old_tests = old_version::list(verifier, &mut tests).await?;
    }
    let mut replaced = HashSet::new();
    if old_version::replaces_inline_tests(verifier.hidden_files()) {
        replaced.extend(journal.tests.into_iter().map(|test| test.id));
    }
    Ok(List { checks, reference: Reference { tests, ..reference }, replaced })
}

/// A part of the list would be a wrong list. A timeout is flagged, and so needs no error.
fn whole_report(round: Round) -> Result<(Vec<Case>, Journal)> {
    let mut report = round.report.unwrap_or_default();
    if !round.journal.disabled.is_empty() {
        report.cases.iter_mut().for_each(|case| case.result = CaseResult::Failed);
    }
    match report.problem {
        Some(problem) if !round.timed_out => {
            Err(blame(Fault::Input, format!("the file that `repo.hidden` wrote to $JUNIT {problem}")))
        }
        _ => Ok((report.cases, round.journal)),
    }
}

/// Runs the hidden tests again, for as long as one of them may yet turn out flaky.
async fn repeat(verifier: &mut Verifier<'_>, first: &[Case]) -> Result<Listed> {
    let deadline = Instant::now() + TIME_FOR_RUNS;
    let invites_luck = luck::is_in_patch(&verifier.patch) || luck::is_in_tests(verifier.hidden_files());
    let year = jiff::tz::TimeZone::UTC.to_datetime(jiff::Timestamp::now()).year();
    let is_dated = |case: &Case| luck::has_todays_date(&plain_name(case), verifier.hidden_files(), year);
    let dated: Vec<bool> = first.iter().map(is_dated).collect();
    let fails = first.iter().any(|case| case.result == CaseResult::Failed);
    let tests = checks::tests_of(first);
    let mut later: Vec<Vec<_>> = Vec::new();
    loop {
        let round = Round::without(Stopped::new()).run(verifier).await?;
        let has_report =
            round.report.as_ref().is_some_and(|report| report.problem.is_none() && !report.cases.is_empty());
        let results = if has_report {
            locate::results(&tests, &whole_report(round)?.0)
        } else {
            // A reporter that crashes at a flaky test's failure says nothing against the other tests.
            let named = |(test, case): (&HiddenTest, &Case)| HiddenTest {
                watched_as: Some(case.name.clone()),
                ..test.clone()
            };
            round.results(&Vec::from_iter(tests.iter().zip(first).map(named))).results
        };
        // A name that tomorrow's runs will lack is taken to be lacking already.
        later.push(
            results.into_iter().zip(&dated).map(|(result, is_dated)| result.filter(|_| !is_dated)).collect(),
        );
        let listed = checks::list(first, &later, verifier.grading.commands.names_have_roles());
        let has_seen_luck = later.iter().any(|results| {
            results.iter().zip(first).any(|(again, case)| again.is_some_and(|again| again != case.result))
        });
        let wanted = match (invites_luck || has_seen_luck, fails) {
            (true, _) => RUNS_WITH_LUCK,
            (false, true) => RUNS_AFTER_A_FAILURE,
            (false, false) => RUNS,
        };
        if 1 + later.len() >= verifier.grading.trial_runs.unwrap_or(wanted) || Instant::now() > deadline {
            return Ok(listed);
        }
    }
}

/// A test is watched if the journal has as many passes of its name as the JUnit file.
fn note_what_was_watched(tests: &mut [HiddenTest], cases: &[Case], journal: &Journal) {
    let mut unconfirmed: HashMap<&str, i64> = HashMap::new();
    for case in cases.iter().filter(|case| case.result == CaseResult::Passed) {
        *unconfirmed.entry(&case.name).or_default() += 1;
    }
    for test in journal.tests.iter().filter(|test| test.passed) {
        *unconfirmed.entry(&test.name).or_default() -= 1;
    }
    let found = locate::locate(tests, cases);
    for (test, case) in tests.iter_mut().zip(found) {
        let case =
            case.filter(|case| case.result == CaseResult::Passed && unconfirmed[case.name.as_str()] <= 0);
        test.watched_as = case.map(|case| case.name.clone());
    }
}

/// A reference passes, so it never shows what its runner makes of a failure. Here the first test fails.
async fn plant_a_failure(
    verifier: &mut Verifier<'_>,
    cases: &[Case],
    journal: &Journal,
) -> Result<Option<Round>> {
    let is_reported = |name: &str| cases.iter().any(|case| case.name == name);
    let Some(test) = journal.tests.iter().find(|test| test.passed && is_reported(&test.name)) else {
        return Ok(None);
    };
    let stopped = Stopped::from([(test.id.clone(), "this failure is planted, to try the runner".into())]);
    Round::without(stopped).run(verifier).await.map(Some)
}

fn require_all_reported(round: &Round, tests: &[HiddenTest], unstable: &[String]) -> Result<()> {
    let is_lost = |(test, result): &(&HiddenTest, Option<CaseResult>)| {
        result.is_none() && test.watched_as.is_some() && !unstable.contains(&test.name)
    };
    let results = tests.iter().zip(round.results(tests).results);
    let lost: Vec<&str> = results.filter(is_lost).map(|(test, _)| test.name.as_str()).collect();
    if lost.is_empty() {
        return Ok(());
    }
    let problem = format!(
        "when its first test fails, `repo.hidden` has no result for {}. It must go on after a failure: join its \
         runners with `;`, and check that their reporters work on the sandbox's toolchain",
        name_some(&lost)
    );
    Err(blame(Fault::Input, problem))
}

/// Whether something that the reference failed passes when its runner is not watched. A repo may have tests that
/// end their process or replace `assert` on purpose.
pub async fn needs_to_be_unwatched(verifier: &mut Verifier<'_>, graded: &Graded) -> Result<bool> {
    let grade = &graded.grade;
    let checks = || grade.requirements.iter().chain(&grade.probes);
    let fails_hidden = checks().next().is_none() || checks().any(|check| check.status != CheckStatus::Passed);
    if verifier.has_flag(FlagKind::GradingTimedOut) || (!fails_hidden && grade.suite != Some(false)) {
        return Ok(false);
    }
    let logs = verifier.logs.clone();
    verifier.is_watched = false;
    let mut passes = false;
    if fails_hidden {
        verifier.start_afresh();
        let cases = verifier.run(Step::Hidden, &Stopped::new()).await?.report.unwrap_or_default().cases;
        let tests = graded.reference.as_ref().map_or(&[][..], |reference| &reference.tests);
        let results: HashMap<&String, _> =
            tests.iter().map(|test| &test.name).zip(locate::results(tests, &cases)).collect();
        let passes_now = |test: &String| results.get(test) == Some(&Some(CaseResult::Passed));
        passes = checks()
            .any(|check| check.status != CheckStatus::Passed && check.tests.iter().all(passes_now))
            || (tests.is_empty() && cases.iter().any(|case| case.result == CaseResult::Passed));
    }
    if !passes && grade.suite == Some(false) {
        verifier.start_afresh();
        let step =
            if verifier.has_flag(FlagKind::OriginalTestsFail) { Step::OriginalTests } else { Step::Test };
        passes = verifier.run(step, &Stopped::new()).await?.ending == Ending::Succeeded;
    }
    verifier.logs = logs;
    Ok(passes)
}
