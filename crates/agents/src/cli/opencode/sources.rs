//! Whose each part of OpenCode's context is.

use crate::cli::source::{Part, Source, sections};

/// OpenCode's context is the system prompt, which ends with the instruction files and then the skills. Any
/// later text is a plugin's.
pub fn context_parts(text: &str, place: usize) -> Vec<Part> {
    if place > 0 {
        return vec![Source::HOOK.part(text.trim_end().len())];
    }
    sections(text, Source::CLI, |line, _| {
        if line.starts_with("Instructions from: ") {
            Some(Source::INSTRUCTIONS)
        } else if line.starts_with("Skills provide specialized instructions") {
            Some(Source::SKILL_LIST)
        } else {
            None
        }
    })
}
