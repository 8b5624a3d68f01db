//! Whose each part of Codex's context is. It sends each as a text of its own.

use crate::cli::source::{Author, Part};

const SUMMARY: &str = "Another language model started to solve this problem";

pub fn context_parts(text: &str) -> Vec<Part> {
    let source = if text.starts_with("<skills_instructions>") {
        Author::SKILL_LIST
    } else if text.starts_with("# AGENTS.md instructions") {
        Author::INSTRUCTIONS
    } else if text.starts_with("<subagent_notification>") {
        Author::REPORT
    } else {
        Author::CLI
    };
    vec![source.part(text.trim_end().len())]
}

pub fn author_of(text: &str) -> Author {
    if text.starts_with(SUMMARY) { Author::COMPACTION } else { Author::PROMPT }
}
