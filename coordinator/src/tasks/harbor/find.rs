//! Finds the tasks in a folder, and names them.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::manifest::MANIFEST;
use crate::failure::{Failure, Result};
use crate::suite::name_problem;

/// Enough for a checkout's `tasks/NAME` and a download's `SET/ID/NAME`.
const DEEPEST: usize = 3;
const LONGEST_ID: usize = 80;

/// Each task's folder, by its id. `chosen` are the only ones wanted, if there are any.
pub fn tasks(source: &Path, chosen: &[String]) -> Result<IndexMap<String, PathBuf>> {
    let real = source.canonicalize().map_err(|error| not_a_task(source, error))?;
    if !real.is_dir() {
        return Err(not_a_task(source, "it is not a folder"));
    }
    let mut found = Vec::new();
    if is_task(source) {
        found.push((id_of(&real), source.to_owned()));
    } else {
        collect(source, DEEPEST, &mut found)?;
    }
    if found.is_empty() {
        return Err(not_a_task(source, format!("there is no {MANIFEST} in it or in its folders")));
    }
    let chosen: Vec<String> = chosen.iter().map(|name| id_of(Path::new(name))).collect();
    if let Some(id) = chosen.iter().find(|id| !found.iter().any(|(other, _)| other == *id)) {
        return Err(Failure::unknown("task", id, found.iter().map(|(id, _)| id.as_str())));
    }
    found.retain(|(id, _)| chosen.is_empty() || chosen.contains(id));
    require_distinct(&found)?;
    Ok(found.into_iter().collect())
}

fn not_a_task(source: &Path, problem: impl std::fmt::Display) -> Failure {
    Failure::at(source, problem).hint("name the folder of a Harbor task, or a folder of such folders")
}

/// A folder that lacks only its manifest is a task too, so that it is not passed over in silence.
fn is_task(folder: &Path) -> bool {
    folder.join(MANIFEST).exists() || folder.join("instruction.md").exists()
}

fn collect(folder: &Path, depth: usize, found: &mut Vec<(String, PathBuf)>) -> Result<()> {
    let entries = fs::read_dir(folder).map_err(|error| Failure::at(folder, error))?;
    let visible = entries.flatten().filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
    let mut folders: Vec<PathBuf> = visible.map(|entry| entry.path()).filter(|path| path.is_dir()).collect();
    folders.sort();
    for folder in folders {
        if is_task(&folder) {
            found.push((id_of(&folder), folder));
        } else if depth > 1 && !folder.is_symlink() {
            collect(&folder, depth - 1, found)?;
        }
    }
    Ok(())
}

/// The folder's name, as far as a task's id can have it.
fn id_of(folder: &Path) -> String {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let plain = |c: char| if c.is_ascii_alphanumeric() || "_.".contains(c) { c } else { '-' };
    let mut id: String = name.chars().map(plain).take(LONGEST_ID).collect();
    // A suite's tasks/README.md is no task.
    if name_problem(&id).is_some() || id.eq_ignore_ascii_case("readme") {
        id.insert_str(0, "task-");
        id.truncate(LONGEST_ID);
    }
    id
}

/// Some file systems do not tell letter case apart.
fn require_distinct(found: &[(String, PathBuf)]) -> Result<()> {
    let mut seen = HashMap::new();
    for (id, folder) in found {
        if let Some(other) = seen.insert(id.to_lowercase(), folder) {
            return Err(Failure::at(
                folder,
                format!("it would be the task `{id}`, as would {}", other.display()),
            )
            .hint("rename one of the folders"));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_folders_name_gives_an_id() {
        for (name, id) in [
            ("ws__ws-1.2", "ws__ws-1.2"),
            ("a b$(é)", "a-b----"),
            ("_x", "task-_x"),
            ("README", "task-README"),
        ] {
            assert_eq!(id_of(Path::new(name)), id);
        }
        assert_eq!(name_problem(&id_of(Path::new(&"-".repeat(200)))), None);
    }
}
