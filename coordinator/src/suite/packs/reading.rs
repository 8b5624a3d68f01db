//! Reads a pack's files, and those that the suite adds with it.

use std::fs::FileType;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use flow_bench_agents::registry::{PLUGIN_HOOKS, SERVERS_FILE, SETTINGS_FILE};
use flow_bench_protocol::batch::{BATCH_FILE, SPEND_LOG};
use flow_bench_protocol::bundle::{Bundle, File};
use flow_bench_protocol::limits::BUNDLE_BYTES;
use flow_bench_protocol::text::json_document;
use serde_json::{Map, Value, json};

use crate::failure::{Failure, Result};
use crate::files::{self, Ignored};
use crate::suite::settings::entries::PackEntry;
use crate::suite::settings::json::JsonFile;

/// Only a person's own folder for the CLI has these. It also has their login and their sessions.
const PERSONAL: [&str; 4] = [".credentials.json", "history.jsonl", "projects", "statsig"];
/// The folders of a suite that give its tasks away.
const ANSWERS: [&str; 6] = ["hidden", "reference", "po", "rehearsal", "drafts", "upstream"];
const SHAREABLE: [&str; 5] = ["skills", "commands", "agents", "hooks", "rules"];

/// A skill's file is made what the CLIs expect, whatever its letter case, encoding and line endings.
pub fn pack_files(folder: &Path) -> Result<Bundle> {
    let saved = without_answers(&files::read_tree(folder, Ignored::Keep)?);
    let is_skill =
        |path: &str| path.rsplit('/').next().is_some_and(|name| name.eq_ignore_ascii_case("SKILL.md"));
    let mut tidied = saved.filter(|path| !is_skill(path));
    for (path, file) in saved.iter().filter(|(path, _)| is_skill(path)) {
        let text = files::decode(&folder.join(path), &file.content)?;
        let path = format!("{}SKILL.md", &path[..path.len() - "SKILL.md".len()]);
        tidied.add(path, text.trim_start().to_owned()).map_err(|error| Failure::at(folder, error))?;
    }
    Ok(tidied)
}

/// The folder that a repo or a person keeps for the CLI, laid out as a plugin. Of its settings, which may hold
/// secrets, only the hooks are taken; the names of the others are returned.
pub fn project_folder(folder: &Path, repo: Option<&Path>) -> Result<(Bundle, Vec<String>)> {
    let too_large = |error| Failure::at(folder, error);
    let mut files = Bundle::default();
    if PERSONAL.iter().any(|name| folder.join(name).exists()) {
        for name in
            SHAREABLE.into_iter().filter(|name| kind_of(&folder.join(name)).is_some_and(|kind| kind.is_dir()))
        {
            files.add_tree(name, &pack_files(&folder.join(name))?).map_err(too_large)?;
        }
    } else {
        let is_private = |path: &str| matches!(path, SETTINGS_FILE | "settings.local.json");
        files = pack_files(folder)?.filter(|path| !is_private(path) && !path.starts_with("worktrees/"));
    }
    let is_a_plain_file = |path: &Path| kind_of(path).is_some_and(|kind| kind.is_file());
    if let Some(servers) = repo.map(|repo| repo.join(SERVERS_FILE)).filter(|path| is_a_plain_file(path)) {
        files.add(SERVERS_FILE, files::read_text(&servers)?).map_err(too_large)?;
    }
    let mut settings = Map::new();
    if is_a_plain_file(&folder.join(SETTINGS_FILE)) {
        settings = JsonFile::read(&folder.join(SETTINGS_FILE))?.parse::<Map<String, Value>>()?;
    }
    if let Some(hooks) = settings.remove("hooks") {
        files.add(PLUGIN_HOOKS, json_document(&json!({ "hooks": hooks }))).map_err(too_large)?;
    }
    Ok((files, settings.into_iter().map(|(key, _)| key).filter(|key| key != "$schema").collect()))
}

/// A link could lead anywhere on this machine, and is not followed.
fn kind_of(path: &Path) -> Option<FileType> {
    let kind = path.symlink_metadata().ok()?.file_type();
    if kind.is_symlink() {
        tracing::warn!("{} is a link, and is left out", path.display());
    }
    Some(kind)
}

/// A pack's repo may hold the suite that measures it, and batches with other runs' solutions.
fn without_answers(files: &Bundle) -> Bundle {
    let mut folders = Vec::new();
    for path in files.paths() {
        let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        let has = |part: &str| !files.subtree(&format!("{folder}{part}")).is_empty();
        if name.starts_with("configs") && name.ends_with(".json") && has("tasks") && has("reference") {
            folders.extend(ANSWERS.map(|answers| format!("{folder}{answers}/")));
        } else if name == BATCH_FILE && files.get(&format!("{folder}{SPEND_LOG}")).is_some() {
            folders.push(folder.into());
        }
    }
    files.filter(|path| !folders.iter().any(|folder| path.starts_with(folder)))
}

pub fn added_files(entry: &PackEntry, suite: &Path) -> Result<Bundle> {
    let mut added = Bundle::default();
    for (target, source) in &entry.files {
        let path = files::inside(suite, source)?;
        let adding = if path.is_dir() {
            refuse_answers(&path, suite)?;
            added.add_tree(target, &without_answers(&files::read_tree(&path, Ignored::Keep)?))
        } else {
            let content = files::read_bytes(&path, BUNDLE_BYTES)?.into();
            let executable = path.metadata().is_ok_and(|meta| meta.permissions().mode() & 0o100 != 0);
            added.add_file(target, File { content, executable })
        };
        adding.map_err(|error| Failure::at(&path, error))?;
    }
    Ok(added)
}

/// For a folder that is given to the agent.
pub fn refuse_answers(folder: &Path, suite: &Path) -> Result<()> {
    let Ok(folder) = folder.canonicalize() else { return Ok(()) };
    let mut answers =
        ["hidden", "reference", "po"].into_iter().filter_map(|name| suite.join(name).canonicalize().ok());
    match answers.find(|answers| folder.starts_with(answers)) {
        Some(answers) => {
            Err(Failure::at(&folder, format!("the agent would get files of {}", answers.display()))
                .hint("name a folder that has only the pack's files"))
        }
        None => Ok(()),
    }
}
