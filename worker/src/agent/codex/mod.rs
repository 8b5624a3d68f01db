//! Codex, headless.

use anyhow::{Context, Result};
use async_trait::async_trait;
use flow_bench_agents::cli::stream::Inventory;
use flow_bench_base::bundle::Bundle;
use flow_bench_base::text::json_document;
use flow_bench_protocol::job::Fault;
use flow_bench_protocol::job::pack::Skill;
use flow_bench_protocol::stored::config::AgentKind;
use flow_bench_protocol::stored::config::Install;
use serde_json::{Value, json};

use super::install::{SHARED_SKILLS, shared_skills};
use super::pack::{LoadedPack, Typed};
use super::seam::{Agent, Wiring};
use super::servers::servers;
use super::setting::{A_DAY_MS, ON_ONE_LINE, PLACEHOLDER, Setting};
use crate::failure::blame;
use crate::sandbox::{Command, MODEL_URL, PACKS, REPO, Sandbox, TOOLS};

const MANIFEST: &str = ".codex-plugin/plugin.json";
const MARKETPLACE: &str = "packs";

pub struct Codex;

#[async_trait]
impl Agent for Codex {
    async fn install(&self, sandbox: &Sandbox, setting: Setting<'_>) -> Result<()> {
        setting.refuse_what_only_claude_code_can()?;
        shared_skills(sandbox, setting.packs, AgentKind::Codex).await?;
        install_plugins(sandbox, setting).await
    }

    async fn wiring(&self, _: &Sandbox) -> Result<Wiring> {
        Ok(Wiring::default())
    }

    fn hook_trials(&self, _: Setting<'_>, _: &LoadedPack) -> Vec<(String, Command)> {
        Vec::new()
    }

    fn inventory_command(&self, setting: Setting<'_>) -> Option<Command> {
        let codex = configured(Command::script(ON_ONE_LINE), Setting { packs: &[], ..setting });
        Some(codex.args(["debug", "prompt-input"]))
    }

    fn invocation(&self, skill: &Skill, pack: &LoadedPack, own: &Inventory, _: bool) -> String {
        let name = &skill.name;
        match plugin_name(pack) {
            Some(plugin) => format!("${plugin}:{name}"),
            // Codex ignores a name that two skills have, unless it links to one of them.
            None if own.skills.contains(name) => format!("[${name}]({REPO}/{SHARED_SKILLS}/{name}/SKILL.md)"),
            None => format!("${name}"),
        }
    }

    fn turn(&self, setting: Setting<'_>, prompt: &str, session: Option<&str>) -> Command {
        let prompt = match Typed::read(prompt, setting.packs) {
            Some(Typed { name, pack, rest }) => {
                format!("${}{name}{rest}", plugin_name(pack).map(|plugin| plugin + ":").unwrap_or_default())
            }
            None => prompt.into(),
        };
        setting
            .in_the_agents_shell(codex(setting))
            .args(["exec"])
            .args(session.into_iter().flat_map(|id| ["resume", id]))
            .args(["--json", "--skip-git-repo-check", "--dangerously-bypass-approvals-and-sandbox", "-"])
            .stdin(prompt)
    }
}

fn codex(setting: Setting<'_>) -> Command {
    configured(Command::new::<&str>([]), setting)
}

/// Appends the program and its settings. They are no file, which the agent could change between turns.
fn configured(command: Command, setting: Setting<'_>) -> Command {
    let config = setting.config;
    let settings = [
        ("model", json!(setting.model_in_the_api())),
        // The built-in provider would first try a WebSocket.
        ("model_provider", json!("gateway")),
        ("model_providers.gateway.name", json!("gateway")),
        ("model_providers.gateway.base_url", json!(format!("{MODEL_URL}/v1"))),
        ("model_providers.gateway.env_key", json!("OPENAI_API_KEY")),
        ("model_providers.gateway.stream_idle_timeout_ms", json!(A_DAY_MS)),
        ("web_search", json!(if config.web_tools { "live" } else { "disabled" })),
        // A login shell's profile would replace the PATH that has the sandbox's tools.
        ("allow_login_shell", json!(false)),
        ("features.shell_snapshot", json!(false)),
        ("project_doc_fallback_filenames", json!(["CLAUDE.md"])),
        ("check_for_update_on_startup", json!(false)),
        ("analytics.enabled", json!(false)),
        ("features.apps", json!(false)),
        // Some models default to a tier that list prices do not cover.
        ("features.fast_mode", json!(false)),
        ("features.hooks", json!(false)),
        ("features.omit_skill_descriptions", json!(!config.skill_descriptions)),
        ("features.plugins", json!(setting.plugins().next().is_some())),
        ("features.unbounded_connection_retries", json!(false)),
    ];
    command
        .args([format!("{TOOLS}/bin/codex")])
        .args(settings.map(|(key, value)| format!("--config={key}={value}")))
        .args(config.effort.iter().map(|effort| format!("--config=model_reasoning_effort={}", json!(effort))))
        .args(server_settings(setting))
        .env("OPENAI_API_KEY", PLACEHOLDER)
}

fn server_settings(setting: Setting<'_>) -> Vec<String> {
    let mut settings = Vec::new();
    for server in setting.packs.iter().flat_map(servers) {
        let name = server.name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        let mut set =
            |key: &str, value: Value| settings.push(format!("--config=mcp_servers.{name}.{key}={value}"));
        set("command", json!(server.argv[0]));
        set("args", json!(server.argv[1..]));
        // Or Codex would go on without it.
        set("required", json!(true));
        for (variable, value) in &server.env {
            set(&format!("env.{variable}"), json!(value));
        }
    }
    settings
}

/// The name that Codex puts before the skills of a pack that is installed as a plugin.
fn plugin_name(loaded: &LoadedPack) -> Option<String> {
    if loaded.pack.install != Install::Plugin {
        return None;
    }
    let manifest = loaded.files.text(MANIFEST)?;
    Some(serde_json::from_str::<Value>(&manifest).ok()?["name"].as_str()?.into())
}

/// Codex installs plugins only from a marketplace, so the folder of packs is made one.
async fn install_plugins(sandbox: &Sandbox, setting: Setting<'_>) -> Result<()> {
    let mut names = Vec::new();
    let mut entries = Vec::new();
    for loaded in setting.plugins() {
        let pack = &loaded.pack.name;
        let name = plugin_name(loaded).ok_or_else(|| {
            let lack = format!("the pack `{pack}` is no Codex plugin, as it has no {MANIFEST} with a name");
            blame(Fault::Input, format!("{lack}; set its `install` to `project`"))
        })?;
        entries.push(json!({ "name": name, "source": { "source": "local", "path": format!("./{pack}") } }));
        names.push(name);
    }
    if names.is_empty() {
        return Ok(());
    }
    let mut files = Bundle::default();
    let marketplace = json!({ "name": MARKETPLACE, "plugins": entries });
    files.add(".agents/plugins/marketplace.json", json_document(&marketplace))?;
    sandbox.upload(PACKS, &files).await?;
    sandbox.text(&codex(setting).args(["plugin", "marketplace", "add", PACKS])).await?;
    for name in names {
        let add = codex(setting).args(["plugin", "add", &format!("{name}@{MARKETPLACE}")]);
        sandbox.text(&add).await.with_context(|| format!("Codex could not install the plugin {name}"))?;
    }
    Ok(())
}
