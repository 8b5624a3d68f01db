//! From a suite's pack entry to the exact files that runs get.

pub mod evals;
mod fetch;
mod lighter;
mod manifest;
mod marketplace;
mod mute;
mod reach;
mod reading;
mod skills;
mod source;
#[cfg(test)]
pub mod testing;
mod whole;

use std::path::{Path, PathBuf};

use flow_bench_agents::cli::registry::{PLUGIN_HOOKS, PLUGIN_MANIFEST, PROJECT_FOLDER};
use flow_bench_base::bundle::Bundle;
use flow_bench_base::text::json_document;
use flow_bench_protocol::job::pack::{Hooks, Pack, Servers, Skill};
use flow_bench_protocol::stored::batch::LockedPack;
use flow_bench_protocol::stored::config::Install;
use serde_json::{Value, json};
use url::Url;

pub use fetch::{Refresh, is_url};
pub use lighter::Lighter;
pub use manifest::Contents;
pub use mute::listing;
pub use source::Origin;

use crate::failure::{Failure, Result};
use crate::suite::settings::entries::PackEntry;
use crate::suite::settings::name::name_problem;
use reading::Read;
use source::Found;
use whole::MissingPart;

pub struct ResolvedPack {
    pub pack: Pack,
    pub lock: LockedPack,
    /// Where its files were read from.
    pub folder: Option<PathBuf>,
    pub files: Bundle,
    pub added_files: Bundle,
    /// All that its source holds, of which `pack` is what gets installed.
    pub contents: Contents,
    /// The settings of a repo's folder for the CLI that are not taken over.
    pub unused_settings: Vec<String>,
}

impl ResolvedPack {
    /// The skills and commands that a model cannot pick for itself, as a user types them.
    pub fn typed_commands(&self) -> Vec<String> {
        let typed =
            self.pack.skills.iter().filter(|skill| !skill.model_invocable || skill.folder().is_none());
        typed.map(|skill| format!("/{}", skill.name)).collect()
    }

    /// Whether one of its hooks runs or reads the file at this path, as far as the hooks' texts show.
    pub fn is_used_by_a_hook(&self, path: &str) -> bool {
        if self.pack.hooks.is_empty() {
            return false;
        }
        let commands = json!(self.pack.hooks).to_string();
        let is_a_hooks = |path: &str| path.starts_with("hooks/") || commands.contains(&format!("/{path}"));
        // A script may put the path together, so its last two parts are enough.
        let ending = path.rmatch_indices('/').nth(1).map_or(path, |(slash, _)| &path[slash + 1..]);
        let mut scripts =
            self.files.paths().filter(|path| is_a_hooks(path)).filter_map(|path| self.files.text(path));
        is_a_hooks(path) || commands.contains(ending) || scripts.any(|text| text.contains(ending))
    }
}

pub fn resolve(
    name: &str,
    entry: &PackEntry,
    suite: &Path,
    origin: Origin<'_>,
    refresh: Refresh,
) -> Result<ResolvedPack> {
    let in_pack = |mut failure: Failure| {
        failure.message = format!("the pack `{name}`: {}", failure.message);
        failure
    };
    let is_stand_in = matches!(origin, Origin::StandIn);
    let entry = if is_stand_in { &stand_in(entry) } else { entry };
    let found = source::find(entry, suite, origin, refresh).map_err(in_pack)?;
    let mut resolved = assemble(name, entry, suite, found, origin).map_err(in_pack)?;
    resolved.lock.stand_in = is_stand_in;
    Ok(resolved)
}

/// A stand-in is a plain folder, and needs nothing from the network.
fn stand_in(entry: &PackEntry) -> PackEntry {
    PackEntry {
        source: entry.stand_in.clone(),
        install: if entry.install == Install::Command { Install::Project } else { entry.install },
        reference: None,
        path: None,
        plugin: None,
        setup: None,
        command: None,
        ..entry.clone()
    }
}

fn assemble(
    name: &str,
    entry: &PackEntry,
    suite: &Path,
    found: Found,
    origin: Origin<'_>,
) -> Result<ResolvedPack> {
    let folder = found.folder.as_deref().unwrap_or(suite);
    let is_project_folder =
        found.repo.is_some() || (found.folder.is_some() && folder.ends_with(PROJECT_FOLDER));
    let Read { mut files, mut gaps, unused_settings } = match &found.folder {
        Some(folder) if is_project_folder => {
            reading::project_folder(folder, &found.root, found.repo.as_deref())?
        }
        Some(folder) => reading::pack_folder(folder, &found.root)?,
        None => Read::default(),
    };
    if !entry.keeps_evals {
        evals::hide(&mut files, &mut gaps, &entry.hide);
    }
    let contents = manifest::read(&files, folder, &found.listing)?;
    let text_of = |key: &str| contents.manifest.get(key).and_then(Value::as_str).map(str::to_owned);
    let added_files = reading::added_files(entry, suite)?;
    let folder_name = entry.replaces.as_deref().unwrap_or(name);
    let mut pack = Pack {
        name: name.into(),
        folder: folder_name.into(),
        files: files.digest(),
        added_files: (!added_files.is_empty()).then(|| added_files.digest()),
        install: entry.install,
        plugin: text_of("name")
            .filter(|plugin| name_problem(plugin).is_none())
            .unwrap_or_else(|| folder_name.into()),
        skills: Vec::new(),
        muted: Default::default(),
        subagents: Vec::new(),
        hooks: Hooks::new(),
        servers: Servers::new(),
        language_servers: Vec::new(),
        is_project_folder,
        setup: entry.setup.clone(),
        programs: None,
        command: entry.command.clone(),
    };
    let missing = whole::missing_parts(&files, gaps, &unused_settings, &contents, entry);
    choose(&mut pack, entry, &contents, &missing)?;
    // A batch that has begun goes on with, and is replayed with, the very files that it locked.
    if !matches!(origin, Origin::Locked(_)) {
        whole::require(&pack, &files, &contents, entry, &missing, folder)?;
    }
    refuse_what_cannot_run(&pack, &contents, &found, folder)?;
    reading::refuse_answers(folder, suite)?;
    if pack.install == Install::Plugin || !found.listing.is_empty() {
        files = as_plugin(&files, &pack, &contents, folder)?;
        pack.files = files.digest();
    }
    if !entry.mute.is_empty() {
        files = mute::apply(&files, &mut pack, &entry.mute, folder)?;
        pack.files = files.digest();
    }
    let lock = LockedPack {
        source: found.source,
        release: found.tag.or_else(|| text_of("version")),
        commit: found.commit,
        stand_in: false,
        files: pack.files.clone(),
        added_files: pack.added_files.clone(),
        install: pack.install,
        skills: pack.skills.iter().map(|skill| skill.name.clone()).collect(),
        hook_events: pack.hooks.keys().cloned().collect(),
        plugin_commit: found.plugin_commit,
        servers: pack.servers.keys().cloned().collect(),
        setup: pack.setup.clone(),
        command: pack.command.clone(),
        packages: Default::default(),
    };
    let unused_settings = unused_settings.into_iter().map(|(key, _)| key).collect();
    Ok(ResolvedPack { pack, lock, folder: found.folder, files, added_files, contents, unused_settings })
}

/// Gives the pack the parts that its entry and its kind of install let through.
fn choose(pack: &mut Pack, entry: &PackEntry, contents: &Contents, missing: &[MissingPart]) -> Result<()> {
    if entry.install == Install::Command {
        return Ok(());
    }
    let others: Vec<&str> =
        contents.servers.keys().chain(contents.hooks.keys()).map(String::as_str).collect();
    let missing: Vec<&str> = missing.iter().map(|part| part.name.as_str()).collect();
    pack.skills = contents.skills.choose(entry, &others, &missing)?;
    if entry.install == Install::SkillsCli {
        return Ok(());
    }
    if entry.hooks != Some(false) {
        pack.hooks.clone_from(&contents.hooks);
        pack.hooks.retain(|event, _| !entry.without.contains(event));
    }
    pack.subagents.clone_from(&contents.subagents);
    pack.language_servers.clone_from(&contents.language_servers);
    pack.servers.clone_from(&contents.servers);
    pack.servers.retain(|name, _| !entry.without.contains(name));
    Ok(())
}

fn refuse_what_cannot_run(pack: &Pack, contents: &Contents, found: &Found, folder: &Path) -> Result<()> {
    if let Some((name, url)) =
        pack.servers.iter().find_map(|(name, server)| Some((name, remote_url(server)?)))
    {
        return Err(Failure::at(
            folder,
            format!("its MCP server `{name}` is remote, at {url}, and a run has no network"),
        )
        .hint(format!(r#"to compare the rest of the pack, add "without": ["{name}"]"#)));
    }
    let hooks = pack.hooks.values().flatten().filter_map(|group| group["hooks"].as_array()).flatten();
    if let Some(url) = hooks.into_iter().find_map(remote_url) {
        return Err(Failure::at(folder, format!("a hook calls {url}, and a run has no network"))
            .hint(r#"to compare the rest of the pack, add "hooks": false"#));
    }
    let installs_something = pack.command.is_some()
        || pack.added_files.is_some()
        || !(pack.skills.is_empty() && pack.subagents.is_empty() && pack.hooks.is_empty())
        || !(pack.servers.is_empty() && pack.language_servers.is_empty());
    // Or a suite could name any folder of this machine, and have an agent read it.
    let is_no_pack = (contents.is_empty()
        && (found.is_foreign || (found.folder.is_some() && pack.command.is_none())))
        || (contents.skills.are_buried && found.is_foreign && !folder.join("README.md").exists());
    if is_no_pack || !installs_something {
        return Err(Failure::at(folder, "there are no skills or hooks, and no subagents or MCP servers").hint(
            r#"a pack keeps each skill as skills/<name>/SKILL.md; one that has an installer needs "install": "command""#,
        ));
    }
    Ok(())
}

/// The host of a server or hook that is reached by a URL outside the sandbox.
fn remote_url(entry: &Value) -> Option<String> {
    let written = entry["url"].as_str()?;
    match Url::parse(written).ok().as_ref().and_then(Url::host_str) {
        Some("localhost" | "127.0.0.1" | "[::1]") => None,
        Some(host) => Some(host.into()),
        None => Some(written.into()),
    }
}

/// With a manifest that names what was chosen.
fn as_plugin(files: &Bundle, pack: &Pack, contents: &Contents, folder: &Path) -> Result<Bundle> {
    let drops_hooks = pack.hooks.is_empty() && !contents.hooks.is_empty();
    let is_left_out = |path: &str| {
        let holds = |skill: &Skill| skill.file == path;
        (contents.skills.all.iter().any(holds) && !pack.skills.iter().any(holds))
            || (path == PLUGIN_HOOKS && drops_hooks)
    };
    // A hook may read a skill that is not on offer, so only a plugin, which offers all that it holds, loses it.
    let mut files = files.filter(|path| pack.install != Install::Plugin || !is_left_out(path));
    let folders = pack.skills.iter().filter_map(Skill::folder);
    let nested =
        folders.filter(|folder| folder.rsplit_once('/').is_none_or(|(parent, _)| parent != "skills"));
    let mut manifest = contents.manifest.clone();
    manifest.insert("skills".into(), json!(nested.map(|folder| format!("./{folder}")).collect::<Vec<_>>()));
    manifest.insert("name".into(), json!(pack.plugin));
    manifest.retain(|key, value| (key != "hooks" || !drops_hooks) && *value != json!([]));
    files.add(PLUGIN_MANIFEST, json_document(&manifest)).map_err(|error| Failure::at(folder, error))?;
    Ok(files)
}
