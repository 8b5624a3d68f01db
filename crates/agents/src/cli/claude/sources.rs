//! Whose each part of Claude Code's context is. With newer models it joins all its reminders into one text.

use flow_bench_protocol::job::pack::plain_name;
use flow_bench_protocol::stored::bill::ItemKind;

use crate::cli::source::{Author, Part, sections};

/// How the first line of each reminder begins.
const OPENINGS: [(&str, Author); 13] = [
    ("The following skills are available for use with the Skill tool", Author::SKILL_LIST),
    ("Codebase and user instructions are shown below", Author::INSTRUCTIONS),
    ("The following skills were invoked", Author::COMPACTION),
    ("Called the Read tool with the following input", Author::COMPACTION),
    ("<task-notification>", Author::REPORT),
    ("<system-reminder>", Author::CLI),
    ("<total_tokens>", Author::CLI),
    ("You have been invoked in the following environment", Author::CLI),
    ("You are powered by the model", Author::CLI),
    ("The following deferred tools are", Author::CLI),
    ("Available agent types for the", Author::CLI),
    ("As you answer the user's questions", Author::CLI),
    ("Today's date is", Author::CLI),
];
const SUMMARY: &str = "This session is being continued from a previous conversation";

pub fn context_parts(text: &str) -> Vec<Part> {
    sections(text, Author::CLI, opens)
}

fn opens(line: &str, current: &Author) -> Option<Author> {
    // After a compaction it repeats the bodies of the skills that had loaded.
    if matches!(current.kind, ItemKind::Compaction | ItemKind::Skill)
        && let Some(name) = line.strip_prefix("### Skill: ")
    {
        return Some(Author::skill(plain_name(name.trim())));
    }
    if is_from_a_hook(line) {
        return Some(Author::HOOK);
    }
    if line.starts_with("Contents of /") && line.trim_end().ends_with(".md:") {
        return Some(Author::INSTRUCTIONS);
    }
    OPENINGS.iter().find(|(opening, _)| line.starts_with(opening)).map(|(_, source)| source.clone())
}

/// Such as `SessionStart:startup hook success: …`.
fn is_from_a_hook(line: &str) -> bool {
    let after_the_event = line.split_once(' ').map_or("", |(_, rest)| rest);
    let Some(outcome) = after_the_event.strip_prefix("hook ") else { return false };
    ["success:", "additional context:", "blocking error", "feedback:"]
        .iter()
        .any(|it| outcome.starts_with(it))
}

pub fn author_of(text: &str) -> Author {
    if text.starts_with(SUMMARY) {
        Author::COMPACTION
    } else if text.starts_with("<task-notification>") {
        Author::REPORT
    } else if is_from_a_hook(text) {
        Author::HOOK
    } else {
        Author::PROMPT
    }
}
