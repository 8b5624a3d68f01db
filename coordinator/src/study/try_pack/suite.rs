//! Chooses where `try` takes its tasks from, and writes the suites that need nothing run.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::state::Asked;
use crate::failure::{Failure, Result};
use crate::suite::editing::Configs;
use crate::suite::given_pack::GivenPack;
use crate::suite::location::bundled_files;
use crate::suite::new_suite::{self, CONFIGS, NewSuite};
use crate::tasks::evals;
use crate::tasks::history::Source;

pub const FALLBACK: &str = "flow-wide";

/// The repo that was named, or else the current folder's if it can give tasks.
pub fn repo(asked: &Asked, pack: &GivenPack) -> Result<Source> {
    let source = Source::open(asked.repo.as_deref().unwrap_or(Path::new(".")))?;
    let holds_the_repo =
        pack.resolved.folder.as_ref().is_some_and(|folder| source.folder.starts_with(folder));
    if holds_the_repo {
        return Err(Failure::at(&source.folder, "it is the pack itself, so each run would get its solution")
            .hint("name another repo with --repo"));
    }
    Ok(source)
}

/// Returns whether the pack has cases that can be run, and what the person should know.
pub fn write_evals(pack: &GivenPack, suite: &Path) -> Result<(bool, Vec<String>)> {
    let Some(folder) = evals_folder(pack).filter(|folder| evals::are_in(folder)) else {
        return Ok((false, Vec::new()));
    };
    let imported = match evals::import(&folder, pack.resolved.folder.as_deref(), suite) {
        Ok(imported) => imported,
        Err(failure) => {
            return Ok((false, vec![format!("The pack's evals are of no use: {}", failure.message)]));
        }
    };
    if !suite.join(CONFIGS).exists() {
        fs::remove_dir_all(suite).map_err(|error| Failure::at(suite, error))?;
        return Ok((false, vec!["The pack's evals have only triggers, which `import evals` takes.".into()]));
    }
    let refused = imported.refused.iter().map(|refusal| format!("Refused: {refusal}"));
    Ok((true, imported.notes.into_iter().chain(refused).collect()))
}

/// Where only one of a pack's skills is installed, only that skill's evals are of use.
fn evals_folder(pack: &GivenPack) -> Option<PathBuf> {
    let folder = pack.resolved.folder.as_ref()?;
    match &pack.resolved.pack.skills[..] {
        [only] if pack.entry.contains_key("skills") => Some(folder.join(only.folder()?)),
        _ => Some(folder.clone()),
    }
}

pub fn write_bundled(name: &str, suite: &Path) -> Result<()> {
    let mut files = bundled_files("flow");
    match name {
        "flow" => {}
        FALLBACK => files.add_tree("", &bundled_files(FALLBACK)).map_err(Failure::input)?,
        _ => {
            return Err(Failure::input(format!("`try` takes only flow or {FALLBACK} as its --suite"))
                .hint(format!("to add a pack to your own: flow-bench init {name} --pack PACK")));
        }
    }
    let new = NewSuite::begin(suite)?;
    let is_for_other_packs = |path: &str| path.starts_with("stand-ins/") || path == "configs.extended.json";
    new_suite::write(&files.filter(|path| !is_for_other_packs(path)), &new.staged)?;
    new.finish()
}

/// Leaves the suite with the configs `bare` and `pack`, whose prompts differ only if the user says so.
pub fn write_configs(pack: &mut GivenPack, steps: &[String], suite: &Path) -> Result<()> {
    let configs = Configs::open(suite)?;
    // The import has found out how the evals need the pack installed, and which files quote their checks.
    let imported = configs.before["configs"]["pack"]["packs"][0].as_str();
    if let Some(entry) = imported.and_then(|name| configs.before["packs"][name].as_object()) {
        let found = entry.iter().filter(|(key, _)| *key != "source");
        pack.entry.extend(found.map(|(key, value)| (key.clone(), value.clone())));
    }
    let reps = configs.before["configs"]["bare"].get("reps").cloned().unwrap_or(1.into());
    configs.set(&["configs"], json!({ "bare": { "reps": reps, "steps": ["{task}"] } }));
    configs.set(&["packs"], json!({}));
    configs.save()?;
    pack.add_to(suite, steps)
}
