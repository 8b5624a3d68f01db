//! Claude Code, headless.

mod hooks;
mod install;
mod placement;
mod settings;

use anyhow::Result;
use async_trait::async_trait;
use flow_bench_agents::cli::stream::Inventory;
use flow_bench_base::front_matter::field;
use flow_bench_protocol::job::pack::Skill;
use flow_bench_protocol::stored::config::{CacheTtl, Config};
use serde_json::Value;

pub use self::install::as_plugin;
use self::placement::Placement;
use super::pack::LoadedPack;
use super::seam::{Agent, Wiring};
use super::setting::{A_DAY_MS, PLACEHOLDER, Setting};
use crate::gateway::CredentialKind;
use crate::sandbox::{Command, MODEL_URL, Sandbox, TOOLS};

const TIMERS: [&str; 4] = [
    "API_TIMEOUT_MS",
    "CLAUDE_STREAM_FIRST_BYTE_TIMEOUT_MS",
    "CLAUDE_ASYNC_AGENT_STALL_TIMEOUT_MS",
    "CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS",
];

pub struct Claude;

/// One question to the owner's model, with no tools and no settings, answered to fit `schema`.
pub fn owner_command(
    config: &Config,
    credential: CredentialKind,
    rules: &str,
    schema: &Value,
    prompt: String,
) -> Command {
    headless(&config.owner_model, config, credential)
        .args(["--tools", "", "--setting-sources", "", "--no-session-persistence", "--max-turns", "6"])
        .args(["--system-prompt", rules, "--json-schema", &schema.to_string()])
        .stdin(prompt)
}

#[async_trait]
impl Agent for Claude {
    async fn install(&self, sandbox: &Sandbox, setting: Setting<'_>) -> Result<()> {
        install::install(sandbox, setting.packs).await
    }

    async fn wiring(&self, sandbox: &Sandbox) -> Result<Wiring> {
        settings::wiring(sandbox).await
    }

    fn hook_trials(&self, setting: Setting<'_>, pack: &LoadedPack) -> Vec<(String, Command)> {
        hooks::trials(setting, pack)
    }

    fn inventory_command(&self, setting: Setting<'_>) -> Option<Command> {
        // `/usage` is answered without a request.
        let bare = self.turn(Setting { packs: &[], ..setting }, "/usage", None);
        Some(bare.args(["--no-session-persistence"]))
    }

    fn invocation(&self, skill: &Skill, pack: &LoadedPack, own: &Inventory, names_its_pack: bool) -> String {
        let placement = Placement::of(pack);
        // A project's skill beats the CLI's own of that name, but a prefixed one does not.
        let is_contested = names_its_pack || own.commands.contains(&skill.name);
        let needs_prefix = if placement.is_in_the_plugin(skill) {
            let is_named_otherwise =
                field(&pack.text(&skill.file), "name").is_some_and(|name| name != skill.name);
            is_contested || is_named_otherwise || !skill.group.is_empty()
        } else {
            is_contested && !skill.is_in_place && skill.folder().is_some() && placement.prefixes_its_folders()
        };
        if needs_prefix {
            format!("/{}:{}{}", pack.pack.plugin, skill.group, skill.folder_name())
        } else {
            format!("/{}", skill.full_name())
        }
    }

    fn turn(&self, setting: Setting<'_>, prompt: &str, session: Option<&str>) -> Command {
        let Setting { config, packs, credential, model } = setting;
        let mut command = headless(model, config, credential)
            .args(["--include-hook-events", "--setting-sources", &settings::sources(packs)])
            .args(config.effort.iter().map(|effort| format!("--effort={effort}")))
            .args(config.caps.max_turns.map(|most| format!("--max-turns={most}")))
            .args(session.map(|id| format!("--resume={id}")));
        // Repeated on every resume, or the plugin's skills silently vanish.
        for folder in packs.iter().filter_map(|loaded| Placement::of(loaded).plugin_folder()) {
            command = command.args([format!("--plugin-dir={folder}")]);
        }
        command = match &config.allowed_tools {
            None => command.args(["--permission-mode", "bypassPermissions"]),
            Some(tools) => command.args([format!("--allowedTools={}", tools.join(","))]),
        };
        setting.in_the_agents_shell(command).stdin(prompt.to_owned())
    }
}

fn headless(model: &str, config: &Config, credential: CredentialKind) -> Command {
    let placeholder = match credential {
        CredentialKind::ApiKey => "ANTHROPIC_API_KEY",
        CredentialKind::Bearer => "ANTHROPIC_AUTH_TOKEN",
        CredentialKind::Subscription => "CLAUDE_CODE_OAUTH_TOKEN",
    };
    // Left alone, the lifetime follows the kind of credential, and with it the price of a cache write.
    let lifetime: &[(&str, &str)] = match config.cache_ttl {
        CacheTtl::FiveMinutes => &[("FORCE_PROMPT_CACHING_5M", "1")],
        CacheTtl::OneHour => {
            &[("CLAUDE_CODE_PROMPT_CACHE_TTL", "1h"), ("CLAUDE_CODE_SUBAGENT_PROMPT_CACHE_TTL", "1h")]
        }
    };
    Command::new([format!("{TOOLS}/bin/claude"), format!("--model={model}")])
        .args(["--print", "--output-format", "stream-json", "--verbose"])
        .envs(lifetime.iter().copied())
        .envs(&config.model_aliases)
        .envs([
            (placeholder, PLACEHOLDER),
            ("ANTHROPIC_BASE_URL", MODEL_URL),
            ("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1"),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("CLAUDE_CODE_GATEWAY_HINT_HEADERS", "1"),
            ("CLAUDE_CODE_MAX_RETRIES", "4"),
            // Or a refusal would move the session to another model, and the run would still count.
            ("CLAUDE_CODE_NO_MODEL_FALLBACK", "1"),
            ("DISABLE_AUTOUPDATER", "1"),
            ("API_FORCE_IDLE_TIMEOUT", "0"),
            // Behind a base URL it would not have a tool's input streamed, would take the silence of a long
            // one for a stall, and would buy the response again.
            ("CLAUDE_CODE_ENABLE_FINE_GRAINED_TOOL_STREAMING", "1"),
            ("CLAUDE_ENABLE_BYTE_WATCHDOG", "0"),
            ("CLAUDE_ENABLE_STREAM_WATCHDOG", "0"),
        ])
        .envs(TIMERS.map(|timer| (timer, A_DAY_MS.to_string())))
}
