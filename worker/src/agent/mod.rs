//! How each CLI is installed and started. What it sends and prints is read in `flow_bench_agents`.

mod claude;
mod codex;
mod install;
mod installer;
mod opencode;
mod pack;
mod seam;
mod servers;
mod setting;

use flow_bench_agents::cli::registry;
use flow_bench_protocol::stored::config::AgentKind;
use flow_bench_wire::Provider;

pub use claude::owner_command;
pub use installer::Installer;
pub use pack::{LoadedPack, skill_of_command};
pub use seam::Agent;
pub use servers::servers;
pub use setting::Setting;

/// The CLI that [`owner_command`] starts.
pub const OWNER_AGENT: AgentKind = registry::OWNER;

pub fn agent(kind: AgentKind) -> &'static dyn Agent {
    match kind {
        AgentKind::Claude => &claude::Claude,
        AgentKind::Codex => &codex::Codex,
        AgentKind::OpenCode => &opencode::OpenCode,
    }
}

/// The API that an agent speaks.
pub fn provider_of(kind: AgentKind) -> Provider {
    registry::cli(kind).profile().provider
}
