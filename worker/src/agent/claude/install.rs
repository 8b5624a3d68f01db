//! Installs packs for Claude Code.

use anyhow::Result;
use flow_bench_agents::cli::registry::{PLUGIN_HOOKS, PLUGIN_MANIFEST, PROJECT_FOLDER, SERVERS_FILE};
use flow_bench_base::bundle::Bundle;
use flow_bench_base::front_matter::{field, with_field};
use flow_bench_base::text::json_document;
use flow_bench_protocol::job::pack::{Hooks, Servers, Skill};
use flow_bench_protocol::stored::config::AgentKind;
use flow_bench_protocol::stored::config::Install;
use serde_json::{Map, Value, json};

use super::placement::Placement;
use super::{hooks, settings};
use crate::agent::install::run_skills_cli;
use crate::agent::pack::LoadedPack;
use crate::agent::seam::Wiring;
use crate::sandbox::{Command, REPO, Sandbox};

/// Hard links, so that a large pack takes no more room. A file that is uploaded replaces its link.
const COPY_WITHOUT: &str = r#"cp -al -- "$1" "$2" && cd "$2" && xargs -0 -r rm -f --"#;

pub async fn install(sandbox: &Sandbox, packs: &[LoadedPack]) -> Result<()> {
    if packs.is_empty() {
        return Ok(());
    }
    // Last to first, so that where two packs have the same name the first one's skill is what remains.
    for loaded in packs.iter().rev() {
        let placement = Placement::of(loaded);
        if loaded.pack.is_project_folder {
            sandbox.upload(REPO, &companions(loaded)?).await?;
        }
        match loaded.pack.install {
            Install::Plugin | Install::Command => {}
            Install::Project => sandbox.upload(REPO, &project_files(&placement)?).await?,
            Install::SkillsCli => run_skills_cli(sandbox, loaded, AgentKind::Claude).await?,
        }
        if let Some(folder) = placement.plugin_folder() {
            make_plugin(sandbox, &placement, &folder).await?;
        }
    }
    let mut wiring = Wiring::default();
    for loaded in packs.iter().filter(|loaded| loaded.pack.install == Install::Project) {
        let [_, (_, data_folder)] = loaded.variables();
        sandbox.upload(&data_folder, &Bundle::default()).await?;
        let placement = Placement::of(loaded);
        if !placement.has_options {
            for (event, groups) in hooks::outside_a_plugin(loaded) {
                wiring.hooks.entry(event).or_default().extend(groups);
            }
        }
        if !placement.is_plugin {
            for (name, server) in servers(loaded) {
                wiring.servers.entry(name).or_insert(server);
            }
        }
    }
    settings::wire(sandbox, wiring).await
}

/// For a pack with `install: plugin`: makes its folder a plugin with just the parts that its suite leaves it.
pub async fn as_plugin(sandbox: &Sandbox, loaded: &LoadedPack) -> Result<()> {
    make_plugin(sandbox, &Placement::of(loaded), &loaded.root()).await
}

/// The scripts and rules of a repo's folder for the CLI, where its hooks and skills expect them.
fn companions(loaded: &LoadedPack) -> Result<Bundle> {
    let is_wired = |path: &str| {
        ["commands/", "agents/"].iter().any(|folder| path.starts_with(folder))
            || path.ends_with("/SKILL.md")
            || [PLUGIN_HOOKS, PLUGIN_MANIFEST, SERVERS_FILE].contains(&path)
    };
    let mut files = Bundle::default();
    files.add_tree(PROJECT_FOLDER, &loaded.files.filter(|path| !is_wired(path)))?;
    Ok(files)
}

fn project_files(placement: &Placement<'_>) -> Result<Bundle> {
    let loaded = placement.loaded;
    let plugin = &loaded.pack.plugin;
    let is_prefixed = placement.prefixes_its_folders();
    let mut files = Bundle::default();
    for skill in &loaded.pack.skills {
        let text = loaded.filled(&loaded.text(&skill.file));
        let Some(folder) = skill.folder() else {
            if !placement.is_in_the_plugin(skill) {
                files.add(format!("commands/{}.md", skill.full_name().replace(':', "/")), text)?;
            }
            continue;
        };
        let name = skill.folder_name();
        let own = loaded.files.subtree(folder).filter(|path| path != "SKILL.md");
        // Other skills link to `../<name>/file`. Without a SKILL.md this copy is no skill.
        files.add_tree(&format!("skills/{name}"), &own)?;
        if placement.is_in_the_plugin(skill) {
            continue;
        }
        // A skill answers to its folder's name, and to the name in its front matter.
        if is_prefixed {
            files.add_tree(&format!("skills/{plugin}:{name}"), &own)?;
            files.add(format!("skills/{plugin}:{name}/SKILL.md"), named(skill, text))?;
        } else if placement.is_plugin {
            files.add(
                format!("skills/{name}/SKILL.md"),
                with_field(&text, "name", &format!("{plugin}:{name}")),
            )?;
        } else {
            files.add(format!("skills/{name}/SKILL.md"), text)?;
        }
    }
    if !placement.is_plugin {
        for subagent in &loaded.pack.subagents {
            let mut text = loaded.filled(&loaded.text(&subagent.file));
            if field(&text, "name").is_none() {
                text = with_field(&text, "name", &subagent.name);
            }
            files.add(&subagent.file, text)?;
        }
    }
    let mut in_the_repo = Bundle::default();
    in_the_repo.add_tree(PROJECT_FOLDER, &files)?;
    Ok(in_the_repo)
}

/// Makes `folder` a plugin with just those of the pack's parts that the work copy does not get.
async fn make_plugin(sandbox: &Sandbox, placement: &Placement<'_>, folder: &str) -> Result<()> {
    let loaded = placement.loaded;
    let pack = &loaded.pack;
    let skills: Vec<&Skill> = pack.skills.iter().filter(|skill| placement.is_in_the_plugin(skill)).collect();
    let mut manifest = loaded.manifest().unwrap_or_default();
    let mut files = Bundle::default();
    let command_roots = command_roots(&manifest);
    if !command_roots.is_empty() {
        let is_kept = |root: &&String| skills.iter().any(|skill| skill.file.starts_with(*root));
        let kept: Vec<String> =
            command_roots.iter().filter(is_kept).map(|root| format!("./{root}")).collect();
        manifest.insert("commands".into(), json!(kept));
    }
    if pack.install == Install::Project {
        let is_loaded_unasked = |path: &&str| {
            let is_a_command =
                path.starts_with("commands/") || command_roots.iter().any(|root| path.starts_with(root));
            path.ends_with("SKILL.md")
                || (is_a_command && path.ends_with(".md"))
                || (path.starts_with("agents/") && !placement.is_plugin)
        };
        let unwanted: Vec<&str> = loaded.files.paths().filter(is_loaded_unasked).collect();
        let copy = Command::script(COPY_WITHOUT).args([&loaded.root(), folder]);
        sandbox.text(&copy.stdin(unwanted.join("\0"))).await?;
        let folders = skills.iter().filter_map(|skill| skill.folder()).map(|folder| format!("./{folder}"));
        manifest.insert("skills".into(), json!(folders.collect::<Vec<_>>()));
        manifest.insert("name".into(), json!(pack.plugin));
        for subagent in pack.subagents.iter().filter(|_| placement.is_plugin) {
            files.add(&subagent.file, loaded.filled(&loaded.text(&subagent.file)))?;
        }
    }
    for skill in skills {
        files.add(&skill.file, named(skill, loaded.filled(&loaded.text(&skill.file))))?;
    }
    let has_its_hooks = pack.install == Install::Plugin || placement.has_options;
    let hooks = if has_its_hooks { hooks::for_one_session(&pack.hooks) } else { Hooks::new() };
    let servers = if placement.is_plugin { servers(loaded) } else { Servers::new() };
    manifest.retain(|key, value| !matches!(key.as_str(), "hooks" | "mcpServers") && *value != json!([]));
    files.add(PLUGIN_MANIFEST, json_document(&manifest))?;
    files.add(PLUGIN_HOOKS, json_document(&json!({ "hooks": hooks })))?;
    files.add(SERVERS_FILE, json_document(&json!({ "mcpServers": servers })))?;
    sandbox.upload(folder, &files).await
}

/// The files and folders of commands that it names.
fn command_roots(manifest: &Map<String, Value>) -> Vec<String> {
    let paths = match manifest.get("commands") {
        Some(Value::Array(paths)) => paths.iter().collect(),
        path => Vec::from_iter(path),
    };
    paths.into_iter().filter_map(Value::as_str).map(|path| path.trim_start_matches("./").into()).collect()
}

/// Without a name in its front matter, it would answer only to the plugin's prefix.
fn named(skill: &Skill, text: String) -> String {
    if field(&text, "name").is_some() || !skill.group.is_empty() {
        text
    } else {
        with_field(&text, "name", &skill.name)
    }
}

fn servers(loaded: &LoadedPack) -> Servers {
    loaded.pack.servers.iter().map(|(name, server)| (name.clone(), loaded.filled_json(server))).collect()
}
