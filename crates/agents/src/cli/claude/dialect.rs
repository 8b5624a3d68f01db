//! What Claude Code means by its requests.

use flow_bench_protocol::job::pack::plain_name;
use flow_bench_protocol::stored::ledger::Thread;
use flow_bench_wire::{Item, Request, Role};

use crate::cli::conversation::{Headers, ModelRequest, Offer, Piece, SkillMark, entries, name_of};

const SKILL_FOLDER_NOTE: &str = "Base directory for this skill: ";

pub fn read_request(headers: Headers<'_>, request: Request) -> (Thread, Vec<Piece>) {
    let thread = match (headers("x-claude-code-request-class").as_deref(), headers("x-claude-code-agent-id"))
    {
        (Some("compaction"), _) => Thread::Compaction,
        (_, Some(agent)) => Thread::Subagent(agent),
        (Some("main"), None) => Thread::Main,
        (_, None) => Thread::Side,
    };
    let mut pieces = Vec::new();
    for item in request.items {
        match item {
            Item::Message { role: Role::System, texts } => {
                pieces.extend(texts.into_iter().map(Piece::Context))
            }
            Item::Message { role: Role::User, texts } => pieces.extend(texts.into_iter().map(user_piece)),
            Item::Call(call) => pieces.push(Piece::Call(call)),
            Item::Result(result) => pieces.push(Piece::Result(result)),
            Item::Message { role: Role::Assistant, texts } => pieces.push(Piece::said(&texts)),
            Item::AgentMessage { .. } => {}
        }
    }
    (thread, pieces)
}

fn user_piece(text: String) -> Piece {
    if text.starts_with("<system-reminder>") { Piece::Context(text) } else { Piece::User(text) }
}

pub fn offers(text: &str) -> Vec<Offer> {
    let listing = text.split_once("available for use with the Skill tool:").map_or("", |(_, rest)| rest);
    entries(listing).map(|entry| Offer { name: name_of(entry), file: None }).collect()
}

pub fn skill_mark(text: &str) -> Option<SkillMark<'_>> {
    if let Some(command) = typed_command(text) {
        return Some(SkillMark::Typed(command));
    }
    let folder = text.strip_prefix(SKILL_FOLDER_NOTE)?.lines().next()?;
    Some(SkillMark::Body(plain_name(folder.rsplit('/').next()?)))
}

/// The command in the note that comes before an expanded slash command.
pub fn typed_command(text: &str) -> Option<&str> {
    if !text.trim_start().starts_with("<command-") {
        return None;
    }
    let (_, rest) = text.split_once("<command-name>")?;
    Some(plain_name(rest.split_once("</command-name>")?.0))
}

pub fn has_hook_text(request: &ModelRequest) -> bool {
    request.context().any(|text| {
        text.contains("SessionStart hook additional context") || text.contains("SessionStart:startup hook")
    })
}
