//! `FINDINGS.md`, which never passes 300 words.

use super::markdown::paragraph;
use crate::view::page::Finding;

const MOST_WORDS: usize = 300;
const WHOLE: &str = "results.md has every figure with its interval, and runs.csv has every run.";
const SHORTENED: &str =
    "This summary leaves some things out. results.md has them all, and runs.csv has every run.";

/// The first finding is the answer.
pub fn findings(notice: Option<&str>, findings: &[Finding]) -> String {
    let words = |text: &str| text.split_whitespace().count();
    let mut blocks = vec!["# Findings".to_owned()];
    blocks.extend(notice.map(|notice| format!("> **{notice}**")));
    let mut room = MOST_WORDS - words(&blocks.join(" ")) - words(SHORTENED);

    let mut by_priority: Vec<_> = findings.iter().enumerate().collect();
    by_priority.sort_by_key(|(_, finding)| finding.priority);
    let mut kept = Vec::new();
    for (place, finding) in by_priority {
        if let Some(left) = room.checked_sub(words(&finding.text)) {
            room = left;
            let text = paragraph(&finding.text);
            kept.push((place, if place == 0 { format!("**{text}**") } else { text }));
        }
    }
    kept.sort_unstable();
    let ending = if kept.len() == findings.len() { WHOLE } else { SHORTENED };
    blocks.extend(kept.into_iter().map(|(_, text)| text));
    blocks.push(ending.into());
    blocks.join("\n\n") + "\n"
}
