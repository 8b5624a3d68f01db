//! OpenCode.

mod database;
mod dialect;
mod log;
mod sources;
mod stream;
mod tools;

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

static PROFILE: Profile = Profile {
    kind: AgentKind::OpenCode,
    title: "OpenCode",
    slug: "opencode",
    provider: Provider::OpenAi,
    own_header: dialect::SESSION_HEADER,
    folders: &[".agents", ".opencode"],
    instruction_files: &["AGENTS.md", "CLAUDE.md", "opencode.json", "opencode.jsonc"],
    runs_hooks: false,
    alias_variables: &[],
    counts_turns: false,
    always_describes_skills: true,
    compacts_unsent_results: true,
    subagent_tools: &tools::SUBAGENT_TOOLS,
    transcripts: log::FILES,
    skill_calls: None,
};

pub struct OpenCode;

impl Cli for OpenCode {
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

    fn context_parts(&self, context: &str, place: usize) -> Vec<Part> {
        sources::context_parts(context, place)
    }

    fn author_of(&self, _: &str) -> Source {
        Source::PROMPT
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
