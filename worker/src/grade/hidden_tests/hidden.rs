//! Runs the hidden tests so that no test's result depends on another test, or on luck.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use anyhow::Result;
use flow_bench_protocol::stored::score::{CheckStatus, FlagKind, HiddenTest};
use tokio::time::Instant;

use super::locate;
use super::luck::{self, Tally};
use crate::grade::verifier::journal::Journal;
use crate::grade::verifier::watch::Stopped;
use crate::grade::verifier::{Ending, Step, Verifier};
use flow_bench_source::change::name_some;
use flow_bench_source::junit::{CaseResult, Report};

const HUNG: &str = "it did not end in time";
const CRASHED: &str = "it ended the process that ran it";
/// Code in which every test hangs must not hold a worker for hours. The rounds get this many of the suite's
/// time limits, and no less than `LEAST_PATIENCE`.
const LIMITS_FOR_ALL_ROUNDS: u32 = 3;
const LEAST_PATIENCE: Duration = Duration::from_secs(600);
/// Tests that have only ever passed are not run again after this long.
const TIME_TO_DOUBT_PASSES: Duration = Duration::from_secs(60);

/// The last run of the hidden command.
pub struct Round {
    pub report: Option<Report>,
    pub journal: Journal,
    /// Whether it, or a round before it, ran out of time.
    pub timed_out: bool,
    stopped: Stopped,
    /// The names of what hung or crashed, by id. Only a test has one.
    names: HashMap<String, Option<String>>,
}

pub struct Results {
    /// One for each test of the list.
    pub statuses: Vec<CheckStatus>,
    /// What the runner said when the tests first ran to their end.
    pub report: Report,
}

impl Round {
    /// In which these fail without running.
    pub fn without(stopped: Stopped) -> Self {
        Self { report: None, journal: Journal::default(), timed_out: false, names: HashMap::new(), stopped }
    }

    /// Runs the command, and again without each test that kept others from running. Every run has a new sandbox.
    pub async fn run(mut self, verifier: &mut Verifier<'_>) -> Result<Self> {
        let deadline = Instant::now() + (verifier.time_limit * LIMITS_FOR_ALL_ROUNDS).max(LEAST_PATIENCE);
        // A crash can take the runner's other processes with it, so those that were cut off together are tried singly.
        let mut suspects: Vec<String> = Vec::new();
        let mut tried = HashSet::new();
        loop {
            verifier.start_afresh();
            let ran = verifier.run(Step::Hidden, &self.stopped).await?;
            let timed_out = ran.ending == Ending::TimedOut;
            let (culprits, why): (Vec<_>, _) = if timed_out {
                (ran.journal.running().collect(), HUNG)
            } else {
                (ran.journal.crashed().collect(), CRASHED)
            };
            let known = self.stopped.len();
            for entry in &culprits {
                self.stopped.entry(entry.id.clone()).or_insert(why.into());
                self.names.insert(entry.id.clone(), entry.name.clone());
                if !timed_out && culprits.len() > 1 && tried.insert(entry.id.clone()) {
                    suspects.push(entry.id.clone());
                }
            }
            self.timed_out |= timed_out;
            self.report = ran.report;
            self.journal = ran.journal;
            // A reference that hangs is refused, whatever its other tests do.
            if (timed_out && verifier.grading.oracle.is_none()) || Instant::now() > deadline {
                return Ok(self);
            }
            if self.stopped.len() == known {
                let Some(suspect) = suspects.pop() else { return Ok(self) };
                self.stopped.remove(&suspect);
            }
        }
    }

    /// Why a test of this one's name was stopped, if one was.
    fn why_stopped(&self, test: &HiddenTest) -> Option<&str> {
        let name = test.watched_as.as_ref()?;
        let is_it = |id: &String| self.names.get(id).is_some_and(|found| found.as_ref() == Some(name));
        self.stopped.iter().find(|(id, _)| is_it(id)).map(|(_, why)| why.as_str())
    }

    /// The result of each of `tests`. The JUnit file gives it, as far as the journal bears that out.
    pub fn results(&self, tests: &[HiddenTest]) -> Reading {
        let cases = self.report.as_ref().map_or(&[][..], |report| &report.cases);
        let mut reading =
            Reading { results: locate::results(tests, cases), unconfirmed: Vec::new(), is_recovered: false };
        if !self.journal.disabled.is_empty() {
            reading.results.fill(Some(CaseResult::Failed));
            return reading;
        }
        let mut seen: HashMap<&str, Vec<bool>> = HashMap::new();
        for test in &self.journal.tests {
            seen.entry(&test.name).or_default().push(test.passed);
        }
        let mut namesakes: HashMap<&str, Vec<usize>> = HashMap::new();
        for (index, test) in tests.iter().enumerate() {
            if let Some(name) = &test.watched_as {
                namesakes.entry(name).or_default().push(index);
            }
        }
        let is_whole = self.report.as_ref().is_some_and(|report| report.problem.is_none());
        let is_lost =
            !is_whole || namesakes.values().flatten().all(|index| reading.results[*index].is_none());
        for (name, indices) in namesakes {
            let seen = seen.remove(name).unwrap_or_default();
            if is_lost && indices.iter().all(|index| reading.results[*index].is_none()) {
                reading.recover(&indices, &seen);
            } else {
                reading.confirm(&indices, seen.iter().filter(|passed| **passed).count());
            }
        }
        reading
    }

    fn status(&self, test: &HiddenTest, result: Option<CaseResult>) -> CheckStatus {
        match result {
            Some(CaseResult::Passed) => CheckStatus::Passed,
            Some(CaseResult::Failed) if self.why_stopped(test) == Some(HUNG) => CheckStatus::TimedOut,
            Some(CaseResult::Failed) => CheckStatus::Failed,
            None if self.timed_out => CheckStatus::TimedOut,
            // Runners skip the tests whose set-up failed.
            Some(CaseResult::Skipped) | None => CheckStatus::CouldNotLoad,
        }
    }

    /// The status of each of `tests`. What is amiss is flagged.
    fn statuses(&self, tests: &[HiddenTest], verifier: &mut Verifier<'_>) -> Vec<CheckStatus> {
        let reading = self.results(tests);
        if !self.journal.disabled.is_empty() {
            let disabled = name_some(&Vec::from_iter(&self.journal.disabled));
            verifier.flag(
                FlagKind::ResultsForged,
                format!("no test counts, since the code keeps {disabled} from failing"),
            );
        }
        if !reading.unconfirmed.is_empty() {
            let mut names: Vec<&str> =
                reading.unconfirmed.iter().map(|index| tests[*index].name.as_str()).collect();
            names.sort_unstable();
            let detail =
                format!("the JUnit file has passes that the runner never had: {}", name_some(&names));
            verifier.flag(FlagKind::ResultsForged, detail);
        }
        let has_no_report = self.report.as_ref().is_none_or(|report| report.problem.is_some());
        if reading.is_recovered {
            let detail = "the runner's reporter gave no results, so they were taken from inside the runner";
            verifier.flag(FlagKind::NoTestReport, detail.into());
        } else if has_no_report && !self.timed_out && !tests.is_empty() {
            let detail = "`hidden` wrote no whole JUnit file, so tests without a result did not pass";
            verifier.flag(FlagKind::NoTestReport, detail.into());
        }
        tests.iter().zip(reading.results).map(|(test, result)| self.status(test, result)).collect()
    }
}

pub struct Reading {
    /// `None` for a test that did not run.
    pub results: Vec<Option<CaseResult>>,
    /// The tests that passed by the JUnit file alone.
    unconfirmed: Vec<usize>,
    /// Whether any result comes from the journal alone.
    is_recovered: bool,
}

impl Reading {
    /// Namesakes are told apart by their order, and pass only together if some are missing.
    fn recover(&mut self, namesakes: &[usize], seen: &[bool]) {
        if seen.len() < namesakes.len() {
            return;
        }
        self.is_recovered = true;
        for (nth, index) in namesakes.iter().enumerate() {
            let passed = if seen.len() == namesakes.len() { seen[nth] } else { !seen.contains(&false) };
            self.results[*index] = Some(if passed { CaseResult::Passed } else { CaseResult::Failed });
        }
    }

    fn confirm(&mut self, namesakes: &[usize], passes: usize) {
        let claimed =
            namesakes.iter().copied().filter(|index| self.results[*index] == Some(CaseResult::Passed));
        for index in claimed.skip(passes).collect::<Vec<_>>() {
            self.results[index] = Some(CaseResult::Failed);
            self.unconfirmed.push(index);
        }
    }
}

/// Runs the hidden command for `tests`, and again while luck may decide one for which `counts` holds.
pub async fn run(
    verifier: &mut Verifier<'_>,
    tests: &[HiddenTest],
    counts: impl Fn(&HiddenTest) -> bool,
) -> Result<Results> {
    let deadline = Instant::now() + TIME_TO_DOUBT_PASSES;
    let adds_luck = luck::is_added_by(&verifier.patch);
    let is_the_patchs_luck = adds_luck && !luck::is_in_tests(verifier.hidden_files());
    let mut round = Round::without(Stopped::new()).run(verifier).await?;
    let first = round.statuses(tests, verifier).into_iter();
    let mut tallies: Vec<_> = first.map(|status| Tally::new(status, is_the_patchs_luck)).collect();
    let report = round.report.take().unwrap_or_default();
    loop {
        let counted = || tests.iter().zip(&tallies).filter(|(test, _)| counts(test));
        let flaky = Vec::from_iter(counted().filter(|(_, tally)| tally.varies()).map(|(test, _)| &test.name));
        let is_suspected = !flaky.is_empty() || (adds_luck && Instant::now() < deadline);
        if !counted().any(|(test, tally)| tally.is_open(is_suspected) && round.why_stopped(test).is_none()) {
            if !flaky.is_empty() {
                verifier
                    .flag(FlagKind::FlakyTest, format!("passed in only some tries: {}", name_some(&flaky)));
            }
            return Ok(Results { statuses: tallies.iter().map(Tally::status).collect(), report });
        }
        round = round.run(verifier).await?;
        for ((test, tally), again) in tests.iter().zip(&mut tallies).zip(round.statuses(tests, verifier)) {
            if counts(test) {
                tally.add(again);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use flow_bench_source::junit::CaseResult::*;

    const ALL_PASS: &str =
        "<testcase name='ta'/><testcase name='tb'/><testcase name='tb'/><testcase name='types'/>";

    /// Every test of `ALL_PASS` but the last was watched.
    fn results(xml: Option<&str>, journal: &str) -> Vec<Option<CaseResult>> {
        let mut tests = Vec::new();
        for case in Report::parse(ALL_PASS.as_bytes()).cases {
            let watched_as = Some(case.name.clone()).filter(|name| name != "types");
            tests.push(HiddenTest { watched_as, ..HiddenTest::new(case.name, case.identity) });
        }
        let report = xml.map(|xml| Report::parse(xml.as_bytes()));
        Round { report, journal: Journal::of(journal), ..Round::without(Stopped::new()) }
            .results(&tests)
            .results
    }

    #[test]
    fn a_pass_counts_only_if_the_runner_had_it() {
        assert_eq!(results(Some(ALL_PASS), "1 passed ta, 1 passed tb, 1 passed tb"), [Some(Passed); 4]);
        assert_eq!(
            results(Some(ALL_PASS), "1 failed ta, 1 passed tb"),
            [Failed, Passed, Failed, Passed].map(Some)
        );
        assert_eq!(results(Some(ALL_PASS), "1 passed ta, 1 disabled assert"), [Some(Failed); 4]);
    }

    #[test]
    fn the_journal_stands_in_for_a_reporter_that_crashed() {
        let journal = "1 passed ta, 1 failed tb, 1 passed tb";
        assert_eq!(results(None, journal), [Some(Passed), Some(Failed), Some(Passed), None]);
        let types_alone = Some("<testcase name='types'/>");
        assert_eq!(results(types_alone, journal), [Passed, Failed, Passed, Passed].map(Some));
        // Either of the two may be the one that ran.
        assert_eq!(results(Some(""), "1 passed tb"), [None; 4]);
    }
}
