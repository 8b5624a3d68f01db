//! What to show of a grading that went wrong.

use flow_bench_base::bundle::Bundle;
use flow_bench_protocol::stored::score::{FlagKind, Graded};

const LINES_SHOWN: usize = 25;

pub fn log_tail(logs: &Bundle, name: &str) -> String {
    // Some test runners colour their output whatever they are told.
    let text = strip_ansi_escapes::strip_str(logs.text(name).unwrap_or_default());
    let lines: Vec<&str> = text.lines().filter(|line| !line.trim().is_empty()).collect();
    lines[lines.len().saturating_sub(LINES_SHOWN)..].join("\n")
}

/// Each names the key of the suite that raises it.
pub fn limits_reached(graded: &Graded) -> Option<String> {
    let mut details = Vec::new();
    for flag in &graded.flags {
        if matches!(flag.kind, FlagKind::GradingTimedOut | FlagKind::GradingLimitReached) {
            details.push(flag.detail.as_str());
        }
    }
    if details.is_empty() { None } else { Some(details.join("; ")) }
}
