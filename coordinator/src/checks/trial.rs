//! One grading in the proof of a task, and what to show of one that went wrong.

use flow_bench_base::bundle::Bundle;
use flow_bench_protocol::stored::score::{Check, CheckStatus, FlagKind, Graded};

use crate::cache::Memo;

const LINES_SHOWN: usize = 25;

#[derive(Default)]
pub struct Trial {
    pub graded: Graded,
    /// Empty if the grading was remembered.
    pub logs: Bundle,
    pub memo: Memo,
}

impl Trial {
    /// An ignored test is in no oracle, so no run is judged by it. A parametrised test stands for its rows.
    pub fn ignore_tests(&mut self, ignored: &[String]) {
        let tests = self.graded.reference.iter().flat_map(|reference| &reference.tests);
        let rows = tests.filter(|test| test.row_of.as_ref().is_some_and(|table| ignored.contains(table)));
        let ignored: Vec<String> = rows.map(|row| &row.name).chain(ignored).cloned().collect();
        self.graded.grade.requirements.retain(|check| !ignored.contains(&check.id));
        self.graded.grade.probes.retain(|check| !ignored.contains(&check.id));
        if let Some(reference) = &mut self.graded.reference {
            reference.unstable.retain(|name| !ignored.contains(name));
        }
    }

    /// The tests that had another name or result when the reference was graded again.
    pub fn unstable(&self) -> &[String] {
        self.graded.reference.as_ref().map_or(&[], |reference| &reference.unstable)
    }

    /// Each limit is named with the key of the suite that raises it.
    pub fn limits_reached(&self) -> Option<String> {
        let mut details = Vec::new();
        for flag in &self.graded.flags {
            if matches!(flag.kind, FlagKind::GradingTimedOut | FlagKind::GradingLimitReached) {
                details.push(flag.detail.as_str());
            }
        }
        if details.is_empty() { None } else { Some(details.join("; ")) }
    }

    /// The name of the log of the repo's own tests, as the upstream has them.
    pub fn test_log(&self) -> &'static str {
        if self.logs.get("original-tests.log").is_some() { "original-tests.log" } else { "test.log" }
    }
}

pub fn log_tail(logs: &Bundle, name: &str) -> String {
    // Some test runners colour their output whatever they are told.
    let text = strip_ansi_escapes::strip_str(logs.text(name).unwrap_or_default());
    let lines: Vec<&str> = text.lines().filter(|line| !line.trim().is_empty()).collect();
    lines[lines.len().saturating_sub(LINES_SHOWN)..].join("\n")
}

pub fn passes(check: &Check) -> bool {
    check.status == CheckStatus::Passed
}
