//! OpenCode, headless.

use anyhow::Result;
use async_trait::async_trait;
use flow_bench_agents::cli::stream::Inventory;
use flow_bench_base::front_matter::split_front_matter;
use flow_bench_protocol::job::Fault;
use flow_bench_protocol::job::pack::Skill;
use flow_bench_protocol::stored::config::{AgentKind, Api};
use serde_json::{Value, json};

use super::install::shared_skills;
use super::pack::{LoadedPack, Typed};
use super::seam::{Agent, Wiring};
use super::servers::{Server, servers};
use super::setting::{A_DAY_MS, ON_ONE_LINE, PLACEHOLDER, Setting};
use crate::failure::blame;
use crate::sandbox::{Command, MODEL_URL, REPO, Sandbox, TOOLS};

const PLUGIN_FOLDERS: [&str; 2] = [".opencode/plugins", ".opencode/plugin"];
/// These commands beat a skill of the same name, but not a command of the settings.
const OWN_COMMANDS: [&str; 2] = ["init", "review"];
/// OpenCode adds `$schema` to a repo's settings if it can, which would show in the diff.
const PROTECT_SETTINGS: &str = "chmod -f a-w opencode.json opencode.jsonc || true";

pub struct OpenCode;

#[async_trait]
impl Agent for OpenCode {
    async fn install(&self, sandbox: &Sandbox, setting: Setting<'_>) -> Result<()> {
        setting.refuse_what_only_claude_code_can()?;
        if let Some(loaded) = setting.plugins().find(|loaded| plugin_files(loaded).next().is_none()) {
            let pack = &loaded.pack.name;
            let folder = PLUGIN_FOLDERS[0];
            let lack = format!("the pack `{pack}` is no OpenCode plugin, as it has no script in {folder}");
            return Err(blame(Fault::Input, format!("{lack}; set its `install` to `project`")));
        }
        sandbox.text(&Command::script(PROTECT_SETTINGS)).await?;
        shared_skills(sandbox, setting.packs, AgentKind::OpenCode).await
    }

    async fn wiring(&self, _: &Sandbox) -> Result<Wiring> {
        Ok(Wiring::default())
    }

    fn hook_trials(&self, _: Setting<'_>, _: &LoadedPack) -> Vec<(String, Command)> {
        Vec::new()
    }

    fn inventory_command(&self, setting: Setting<'_>) -> Option<Command> {
        let opencode = configured(Command::script(ON_ONE_LINE), Setting { packs: &[], ..setting });
        Some(opencode.args(["debug", "skill", "--pure"]))
    }

    fn invocation(&self, skill: &Skill, _: &LoadedPack, _: &Inventory, _: bool) -> String {
        format!("/{}", skill.name)
    }

    fn turn(&self, setting: Setting<'_>, prompt: &str, session: Option<&str>) -> Command {
        let mut command = configured(Command::new::<&str>([]), setting)
            .args(["run", "--format=json", "--auto", "--dir", REPO])
            .args([format!("--model={}/{}", provider_id(setting), setting.model_in_the_api())])
            .args(setting.config.effort.iter().map(|effort| format!("--variant={effort}")))
            // Without a title, another model is asked for one.
            .args([session.map_or("--title=Task".into(), |id| format!("--session={id}"))]);
        if setting.plugins().next().is_none() {
            command = command.args(["--pure"]);
        }
        // On standard input, since an argument would reach the model in quotes.
        match Typed::read(prompt, setting.packs) {
            Some(Typed { name, rest, .. }) => {
                command.args([format!("--command={name}")]).stdin(literal(rest.trim_start()))
            }
            None => command.stdin(prompt.to_owned()),
        }
    }
}

/// The makers' own ids bring what OpenCode's catalogue knows of their models.
fn provider_id(setting: Setting<'_>) -> &'static str {
    match setting.config.api() {
        Api::Anthropic => "anthropic",
        Api::OpenAi => "openai",
        Api::OpenAiChat => "gateway",
    }
}

fn provider(setting: Setting<'_>) -> Value {
    let model = setting.model_in_the_api();
    let options = json!({
        "baseURL": format!("{MODEL_URL}/v1"),
        "apiKey": PLACEHOLDER,
        "timeout": false,
        "headerTimeout": false,
        "chunkTimeout": A_DAY_MS,
    });
    // Naming the model lets OpenCode use one that its catalogue lacks.
    let mut provider = json!({ "options": options, "models": { model: {} } });
    match setting.config.api() {
        Api::Anthropic | Api::OpenAi => {}
        Api::OpenAiChat => {
            provider["npm"] = "@ai-sdk/openai-compatible".into();
            if let Some(effort) = &setting.config.effort {
                provider["models"][model]["variants"] = json!({ effort: { "reasoningEffort": effort } });
            }
        }
    }
    provider
}

/// Appends the program, with its settings in the environment.
fn configured(command: Command, setting: Setting<'_>) -> Command {
    let settings = json!({
        "autoupdate": false,
        "share": "disabled",
        "snapshot": false,
        "enabled_providers": [provider_id(setting)],
        "provider": { provider_id(setting): provider(setting) },
        "plugin": setting.plugins().flat_map(plugin_files).collect::<Vec<_>>(),
        "command": contested_commands(setting.packs),
        "mcp": setting.packs.iter().flat_map(servers).map(local_server).collect::<serde_json::Map<_, _>>(),
    });
    let switches = [
        "OPENCODE_DISABLE_AUTOUPDATE",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS",
        "OPENCODE_DISABLE_LSP_DOWNLOAD",
        "OPENCODE_DISABLE_MODELS_FETCH",
    ];
    // A developer's npm is offline, without which a plugin's start waits for the registry.
    setting
        .in_the_agents_shell(command)
        .args([format!("{TOOLS}/bin/opencode")])
        .envs(switches.map(|name| (name, "1")))
        .env("OPENCODE_CONFIG_CONTENT", settings.to_string())
}

fn local_server(server: Server<'_>) -> (String, Value) {
    (server.name.into(), json!({ "type": "local", "command": server.argv, "environment": server.env }))
}

fn plugin_files(loaded: &LoadedPack) -> impl Iterator<Item = String> {
    let is_plugin = |path: &&str| {
        path.rsplit_once('/').is_some_and(|(folder, _)| PLUGIN_FOLDERS.contains(&folder))
            && (path.ends_with(".js") || path.ends_with(".ts"))
    };
    loaded.files.paths().filter(is_plugin).map(|path| format!("file://{}/{path}", loaded.root()))
}

/// The packs' namesakes of OpenCode's own commands, worded as OpenCode words a skill's command.
fn contested_commands(packs: &[LoadedPack]) -> serde_json::Map<String, Value> {
    let command = |name: &str| {
        let (loaded, skill) = packs
            .iter()
            .find_map(|loaded| Some((loaded, loaded.pack.skills.iter().find(|skill| skill.name == name)?)))?;
        let text = loaded.filled(&loaded.files.text(&skill.file)?);
        let folder = format!("{}/{}", loaded.root(), skill.folder().unwrap_or(name));
        let template = format!("{}\n\nBase directory for this skill: {folder}", split_front_matter(&text).1);
        Some((name.to_owned(), json!({ "template": template })))
    };
    OWN_COMMANDS.into_iter().filter_map(command).collect()
}

/// In a command's arguments OpenCode reads `$$`, `$&` and the like as JavaScript's replacement patterns,
/// and then runs each `` !`command` ``. It has no escape, so a command prints what would be misread.
fn literal(arguments: &str) -> String {
    // Without spaces or quotes, at which `$1` would split it.
    let printed = |c: char| format!("!`printf${{IFS}}\\\\{:o}`", c as u32);
    let followers = arguments.chars().skip(1).map(Some).chain([None]);
    let escape = |pair| match pair {
        (c @ '$', Some('$' | '&' | '`' | '\'')) | (c @ '!', Some('`')) => printed(c),
        (c, _) => c.to_string(),
    };
    arguments.chars().zip(followers).map(escape).collect()
}
