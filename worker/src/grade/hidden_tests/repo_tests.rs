//! Runs `repo.test`: with the patch's own tests, and with the tests that the repo had.

use std::collections::BTreeSet;

use anyhow::Result;
use flow_bench_protocol::stored::score::FlagKind;

use crate::grade::verifier::watch::{LEFT_OUT, Stopped};
use crate::grade::verifier::{Ending, Ran, Step, Verifier};
use flow_bench_source::change::name_some;
use flow_bench_source::files;

/// A failure takes the whole score, so it must come again. Luck seldom fails more than a test or two at once.
const TRIES: usize = 2;
const TRIES_FOR_A_FEW: usize = 5;
const A_FEW: usize = 2;

pub struct RepoTests {
    /// Whether the patch's own tests and the original ones both pass.
    pub is_green: bool,
    /// The original tests that the patch breaks. There are none to name if their runner is not watched.
    pub broken: Option<Vec<String>>,
    /// The original tests that pass.
    pub passing: Vec<String>,
}

/// `working` are the tests that pass on the base and with the reference. The checks do not know them yet.
pub async fn run(verifier: &mut Verifier<'_>, working: Option<&BTreeSet<String>>) -> Result<RepoTests> {
    let own = verifier.run(Step::Test, &Stopped::new()).await?;
    let mut own_are_green = own.ending == Ending::Succeeded;
    let paths: Vec<String> = verifier.test_paths().into_iter().map(Into::into).collect();
    let alters_them =
        |path: &String| verifier.applied.altered.contains(path) || files::is_test_configuration(path);
    // The original tests have just run, unchanged, among the patch's own.
    if paths.is_empty() || (own_are_green && !paths.iter().any(alters_them)) {
        return settle(verifier, own, &[Step::Test], working).await;
    }

    // A right solution may need its new build files, and a wrong one may have taken the tests out of them.
    let changes_the_build =
        paths.iter().any(|path| files::is_test_configuration(path) && !files::is_runner_file(path));
    let steps: &[Step] = if changes_the_build {
        &[Step::OriginalTests, Step::OriginalTestsInNewBuild]
    } else {
        &[Step::OriginalTests]
    };
    let first = verifier.run(Step::OriginalTests, &Stopped::new()).await?;
    let original = settle(verifier, first, steps, working).await?;
    if original.broken.is_some() {
        verifier.flag(FlagKind::OriginalTestsFail, format!("the patch changes {}", name_some(&paths)));
    }
    if original.is_green && own.ending == Ending::Failed {
        verifier.start_afresh();
        own_are_green = verifier.run(Step::Test, &Stopped::new()).await?.ending == Ending::Succeeded;
    }
    Ok(RepoTests { is_green: own_are_green && original.is_green, ..original })
}

/// Takes `steps` in turn until the original tests have passed, or have failed too often for luck.
async fn settle(
    verifier: &mut Verifier<'_>,
    mut ran: Ran,
    steps: &[Step],
    working: Option<&BTreeSet<String>>,
) -> Result<RepoTests> {
    let mut tries = Tries::new(working);
    // No score rests on a candidate's trial, and a flaky test is better left out of its task.
    let is_a_trial = verifier.grading.trial_runs.is_some();
    while tries.wants_another_after(&ran) && !is_a_trial {
        verifier.start_afresh();
        ran = verifier.run(steps[tries.count % steps.len()], &tries.left_out).await?;
    }
    let tests = tries.conclude(&ran);
    if tests.is_green && tries.count > 1 && steps.len() == 1 {
        verifier.flag(FlagKind::FlakyTest, "the repo's tests passed on another try".into());
    }
    Ok(tests)
}

/// What the tries of the original tests have shown so far.
struct Tries<'a> {
    working: Option<&'a BTreeSet<String>>,
    count: usize,
    /// The working tests that have passed in no try.
    unproven: BTreeSet<&'a str>,
    /// Tests that failed and are none of the working ones. Inside a source file they cannot be taken off the
    /// patch, and a command may stop at the first of them.
    left_out: Stopped,
}

impl<'a> Tries<'a> {
    fn new(working: Option<&'a BTreeSet<String>>) -> Self {
        let unproven = working.into_iter().flatten().map(String::as_str).collect();
        Self { working, count: 0, unproven, left_out: Stopped::new() }
    }

    fn knows_the_tests(&self) -> bool {
        self.working.is_some_and(|working| !working.is_empty())
    }

    /// A command that runs none of the tests has not passed them.
    fn is_green(&self, ran: &Ran) -> bool {
        ran.ending == Ending::Succeeded && !(self.knows_the_tests() && ran.journal.passed().is_empty())
    }

    fn wants_another_after(&mut self, ran: &Ran) -> bool {
        self.count += 1;
        let passed = ran.journal.passed();
        self.unproven.retain(|test| !passed.contains(test));
        if self.is_green(ran) {
            return false;
        }
        let failed = ran.journal.failed();
        let known = self.left_out.len();
        if let Some(working) = self.working {
            let others = failed.iter().filter(|test| !working.contains(**test));
            self.left_out.extend(others.map(|test| (test.to_string(), LEFT_OUT.into())));
        }
        let suspects = if self.knows_the_tests() { self.unproven.len() } else { failed.len() };
        let most = match ran.ending {
            _ if self.left_out.len() > known => TRIES_FOR_A_FEW,
            Ending::TimedOut => 1,
            _ if suspects > A_FEW || (suspects == 0 && self.knows_the_tests()) => TRIES,
            Ending::Succeeded | Ending::Failed => TRIES_FOR_A_FEW,
        };
        self.count < most
    }

    /// `last` is the last try. A command can be red though every test passes, as for its coverage.
    fn conclude(&self, last: &Ran) -> RepoTests {
        let is_green = self.is_green(last);
        let is_intact = is_green || (self.knows_the_tests() && self.unproven.is_empty());
        // Tests that failed come before those that did not run.
        let failed = last.journal.failed();
        let mut broken: Vec<String> = self.unproven.iter().map(|test| test.to_string()).collect();
        broken.sort_by_key(|test| !failed.contains(test.as_str()));
        let passed = last.journal.passed();
        RepoTests {
            is_green: is_green && self.left_out.keys().all(|test| passed.contains(test.as_str())),
            broken: if is_intact { None } else { Some(broken) },
            passing: passed.into_iter().map(Into::into).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::grade::verifier::Ending::*;
    use crate::grade::verifier::journal::Journal;

    /// The last of `runs` repeats. Returns the tries, whether the suite is green, and what broke.
    fn settled(working: &[&str], runs: &[(Ending, &str)]) -> (usize, bool, Option<String>) {
        let working: BTreeSet<String> = working.iter().map(|test| test.to_string()).collect();
        let mut tries = Tries::new(Some(&working));
        loop {
            let (ending, journal) = runs[tries.count.min(runs.len() - 1)];
            let ran = Ran { ending, report: None, journal: Journal::of(journal) };
            if !tries.wants_another_after(&ran) {
                let tests = tries.conclude(&ran);
                return (tries.count, tests.is_green, tests.broken.map(|names| names.join(" ")));
            }
        }
    }

    const ALL: [&str; 3] = ["ta", "tb", "tc"];
    const GREEN: (Ending, &str) = (Succeeded, "1 passed ta, 1 passed tb, 1 passed tc");
    const ONE_FAILS: (Ending, &str) = (Failed, "1 passed ta, 1 failed tb, 1 passed tc");

    #[test]
    fn a_test_is_broken_only_if_it_passes_in_no_try() {
        assert_eq!(settled(&ALL, &[GREEN]), (1, true, None));
        assert_eq!(settled(&ALL, &[ONE_FAILS, ONE_FAILS, GREEN]), (3, true, None));
        assert_eq!(settled(&ALL, &[ONE_FAILS]), (5, false, Some("tb".into())));
        assert_eq!(settled(&ALL, &[(Failed, "1 failed tc")]), (2, false, Some("tc ta tb".into())));
        assert_eq!(settled(&ALL, &[(TimedOut, "1 passed ta, 1 began tc")]), (1, false, Some("tc tb".into())));
    }

    #[test]
    fn a_runs_own_failing_test_breaks_nothing_even_if_the_command_stops_at_it() {
        assert_eq!(settled(&ALL, &[(Failed, "1 passed ta, 1 failed tnew"), GREEN]), (2, false, None));
        assert_eq!(settled(&[], &[(Failed, "1 failed tnew"), (Succeeded, "")]), (2, false, None));
        assert_eq!(settled(&ALL, &[(Failed, GREEN.1)]), (2, false, None));
    }

    #[test]
    fn a_command_that_runs_no_test_is_red_and_an_unwatched_one_goes_by_its_exit_code() {
        assert_eq!(settled(&ALL, &[(Succeeded, "")]), (2, false, Some("ta tb tc".into())));
        assert_eq!(settled(&[], &[(Succeeded, "")]), (1, true, None));
        assert_eq!(settled(&[], &[(Failed, "")]), (5, false, Some(String::new())));
    }
}
