//! The runs in a folder: its own JSON files or, if those hold none, its subfolders'.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use flow_bench_base::limits::describe;
use flow_bench_base::text::count;

use super::fields::{Choices, FILE_FIELD, Role};
use super::json;
use super::layout::{self, Placed};
use super::table::{Entry, MOST_BYTES};
use crate::failure::{Failure, Result};
use crate::files;

/// `notes` is told what was passed over.
pub fn entries(root: &Path, choices: &Choices, notes: &mut Vec<String>) -> Result<Vec<Entry>> {
    let mut search = Search { root, choices, found: Found::default(), bytes: 0, seen: HashSet::new() };
    search.folder(root, &[])?;
    let Found { runs, barren, run_files, other_files, broken_files, stray } = search.found;
    // A file that cannot be read, and is named as other runs' files are, is a run.
    if let Some((_, failure)) =
        broken_files.into_iter().find(|(name, _)| runs.is_empty() || run_files.contains(name))
    {
        return Err(failure);
    }
    if runs.is_empty() {
        // The caller names the field that these lack.
        let empty = || {
            Failure::at(root, "it holds no .json file").hint("name the table itself, or the folder of runs")
        };
        return stray.ok_or_else(empty);
    }
    let (entries, barren) = layout::name_runs(root, runs, barren, choices)?;
    if let Some(first) = other_files.first() {
        notes.push(format!(
            "Passed over {} with no run, such as {}",
            count(other_files.len(), "JSON file"),
            first.display()
        ));
    }
    if let Some(first) = barren.first() {
        notes.push(format!(
            "Passed over {} with no run, such as {}",
            count(barren.len(), "folder"),
            first.join("/")
        ));
    }
    Ok(entries)
}

struct Search<'a> {
    root: &'a Path,
    choices: &'a Choices,
    found: Found,
    /// Of the files that hold runs.
    bytes: usize,
    /// Canonical paths of folders, since links may lead to one twice.
    seen: HashSet<PathBuf>,
}

#[derive(Default)]
struct Found {
    runs: Vec<Placed>,
    /// The topmost folders with no run below them.
    barren: Vec<Vec<String>>,
    run_files: HashSet<OsString>,
    /// Files with no run, among files of one run each.
    other_files: Vec<PathBuf>,
    broken_files: Vec<(OsString, Failure)>,
    /// What the first file held, in case no file has a run.
    stray: Option<Vec<Entry>>,
}

struct JsonFile {
    path: PathBuf,
    bytes: usize,
    entries: Vec<Entry>,
}

impl Search<'_> {
    /// `folders` lead from the root to `folder`.
    fn folder(&mut self, folder: &Path, folders: &[String]) -> Result<()> {
        if !self.seen.insert(folder.canonicalize().map_err(|error| Failure::at(folder, error))?) {
            return Ok(());
        }
        let (paths, subfolders) = listing(folder)?;
        let mut files = Vec::new();
        let mut broken = Vec::new();
        for path in paths {
            match read(&path, self.choices) {
                Ok(file) => files.push(file),
                Err(failure) => broken.push((path.file_name().unwrap_or_default().to_owned(), failure)),
            }
        }
        let choices = self.choices;
        let (mut files, others): (Vec<_>, Vec<_>) = files
            .into_iter()
            .partition(|file| file.entries.iter().any(|entry| choices.bears_on_a_run(entry)));
        if self.found.stray.is_none() || (self.found.runs.is_empty() && !files.is_empty()) {
            self.found.stray = files.first().or(others.first()).map(|file| file.entries.clone());
        }

        let is_one_run = !folders.is_empty() && are_parts_of_one_run(&files, choices);
        let mut other_files: Vec<_> = others.into_iter().map(|file| file.path).collect();
        if !is_one_run {
            let tells_of_a_run =
                |entry: &Entry| choices.has(Role::Task, entry) || choices.has(Role::Score, entry);
            let others = files.extract_if(.., |file| !file.entries.iter().any(tells_of_a_run));
            other_files.extend(others.map(|file| file.path));
        }
        let bytes: usize = files.iter().map(|file| file.bytes).sum();
        let names: Vec<_> =
            files.iter().filter_map(|file| file.path.file_name()).map(OsString::from).collect();
        let mut entries: Vec<_> = files.into_iter().flat_map(|file| file.entries).collect();
        if is_one_run {
            // The file with the score is the run's place, and wins where two files have the same field.
            entries.sort_by_key(|entry| choices.has(Role::Score, entry));
            let place = entries.last().map(|entry| entry.place.clone()).unwrap_or_default();
            entries =
                vec![Entry { place, cells: entries.into_iter().flat_map(|entry| entry.cells).collect() }];
        }
        for entry in &mut entries {
            entry.cells.extend(layout::folder_cells(folders));
        }

        // What lies below a run's folder is its output. Files that only name a run may describe those below them.
        let is_named = entries.iter().any(|entry| choices.names_a_run(entry));
        let is_scored = entries.iter().any(|entry| choices.has(Role::Score, entry));
        let is_a_result = if folders.is_empty() { is_named } else { is_scored };
        let before = (self.found.runs.len(), self.found.barren.len());
        if !is_a_result {
            for (name, path) in subfolders {
                self.folder(&path, &[folders, &[name]].concat())?;
            }
        }
        if self.found.runs.len() == before.0 {
            self.found.barren.truncate(before.1);
            if is_a_result || is_named {
                if !is_one_run {
                    if !broken.is_empty() {
                        return Err(broken.swap_remove(0).1);
                    }
                    self.found.other_files.extend(other_files);
                }
                self.count_bytes(bytes)?;
                self.found.run_files.extend(names);
                self.found
                    .runs
                    .extend(entries.into_iter().map(|entry| Placed { folders: folders.to_vec(), entry }));
            } else {
                self.found.barren.push(folders.to_vec());
            }
        }
        self.found.broken_files.extend(broken);
        Ok(())
    }

    fn count_bytes(&mut self, bytes: usize) -> Result<()> {
        self.bytes += bytes;
        if self.bytes > MOST_BYTES {
            let cause = format!("its files are larger than the limit of {}", describe(MOST_BYTES));
            return Err(Failure::at(self.root, cause));
        }
        Ok(())
    }
}

type NamedFolders = Vec<(String, PathBuf)>;

/// A folder's JSON files, and its subfolders with their names, both by name.
fn listing(folder: &Path) -> Result<(Vec<PathBuf>, NamedFolders)> {
    let (mut files, mut subfolders) = (Vec::new(), Vec::new());
    for entry in fs::read_dir(folder).map_err(|error| Failure::at(folder, error))? {
        let entry = entry.map_err(|error| Failure::at(folder, error))?;
        let (name, path) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
        if name.starts_with('.') || name == "node_modules" {
            continue;
        }
        if path.is_dir() {
            subfolders.push((name, path));
        } else if [".json", ".jsonl", ".ndjson"].iter().any(|ending| name.to_lowercase().ends_with(ending)) {
            files.push(path);
        }
    }
    files.sort();
    subfolders.sort();
    Ok((files, subfolders))
}

fn read(path: &Path, choices: &Choices) -> Result<JsonFile> {
    let bytes = files::read_bytes(path, MOST_BYTES)?;
    let text = files::decode(path, &bytes)?;
    if text.trim().is_empty() {
        return Err(Failure::at(path, "it is empty").hint("restore it, or remove it from the folder"));
    }
    let mut entries = json::entries(path, &text, choices)?;
    if choices.uses(FILE_FIELD) {
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        entries.iter_mut().for_each(|entry| entry.cells.push((FILE_FIELD.into(), name.to_string())));
    }
    Ok(JsonFile { path: path.into(), bytes: bytes.len(), entries })
}

/// Whether each file is one object, and they neither differ in a name nor both give a score, a cost or a time.
fn are_parts_of_one_run(files: &[JsonFile], choices: &Choices) -> bool {
    let mut given = HashMap::new();
    for file in files {
        let [entry] = &file.entries[..] else { return false };
        for (field, value) in &entry.cells {
            let Some(role) = Role::ALL.into_iter().find(|&role| choices.is(role, field)) else { continue };
            if given.insert(field, value).is_some_and(|other| other != value || !role.is_a_name()) {
                return false;
            }
        }
    }
    !files.is_empty()
}
