//! Reads a flow suite's tasks: `tasks/T.md`, `po/T-brief.md`, `hidden/test_T.*`, `reference/T.patch`
//! and `checks/T.json`.

use std::path::{Path, PathBuf};

use bytes::Bytes;
use flow_bench_base::bundle::Bundle;
use flow_bench_protocol::job::Question;
use indexmap::IndexMap;
use serde::Deserialize;

use super::checks;
use crate::failure::{Failure, Result};
use crate::files::{self, Ignored};
use crate::suite::contents::{Fails, RehearsalScript, Repo, Task, Variant};
use crate::suite::marks::Marked;
use crate::suite::settings::json::JsonFile;
use crate::suite::settings::name::name_problem;

/// `rehearsal/T.json`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ScriptFile {
    questions: Vec<Question>,
    /// Files in `reference/`.
    work: Vec<String>,
}

/// The tasks that can be read, and what is wrong with each of the others. `repo_of` is told whether the task has
/// hidden tests.
pub fn load_all(
    suite: &Path,
    needs_brief: bool,
    judge_model: &str,
    repo_of: impl Fn(&str, bool) -> Result<Repo>,
) -> Result<(IndexMap<String, Task>, IndexMap<String, Failure>)> {
    let folder = suite.join("tasks");
    let is_task = |name: &String| {
        name.to_lowercase().ends_with(".md")
            && !name.eq_ignore_ascii_case("README.md")
            && !name.starts_with('.')
    };
    let names: Vec<String> = list(&folder).into_iter().filter(is_task).collect();
    if names.is_empty() {
        return Err(Failure::at(&folder, "there are no tasks").hint("write the request as tasks/F1.md"));
    }
    let mut hidden = Bundle::default();
    if suite.join("hidden").exists() || !suite.join("checks").exists() {
        hidden = files::read_tree(&suite.join("hidden"), Ignored::Keep).map_err(|failure| {
            failure.hint("the hidden tests of a task T are hidden/test_T.*, and its checks are checks/T.json")
        })?;
    }
    let ids: Vec<&str> = names.iter().map(|name| &name[..name.len() - ".md".len()]).collect();
    let mut tasks = IndexMap::new();
    let mut unreadable = IndexMap::new();
    for (id, name) in ids.iter().zip(&names) {
        let path = folder.join(name);
        if let Some(problem) = name_problem(id) {
            return Err(Failure::at(&path, problem).hint("rename the file"));
        }
        let checks_file = checks_file(suite, id);
        let whole = || {
            let checks =
                if checks_file.exists() { Some(checks::load(&checks_file, judge_model)?) } else { None };
            let hidden = hidden_files(&hidden, id, &ids);
            let task = load(suite, id, &path, needs_brief, hidden.is_some())?;
            if hidden.is_none() && checks.is_none() {
                let problem = format!("there is no test_{id}.* for the task {id}");
                return Err(Failure::at(&suite.join("hidden"), problem)
                    .hint("add its hidden tests; letter case matters")
                    .hint(format!("or state its requirements in checks/{id}.json")));
            }
            Ok(Task {
                repo: repo_of(id, hidden.is_some())?,
                hidden: hidden.unwrap_or_default(),
                checks,
                ..task
            })
        };
        match whole() {
            Ok(task) => drop(tasks.insert((*id).to_owned(), task)),
            Err(failure) => drop(unreadable.insert((*id).to_owned(), failure)),
        }
    }
    match unreadable.first() {
        Some((_, failure)) if tasks.is_empty() => Err(failure.clone()),
        _ => Ok((tasks, unreadable)),
    }
}

pub fn reference_file(suite: &Path, id: &str) -> PathBuf {
    find(&suite.join("reference"), &format!("{id}.patch"))
}

pub fn checks_file(suite: &Path, id: &str) -> PathBuf {
    find(&suite.join("checks"), &format!("{id}.json"))
}

/// Loads a task's texts and patches.
fn load(suite: &Path, id: &str, path: &Path, needs_brief: bool, needs_reference: bool) -> Result<Task> {
    let brief_file = find(&suite.join("po"), &format!("{id}-brief.md"));
    if needs_brief && !brief_file.exists() {
        return Err(Failure::at(&brief_file, "the owner's brief is missing")
            .hint(r#"write it, or set "owner": "none""#));
    }
    let brief = if brief_file.exists() { Some(text(&brief_file)?) } else { None };
    let mut reference = Bytes::new();
    if needs_reference || reference_file(suite, id).exists() {
        reference = patch(&reference_file(suite, id)).map_err(|failure| {
            failure.hint("save a solution's `git diff` there; it fixes the list of hidden tests")
        })?;
    }
    let prompt = text(path)?;
    let mut task = Task {
        variants: variants(&suite.join("reference"), id)?,
        rehearsal: rehearsal(suite, id, &reference)?,
        reference,
        ..Task::default()
    };
    for (file, text) in [(path, Some(&prompt)), (&brief_file, brief.as_ref())] {
        let Some(text) = text else { continue };
        if text.is_unedited {
            task.unedited.push(file.strip_prefix(suite).unwrap_or(file).display().to_string());
        }
        task.is_model_written |= text.is_model_written;
        task.is_unaudited |= text.is_unaudited;
    }
    task.prompt = prompt.body;
    task.brief = brief.map(|brief| brief.body);
    Ok(task)
}

/// The task's own tests and the support files, without other tasks' tests. `None` if it has no tests.
fn hidden_files(all: &Bundle, id: &str, ids: &[&str]) -> Option<Bundle> {
    let owner = |path: &str| {
        let rest = path.strip_prefix("test_")?;
        let owns = |id: &&&str| {
            rest.strip_prefix(**id).is_some_and(|tail| tail.is_empty() || tail.starts_with(['.', '/']))
        };
        ids.iter().filter(owns).max_by_key(|id| id.len()).copied()
    };
    if !all.paths().any(|path| owner(path) == Some(id)) {
        return None;
    }
    Some(all.filter(|path| owner(path).is_none_or(|owner| owner == id)))
}

/// `T.alt*.patch`, `T.flawed-R1.patch` and `T.careless.patch`.
fn variants(folder: &Path, id: &str) -> Result<Vec<Variant>> {
    let mut variants = Vec::new();
    for file in list(folder) {
        let Some(kind) = file.strip_prefix(&format!("{id}.")).and_then(|rest| rest.strip_suffix(".patch"))
        else {
            continue;
        };
        let fails = match kind.strip_prefix("flawed-") {
            Some(requirement) => Fails::Exactly(vec![requirement.into()]),
            None if kind.starts_with("alt") => Fails::Exactly(Vec::new()),
            None if kind == "careless" => Fails::AtLeastHalf,
            None => continue,
        };
        variants.push(Variant { patch: patch(&folder.join(&file))?, file, fails });
    }
    Ok(variants)
}

fn rehearsal(suite: &Path, id: &str, reference: &Bytes) -> Result<RehearsalScript> {
    let path = suite.join(format!("rehearsal/{id}.json"));
    let script: ScriptFile =
        if path.exists() { JsonFile::read(&path)?.parse()? } else { ScriptFile::default() };
    let mut work: Vec<Bytes> =
        script.work.iter().map(|file| patch(&suite.join("reference").join(file))).collect::<Result<_>>()?;
    if work.is_empty() && !reference.is_empty() {
        work.push(reference.clone());
    }
    Ok(RehearsalScript { questions: script.questions, work })
}

fn text(path: &Path) -> Result<Marked> {
    let text = Marked::read(&files::read_text(path)?);
    if text.body.is_empty() {
        return Err(Failure::at(path, "it is empty"));
    }
    Ok(text)
}

fn patch(path: &Path) -> Result<Bytes> {
    files::read_patch(path).map(Into::into)
}

/// The file of that name in any letter case, or else where it should be.
fn find(folder: &Path, name: &str) -> PathBuf {
    let names = list(folder);
    let exact = names.iter().find(|found| *found == name);
    folder.join(
        exact.or(names.iter().find(|found| found.eq_ignore_ascii_case(name))).map_or(name, String::as_str),
    )
}

fn list(folder: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<String> =
        entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    names.sort();
    names
}
