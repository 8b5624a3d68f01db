//! Whose each part of Claude Code's context is. With newer models it joins all its reminders into one text.

use flow_bench_protocol::job::pack::plain_name;
use flow_bench_protocol::stored::bill::ItemKind;

use crate::cli::source::{Part, Source, sections};

/// How the first line of each reminder begins.
const OPENINGS: [(&str, Source); 13] = [
    ("The following skills are available for use with the Skill tool", Source::SKILL_LIST),
    ("Codebase and user instructions are shown below", Source::INSTRUCTIONS),
    ("The following skills were invoked", Source::COMPACTION),
    ("Called the Read tool with the following input", Source::COMPACTION),
    ("<task-notification>", Source::REPORT),
    ("<system-reminder>", Source::CLI),
    ("<total_tokens>", Source::CLI),
    ("You have been invoked in the following environment", Source::CLI),
    ("You are powered by the model", Source::CLI),
    ("The following deferred tools are", Source::CLI),
    ("Available agent types for the", Source::CLI),
    ("As you answer the user's questions", Source::CLI),
    ("Today's date is", Source::CLI),
];
const SUMMARY: &str = "This session is being continued from a previous conversation";

pub fn context_parts(text: &str) -> Vec<Part> {
    sections(text, Source::CLI, opens)
}

fn opens(line: &str, current: &Source) -> Option<Source> {
    // After a compaction it repeats the bodies of the skills that had loaded.
    if matches!(current.kind, ItemKind::Compaction | ItemKind::Skill)
        && let Some(name) = line.strip_prefix("### Skill: ")
    {
        return Some(Source::skill(plain_name(name.trim())));
    }
    if is_from_a_hook(line) {
        return Some(Source::HOOK);
    }
    if line.starts_with("Contents of /") && line.trim_end().ends_with(".md:") {
        return Some(Source::INSTRUCTIONS);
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

pub fn author_of(text: &str) -> Source {
    if text.starts_with(SUMMARY) {
        Source::COMPACTION
    } else if text.starts_with("<task-notification>") {
        Source::REPORT
    } else if is_from_a_hook(text) {
        Source::HOOK
    } else {
        Source::PROMPT
    }
}
