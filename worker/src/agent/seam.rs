//! What a run asks of a CLI.

use anyhow::Result;
use async_trait::async_trait;
use flow_bench_agents::registry::cli;
use flow_bench_agents::stream::{Inventory, TurnOutput};
use flow_bench_protocol::job::AgentKind;
use flow_bench_protocol::pack::Skill;
use flow_bench_wire::Provider;
use serde_json::Value;

use super::pack::LoadedPack;
use super::setting::Setting;
use crate::sandbox::{Command, Sandbox};

#[async_trait]
pub trait Agent: Send + Sync {
    fn kind(&self) -> AgentKind;

    fn provider(&self) -> Provider {
        cli(self.kind()).profile().provider
    }

    fn runs_hooks(&self) -> bool {
        cli(self.kind()).profile().runs_hooks
    }

    fn counts_turns(&self) -> bool {
        cli(self.kind()).profile().counts_turns
    }

    /// Wires in the packs, whose files are already at their [`LoadedPack::root`].
    async fn install(&self, sandbox: &Sandbox, setting: Setting<'_>) -> Result<()>;

    /// A free command whose output tells what the CLI has when no pack is installed.
    fn inventory_command(&self, setting: Setting<'_>) -> Option<Command>;

    /// What to type so that this skill, and no namesake of the CLI's own, is what runs.
    fn invocation(&self, skill: &Skill, pack: &LoadedPack, own: &Inventory) -> String;

    /// `session` is that of the turn before.
    fn turn(&self, setting: Setting<'_>, prompt: &str, session: Option<&str>) -> Command;

    fn read_event(&self, turn: &mut TurnOutput, event: &Value) {
        cli(self.kind()).read_event(turn, event);
    }
}
