//! What the grade of one of a suite's own patches says about the suite.

use flow_bench_base::text::count;
use flow_bench_protocol::job::grading::Oracle;
use flow_bench_protocol::stored::score::{Check, CheckStatus};

use crate::checks::finding::{Finding, Status};
use crate::checks::trial::{Trial, log_tail, passes};
use crate::suite::Fails;

pub struct Assessment<'a> {
    pub task: &'a str,
    /// The patch's name.
    pub label: &'a str,
    pub trial: &'a Trial,
    /// A task with checks may have only the repo's own.
    pub has_hidden_tests: bool,
}

impl Assessment<'_> {
    pub fn of_reference(&self) -> Finding {
        let label = self.label;
        let grade = &self.trial.graded.grade;
        if let Some(limits) = self.trial.limits_reached() {
            return self.finding(Status::Fail, format!("with {label}, {limits}"));
        }
        let unstable = self.trial.unstable().join("; ");
        let why_unstable = "had another name or result when it was graded again";
        let failing: Vec<String> =
            not_passed(&grade.requirements).chain(not_passed(&grade.probes)).map(with_tests).collect();
        if !failing.is_empty() {
            let mut problem = format!("{label} fails {}", failing.join(", "));
            if !unstable.is_empty() {
                problem += &format!("\nthese tests {why_unstable}: {unstable}");
            }
            return self.failure(problem, "hidden.log");
        }
        if grade.requirements.is_empty() && !unstable.is_empty() {
            return self.finding(
                Status::Fail,
                format!("with {label}, every requirement test {why_unstable}: {unstable}"),
            );
        }
        if grade.requirements.is_empty() && self.has_hidden_tests {
            return self.failure(
                format!("with {label}, `repo.hidden` wrote no requirement test to $JUNIT"),
                "hidden.log",
            );
        }
        if grade.suite == Some(false) {
            return self.red_tests();
        }
        if grade.typecheck == Some(false) {
            return self.failure(format!("{label} fails the type check"), "typecheck.log");
        }
        if !unstable.is_empty() {
            let detail =
                format!("{label} passes, but some tests {why_unstable}, and are left out: {unstable}");
            return self.finding(Status::Warn, detail);
        }
        if !self.has_hidden_tests {
            return self.finding(Status::Pass, format!("{label} passes the repo's own commands"));
        }
        let green = if grade.suite.is_some() { ", and the repo's tests are green" } else { "" };
        self.finding(Status::Pass, format!("{label} passes every hidden test{green}"))
    }

    /// `oracle` has each check as it is on the untouched upstream.
    pub fn of_untouched(&self, oracle: &Oracle, is_mined: bool) -> Finding {
        let is_red = self.trial.graded.grade.suite == Some(false);
        // A commit may mend a test that was failing. A run is held only to the tests that are known to work.
        let knows_what_works = oracle.working.as_ref().is_some_and(|working| !working.tests.is_empty());
        if is_red && !(is_mined && knows_what_works && self.trial.limits_reached().is_none()) {
            return self.red_tests();
        }
        if !self.has_hidden_tests {
            return self
                .finding(Status::Pass, "a run that breaks what works on the upstream scores 0".into());
        }
        let failing = not_passed(&oracle.requirements).count();
        if failing == 0 {
            let detail = "the untouched upstream already passes every hidden test, so no run can do better";
            return self.finding(Status::Fail, detail.into());
        }
        let mut status = if failing == oracle.requirements.len() { Status::Pass } else { Status::Warn };
        let green = match self.trial.graded.grade.suite {
            Some(true) => ", its tests are green",
            Some(false) => ", some of its own tests fail until the change is made",
            None => "",
        };
        let mut detail = format!(
            "the untouched upstream {}{green}, and it has {}",
            score(&oracle.requirements),
            count(oracle.probes.len(), "bug probe")
        );
        let tripped = oracle.probes.iter().filter(|probe| probe.status == CheckStatus::Failed);
        let tripped: Vec<&str> = tripped.map(|probe| probe.id.as_str()).collect();
        if !tripped.is_empty() {
            status = Status::Warn;
            detail += &format!(", but it trips {}, so doing nothing ships a bug", tripped.join(", "));
        }
        if let Some(limits) = self.trial.limits_reached() {
            status = Status::Warn;
            detail += &format!("; {limits}");
        }
        self.finding(status, detail)
    }

    /// `judged` are the flaws that a check in plain words states, and that a test may therefore lack.
    pub fn of_variant(&self, expected: &Fails, judged: &[String]) -> Finding {
        let requirements = &self.trial.graded.grade.requirements;
        let failing: Vec<String> = not_passed(requirements).map(|check| check.id.clone()).collect();
        let list = |ids: &[String]| if ids.is_empty() { "nothing".into() } else { ids.join(", ") };
        let mut detail = format!("{} {} and fails {}", self.label, score(requirements), list(&failing));
        let (is_met, wanted) = match expected {
            Fails::Exactly(ids) => {
                let mut ids = ids.clone();
                ids.retain(|id| !judged.contains(id) || requirements.iter().any(|check| check.id == *id));
                (failing == ids, list(&ids))
            }
            Fails::AtLeastHalf => (2 * failing.len() >= requirements.len(), "at least half".into()),
        };
        if is_met {
            return self.finding(Status::Pass, detail);
        }
        detail += &format!(", but should fail {wanted}");
        if let Some(limits) = self.trial.limits_reached() {
            detail += &format!("; {limits}");
        }
        self.finding(Status::Fail, detail)
    }

    fn red_tests(&self) -> Finding {
        let problem = match self.trial.limits_reached() {
            Some(limits) => format!("with {}, the repo's tests did not pass: {limits}", self.label),
            None => format!("{} leaves the repo's tests red", self.label),
        };
        self.failure(problem, self.trial.test_log())
    }

    fn failure(&self, problem: String, log: &str) -> Finding {
        self.finding(Status::Fail, problem).with_hidden_output(&log_tail(&self.trial.logs, log))
    }

    fn finding(&self, status: Status, detail: String) -> Finding {
        Finding::new(status, self.task, detail)
    }
}

fn not_passed(checks: &[Check]) -> impl Iterator<Item = &Check> {
    checks.iter().filter(|check| !passes(check))
}

fn score(requirements: &[Check]) -> String {
    let total = requirements.len();
    format!("passes {} of {total} requirements", total - not_passed(requirements).count())
}

fn with_tests(check: &Check) -> String {
    match &check.tests[..] {
        [only] if *only == check.id => check.id.clone(),
        tests => format!("{} ({})", check.id, tests.join("; ")),
    }
}
