//! Checks an entry of `packs` before anything is fetched, and finds the pack that it replaces in a fork.

use flow_bench_base::bundle::is_plain_path;
use flow_bench_protocol::stored::config::Install;
use indexmap::IndexMap;

use crate::failure::Result;
use crate::suite::contents::SuiteConfig;
use crate::suite::settings::entries::PackEntry;
use crate::suite::settings::json::JsonFile;

pub fn check(json: &JsonFile, name: &str, pack: &PackEntry) -> Result<()> {
    let at = |key: &str, problem: &str| json.error_at(&["packs", name, key], problem);
    let has_installer = pack.install == Install::Command;
    let is_given = |text: &Option<String>| text.as_ref().is_some_and(|text| !text.trim().is_empty());
    if has_installer && !is_given(&pack.command) {
        return Err(at("install", "it lacks the key `command`").hint("give the pack's own installer"));
    }
    if !has_installer && pack.command.is_some() {
        return Err(at("command", "it would not be run").hint(r#"add "install": "command""#));
    }
    let choices = [
        ("skills", pack.skills.is_some()),
        ("without", !pack.without.is_empty()),
        ("mute", !pack.mute.is_empty()),
        ("hooks", pack.hooks.is_some()),
    ];
    if has_installer && let Some((key, _)) = choices.into_iter().find(|(_, is_made)| *is_made) {
        return Err(at(key, "the pack's own installer decides what is installed")
            .hint("use its flags, or delete files at the end of `command`"));
    }
    let needs_source =
        pack.path.is_some() || pack.plugin.is_some() || (!has_installer && pack.files.is_empty());
    if pack.source.is_none() && needs_source {
        return Err(json
            .error_at(&["packs", name], "it lacks the key `source`")
            .hint("give a folder or a git URL"));
    }
    let is_inside = |path: &str| is_plain_path(path) && path.split('/').all(|part| part != ".git");
    match pack.files.keys().find(|path| !is_inside(path.trim_end_matches('/'))) {
        Some(path) => {
            Err(json
                .error_at(&["packs", name, "files", path], "it must be a path inside the repo, without `..`"))
        }
        None => Ok(()),
    }
}

/// Gives a fork's pack the name in a sandbox of the pack that it replaces, so that the name alone changes no
/// request. Packs that some config has together keep their names apart.
pub fn name_after_parents(
    mut packs: IndexMap<String, PackEntry>,
    configs: &IndexMap<String, SuiteConfig>,
) -> IndexMap<String, PackEntry> {
    let mut folders: IndexMap<String, String> =
        packs.keys().map(|name| (name.clone(), name.clone())).collect();
    for SuiteConfig { config: fork, .. } in configs.values() {
        let Some(parent) = fork.fork.as_ref().and_then(|id| configs.get(id)) else { continue };
        let old = parent.config.packs.iter().filter(|name| !fork.packs.contains(name));
        let new = fork.packs.iter().filter(|name| !parent.config.packs.contains(name));
        for (old, new) in old.zip(new) {
            let (kept, given_up) = (folders[old].clone(), folders[new].clone());
            let has_both = |entry: &SuiteConfig| {
                let has = |folder: &String| entry.config.packs.iter().any(|name| folders[name] == *folder);
                has(&kept) && has(&given_up)
            };
            if !configs.values().any(has_both) {
                folders
                    .values_mut()
                    .filter(|folder| **folder == given_up)
                    .for_each(|it| it.clone_from(&kept));
            }
        }
    }
    for (name, folder) in folders.into_iter().filter(|(name, folder)| name != folder) {
        packs[&name].replaces = Some(folder);
    }
    packs
}
