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

use flow_bench_protocol::stored::config::{AgentKind, Api};

use crate::cli::conversation::slash_command;
use crate::cli::seam::{Cli, Profile};

/// For a suite that names no model for it.
pub const DEFAULT_MODEL: &str = "claude-sonnet-5-5";

/// Whether a name, with any provider's prefix, is one of Anthropic's.
pub fn is_anthropic_model(model: &str) -> bool {
    model.contains("claude")
}

/// Whether it is a name that only Claude Code knows, such as `sonnet`.
pub fn is_short_name(model: &str) -> bool {
    ["best", "default", "fable", "haiku", "opus", "opusplan", "sonnet"]
        .contains(&model.trim_end_matches("[1m]"))
}

const PROFILE: Profile = Profile {
    kind: AgentKind::Claude,
    title: "Claude Code",
    slug: "claude-code",
    apis: &[Api::Anthropic],
    pin: include_str!("pin.sh"),
    own_header: "x-claude-code-session-id",
    folders: &[".claude"],
    instruction_files: &["CLAUDE.md", "CLAUDE.local.md", ".mcp.json"],
    instruction_folders: &[],
    runs_hooks: true,
    loads_claude_plugins: true,
    waits_within_a_stream: true,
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

pub static CLI: Cli = Cli {
    profile: PROFILE,
    read_request: dialect::read_request,
    offers: dialect::offers,
    skill_mark: dialect::skill_mark,
    command_in: slash_command,
    has_hook_text: dialect::has_hook_text,
    context_parts: |context, _| sources::context_parts(context),
    author_of: sources::author_of,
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
