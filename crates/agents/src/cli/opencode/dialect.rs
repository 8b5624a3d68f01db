//! What OpenCode means by its requests.

use flow_bench_protocol::job::pack::plain_name;
use flow_bench_protocol::stored::ledger::{Thread, ToolCall, ToolResult};
use flow_bench_wire::{Item, Request, Role};
use serde_json::json;

use super::tools::{self, requested_skill};
use crate::cli::conversation::{Headers, ModelRequest, Offer, Piece, SkillMark, call_of};

pub const SESSION_HEADER: &str = "x-opencode-session-id";
const SUMMARISER: &str = "You are a context summarization agent.";
const SKILL_OUTPUT: &str = "<skill_content";
/// The two lines that follow a skill's body.
const SKILL_FOLDER_NOTE: &str = "Base directory for this skill: ";
const RELATIVE_PATHS_NOTE: &str = "\nRelative paths in this skill";

pub fn read_request(headers: Headers<'_>, request: Request) -> (Thread, Vec<Piece>) {
    let mut pieces = Vec::new();
    for item in request.items {
        match item {
            Item::Message { role: Role::System, texts } => {
                pieces.extend(texts.into_iter().map(Piece::Context))
            }
            Item::Message { role: Role::User, texts } => pieces.extend(user_pieces(texts)),
            Item::Call(call) => pieces.push(Piece::Call(call)),
            Item::Result(mut result) => {
                // OpenAI's APIs have no mark for a failed call, so a skill call has failed unless a skill came back.
                let asked_for_a_skill = call_of(&result, &pieces).and_then(requested_skill).is_some();
                result.is_error |= asked_for_a_skill && !result.text.contains(SKILL_OUTPUT);
                pieces.push(Piece::Result(result));
            }
            Item::Message { role: Role::Assistant, texts } => pieces.push(Piece::said(&texts)),
            Item::AgentMessage { .. } => {}
        }
    }
    let thread = thread(headers, &request.tools, &pieces);
    if thread == Thread::Compaction {
        let Some(Piece::User(history)) = pieces.last() else { return (thread, pieces) };
        pieces.extend([retold_skill_calls(history), retold_results(history)].concat());
    }
    (thread, pieces)
}

/// A plugin adds its start-up text to the user's message, as a part before the user's own.
fn user_pieces(texts: Vec<String>) -> impl Iterator<Item = Piece> {
    let typed = texts.iter().position(|text| injected_skill(text).is_some()).or(texts.len().checked_sub(1));
    let piece =
        move |(index, text)| if Some(index) == typed { Piece::User(text) } else { Piece::Context(text) };
    texts.into_iter().enumerate().map(piece)
}

fn thread(headers: Headers<'_>, tools: &[String], pieces: &[Piece]) -> Thread {
    match (headers("x-opencode-parent-session-id").and(headers(SESSION_HEADER)), pieces.first()) {
        (_, Some(Piece::Context(rules))) if rules.starts_with(SUMMARISER) => Thread::Compaction,
        (Some(id), _) => Thread::Subagent(id),
        (None, _) if tools.is_empty() => Thread::Side,
        (None, _) => Thread::Main,
    }
}

/// OpenCode retells the history to its summariser as one text, with results that no other request may have.
fn retold_skill_calls(history: &str) -> Vec<Piece> {
    let as_call = |retold: &str| {
        let name = retold.split_once('"')?.0;
        let text = retold.split("</skill_content>").next()?.split("\n[truncated]").next()?.into();
        let call = ToolCall {
            id: format!("retold:{name}"),
            name: tools::SKILL.into(),
            input: json!({ "name": name }),
        };
        Some([
            Piece::Result(ToolResult { call_id: call.id.clone(), text, is_error: false }),
            Piece::Call(call),
        ])
    };
    history.split("[Tool result]: <skill_content name=\"").skip(1).filter_map(as_call).flatten().collect()
}

/// The results of its other tools in that text.
fn retold_results(history: &str) -> Vec<Piece> {
    let quoted = |retold: &str| {
        let tool = retold.split_once('(')?.0;
        let result = retold.split_once("\n[Tool result]: ")?.1;
        let end = ["\n\n[Assistant", "\n\n[User]", "\n</conversation>"]
            .iter()
            .filter_map(|end| result.find(end))
            .min();
        let is_a_name = !tool.contains(char::is_whitespace);
        (is_a_name && tool != tools::SKILL)
            .then(|| Piece::Quoted { tool: tool.into(), bytes: end.unwrap_or(result.len()) })
    };
    history.split("\n[Assistant tool call]: ").skip(1).filter_map(quoted).collect()
}

pub fn offers(text: &str) -> Vec<Offer> {
    // The list comes last, after a repo's own instructions, which may hold one of the same shape.
    let listing = text.rsplit_once("\n<available_skills>\n").map_or("", |(_, rest)| rest);
    let names = listing.lines().filter_map(|line| line.strip_prefix("    <name>")?.strip_suffix("</name>"));
    names.map(|name| Offer { name: name.into(), file: None }).collect()
}

pub fn skill_mark(text: &str) -> Option<SkillMark<'_>> {
    injected_skill(text).map(SkillMark::Injected)
}

pub fn injected_skill(text: &str) -> Option<&str> {
    let (before, _) = text.split_once(RELATIVE_PATHS_NOTE)?;
    let folder = before.rsplit_once('\n')?.1.strip_prefix(SKILL_FOLDER_NOTE)?;
    folder.rsplit('/').next().map(plain_name)
}

/// OpenCode's context is the system prompt alone.
pub fn has_hook_text(request: &ModelRequest) -> bool {
    request.context().count() > 1
}
