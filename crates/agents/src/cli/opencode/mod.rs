//! OpenCode.

mod database;
mod dialect;
mod log;
mod sources;
mod stream;
mod tools;

use flow_bench_protocol::stored::config::{AgentKind, Api};

use crate::cli::conversation::slash_command;
use crate::cli::seam::{Cli, Profile};
use crate::cli::source::Author;

const PROFILE: Profile = Profile {
    kind: AgentKind::OpenCode,
    title: "OpenCode",
    slug: "opencode",
    apis: &[Api::OpenAi, Api::Anthropic, Api::OpenAiChat],
    pin: include_str!("pin.sh"),
    own_header: dialect::SESSION_HEADER,
    folders: &[".agents", ".opencode"],
    instruction_files: &["AGENTS.md", "CLAUDE.md", "opencode.json", "opencode.jsonc"],
    instruction_folders: &[],
    runs_hooks: false,
    loads_claude_plugins: false,
    waits_within_a_stream: true,
    alias_variables: &[],
    counts_turns: false,
    always_describes_skills: true,
    compacts_unsent_results: true,
    subagent_tools: &tools::SUBAGENT_TOOLS,
    transcripts: log::FILES,
    skill_calls: None,
};

pub static CLI: Cli = Cli {
    profile: PROFILE,
    read_request: dialect::read_request,
    offers: dialect::offers,
    skill_mark: dialect::skill_mark,
    command_in: slash_command,
    has_hook_text: dialect::has_hook_text,
    context_parts: sources::context_parts,
    author_of: |_| Author::PROMPT,
    read_event: stream::read_event,
    head: log::head,
    requested_skill: tools::requested_skill,
    delegated_prompt: |call| call.input["prompt"].as_str(),
    deed: |call| tools::deed(&call.name, &call.input),
    effects: tools::effects,
    status: tools::status,
    printed_nothing: tools::printed_nothing,
    tool_call: |_, tool_use| tools::tool_call(tool_use),
    wait_call: |_| None,
};
