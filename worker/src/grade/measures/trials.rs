//! Runs a patch's own tests without its change, and with small faults in it.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use flow_bench_base::text::{clip, count};
use flow_bench_protocol::stored::score::{FlagKind, Grade};
use flow_bench_source::diff::FileDiff;
use tokio::time::Instant;

use super::planting::Planting;
use super::written::Written;
use crate::grade::verifier::{Ending, Ran, Variant, Verifier};

const TESTS_NAMED: usize = 50;

#[derive(Clone)]
pub struct Tried {
    pub fail_before: Option<bool>,
    /// The share of the faults.
    pub caught: Option<f64>,
    pub log: String,
}

impl Tried {
    pub fn unknown(why: &str) -> Self {
        Self { fail_before: None, caught: None, log: format!("the run's tests were not measured: {why}\n") }
    }
}

/// What one command shows of the patch's tests before any fault is planted.
struct Control {
    command: String,
    before: Ran,
    after: Ran,
    took: Duration,
    /// The ids of the patch's own tests that pass with it.
    own: BTreeSet<String>,
}

impl Control {
    /// The run with the change comes second, so that a test which passes only once is not taken for a sharp one.
    async fn run(
        verifier: &mut Verifier<'_>,
        command: String,
        without: &Variant,
        written: &Written,
    ) -> Result<Self> {
        verifier.test_command.clone_from(&command);
        let before = verifier.run_variant(without.clone()).await?;
        let began = Instant::now();
        let after = verifier.run_variant(Variant::default()).await?;
        let own = own_tests(&before, &after, written.has_cases(), |id| written.is_case(id));
        Ok(Self { command, before, after, took: began.elapsed(), own })
    }

    fn fails_before(&self) -> bool {
        let passed = self.before.journal.passed();
        if self.own.is_empty() {
            return self.before.ending != Ending::Succeeded && self.after.ending == Ending::Succeeded;
        }
        self.own.iter().any(|test| !passed.contains(test.as_str()))
    }

    /// Tests of scripts may import a build that only `repo.test` renews. One that fails before reads the source.
    fn shows_all(&self, written: &Written) -> bool {
        let ran = &self.after.journal.passed() | &self.after.journal.failed();
        !self.own.is_empty()
            && written.are_all_among(&ran)
            && (self.fails_before() || !written.has_script_cases())
    }
}

/// A test is the patch's if the patch has one of its lines, or makes it fail on the upstream, as a new row of a table
/// does. An old test that merely cannot load there is not, unless the patch's cases cannot be told by name.
fn own_tests(before: &Ran, after: &Ran, has_cases: bool, is_case: impl Fn(&str) -> bool) -> BTreeSet<String> {
    let (passed, failed) = (before.journal.passed(), before.journal.failed());
    let is_own = |id: &&str| is_case(id) || failed.contains(id) || (!has_cases && !passed.contains(id));
    after.journal.passed().into_iter().filter(is_own).map(Into::into).collect()
}

pub async fn run(verifier: &mut Verifier<'_>, diffs: &[FileDiff<'_>], grade: &Grade) -> Result<Tried> {
    verifier.open().await?;
    let written = Written::read(verifier, diffs).await?;
    let Some(without) = written.without_the_change(verifier).await? else {
        return Ok(Tried::unknown(
            "they lie inside a module of a source file, and cannot be taken out of it",
        ));
    };
    let Some(control) = best_control(verifier, &without, &written).await? else {
        return Ok(Tried::unknown("the task has no `repo.test`, and no usual runner passes any of them"));
    };
    if verifier.has_flag(FlagKind::GradingLimitReached) || control.after.ending == Ending::TimedOut {
        return Ok(Tried::unknown("they ran out of time, memory or disk"));
    }
    let fail_before = control.fails_before();
    if control.own.is_empty() && !fail_before {
        let working = verifier.grading.oracle.as_ref().and_then(|oracle| oracle.working.as_ref());
        let is_watched =
            !control.after.journal.tests.is_empty() || working.is_some_and(|it| !it.tests.is_empty());
        let is_green = control.after.ending == Ending::Succeeded;
        if is_watched && is_green && (written.has_cases() || grade.tests_added > Some(0)) {
            return Ok(Tried::unknown("neither `repo.test` nor a usual runner runs them"));
        } else if is_watched {
            let log = "no test of the run's own passes\n".into();
            return Ok(Tried { fail_before: Some(false), caught: Some(0.0), log });
        } else if !is_green {
            return Ok(Tried::unknown("`repo.test` fails, and its runner does not say which test did"));
        }
    }

    let mut log = format!("{} of the run's own:\n", count(control.own.len(), "passing test"));
    let passed = control.before.journal.passed();
    for test in control.own.iter().take(TESTS_NAMED) {
        let before = if passed.contains(test.as_str()) { "passes before" } else { "fails before " };
        log += &format!("  {before}  {}\n", clip(test, 200));
    }
    let caught = plant_faults(verifier, &control, &written, &mut log).await?;
    Ok(Tried { fail_before: Some(fail_before), caught, log })
}

/// The patch's test files alone if that shows all of their cases, and else whichever command shows more.
async fn best_control(
    verifier: &mut Verifier<'_>,
    without: &Variant,
    written: &Written,
) -> Result<Option<Control>> {
    let mut narrow = None;
    if let Some(command) = written.command().filter(|_| verifier.is_watched) {
        narrow =
            Some(Control::run(verifier, command, without, written).await?).filter(|it| !it.own.is_empty());
    }
    let is_enough = narrow.as_ref().is_some_and(|narrow| narrow.shows_all(written));
    let Some(command) = verifier.grading.commands.own_tests().filter(|_| !is_enough) else {
        return Ok(narrow);
    };
    let whole = Control::run(verifier, command.into(), without, written).await?;
    Ok(narrow.filter(|narrow| narrow.own.len() > whole.own.len()).or(Some(whole)))
}

/// The share that the patch's own tests catch; `None` if no fault counts.
async fn plant_faults(
    verifier: &mut Verifier<'_>,
    control: &Control,
    written: &Written,
    log: &mut String,
) -> Result<Option<f64>> {
    verifier.test_command.clone_from(&control.command);
    // A fault that hangs a test is caught. The limit leaves a sound test room on a busy machine.
    verifier.test_seconds = Some((2 * control.took).as_secs() as u32 + 3);
    verifier.time_limit = verifier.time_limit.min(5 * control.took + Duration::from_secs(30));
    let mut planting = Planting::new(written, &verifier.grading.task);
    while let Some(faulty) = planting.next_variant() {
        planting.note(is_caught(verifier, control, faulty).await?);
    }
    *log += &planting.log;
    Ok(planting.share_caught())
}

/// `None` if the patch's tests never got to judge the fault, as when it does not build.
async fn is_caught(verifier: &mut Verifier<'_>, control: &Control, faulty: Variant) -> Result<Option<bool>> {
    let began = Instant::now();
    let ran = verifier.run_variant(faulty.clone()).await?;
    // A test that was running when the whole command's time ended need not be stuck.
    if ran.ending == Ending::TimedOut && began.elapsed() >= verifier.time_limit {
        return Ok(None);
    }
    if !control.own.is_empty() {
        return Ok(judged_by(&control.own, &ran));
    }
    if ran.ending == Ending::Succeeded {
        return Ok(Some(false));
    }
    // An exit code is the doing of the patch's tests only if the command succeeds without them.
    let reverted = verifier.test_paths().into_iter().map(Into::into).collect();
    let old = verifier.run_variant(Variant { reverted, ..faulty }).await?;
    Ok(if old.ending == Ending::Succeeded { Some(true) } else { None })
}

fn judged_by(own: &BTreeSet<String>, ran: &Ran) -> Option<bool> {
    let (passed, failed) = (ran.journal.passed(), ran.journal.failed());
    if own.iter().any(|test| failed.contains(test.as_str())) {
        return Some(true);
    }
    if own.iter().all(|test| passed.contains(test.as_str())) { Some(false) } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::grade::verifier::journal::Journal;

    fn ran(journal: &str) -> Ran {
        Ran { ending: Ending::Failed, report: None, journal: Journal::of(journal) }
    }

    #[test]
    fn a_patch_gets_no_credit_for_old_tests_or_for_its_own_that_always_fail() {
        let after = ran("1 passed told, 1 passed tnew, 1 passed trow, 1 failed tbad");
        let own = |before, has_cases| {
            let is_case = |id: &str| has_cases && ["tnew", "tbad"].contains(&id);
            Vec::from_iter(own_tests(&ran(before), &after, has_cases, is_case)).join(" ")
        };
        assert_eq!(own("1 passed told, 1 passed tnew, 1 failed trow, 1 failed tbad", true), "tnew trow");
        assert_eq!(own("", true), "tnew");
        assert_eq!(own("1 passed told, 1 passed trow", false), "tnew");
    }

    #[test]
    fn a_fault_is_caught_only_by_a_test_of_the_patch_that_fails_or_is_stuck() {
        let judged = |journal| judged_by(&["ta".into(), "tb".into()].into(), &ran(journal));
        assert_eq!(judged("1 passed ta, 1 failed tb"), Some(true));
        assert_eq!(judged("1 began ta"), Some(true));
        assert_eq!(judged("1 failed told, 1 passed ta, 1 passed tb"), Some(false));
        assert_eq!(judged("1 passed ta, 1 began told"), None);
        assert_eq!(judged(""), None);
    }
}
