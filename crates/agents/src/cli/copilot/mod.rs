//! GitHub Copilot CLI, with a provider of the user's own in place of GitHub's.

mod dialect;
mod sources;
mod stream;
mod tools;

use flow_bench_protocol::stored::config::{AgentKind, Api};

use crate::cli::conversation::slash_command;
use crate::cli::log::{Files, Stored};
use crate::cli::seam::{Cli, Profile};

const PROFILE: Profile = Profile {
    kind: AgentKind::Copilot,
    title: "Copilot CLI",
    slug: "github-copilot",
    apis: &[Api::OpenAi, Api::Anthropic, Api::OpenAiChat],
    pin: include_str!("pin.sh"),
    own_header: dialect::OWN_HEADER,
    folders: &[".agents"],
    instruction_files: &["AGENTS.md", "CLAUDE.md", "GEMINI.md", "copilot-instructions.md"],
    instruction_folders: &[".github/agents/", ".github/instructions/", ".github/skills/"],
    runs_hooks: false,
    loads_claude_plugins: true,
    waits_within_a_stream: false,
    alias_variables: &[],
    counts_turns: false,
    always_describes_skills: true,
    compacts_unsent_results: true,
    subagent_tools: &tools::SUBAGENT_TOOLS,
    // What it prints has no usage, and its logs are not read.
    transcripts: Files {
        stored: Stored { variable: "COPILOT_HOME", usual_folder: ".copilot", paths: &[] },
        commands: &[],
        sidecars: &[],
        subagent_folder: None,
        export: None,
        database: None,
    },
    skill_calls: None,
};

pub static CLI: Cli = Cli {
    profile: PROFILE,
    read_request: dialect::read_request,
    offers: dialect::offers,
    skill_mark: dialect::skill_mark,
    command_in: slash_command,
    has_hook_text: sources::has_hook_text,
    context_parts: sources::context_parts,
    author_of: sources::author_of,
    read_event: stream::read_event,
    head: |_| None,
    requested_skill: tools::requested_skill,
    delegated_prompt: tools::delegated_prompt,
    deed: tools::deed,
    effects: tools::effects,
    status: tools::status,
    printed_nothing: tools::printed_nothing,
    tool_call: |_, tool_use| tools::tool_call(tool_use),
    wait_call: |_| None,
};
