//! What Codex means by its requests.

use flow_bench_protocol::job::pack::plain_name;
use flow_bench_protocol::stored::ledger::Thread;
use flow_bench_wire::json::text_of;
use flow_bench_wire::{Item, Request, Role};
use serde_json::Value;

use crate::cli::conversation::{
    Headers, Offer, Piece, SkillMark, command_name, entries, name_of, slash_command,
};

/// How the texts begin that Codex sends in the user's name.
const NOTES: [&str; 4] =
    ["<environment_context>", "# AGENTS.md instructions", "<subagent_notification>", "<turn_aborted>"];
/// What Codex puts after the history that a subagent inherits.
const END_OF_INHERITANCE: &str = "You are now a newly spawned child agent.";
const MAIN_AGENT: &str = "/root";

pub fn read_request(headers: Headers<'_>, request: Request) -> (Thread, Vec<Piece>) {
    let mut pieces = Vec::new();
    for item in request.items {
        match item {
            Item::Message { role: Role::System, texts } => {
                if texts.iter().any(|text| text.starts_with(END_OF_INHERITANCE)) {
                    let inherited = pieces.extract_if(.., |piece| !matches!(piece, Piece::Context(_)));
                    let bytes = inherited.map(|piece| piece.bytes()).sum();
                    pieces.push(Piece::Inherited(bytes));
                }
                pieces.extend(texts.into_iter().map(Piece::Context));
            }
            Item::Message { role: Role::User, texts } => pieces.extend(texts.into_iter().map(user_piece)),
            Item::Message { role: Role::Assistant, texts } => pieces.push(Piece::said(&texts)),
            Item::Call(call) => pieces.push(Piece::Call(call)),
            Item::Result(result) => pieces.push(Piece::Result(result)),
            Item::AgentMessage { recipient, texts, encrypted } => {
                pieces.extend(texts.into_iter().map(Piece::Context));
                // The message is the prompt of the call that sent it, which ties a subagent to its stage.
                if recipient != MAIN_AGENT {
                    pieces.extend(encrypted.into_iter().map(Piece::User));
                }
            }
        }
    }
    (thread(headers), pieces)
}

pub fn user_piece(text: String) -> Piece {
    if NOTES.iter().any(|note| text.starts_with(note)) { Piece::Context(text) } else { Piece::User(text) }
}

fn thread(headers: Headers<'_>) -> Thread {
    let metadata: Value = headers("x-codex-turn-metadata")
        .and_then(|json| serde_json::from_str(&json).ok())
        .unwrap_or_default();
    match (headers("x-codex-parent-thread-id").and(headers("thread-id")), text_of(&metadata, "request_kind"))
    {
        (Some(id), _) => Thread::Subagent(id),
        (None, "compaction") => Thread::Compaction,
        (None, "turn") if headers("x-openai-subagent").is_none() => Thread::Main,
        (None, _) => Thread::Side,
    }
}

/// An entry reads `name: description (file: r0/name/SKILL.md)`, and a table says what `r0` stands for.
pub fn offers(text: &str) -> Vec<Offer> {
    let Some(block) = text.strip_prefix("<skills_instructions>") else { return Vec::new() };
    let section = |title: &str| block.split("\n### ").find_map(|section| section.strip_prefix(title));
    let expand = |file: &str| {
        let (alias, rest) = file.split_once('/')?;
        let mut roots = entries(section("Skill roots")?);
        let root =
            roots.find_map(|entry| entry.strip_prefix(&format!("`{alias}` = `"))?.strip_suffix('`'))?;
        Some(format!("{root}/{rest}"))
    };
    let offer = |entry: &str| {
        let file = entry.rsplit_once("(file: ")?.1.strip_suffix(')')?;
        Some(Offer { name: name_of(entry), file: Some(expand(file).unwrap_or_else(|| file.into())) })
    };
    entries(section("Available skills").unwrap_or_default()).filter_map(offer).collect()
}

pub fn skill_mark(text: &str) -> Option<SkillMark<'_>> {
    injected_skill(text).map(SkillMark::Injected)
}

pub fn injected_skill(text: &str) -> Option<&str> {
    let (name, _) = text.strip_prefix("<skill>\n<name>")?.split_once("</name>")?;
    Some(plain_name(name))
}

/// A skill is named as `$name` or `[$name](path)`. A step's `/name` is reworded only as it is sent.
pub fn command_in(prompt: &str) -> Option<&str> {
    match prompt.strip_prefix('$').or(prompt.strip_prefix("[$")) {
        Some(rest) => command_name(rest.split(|c: char| c.is_whitespace() || c == ']').next()?),
        None => slash_command(prompt),
    }
}
