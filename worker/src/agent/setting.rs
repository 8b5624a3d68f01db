//! What every CLI's command is made from.

use anyhow::Result;
use flow_bench_agents::cli::api;
use flow_bench_protocol::job::Fault;
use flow_bench_protocol::stored::config::{Api, CacheTtl, Config, Install};

use super::pack::LoadedPack;
use crate::failure::blame;
use crate::gateway::CredentialKind;
use crate::sandbox::{Command, USERS_PROGRAMS};

/// What a CLI is given in place of the credential.
pub const PLACEHOLDER: &str = "flow-bench-placeholder";
/// A CLI's own timers must not fire while the gateway waits out a rate limit, nor end a background
/// subagent: the run's caps decide that.
pub const A_DAY_MS: u32 = 86_400_000;
/// Runs its arguments and makes one event of the JSON that they print. By way of a file, since a CLI
/// may exit before a pipe has taken it all.
pub const ON_ONE_LINE: &str = r#""$@" >/tmp/printed && tr -d '\n' </tmp/printed"#;

/// What a turn's command is made from, but for its prompt and its session.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub config: &'a Config,
    pub packs: &'a [LoadedPack],
    pub credential: CredentialKind,
    /// The config's, or that of the step under way.
    pub model: &'a str,
}

impl<'a> Setting<'a> {
    pub fn new(config: &'a Config, packs: &'a [LoadedPack], credential: CredentialKind) -> Self {
        Self { config, packs, credential, model: &config.model }
    }

    /// Gives a command what the agent's shell has, the packs' programs included.
    pub fn in_the_agents_shell(self, command: Command) -> Command {
        let mut command = command.for_developer();
        if self.packs.iter().any(|loaded| loaded.pack.runs_commands()) {
            command = command.with_programs(USERS_PROGRAMS);
        }
        let has_bin = |loaded: &&LoadedPack| {
            loaded.pack.install != Install::Command
                && loaded.files.paths().any(|path| path.starts_with("bin/"))
        };
        for loaded in self.packs.iter().filter(has_bin) {
            command = command.with_programs(&format!("{}/bin", loaded.root()));
        }
        command
    }

    pub fn plugins(self) -> impl Iterator<Item = &'a LoadedPack> {
        self.packs.iter().filter(|loaded| loaded.pack.install == Install::Plugin)
    }

    /// The model, as the config's API names it.
    pub fn model_in_the_api(self) -> &'a str {
        api::name_in(self.config.api(), self.model)
    }

    /// For any CLI but Claude Code.
    pub fn refuse_what_only_claude_code_can(self) -> Result<()> {
        let Config { agent, allowed_tools, cache_ttl, .. } = self.config;
        if self.credential == CredentialKind::Subscription {
            let problem =
                format!("a subscription serves only Claude Code; set ANTHROPIC_API_KEY for {agent}");
            return Err(blame(Fault::Refused, problem));
        }
        if (self.config.api(), *cache_ttl) == (Api::Anthropic, CacheTtl::OneHour) {
            let problem =
                format!("{agent} cannot ask for a cache of an hour; set the suite's `cache_ttl` to \"5m\"");
            return Err(blame(Fault::Input, problem));
        }
        if allowed_tools.is_some() {
            let problem =
                format!("{agent} cannot follow a list of tools; set its config's `permissions` to \"all\"");
            return Err(blame(Fault::Input, problem));
        }
        Ok(())
    }
}
