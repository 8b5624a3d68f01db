//! The agent CLIs, behind one seam.

mod claude;
mod claude_install;

use anyhow::Result;
use async_trait::async_trait;
use flow_bench_protocol::bundle::Bundle;
use flow_bench_protocol::job::{AgentKind, Config};
use flow_bench_protocol::pack::{Pack, Skill};
use flow_bench_transcript::stream::{Inventory, TurnOutput};
use flow_bench_transcript::wire::Provider;
use serde_json::Value;

pub use claude::Claude;

use crate::gateway::CredentialKind;
use crate::sandbox::{Command, HOME, Sandbox};

/// What a CLI is given in place of the credential.
const PLACEHOLDER: &str = "flow-bench-placeholder";

/// A pack with its files at hand.
pub struct LoadedPack {
    pub pack: Pack,
    pub files: Bundle,
    pub added_files: Bundle,
}

impl LoadedPack {
    /// Where its files are in the sandbox, whatever the kind of install.
    pub fn root(&self) -> String {
        format!("{HOME}/packs/{}", self.pack.name)
    }
}

/// What stays the same in all of a run's turns.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub config: &'a Config,
    pub packs: &'a [LoadedPack],
    pub credential: CredentialKind,
}

#[async_trait]
pub trait Agent: Send + Sync {
    fn provider(&self) -> Provider;

    /// Wires in the packs, whose files are already at their [`LoadedPack::root`].
    async fn install(&self, sandbox: &Sandbox, setting: Setting<'_>) -> Result<()>;

    /// A free command whose output tells what the CLI has when no pack is installed.
    fn inventory_command(&self, setting: Setting<'_>) -> Option<Command>;

    /// What to type so that this skill, and no namesake of the CLI's own, is what runs.
    fn invocation(&self, skill: &Skill, pack: &LoadedPack, own: &Inventory) -> String;

    /// `session` is that of the turn before.
    fn turn(&self, setting: Setting<'_>, prompt: &str, session: Option<&str>) -> Command;

    fn read_event(&self, turn: &mut TurnOutput, event: &Value);
}

pub fn agent(kind: AgentKind) -> &'static dyn Agent {
    match kind {
        AgentKind::Claude | AgentKind::Codex | AgentKind::OpenCode => &Claude,
    }
}

/// The API that an agent speaks.
pub fn provider_of(kind: AgentKind) -> Provider {
    agent(kind).provider()
}
