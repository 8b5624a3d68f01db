//! What the output of a command shows of its tests. A pipe into `tail` hides the exit status, and not every CLI
//! gives it, so the runners' own words come first.

use std::sync::LazyLock;

use regex::Regex;

static FAILED: LazyLock<Regex> = LazyLock::new(|| {
    lines(&[
        r"(Tests?( Files| Suites)?:?\s+|=+ )?[1-9]\d* (failed|failing|fail)\b",
        r"(=+ )?(\d+ \w+, )*[1-9]\d* errors? in [\d.]+s",
        r"\d+ (examples?|runs?|tests?|specs?),.* [1-9]\d* failures?",
        r"(#|ℹ) fail [1-9]",
        r"not ok \d",
        r"(--- )?FAIL(ED)?\b",
        r"ERROR(: test| \S+\.py)",
        r"test result: FAILED",
    ])
});
static PASSED: LazyLock<Regex> = LazyLock::new(|| {
    lines(&[
        r"(Tests?( Files| Suites)?:?\s+|=+ )?\d+ (passed|passing|pass)\b",
        r"\d+ (examples?|runs?|tests?|specs?),.* 0 failures",
        r"(#|ℹ) fail 0",
        r"ok\s+\S+\s+(\(cached\)|[\d.]+s)",
        r"Ran \d+ tests? in",
        r"test result: ok",
    ])
});
/// A test that asks for code which is not there yet often does not build or load.
static CRASHED: LazyLock<Regex> = LazyLock::new(|| {
    lines(&[
        r"error(\[E\d+\]|: could not compile)",
        r"\w*Error\b( \[\w+\])?:",
        r"AssertionError",
        r"Traceback \(",
        "[✖×✕] ",
    ])
});
static NOT_RUN: LazyLock<Regex> = LazyLock::new(|| {
    lines(&[
        r".*(command not found|: not found$|Missing script|No rule to make target|No module named pytest)",
        r".*(error: unrecognized arguments|: bad option|Unknown option|Could not read package\.json)",
        r"(Could not find '|ERROR: file or directory not found|npm (error|ERR!) (code ENOENT|enoent))",
        r".*(?i:no test files found|no tests (ran|found))",
    ])
});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shown {
    /// A runner reports a failure. `is_first` if none has reported a pass before it.
    Failure {
        is_first: bool,
    },
    Pass,
    /// An error, but no runner's report.
    Crash,
    NoTests,
    Nothing,
}

pub fn shown(output: &str) -> Shown {
    // A script of Codex's may print a command's result as JSON.
    let output = output.replace("\\n", "\n");
    match (FAILED.find(&output), PASSED.find(&output)) {
        (Some(failure), pass) => {
            Shown::Failure { is_first: pass.is_none_or(|pass| failure.start() <= pass.start()) }
        }
        (None, Some(_)) => Shown::Pass,
        (None, None) if NOT_RUN.is_match(&output) => Shown::NoTests,
        (None, None) if CRASHED.is_match(&output) => Shown::Crash,
        (None, None) => Shown::Nothing,
    }
}

/// Matches a line that begins as any of the patterns does.
fn lines(patterns: &[&str]) -> Regex {
    Regex::new(&format!(r"(?m)^[ \t]*(?:{})", patterns.join("|"))).expect("the patterns are constants")
}
