//! The files in a sandbox from which Claude Code takes hooks and MCP servers.

use anyhow::Result;
use flow_bench_base::bundle::Bundle;
use flow_bench_base::limits::TEXT_FILE_BYTES;
use flow_bench_base::text::json_document;
use flow_bench_protocol::job::Fault;
use flow_bench_protocol::job::pack::{Hooks, Servers};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::hooks;
use crate::agent::pack::LoadedPack;
use crate::agent::seam::Wiring;
use crate::failure::blame;
use crate::sandbox::{Command, Sandbox};

// Below the sandbox's root.
const PROJECT: &str = "repo/.claude/settings.json";
const LOCAL: &str = "repo/.claude/settings.local.json";
const USER: &str = "home/agent/.claude/settings.json";
/// As the repo has it.
const ORIGINAL: &str = "env/repo/.claude/settings.json";
const PROJECT_SERVERS: &str = "repo/.mcp.json";
const USER_SERVERS: &str = "home/agent/.claude.json";
const ARCHIVE: &str =
    r#"for file; do [ ! -f "$file" ] || echo "$file"; done | tar -c --dereference --hard-dereference -T -"#;

/// The home folder is the run's own, so only a pack's commands can have put anything into its settings.
pub fn sources(packs: &[LoadedPack]) -> String {
    let mut sources = vec!["project"];
    if packs.iter().any(|loaded| loaded.pack.runs_commands()) {
        sources.push("user");
    }
    if packs
        .iter()
        .flat_map(LoadedPack::paths_in_the_repo)
        .any(|path| LOCAL.strip_prefix("repo/") == Some(path))
    {
        sources.push("local");
    }
    sources.join(",")
}

pub async fn wiring(sandbox: &Sandbox) -> Result<Wiring> {
    let files = read(sandbox).await?;
    let mut wiring = Wiring::default();
    for path in [PROJECT, LOCAL, USER] {
        for (event, groups) in part::<Hooks>(&files, path, "hooks").unwrap_or_default().1 {
            wiring.hooks.entry(event).or_default().extend(groups);
        }
    }
    for path in [PROJECT_SERVERS, USER_SERVERS] {
        wiring.servers.extend(part::<Servers>(&files, path, "mcpServers").unwrap_or_default().1);
    }
    Ok(wiring)
}

/// Adds to the work copy's settings, and fits every pack's hook to one session. The repo's own stay as they are.
pub async fn wire(sandbox: &Sandbox, mut added: Wiring) -> Result<()> {
    let files = read(sandbox).await?;
    let unusable = |path: &str| {
        blame(Fault::Input, format!("/{path} is not a settings file, so a pack cannot be added to it"))
    };
    let (_, repos) = part::<Hooks>(&files, ORIGINAL, "hooks").unwrap_or_default();
    for path in [PROJECT, LOCAL, USER] {
        let more = std::mem::take(&mut added.hooks);
        let Some((document, before)) = part::<Hooks>(&files, path, "hooks") else {
            if more.is_empty() {
                continue;
            }
            return Err(unusable(path));
        };
        let mut all = Hooks::new();
        for (event, groups) in before.clone().into_iter().chain(more) {
            let is_the_repos = |group: &Value| repos.get(&event).is_some_and(|own| own.contains(group));
            let fit = |group| if is_the_repos(&group) { Some(group) } else { hooks::fit(&event, group) };
            all.entry(event.clone()).or_default().extend(groups.into_iter().filter_map(fit));
        }
        if all != before {
            write(sandbox, path, document, "hooks", json!(all)).await?;
        }
    }
    if !added.servers.is_empty() {
        let read = part::<Servers>(&files, PROJECT_SERVERS, "mcpServers");
        let (document, mut servers) = read.ok_or_else(|| unusable(PROJECT_SERVERS))?;
        servers.extend(added.servers);
        write(sandbox, PROJECT_SERVERS, document, "mcpServers", json!(servers)).await?;
    }
    Ok(())
}

async fn read(sandbox: &Sandbox) -> Result<Bundle> {
    let paths = [PROJECT, LOCAL, USER, ORIGINAL, PROJECT_SERVERS, USER_SERVERS];
    let archive = Command::script(ARCHIVE).args(paths).cwd("/");
    Ok(Bundle::from_tar(&sandbox.output(&archive, paths.len() * TEXT_FILE_BYTES).await?[..])?)
}

/// A file, and what it has under `key`. `None` if it is there and makes no sense.
fn part<T: DeserializeOwned + Default>(
    files: &Bundle,
    path: &str,
    key: &str,
) -> Option<(Map<String, Value>, T)> {
    let Some(text) = files.text(path) else { return Some(Default::default()) };
    let document: Map<String, Value> = serde_json::from_str(&text).ok()?;
    let part =
        document.get(key).map_or(Some(T::default()), |part| serde_json::from_value(part.clone()).ok())?;
    Some((document, part))
}

async fn write(
    sandbox: &Sandbox,
    path: &str,
    mut document: Map<String, Value>,
    key: &str,
    part: Value,
) -> Result<()> {
    document.insert(key.into(), part);
    let replace = Command::script(r#"mkdir -p -- "${1%/*}" && cat >"$1""#).args([format!("/{path}")]);
    sandbox.text(&replace.stdin(json_document(&document))).await.map(drop)
}
