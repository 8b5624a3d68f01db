//! Checks an entry of `packs` before anything is fetched.

use flow_bench_base::bundle::is_plain_path;
use flow_bench_protocol::stored::config::Install;

use super::document::Document;
use super::entries::PackEntry;
use crate::failure::Result;

pub fn check(file: &impl Document, name: &str, pack: &PackEntry) -> Result<()> {
    let at = |key: &str, problem: &str| file.problem_at(&["packs", name, key], problem);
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
        return Err(file
            .problem_at(&["packs", name], "it lacks the key `source`")
            .hint("give a folder or a git URL"));
    }
    let is_inside = |path: &str| is_plain_path(path) && path.split('/').all(|part| part != ".git");
    match pack.files.keys().find(|path| !is_inside(path.trim_end_matches('/'))) {
        Some(path) => Err(file
            .problem_at(&["packs", name, "files", path], "it must be a path inside the repo, without `..`")),
        None => Ok(()),
    }
}
