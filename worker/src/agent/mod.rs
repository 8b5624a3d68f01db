//! How each CLI is installed and started. What it sends and prints is read in `flow_bench_agents`.

mod claude;
mod codex;
mod copilot;
mod install;
mod installer;
mod opencode;
mod pack;
mod seam;
mod servers;
mod setting;

use flow_bench_agents::cli::registry;
use flow_bench_protocol::stored::config::{AgentKind, Api, Config};

pub use claude::owner_command;
pub use installer::Installer;
pub use pack::{LoadedPack, skill_of_command};
pub use seam::Agent;
pub use servers::servers;
pub use setting::Setting;

/// The CLI that [`owner_command`] starts. `None` if the owner's API takes a plain question.
pub fn owners_cli(config: &Config) -> Option<AgentKind> {
    match config.owners_api() {
        Api::Anthropic => Some(registry::OWNER),
        Api::OpenAi | Api::OpenAiChat => None,
    }
}

pub fn agent(kind: AgentKind) -> &'static dyn Agent {
    match kind {
        AgentKind::Claude => &claude::Claude,
        AgentKind::Codex => &codex::Codex,
        AgentKind::OpenCode => &opencode::OpenCode,
        AgentKind::Copilot => &copilot::Copilot,
    }
}
