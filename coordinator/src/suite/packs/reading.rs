//! Reads a pack's files, and those that the suite adds with it.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use flow_bench_agents::cli::registry::{PLUGIN_HOOKS, SERVERS_FILE, SETTINGS_FILE};
use flow_bench_base::bundle::{Bundle, File};
use flow_bench_base::limits::BUNDLE_BYTES;
use flow_bench_base::text::json_document;
use serde_json::{Map, Value, json};

use super::reach::{Reach, SHAREABLE};
use crate::failure::{Failure, Result};
use crate::files::{self, Gap};
use crate::suite::settings::entries::PackEntry;
use crate::suite::settings::json::JsonFile;

/// Only a person's own folder for the CLI has these. It also has their login and their sessions.
const PERSONAL: [&str; 4] = [".credentials.json", "history.jsonl", "projects", "statsig"];

/// What a pack's folder holds.
#[derive(Default)]
pub struct Read {
    pub files: Bundle,
    /// The links that could not be followed.
    pub gaps: Vec<Gap>,
    /// The settings of a repo's folder for the CLI that are not taken over.
    pub unused_settings: Map<String, Value>,
}

/// `source` holds the folder, and links may lead anywhere in it.
pub fn pack_folder(folder: &Path, source: &Path) -> Result<Read> {
    read(folder, &Reach::new(folder, source, |_| true)?)
}

/// The folder that a repo or a person keeps for the CLI, laid out as a plugin. Of its settings, which may hold
/// secrets, only the hooks are taken.
pub fn project_folder(folder: &Path, source: &Path, repo: Option<&Path>) -> Result<Read> {
    let too_large = |error| Failure::at(folder, error);
    let shares: fn(&Path) -> bool = if PERSONAL.iter().any(|name| folder.join(name).exists()) {
        |path| SHAREABLE.iter().any(|name| path.starts_with(name))
    } else {
        |path| ![SETTINGS_FILE, "settings.local.json", "worktrees"].iter().any(|name| path.starts_with(name))
    };
    let reach = Reach::new(folder, source, shares)?;
    let mut read = read(folder, &reach)?;
    if let Some(servers) = repo.map(|repo| repo.join(SERVERS_FILE))
        && reach.has_settings(&servers)?
    {
        read.files.add(SERVERS_FILE, files::read_text(&servers)?).map_err(too_large)?;
    }
    if reach.has_settings(&folder.join(SETTINGS_FILE))? {
        read.unused_settings = JsonFile::read(&folder.join(SETTINGS_FILE))?.parse()?;
    }
    read.unused_settings.shift_remove("$schema");
    if let Some(hooks) = read.unused_settings.shift_remove("hooks") {
        read.files.add(PLUGIN_HOOKS, json_document(&json!({ "hooks": hooks }))).map_err(too_large)?;
    }
    Ok(read)
}

/// A skill's file is made what the CLIs expect, whatever its letter case, encoding and line endings.
fn read(folder: &Path, reach: &Reach) -> Result<Read> {
    let (saved, gaps) = reach.read()?;
    let is_skill =
        |path: &str| path.rsplit('/').next().is_some_and(|name| name.eq_ignore_ascii_case("SKILL.md"));
    let mut tidied = saved.filter(|path| !is_skill(path));
    for (path, file) in saved.iter().filter(|(path, _)| is_skill(path)) {
        let text = files::decode(&folder.join(path), &file.content)?;
        let path = format!("{}SKILL.md", &path[..path.len() - "SKILL.md".len()]);
        tidied.add(path, text.trim_start().to_owned()).map_err(|error| Failure::at(folder, error))?;
    }
    Ok(Read { files: tidied, gaps, ..Read::default() })
}

pub fn added_files(entry: &PackEntry, suite: &Path) -> Result<Bundle> {
    let mut added = Bundle::default();
    for (target, source) in &entry.files {
        let path = files::inside(suite, source)?;
        let adding = if path.is_dir() {
            refuse_answers(&path, suite)?;
            let (tree, gaps) = Reach::new(&path, suite, |_| true)?.read()?;
            if let Some(gap) = gaps.first() {
                return Err(Failure::at(&path, format!("{} {}", gap.path, gap.cause))
                    .hint("put a copy of what it should lead to in its place"));
            }
            added.add_tree(target, &tree)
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
    let mut answers = ["hidden", "checks", "reference", "po"]
        .into_iter()
        .filter_map(|name| suite.join(name).canonicalize().ok());
    match answers.find(|answers| folder.starts_with(answers)) {
        Some(answers) => {
            Err(Failure::at(&folder, format!("the agent would get files of {}", answers.display()))
                .hint("name a folder that has only the pack's files"))
        }
        None => Ok(()),
    }
}
