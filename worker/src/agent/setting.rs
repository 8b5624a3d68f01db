//! What every CLI's command is made from.

use anyhow::Result;
use flow_bench_agents::cli::registry::is_anthropic_model;
use flow_bench_protocol::job::Fault;
use flow_bench_protocol::stored::config::Config;
use flow_bench_protocol::stored::config::Install;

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

    /// The model, as OpenAI's API names it.
    pub fn openai_model(self) -> &'a str {
        self.model.strip_prefix("openai/").unwrap_or(self.model)
    }

    /// For a CLI that speaks OpenAI's API and takes no list of tools.
    pub fn require_openai_and_all_tools(self) -> Result<()> {
        let Config { agent, allowed_tools, .. } = self.config;
        let is_foreign =
            |model: &&str| is_anthropic_model(model) || model.trim_start_matches("openai/").contains('/');
        if let Some(model) = self.config.agents_models().into_iter().find(is_foreign) {
            let problem = format!(
                "{agent} is metered only on OpenAI's API, so it cannot run {model}; \
                 give it an OpenAI model, such as gpt-5.5"
            );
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
