//! What a run asks of a CLI.

use anyhow::Result;
use async_trait::async_trait;
use flow_bench_agents::cli::stream::Inventory;
use flow_bench_protocol::job::pack::{Hooks, Servers, Skill};

use super::pack::LoadedPack;
use super::setting::Setting;
use crate::sandbox::{Command, Sandbox};

#[async_trait]
pub trait Agent: Send + Sync {
    /// Wires in the packs, whose files are already at their [`LoadedPack::root`].
    async fn install(&self, sandbox: &Sandbox, setting: Setting<'_>) -> Result<()>;

    /// What its settings in the work copy and the home folder have at this moment.
    async fn wiring(&self, sandbox: &Sandbox) -> Result<Wiring>;

    /// Commands that run each of the pack's hooks once, on a made-up event, with that event's name.
    fn hook_trials(&self, setting: Setting<'_>, pack: &LoadedPack) -> Vec<(String, Command)>;

    /// A free command whose output tells what the CLI has when no pack is installed.
    fn inventory_command(&self, setting: Setting<'_>) -> Option<Command>;

    /// What to type so that this skill, and no namesake of the CLI's own, is what runs. If the step
    /// `names_its_pack`, no other pack's namesake may either.
    fn invocation(&self, skill: &Skill, pack: &LoadedPack, own: &Inventory, names_its_pack: bool) -> String;

    /// `session` is that of the turn before.
    fn turn(&self, setting: Setting<'_>, prompt: &str, session: Option<&str>) -> Command;
}

#[derive(Clone, Default)]
pub struct Wiring {
    pub hooks: Hooks,
    pub servers: Servers,
}

impl Wiring {
    pub fn is_empty(&self) -> bool {
        self.hooks.is_empty() && self.servers.is_empty()
    }
}
