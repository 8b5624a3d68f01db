//! What a request holds, once its CLI's dialect has been read.

use flow_bench_protocol::stored::config::AgentKind;
use flow_bench_protocol::stored::ledger::{Thread, ToolCall, ToolResult};
use flow_bench_wire::json::size;

use crate::cli::source::FRAME_BYTES;

/// Looks up one of a request's headers by its lower-case name.
pub type Headers<'a> = &'a dyn Fn(&str) -> Option<String>;

#[derive(Clone, Debug, Default)]
pub struct ModelRequest {
    /// The CLI that sent it.
    pub agent: AgentKind,
    pub model: String,
    pub effort: Option<String>,
    pub thread: Thread,
    pub streaming: bool,
    pub tools: Vec<String>,
    /// The size of their definitions.
    pub tool_bytes: usize,
    /// The system prompt and the whole history, in order.
    pub pieces: Vec<Piece>,
    /// Whatever in it would have the provider reach the web.
    pub web_access: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    /// Text from the CLI or a hook: the system prompt, reminders, the list of skills.
    Context(String),
    /// Text in the user's name, which includes a command's or a skill's body.
    User(String),
    Call(ToolCall),
    Result(ToolResult),
    /// So many bytes of the model's own earlier words.
    Said(usize),
    /// So many bytes of another conversation, which a subagent starts with.
    Inherited(usize),
    /// So many bytes of a tool's result, within the text that asks for a summary.
    Quoted {
        tool: String,
        bytes: usize,
    },
}

impl ModelRequest {
    /// The name of the tool that this call used.
    pub fn tool_of(&self, call_id: &str) -> &str {
        let name = self.pieces.iter().find_map(|piece| match piece {
            Piece::Call(call) if call.id == call_id => Some(call.name.as_str()),
            _ => None,
        });
        name.unwrap_or("a tool")
    }
}

impl Piece {
    pub fn said(texts: &[String]) -> Self {
        Self::Said(texts.iter().map(String::len).sum())
    }

    /// About what it takes in a prompt.
    pub fn bytes(&self) -> usize {
        match self {
            // A CLI adds or drops a final newline when it merges messages.
            Self::Context(text) | Self::User(text) => text.trim_end().len(),
            Self::Call(call) => size(&call.input) + FRAME_BYTES,
            Self::Result(result) => result.text.trim_end().len() + FRAME_BYTES,
            Self::Said(bytes) | Self::Inherited(bytes) | Self::Quoted { bytes, .. } => *bytes,
        }
    }
}

/// A skill that a request lists for the model.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Offer {
    /// With any plugin prefix.
    pub name: String,
    /// The skill's `SKILL.md`, where the model has to read that for itself.
    pub file: Option<String>,
}

/// What a text in the user's name says about a skill. Names are plain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SkillMark<'a> {
    /// A note that this command was typed. The next text is its body.
    Typed(&'a str),
    /// The text is this skill's body, put here because the prompt named it.
    Injected(&'a str),
    /// The text is this skill's body, which an earlier call or note asked for.
    Body(&'a str),
}

impl ModelRequest {
    /// The texts from the CLI and its hooks.
    pub fn context(&self) -> impl Iterator<Item = &str> {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Context(text) => Some(text.as_str()),
            _ => None,
        })
    }

    pub fn has_tool(&self, name: &str) -> bool {
        self.tools.iter().any(|tool| tool == name)
    }
}

pub fn call_of<'a>(result: &ToolResult, history: &'a [Piece]) -> Option<&'a ToolCall> {
    history.iter().rev().find_map(|piece| match piece {
        Piece::Call(call) if call.id == result.call_id => Some(call),
        _ => None,
    })
}

/// The entries of a Markdown list.
pub fn entries(listing: &str) -> impl Iterator<Item = &str> {
    listing.lines().filter_map(|line| line.strip_prefix("- "))
}

/// The name in an entry that reads `name: description`.
pub fn name_of(entry: &str) -> String {
    entry.split(' ').next().unwrap_or_default().trim_end_matches(':').into()
}

/// The name in a prompt that begins with `/name`.
pub fn slash_command(prompt: &str) -> Option<&str> {
    command_name(prompt.strip_prefix('/')?.split(char::is_whitespace).next()?)
}

/// `None` for a word that is rather a path or a number.
pub fn command_name(word: &str) -> Option<&str> {
    if word.starts_with(char::is_alphabetic) && !word.contains('/') { Some(word) } else { None }
}
