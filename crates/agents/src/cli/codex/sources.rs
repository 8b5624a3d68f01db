//! Whose each part of Codex's context is. It sends each as a text of its own.

use crate::cli::source::{Part, Source};

const SUMMARY: &str = "Another language model started to solve this problem";

pub fn context_parts(text: &str) -> Vec<Part> {
    let source = if text.starts_with("<skills_instructions>") {
        Source::SKILL_LIST
    } else if text.starts_with("# AGENTS.md instructions") {
        Source::INSTRUCTIONS
    } else if text.starts_with("<subagent_notification>") {
        Source::REPORT
    } else {
        Source::CLI
    };
    vec![source.part(text.trim_end().len())]
}

pub fn author_of(text: &str) -> Source {
    if text.starts_with(SUMMARY) { Source::COMPACTION } else { Source::PROMPT }
}
