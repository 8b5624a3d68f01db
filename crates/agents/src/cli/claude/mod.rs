//! Claude Code.

mod additions;
mod dialect;
pub mod layout;
mod log;
mod record;
mod sources;
mod stream;
mod tools;
mod totals;

use flow_bench_protocol::stored::config::AgentKind;
use flow_bench_protocol::stored::ledger::{Thread, ToolCall};
use flow_bench_wire::{Provider, Request};
use serde_json::Value;

use crate::cli::conversation::{Headers, ModelRequest, Offer, Piece, SkillMark, slash_command};
use crate::cli::deed::Deed;
use crate::cli::log::Head;
use crate::cli::seam::{Cli, Profile};
use crate::cli::source::{Part, Source};
use crate::cli::stream::TurnOutput;
use crate::cli::tools::ToolUse;

/// For a suite that names no model for it.
pub const DEFAULT_MODEL: &str = "claude-sonnet-5-5";

/// Whether a name, with any provider's prefix, is one of Anthropic's.
pub fn is_anthropic_model(model: &str) -> bool {
    model.contains("claude")
}

static PROFILE: Profile = Profile {
    kind: AgentKind::Claude,
    title: "Claude Code",
    slug: "claude-code",
    provider: Provider::Anthropic,
    own_header: "x-claude-code-session-id",
    folders: &[".claude"],
    instruction_files: &["CLAUDE.md", "CLAUDE.local.md", ".mcp.json"],
    runs_hooks: true,
    alias_variables: &[
        "ANTHROPIC_DEFAULT_FABLE_MODEL",
        "ANTHROPIC_DEFAULT_HAIKU_MODEL",
        "ANTHROPIC_DEFAULT_OPUS_MODEL",
        "ANTHROPIC_DEFAULT_SONNET_MODEL",
        "ANTHROPIC_SMALL_FAST_MODEL",
        "CLAUDE_CODE_SUBAGENT_MODEL",
    ],
    counts_turns: true,
    always_describes_skills: true,
    compacts_unsent_results: false,
    subagent_tools: &tools::SUBAGENT_TOOLS,
    transcripts: log::FILES,
    skill_calls: Some(stream::skill_calls),
};

pub struct Claude;

impl Cli for Claude {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn read_request(&self, headers: Headers<'_>, request: Request) -> (Thread, Vec<Piece>) {
        dialect::read_request(headers, request)
    }

    fn offers(&self, context: &str) -> Vec<Offer> {
        dialect::offers(context)
    }

    fn skill_mark<'a>(&self, user_text: &'a str) -> Option<SkillMark<'a>> {
        dialect::skill_mark(user_text)
    }

    fn command_in<'a>(&self, prompt: &'a str) -> Option<&'a str> {
        slash_command(prompt)
    }

    fn has_hook_text(&self, request: &ModelRequest) -> bool {
        dialect::has_hook_text(request)
    }

    fn context_parts(&self, context: &str, _: usize) -> Vec<Part> {
        sources::context_parts(context)
    }

    fn author_of(&self, user_text: &str) -> Source {
        sources::author_of(user_text)
    }

    fn read_event(&self, turn: &mut TurnOutput, event: &Value) {
        stream::read_event(turn, event);
    }

    fn head(&self, record: &Value) -> Option<Head> {
        log::head(record)
    }

    fn requested_skill<'a>(&self, call: &'a ToolCall) -> Option<&'a str> {
        tools::requested_skill(call)
    }

    fn delegated_prompt<'a>(&self, call: &'a ToolCall) -> Option<&'a str> {
        call.input["prompt"].as_str()
    }

    fn deed(&self, call: &ToolCall) -> Deed {
        tools::deed(&call.name, &call.input)
    }

    fn printed_nothing(&self, result: &str) -> bool {
        tools::printed_nothing(result)
    }

    fn tool_call(&self, _: &ModelRequest, tool_use: ToolUse<'_>) -> ToolCall {
        tools::tool_call(tool_use)
    }

    fn wait_call(&self, _: &ModelRequest) -> Option<ToolCall> {
        None
    }
}
