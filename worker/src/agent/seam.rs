//! What a run asks of a CLI.

use anyhow::Result;
use async_trait::async_trait;
use flow_bench_agents::stream::Inventory;
use flow_bench_protocol::pack::Skill;

use super::pack::LoadedPack;
use super::setting::Setting;
use crate::sandbox::{Command, Sandbox};

#[async_trait]
pub trait Agent: Send + Sync {
    /// Wires in the packs, whose files are already at their [`LoadedPack::root`].
    async fn install(&self, sandbox: &Sandbox, setting: Setting<'_>) -> Result<()>;

    /// A free command whose output tells what the CLI has when no pack is installed.
    fn inventory_command(&self, setting: Setting<'_>) -> Option<Command>;

    /// What to type so that this skill, and no namesake of the CLI's own, is what runs.
    fn invocation(&self, skill: &Skill, pack: &LoadedPack, own: &Inventory) -> String;

    /// `session` is that of the turn before.
    fn turn(&self, setting: Setting<'_>, prompt: &str, session: Option<&str>) -> Command;
}
