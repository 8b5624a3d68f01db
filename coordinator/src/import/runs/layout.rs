//! Names for runs whose files do not say what they are, from their folders, as in `TASK/without_skill/run-1`.

use std::collections::HashSet;
use std::path::Path;

use super::baseline;
use super::fields::{Choices, FILE_FIELD, FOLDER_FIELD, Role};
use super::table::Entry;
use crate::failure::{Failure, Result};

/// A run, and the folders that lead to it.
pub struct Placed {
    pub folders: Vec<String>,
    pub entry: Entry,
}

pub fn folder_cells(folders: &[String]) -> impl Iterator<Item = (String, String)> {
    (1..).zip(folders).map(|(level, name)| (format!("{FOLDER_FIELD}{level}"), name.clone()))
}

/// A folder of `barren` that stands where a run should is a run with no score. The others are returned.
pub fn name_runs(
    root: &Path,
    mut runs: Vec<Placed>,
    mut barren: Vec<Vec<String>>,
    choices: &Choices,
) -> Result<(Vec<Entry>, Vec<Vec<String>>)> {
    if runs.iter().any(|run| choices.has(Role::Config, &run.entry)) {
        return Ok((runs.into_iter().map(|run| run.entry).collect(), barren));
    }
    let Some((config, task)) = levels(&runs, choices) else {
        let cause = format!("its runs, such as {}, have no field `config`", runs[0].entry.place);
        return Err(Failure::at(root, cause).hint(format!(
            "name a field with --field config=THEIRS, or levels of folders, as in --field config={FOLDER_FIELD}1 \
             --field task={FOLDER_FIELD}2, or task={FILE_FIELD}"
        )));
    };
    let configs: HashSet<_> = runs.iter().map(|run| run.folders[config].clone()).collect();
    if let Some(task) = task {
        let is_a_run = |folders: &mut Vec<String>| {
            let names = without_rep(folders);
            names.len() == config.max(task) + 1 && configs.contains(&names[config])
        };
        for folders in barren.extract_if(.., is_a_run) {
            let place = root.join(folders.join("/")).display().to_string();
            runs.push(Placed { entry: Entry { place, cells: folder_cells(&folders).collect() }, folders });
        }
    }
    let named = runs.into_iter().map(|Placed { folders, mut entry }| {
        entry.cells.push(("config".into(), folders[config].clone()));
        entry.cells.extend(task.map(|task| ("task".into(), folders[task].clone())));
        entry
    });
    Ok((named.collect(), barren))
}

/// The level of folders that names the config, which is the one with the baseline, and the level that names the
/// task unless the runs all do. `None` if there is any doubt.
fn levels(runs: &[Placed], choices: &Choices) -> Option<(usize, Option<usize>)> {
    let depth = without_rep(&runs.first()?.folders).len();
    if choices.is_renamed(Role::Config) || runs.iter().any(|run| without_rep(&run.folders).len() != depth) {
        return None;
    }
    let is_baseline =
        |name: &String| baseline::is_usual_name(name) || choices.baseline.as_ref() == Some(name);
    let config = only((0..depth).filter(|&level| runs.iter().any(|run| is_baseline(&run.folders[level]))))?;
    if choices.is_renamed(Role::Task) || runs.iter().all(|run| choices.has(Role::Task, &run.entry)) {
        return Some((config, None));
    }
    // Several runs in one folder may be repetitions, or tasks that their files name.
    if runs.windows(2).any(|pair| pair[0].folders == pair[1].folders) {
        return None;
    }
    let others = || (0..depth).filter(|&level| level != config);
    let varies = |&level: &usize| runs.iter().any(|run| run.folders[level] != runs[0].folders[level]);
    let task = if others().any(|level| varies(&level)) {
        only(others().filter(varies))
    } else {
        others().next_back()
    };
    Some((config, Some(task?)))
}

fn only(mut levels: impl Iterator<Item = usize>) -> Option<usize> {
    levels.next().filter(|_| levels.next().is_none())
}

/// Without a last folder such as `run-2`.
fn without_rep(folders: &[String]) -> &[String] {
    let is_a_rep = |name: &str| {
        let word = name.trim_end_matches(|c: char| c.is_ascii_digit());
        word != name && ["run", "rep", "trial"].contains(&word.trim_end_matches(['-', '_']))
    };
    match folders.split_last() {
        Some((last, rest)) if is_a_rep(last) => rest,
        _ => folders,
    }
}
