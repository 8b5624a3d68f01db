//! The agent CLIs, behind one seam.

mod claude;
mod claude_install;
mod codex;
mod install;
mod opencode;

use anyhow::Result;
use async_trait::async_trait;
use flow_bench_agents::registry::{self, cli};
use flow_bench_agents::stream::{Inventory, TurnOutput};
use flow_bench_protocol::bundle::Bundle;
use flow_bench_protocol::job::{AgentKind, Config, Fault};
use flow_bench_protocol::pack::{Install, Pack, Skill, plain_name};
use flow_bench_wire::Provider;
use serde_json::Value;

use claude::Claude;

use crate::failure::blame;
use crate::gateway::CredentialKind;
use crate::sandbox::{Command, HOME, Sandbox};

/// What a CLI is given in place of the credential.
const PLACEHOLDER: &str = "flow-bench-placeholder";
/// A CLI's own timers must not fire while the gateway waits out a rate limit, nor end a background
/// subagent: the run's caps decide that.
const A_DAY_MS: u32 = 86_400_000;
/// The folder of the packs' files, in the home folder.
const PACKS: &str = "packs";
/// Runs its arguments and makes one event of the JSON that they print. By way of a file, since OpenCode
/// may exit before a pipe has taken it all.
const ON_ONE_LINE: &str = r#""$@" >/tmp/printed && tr -d '\n' </tmp/printed"#;

/// A pack with its files at hand.
pub struct LoadedPack {
    pub pack: Pack,
    pub files: Bundle,
    pub added_files: Bundle,
}

impl LoadedPack {
    /// Where its files are in the sandbox, whatever the kind of install.
    pub fn root(&self) -> String {
        format!("{HOME}/{PACKS}/{}", self.pack.name)
    }
}

/// What stays the same in all of a run's turns.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub config: &'a Config,
    pub packs: &'a [LoadedPack],
    pub credential: CredentialKind,
}

impl<'a> Setting<'a> {
    fn plugins(self) -> impl Iterator<Item = &'a LoadedPack> {
        self.packs.iter().filter(|loaded| loaded.pack.install == Install::Plugin)
    }

    /// Refuses what Codex and OpenCode cannot do.
    fn require_openai_and_all_tools(self) -> Result<()> {
        let Config { agent, model, allowed_tools, .. } = self.config;
        let problem = if model.starts_with("claude") || openai_model(self.config).contains('/') {
            format!(
                "{agent} is metered only on OpenAI's API, so it cannot run {model}; \
                 give it an OpenAI model, such as gpt-5.5"
            )
        } else if allowed_tools.is_some() {
            format!(
                "{agent} cannot follow a list of Claude Code's tools; set its config's `permissions` to \"all\""
            )
        } else {
            return Ok(());
        };
        Err(blame(Fault::Input, problem))
    }
}

fn openai_model(config: &Config) -> &str {
    config.model.strip_prefix("openai/").unwrap_or(&config.model)
}

/// A prompt that begins with the slash command of a pack.
struct Typed<'a> {
    name: &'a str,
    pack: &'a LoadedPack,
    rest: &'a str,
}

impl<'a> Typed<'a> {
    fn read(prompt: &'a str, packs: &'a [LoadedPack]) -> Option<Self> {
        let (word, rest) = prompt.split_at(prompt.find(char::is_whitespace).unwrap_or(prompt.len()));
        let (name, plugin) = (plain_name(word), word.strip_prefix('/')?.rsplit_once(':'));
        let has_it = |loaded: &&LoadedPack| {
            loaded.pack.skills.iter().any(|skill| skill.name == name)
                || install::added_skills(loaded).any(|(added, _)| added == name)
        };
        let is_meant = |loaded: &&LoadedPack| {
            plugin.is_none_or(|(plugin, _)| loaded.pack.plugin.as_deref() == Some(plugin))
        };
        Some(Self { name, pack: packs.iter().filter(is_meant).find(has_it)?, rest })
    }
}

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

pub fn agent(kind: AgentKind) -> &'static dyn Agent {
    match kind {
        AgentKind::Claude => &Claude,
        AgentKind::Codex => &codex::Codex,
        AgentKind::OpenCode => &opencode::OpenCode,
    }
}

/// The CLI that plays the owner.
pub const OWNER_AGENT: AgentKind = registry::OWNER;

/// One question to the owner's model, with no tools and no settings, answered to fit `schema`.
pub fn owner_command(
    config: &Config,
    credential: CredentialKind,
    rules: &str,
    schema: &Value,
    prompt: String,
) -> Command {
    Claude::ask(config, credential, rules, schema, prompt)
}

/// The API that an agent speaks.
pub fn provider_of(kind: AgentKind) -> Provider {
    agent(kind).provider()
}
