//! A request's prompt as a list of parts, in the order in which a provider caches them.

use std::collections::HashMap;

use flow_bench_protocol::stored::ledger::Thread;

use crate::cli::conversation::{ModelRequest, Piece};
use crate::cli::registry;
use crate::cli::source::{Author, Part};
use crate::stages::loaded_texts::SkillText;
use crate::stages::loads::LoadDetector;

/// What is billed beside a request's own text, such as the few hundred tokens that introduce its tools.
const PREAMBLE_BYTES: usize = 1_400;
/// A file that a tool prints grows by its front matter, its line numbers and the tool's heading.
const PRINTING_SHARE: f64 = 1.25;
const PRINTING_BYTES: f64 = 1_000.0;

/// `stage` is the request's.
pub fn outline(request: &ModelRequest, stage: &str, detector: &mut LoadDetector) -> Vec<Part> {
    if request.thread == Thread::Side {
        return vec![Author::SIDE.part(1)];
    }
    let cli = registry::cli(request.agent);
    let summary_request = summary_request(request);
    let preamble = if request.tools.is_empty() { 0 } else { PREAMBLE_BYTES };
    let mut parts = vec![Author::CLI.part(preamble + request.tool_bytes)];
    let mut tools = HashMap::new();
    for (place, piece) in request.pieces.iter().enumerate() {
        let bytes = piece.bytes();
        match piece {
            Piece::Context(text) => {
                parts.extend(with_hooks_skills(text, (cli.context_parts)(text, place), detector));
            }
            Piece::User(_) if summary_request == Some(place) => {
                // Results that follow it are quoted from it.
                let is_quoted = |piece: &&Piece| matches!(piece, Piece::Result(_) | Piece::Quoted { .. });
                let quoted = request.pieces[place..].iter().filter(is_quoted);
                parts.push(Author::COMPACTION.part(bytes.saturating_sub(quoted.map(Piece::bytes).sum())));
            }
            Piece::User(text) => parts
                .extend(shares((cli.author_of)(text).part(bytes), detector.loaded_texts.skills_in(piece))),
            Piece::Call(call) => {
                tools.insert(&call.id, &call.name);
                parts.push(Author::READ_BACK.part(bytes));
            }
            Piece::Result(result) => {
                let tool = tools.get(&result.call_id).map_or(Author::UNKNOWN_TOOL, |name| Author::tool(name));
                parts.extend(shares(tool.part(bytes), detector.loaded_texts.skills_in(piece)));
            }
            Piece::Quoted { tool, .. } => parts.push(Author::tool(tool).part(bytes)),
            Piece::Said(_) => parts.push(Author::READ_BACK.part(bytes)),
            Piece::Inherited(_) => parts.push(Author::PROMPT.part(bytes)),
        }
    }
    parts.retain(|part| part.bytes > 0);
    if matches!(request.thread, Thread::Subagent(_)) {
        let mut is_at_the_start = true;
        for part in &mut parts {
            is_at_the_start &= part.source != Author::READ_BACK;
            part.source = part.source.clone().in_a_subagent(stage, is_at_the_start);
        }
    }
    parts
}

/// `parts` are the consecutive stretches of `text`. A skill pays for its body where a hook has brought it.
fn with_hooks_skills(text: &str, parts: Vec<Part>, detector: &mut LoadDetector) -> Vec<Part> {
    let mut split = Vec::new();
    let mut start = 0;
    for mut part in parts {
        let stretch = text.get(start..start + part.bytes).unwrap_or_default();
        start += part.bytes;
        if part.source == Author::HOOK {
            for carried in detector.in_hook_text(stretch) {
                let bytes = carried.bytes.unwrap_or_default().min(part.bytes);
                part.bytes -= bytes;
                split.push(Author::skill(&carried.skill).part(bytes));
            }
        }
        split.push(part);
    }
    split
}

/// The place of the text that asks for a summary.
fn summary_request(request: &ModelRequest) -> Option<usize> {
    if request.thread != Thread::Compaction {
        return None;
    }
    request.pieces.iter().rposition(|piece| matches!(piece, Piece::User(_)))
}

/// Gives a piece to the skills that it carries. One that is far larger than they are keeps the rest.
fn shares(whole: Part, carried: &[SkillText]) -> Vec<Part> {
    let size = |skill: &SkillText| skill.bytes.unwrap_or(whole.bytes).max(1);
    let bodies: usize = carried.iter().map(size).sum();
    let holds_more =
        carried.is_empty() || whole.bytes as f64 > bodies as f64 * PRINTING_SHARE + PRINTING_BYTES;
    let shared = if holds_more { bodies } else { whole.bytes };
    let share = |skill: &SkillText| Author::skill(&skill.skill).part(shared * size(skill) / bodies);
    let mut parts: Vec<Part> = carried.iter().map(share).collect();
    parts.push(Part { bytes: whole.bytes - shared, ..whole });
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(bytes: usize, bodies: &[(&str, usize)]) -> Vec<(String, usize)> {
        let carried = |&(skill, bytes): &(&str, usize)| SkillText { skill: skill.into(), bytes: Some(bytes) };
        let parts =
            shares(Author::tool("shell").part(bytes), &bodies.iter().map(carried).collect::<Vec<_>>());
        parts
            .into_iter()
            .filter(|part| part.bytes > 0)
            .map(|part| (part.source.name.into(), part.bytes))
            .collect()
    }

    #[test]
    fn a_command_that_prints_more_than_skills_keeps_the_rest() {
        assert_eq!(split(4_400, &[("a", 1_000), ("b", 3_000)]), [("a".into(), 1_100), ("b".into(), 3_300)]);
        assert_eq!(split(50_000, &[("a", 1_000)]), [("a".into(), 1_000), ("shell".into(), 49_000)]);
    }
}
