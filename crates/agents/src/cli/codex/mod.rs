//! Codex.

mod dialect;
mod log;
mod rollout;
mod sources;
mod stream;
mod tools;

use flow_bench_protocol::stored::config::{AgentKind, Api};

use crate::cli::seam::{Cli, Profile};

const PROFILE: Profile = Profile {
    kind: AgentKind::Codex,
    title: "Codex",
    slug: "codex",
    apis: &[Api::OpenAi],
    pin: include_str!("pin.sh"),
    own_header: "x-codex-turn-metadata",
    folders: &[".agents", ".codex"],
    instruction_files: &["AGENTS.md", "AGENTS.override.md"],
    instruction_folders: &[],
    runs_hooks: false,
    loads_claude_plugins: false,
    waits_within_a_stream: true,
    alias_variables: &[],
    counts_turns: false,
    always_describes_skills: false,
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
    command_in: dialect::command_in,
    has_hook_text: |_| false,
    context_parts: |context, _| sources::context_parts(context),
    author_of: sources::author_of,
    read_event: stream::read_event,
    head: log::head,
    // Codex has no skill tool.
    requested_skill: |_| None,
    delegated_prompt: |call| call.input["message"].as_str(),
    deed: |call| tools::deed(&call.name, &call.input),
    effects: tools::effects,
    status: tools::status,
    printed_nothing: tools::printed_nothing,
    tool_call: tools::tool_call,
    wait_call: tools::wait_call,
};
