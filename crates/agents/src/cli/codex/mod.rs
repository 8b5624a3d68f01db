//! Codex.

mod dialect;
mod log;
mod rollout;
mod sources;
mod stream;
mod tools;

use flow_bench_protocol::stored::config::AgentKind;
use flow_bench_protocol::stored::ledger::{Thread, ToolCall};
use flow_bench_wire::{Provider, Request};
use serde_json::Value;

use crate::cli::conversation::{Headers, ModelRequest, Offer, Piece, SkillMark};
use crate::cli::deed::Deed;
use crate::cli::log::Head;
use crate::cli::seam::{Cli, Profile};
use crate::cli::source::{Part, Source};
use crate::cli::stream::TurnOutput;
use crate::cli::tools::ToolUse;

static PROFILE: Profile = Profile {
    kind: AgentKind::Codex,
    title: "Codex",
    slug: "codex",
    provider: Provider::OpenAi,
    own_header: "x-codex-turn-metadata",
    folders: &[".agents", ".codex"],
    instruction_files: &["AGENTS.md", "AGENTS.override.md"],
    runs_hooks: false,
    alias_variables: &[],
    counts_turns: false,
    always_describes_skills: false,
    compacts_unsent_results: true,
    subagent_tools: &tools::SUBAGENT_TOOLS,
    transcripts: log::FILES,
    skill_calls: None,
};

pub struct Codex;

impl Cli for Codex {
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
        dialect::command_in(prompt)
    }

    fn has_hook_text(&self, _: &ModelRequest) -> bool {
        false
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

    fn requested_skill<'a>(&self, _: &'a ToolCall) -> Option<&'a str> {
        // It has no skill tool.
        None
    }

    fn delegated_prompt<'a>(&self, call: &'a ToolCall) -> Option<&'a str> {
        call.input["message"].as_str()
    }

    fn deed(&self, call: &ToolCall) -> Deed {
        tools::deed(&call.name, &call.input)
    }

    fn printed_nothing(&self, result: &str) -> bool {
        tools::printed_nothing(result)
    }

    fn tool_call(&self, request: &ModelRequest, tool_use: ToolUse<'_>) -> ToolCall {
        tools::tool_call(request, tool_use)
    }

    fn wait_call(&self, request: &ModelRequest) -> Option<ToolCall> {
        tools::wait_call(request)
    }
}
