//! GitHub Copilot CLI, headless and offline, with the gateway as its provider. That needs no login.

use anyhow::Result;
use async_trait::async_trait;
use flow_bench_agents::cli::registry::cli;
use flow_bench_agents::cli::stream::Inventory;
use flow_bench_protocol::job::pack::Skill;
use flow_bench_protocol::stored::config::{AgentKind, Api, Install};
use serde_json::{Map, Value, json};

use super::claude::as_plugin;
use super::install::shared_skills;
use super::pack::LoadedPack;
use super::seam::{Agent, Wiring};
use super::servers::{Server, servers};
use super::setting::{A_DAY_MS, ON_ONE_LINE, PLACEHOLDER, Setting};
use crate::sandbox::{Command, MODEL_URL, Sandbox, TOOLS};

const TURN_SCRIPT: &str = include_str!("turn.sh");
const EXPAND_SCRIPT: &str = include_str!("expand.cjs");
/// The system prompt names the session's folder, so a random id would keep a fork from sharing any response.
const SESSION: &str = "00000000-0000-4000-8000-000000000001";

pub struct Copilot;

#[async_trait]
impl Agent for Copilot {
    async fn install(&self, sandbox: &Sandbox, setting: Setting<'_>) -> Result<()> {
        setting.refuse_what_only_claude_code_can()?;
        for loaded in setting.plugins() {
            as_plugin(sandbox, loaded).await?;
        }
        shared_skills(sandbox, setting.packs, AgentKind::Copilot).await
    }

    async fn wiring(&self, _: &Sandbox) -> Result<Wiring> {
        Ok(Wiring::default())
    }

    fn hook_trials(&self, _: Setting<'_>, _: &LoadedPack) -> Vec<(String, Command)> {
        Vec::new()
    }

    fn inventory_command(&self, setting: Setting<'_>) -> Option<Command> {
        let bare = Setting { packs: &[], ..setting };
        Some(
            configured(Command::script(ON_ONE_LINE), bare)
                .args(program(bare))
                .args(["skill", "list", "--json"]),
        )
    }

    fn invocation(&self, skill: &Skill, _: &LoadedPack, _: &Inventory, _: bool) -> String {
        format!("/{}", skill.name)
    }

    fn turn(&self, setting: Setting<'_>, prompt: &str, _: Option<&str>) -> Command {
        let program = program(setting);
        let expand = if prompt.starts_with('/') { EXPAND_SCRIPT } else { "" };
        // A plugin brings its own servers.
        let packs = setting.packs.iter().filter(|loaded| loaded.pack.install != Install::Plugin);
        let servers: Map<String, Value> = packs.flat_map(servers).map(local_server).collect();
        configured(Command::script(TURN_SCRIPT), setting)
            .args([expand, SESSION, &program.len().to_string()])
            .args(program)
            .args(["--output-format=json", "--allow-all", "--no-ask-user"])
            .args([format!("--session-id={SESSION}"), format!("--model={}", setting.model_in_the_api())])
            .args([format!("--additional-mcp-config={}", json!({ "mcpServers": servers }))])
            .args(setting.config.effort.iter().map(|effort| format!("--reasoning-effort={effort}")))
            .stdin(prompt.to_owned())
    }
}

/// The program, with the options that decide which skills it has.
fn program(setting: Setting<'_>) -> Vec<String> {
    let plugins = setting.plugins().map(|loaded| format!("--plugin-dir={}", loaded.root()));
    [format!("{TOOLS}/bin/copilot")].into_iter().chain(plugins).collect()
}

fn configured(command: Command, setting: Setting<'_>) -> Command {
    let (kind, wire, version) = match setting.config.api() {
        Api::Anthropic => ("anthropic", "completions", ""),
        Api::OpenAi => ("openai", "responses", "/v1"),
        Api::OpenAiChat => ("openai", "completions", "/v1"),
    };
    setting.in_the_agents_shell(command).envs([
        ("COPILOT_OFFLINE", "true".into()),
        ("COPILOT_AUTO_UPDATE", "false".into()),
        // Where its pin has unpacked it.
        ("COPILOT_CLI_DIST_DIR", format!("{TOOLS}/copilot")),
        ("SSL_CERT_FILE", format!("{TOOLS}/copilot/authorities.pem")),
        ("COPILOT_PROVIDER_TYPE", kind.into()),
        ("COPILOT_PROVIDER_WIRE_API", wire.into()),
        ("COPILOT_PROVIDER_BASE_URL", format!("{MODEL_URL}{version}")),
        ("COPILOT_PROVIDER_API_KEY", PLACEHOLDER.into()),
        ("COPILOT_PROVIDER_HEADERS", format!("{}: 1", cli(AgentKind::Copilot).profile().own_header)),
        ("COPILOT_NATIVE_HTTP_TIMEOUT_MS", A_DAY_MS.to_string()),
        ("COPILOT_TASK_WAIT_TIMEOUT_SECONDS", (A_DAY_MS / 1000).to_string()),
        // A login shell's profile would replace the PATH that has the sandbox's tools.
        ("COPILOT_DISABLE_LOGIN_SHELL_ENV", "1".into()),
    ])
}

fn local_server(Server { name, argv, env }: Server<'_>) -> (String, Value) {
    (
        name.into(),
        json!({ "type": "local", "command": argv[0], "args": argv[1..], "env": env, "tools": ["*"] }),
    )
}
