//! Whose each part of Copilot CLI's context is.

use super::dialect::{NOTIFICATION, SUMMARY, TIME};
use crate::cli::conversation::ModelRequest;
use crate::cli::source::{Author, Part, sections};

pub fn context_parts(text: &str, place: usize) -> Vec<Part> {
    if place > 0 {
        return vec![author_of_a_note(text).part(text.trim_end().len())];
    }
    sections(text, Author::CLI, |line, _| match line.trim_end() {
        "<available_skills>" => Some(Author::SKILL_LIST),
        "<custom_instruction>" => Some(Author::INSTRUCTIONS),
        "</available_skills>" | "</custom_instruction>" => Some(Author::CLI),
        _ => None,
    })
}

/// For any context but the system prompt. A hook's text has no mark.
fn author_of_a_note(text: &str) -> Author {
    if text.starts_with(NOTIFICATION) {
        Author::REPORT
    } else if text.starts_with(TIME) || text.starts_with("<system_reminder>") {
        Author::CLI
    } else {
        Author::HOOK
    }
}

pub fn has_hook_text(request: &ModelRequest) -> bool {
    request.context().skip(1).any(|text| author_of_a_note(text) == Author::HOOK)
}

pub fn author_of(text: &str) -> Author {
    if text.starts_with(SUMMARY) { Author::COMPACTION } else { Author::PROMPT }
}
