//! Installs packs for Claude Code.

use anyhow::{Context, Result};
use flow_bench_agents::registry::PLUGIN_ROOT_VARIABLE;
use flow_bench_protocol::bundle::{Bundle, File};
use flow_bench_protocol::job::AgentKind;
use flow_bench_protocol::limits::TEXT_FILE_BYTES;
use flow_bench_protocol::pack::Install;
use flow_bench_protocol::text::{json_document, normalise};
use serde_json::{Value, json};

use crate::agent::install::run_skills_cli;
use crate::agent::pack::LoadedPack;
use crate::sandbox::{REPO, Sandbox};

const SETTINGS: &str = ".claude/settings.json";

pub async fn install(sandbox: &Sandbox, packs: &[LoadedPack]) -> Result<()> {
    // Last to first, so that where two packs have the same name the first one's skill is what remains.
    for loaded in packs.iter().rev() {
        match loaded.pack.install {
            Install::Plugin => {}
            Install::Project => sandbox.upload(REPO, &project_files(loaded)?).await?,
            Install::SkillsCli => run_skills_cli(sandbox, loaded, AgentKind::Claude).await?,
        }
    }
    let hooked =
        |loaded: &&LoadedPack| loaded.pack.install == Install::Project && !loaded.pack.hooks.is_empty();
    let hooked: Vec<&LoadedPack> = packs.iter().filter(hooked).collect();
    if hooked.is_empty() {
        return Ok(());
    }
    let existing =
        sandbox.read(&format!("{REPO}/{SETTINGS}"), TEXT_FILE_BYTES).await?.unwrap_or_else(|| "{}".into());
    let mut files = Bundle::default();
    files.add(
        SETTINGS,
        json_document(&with_hooks(&normalise(&String::from_utf8_lossy(&existing)), &hooked)?),
    )?;
    sandbox.upload(REPO, &files).await
}

/// The prefix that the CLI shows before the pack's skills. At project scope a pack gets one only if its
/// own texts use it, as in `superpowers:brainstorming`.
pub fn prefix(loaded: &LoadedPack) -> Option<&str> {
    let plugin = loaded.pack.plugin.as_deref()?;
    let is_used = || {
        let names: Vec<String> =
            loaded.pack.skills.iter().map(|skill| format!("{plugin}:{}", skill.name)).collect();
        let read_by_agents = |path: &&str| {
            path.starts_with("hooks/") || loaded.pack.skills.iter().any(|skill| skill.file == *path)
        };
        let mut texts =
            loaded.files.paths().filter(read_by_agents).filter_map(|path| loaded.files.text(path));
        texts.any(|text| names.iter().any(|name| text.contains(name)))
    };
    match loaded.pack.install {
        Install::Plugin => Some(plugin),
        Install::Project if is_used() => Some(plugin),
        Install::Project | Install::SkillsCli => None,
    }
}

fn project_files(loaded: &LoadedPack) -> Result<Bundle> {
    let prefix = prefix(loaded).map(|plugin| format!("{plugin}:")).unwrap_or_default();
    let mut files = Bundle::default();
    for skill in &loaded.pack.skills {
        let name = &skill.name;
        let entry = match skill.folder() {
            Some(folder) => {
                let own = loaded.files.subtree(folder);
                // Other skills link to `../<name>/file`. Without a SKILL.md this copy is no second skill.
                files.add_tree(&format!(".claude/skills/{name}"), &own.filter(|path| path != "SKILL.md"))?;
                files.add_tree(&format!(".claude/skills/{prefix}{name}"), &own)?;
                format!(".claude/skills/{prefix}{name}/SKILL.md")
            }
            None => format!(".claude/commands/{name}.md"),
        };
        let text = loaded.with_root(&loaded.files.text(&skill.file).unwrap_or_default());
        files.add_file(entry, File { content: text.into(), executable: false })?;
    }
    files.add_tree(".claude/agents", &loaded.files.subtree("agents").filter(|path| path.ends_with(".md")))?;
    Ok(files)
}

fn with_hooks(settings: &str, packs: &[&LoadedPack]) -> Result<Value> {
    let unusable =
        || format!("the repo's {SETTINGS} is not a settings file, so the pack's hooks cannot be added");
    let mut settings: serde_json::Map<String, Value> =
        serde_json::from_str(settings).with_context(unusable)?;
    let events = settings.entry("hooks").or_insert(json!({})).as_object_mut().with_context(unusable)?;
    for loaded in packs {
        for (event, groups) in &loaded.pack.hooks {
            let wired = events.entry(event).or_insert(json!([])).as_array_mut().with_context(unusable)?;
            for group in groups {
                let mut group: Value = serde_json::from_str(&loaded.with_root(&group.to_string()))?;
                // Outside a plugin the CLI does not set the variable, and hooks choose their output by it.
                for hook in group.get_mut("hooks").and_then(Value::as_array_mut).into_iter().flatten() {
                    if hook.get("args").is_none()
                        && let Some(command) = hook["command"].as_str()
                    {
                        hook["command"] =
                            format!("export {PLUGIN_ROOT_VARIABLE}={}; {command}", loaded.root()).into();
                    }
                }
                wired.push(group);
            }
        }
    }
    Ok(settings.into())
}
