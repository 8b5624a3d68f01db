//! All that must be known of a CLI to read what it sends, prints and stores.
//!
//! No field has a default, so that a new CLI does not compile until each is answered.

use flow_bench_protocol::stored::config::{AgentKind, Api};
use flow_bench_protocol::stored::ledger::{Thread, ToolCall, ToolResult};
use flow_bench_wire::Request;
use serde_json::Value;

use crate::cli::conversation::{Headers, ModelRequest, Offer, Piece, SkillMark};
use crate::cli::deed::Deed;
use crate::cli::log::{Files, Head};
use crate::cli::source::{Author, Part};
use crate::cli::stream::TurnOutput;
use crate::cli::tools::{CallStatus, Effect, ToolUse};

pub struct Profile {
    pub kind: AgentKind,
    /// As people write it.
    pub title: &'static str,
    /// As the `skills` installer and Harbor's trajectories write it.
    pub slug: &'static str,
    /// The APIs that the CLI can be made to speak.
    pub apis: &'static [Api],
    /// The CLI's part of `install-tools.sh`: a function `pin_NAME` that names its packages and their versions.
    pub pin: &'static str,
    /// A header that only this CLI sends.
    pub own_header: &'static str,
    /// The folders that the CLI keeps at the top of a repo.
    pub folders: &'static [&'static str],
    /// The names of the other files in a repo, at any depth, that give it instructions or settings.
    pub instruction_files: &'static [&'static str],
    /// The same, for whole folders within one that is not the CLI's own. Each ends in a slash.
    pub instruction_folders: &'static [&'static str],
    /// Whether the CLI runs a pack's hooks, and has its subagents and language servers, however it is installed.
    pub runs_hooks: bool,
    /// Whether the CLI, with `install: plugin`, loads a plugin that was written for Claude Code.
    pub loads_claude_plugins: bool,
    /// Whether the CLI can be made to wait through any silence in a stream that has begun.
    pub waits_within_a_stream: bool,
    /// The variables that say which model each of its short names stands for.
    pub alias_variables: &'static [&'static str],
    /// Whether the CLI ends a turn at `caps.max_turns` by itself. If not, the gateway does.
    pub counts_turns: bool,
    /// Whether the CLI lists skills with their descriptions whatever the config's `skill_descriptions` says.
    pub always_describes_skills: bool,
    /// Whether the latest tool results may reach the model only in a request to compact the history.
    pub compacts_unsent_results: bool,
    /// The tools that only start or await a subagent, so that their caller is doing no work.
    pub subagent_tools: &'static [&'static str],
    pub transcripts: Files,
    /// Where superpowers-bench takes the calls of the skill tool for loads, whatever came of them: the
    /// names in what the CLI printed. Of other CLIs it searches the output for phrases.
    pub skill_calls: Option<fn(&str) -> Vec<String>>,
}

pub struct Cli {
    pub(super) profile: Profile,

    // The CLI's dialect: what it means by what it sends to the model.
    pub read_request: fn(Headers<'_>, Request) -> (Thread, Vec<Piece>),
    /// The skills that one text of context lists.
    pub offers: fn(&str) -> Vec<Offer>,
    pub skill_mark: fn(&str) -> Option<SkillMark<'_>>,
    /// The skill or command that a prompt begins with, as it is typed to this CLI.
    pub command_in: fn(&str) -> Option<&str>,
    /// Whether the text of a start-up hook or plugin is in the request.
    pub has_hook_text: fn(&ModelRequest) -> bool,
    /// What one text of context is made of. `place` is its place among the request's pieces.
    pub context_parts: fn(context: &str, place: usize) -> Vec<Part>,
    /// Whose a text in the user's name is, unless it is a skill's body.
    pub author_of: fn(&str) -> Author,

    // The CLI's stream and logs.
    pub read_event: fn(&mut TurnOutput, &Value),
    /// `None` if none of its transcripts is known by such a record.
    pub head: fn(&Value) -> Option<Head>,

    // The CLI's tools.
    /// The plain name of the skill that a call of the skill tool asks for.
    pub requested_skill: fn(&ToolCall) -> Option<&str>,
    /// What a call would tell a subagent, if it starts one or writes to one.
    pub delegated_prompt: fn(&ToolCall) -> Option<&str>,
    pub deed: fn(&ToolCall) -> Deed,
    /// `None` for a tool that is not this CLI's, or that can neither run nor write anything.
    pub effects: fn(&ToolCall) -> Option<Vec<Effect>>,
    pub status: fn(&ToolResult) -> CallStatus,
    /// Whether the result of a shell command says that it printed nothing.
    pub printed_nothing: fn(&str) -> bool,
    pub tool_call: fn(&ModelRequest, ToolUse<'_>) -> ToolCall,
    /// The call that waits for what the last call left running, if it left anything.
    pub wait_call: fn(&ModelRequest) -> Option<ToolCall>,
}

impl Cli {
    pub fn profile(&self) -> &Profile {
        &self.profile
    }
}
