//! Whose each part of OpenCode's context is.

use crate::cli::source::{Author, Part, sections};

/// OpenCode's context is the system prompt, which ends with the instruction files and then the skills. Any
/// later text is a plugin's.
pub fn context_parts(text: &str, place: usize) -> Vec<Part> {
    if place > 0 {
        return vec![Author::HOOK.part(text.trim_end().len())];
    }
    sections(text, Author::CLI, |line, _| {
        if line.starts_with("Instructions from: ") {
            Some(Author::INSTRUCTIONS)
        } else if line.starts_with("Skills provide specialized instructions") {
            Some(Author::SKILL_LIST)
        } else {
            None
        }
    })
}
