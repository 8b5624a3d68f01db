//! Finds the eval files below a path, and the pack that they are for.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use flow_bench_agents::cli::registry::{PLUGIN_MANIFEST, PROJECT_FOLDER};

use crate::failure::{Failure, Result};
use crate::files;
use crate::suite::packs::evals::{CASE_FILE, PROMPT_FILE, holds_checks, is_eval_folder, may_hold_checks};

/// Evals below these belong to a fixture, or are the results of earlier runs.
const NOT_SEARCHED: [&str; 5] = [".git", "node_modules", "fixtures", "results", "mocks"];
const MOST_ENTRIES: usize = 200_000;

#[derive(Default)]
pub struct Found {
    /// Of cases or triggers, in JSON.
    pub files: Vec<PathBuf>,
    /// The folders of `claude plugin eval` cases.
    pub cases: Vec<PathBuf>,
    pub refused: Vec<String>,
}

/// `path` has no link in it.
pub fn evals(path: &Path) -> Result<Found> {
    let mut found = Found::default();
    match path.parent() {
        _ if path.is_dir() => {}
        Some(folder) if path.ends_with(CASE_FILE) || path.ends_with(PROMPT_FILE) => {
            return Ok(Found { cases: vec![folder.into()], ..found });
        }
        _ => return Ok(Found { files: vec![path.into()], ..found }),
    }
    let mut walk = ignore::WalkBuilder::new(path);
    walk.standard_filters(false).sort_by_file_name(Ord::cmp).filter_entry(|entry| {
        let is_in_evals = entry.path().ancestors().skip(1).take(entry.depth()).any(is_evals);
        let name = entry.file_name().to_string_lossy();
        let is_in_a_case = entry.path().parent().is_some_and(is_a_case);
        let is_a_fixture = is_in_evals && (is_evals(entry.path()) || has_a_skill_file(entry.path()));
        !(NOT_SEARCHED.contains(&&*name) || name.starts_with("iteration-") || is_in_a_case || is_a_fixture)
    });
    for (index, entry) in walk.build().enumerate() {
        if index > MOST_ENTRIES {
            return Err(Failure::at(path, format!("it holds more than {MOST_ENTRIES} files"))
                .hint("name the folder of one skill or plugin"));
        }
        let entry = entry.map_err(Failure::input)?;
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().to_lowercase());
        let is_among_evals = path.parent().is_some_and(is_evals);
        let may_be_one = is_among_evals || name.starts_with("evals") || name.contains("trigger");
        if entry.path_is_symlink() {
            continue;
        } else if is_a_case(path) {
            found.cases.push(path.into());
        } else if may_be_one && may_hold_checks(&format!("evals/{name}")) && path.is_file() {
            // A file that cannot be read is taken, so that its reader says why.
            if files::read_text(path).map_or(true, |text| holds_checks(&name, &text)) {
                found.files.push(path.into());
            }
        } else if ["rubric.md", "criteria.json"].contains(&&*name) && path.ancestors().any(is_evals) {
            let cause = "it is another tool's case, with no `graders` of `claude plugin eval`";
            found.refused.push(format!("{}: {cause}", path.display()));
        }
    }
    Ok(found)
}

/// The pack that `path` is, or else the one that holds all of its evals.
pub fn pack(path: &Path, found: &Found) -> Result<PathBuf> {
    if is_a_pack(path) && !is_evals(path) && !is_a_case(path) {
        return Ok(path.into());
    }
    let owners: BTreeSet<PathBuf> =
        found.files.iter().chain(&found.cases).filter_map(|of| owner(of)).collect();
    match owners.first() {
        Some(only) if owners.len() == 1 => Ok(only.clone()),
        Some(first) => Err(Failure::at(path, format!("it holds the evals of {} packs", owners.len()))
            .hint(format!("import one at a time, such as {}", first.display()))),
        None => Err(Failure::at(path, "there is no skill or plugin beside these evals")
            .hint("name its folder with --pack PATH")),
    }
}

/// The skill or plugin that an eval file or a case lies in.
pub fn owner(evals: &Path) -> Option<PathBuf> {
    let home = evals.ancestors().skip(1).take(4).find(|folder| is_evals(folder)).unwrap_or(evals).parent()?;
    if is_a_pack(home) {
        return Some(home.into());
    }
    for folder in home.ancestors().take(4) {
        if has_a_skill_file(folder) || folder.join(PLUGIN_MANIFEST).is_file() {
            return Some(folder.into());
        } else if folder.join(".git").exists() {
            break;
        }
    }
    None
}

pub fn is_a_pack(folder: &Path) -> bool {
    let holds_a_skill = |folder: PathBuf| entries(&folder).any(|below| has_a_skill_file(&below));
    has_a_skill_file(folder)
        || folder.join(PLUGIN_MANIFEST).is_file()
        || ["".into(), "skills".into(), format!("{PROJECT_FOLDER}/skills")]
            .iter()
            .any(|below| holds_a_skill(folder.join(below)))
}

pub fn skill_file(folder: &Path) -> Option<PathBuf> {
    entries(folder).find(|path| path.file_name().is_some_and(|name| name.eq_ignore_ascii_case("SKILL.md")))
}

fn has_a_skill_file(folder: &Path) -> bool {
    skill_file(folder).is_some()
}

fn is_evals(folder: &Path) -> bool {
    folder.file_name().is_some_and(|name| is_eval_folder(&name.to_string_lossy()))
        && !has_a_skill_file(folder)
}

fn is_a_case(folder: &Path) -> bool {
    folder.join(CASE_FILE).is_file()
        || (folder.join(PROMPT_FILE).is_file() && folder.join("graders").is_dir())
}

/// In the order of their names.
pub fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).collect::<BTreeSet<_>>().into_iter()
}
