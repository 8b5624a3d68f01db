//! Which files are transcripts.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use flow_bench_agents::log::{Files, Fork, Head};
use flow_bench_agents::registry;
use flow_bench_protocol::limits::{STREAM_LINE_BYTES, describe};

use crate::counts::Counts;
use crate::error::InspectError;
use crate::records::{Record, Records};

/// Hooks and bookkeeping can come before the first record that gives a transcript away.
const RECORDS_TO_TELL: usize = 200;
const EXTENSIONS: [&str; 3] = [".jsonl", ".ndjson", ".json"];
const SKIPPED_FOLDERS: [&str; 2] = [".git", "node_modules"];

pub struct Transcript {
    pub path: PathBuf,
    pub head: Head,
    /// It is a fork of a session whose log is not among the files.
    pub origin_is_missing: bool,
}

pub fn transcripts(paths: &[PathBuf], counts: &mut Counts) -> Result<Vec<Transcript>, InspectError> {
    let mut search = Search { counts, found: Vec::new(), known: HashMap::new() };
    for path in paths {
        search.named(path)?;
    }
    Ok(search.found)
}

struct Search<'a> {
    counts: &'a mut Counts,
    found: Vec<Transcript>,
    /// By canonical path, so that a file that is reached twice counts once. `Err` says why it is none.
    known: HashMap<PathBuf, Result<(), String>>,
}

impl Search<'_> {
    fn named(&mut self, path: &Path) -> Result<(), InspectError> {
        let metadata = fs::metadata(path).map_err(|error| InspectError::unreadable(path, &error))?;
        if metadata.is_dir() {
            if self.folder(path)? {
                return Ok(());
            }
            return Err(no_transcript(path, "has no transcript among its .jsonl, .ndjson and .json files"));
        }
        if !metadata.is_file() {
            return Err(InspectError::new(path, "is not a regular file", "save it to a file, and name that"));
        }
        if let Err(why) = self.file(path)? {
            return Err(no_transcript(path, &format!("is not a transcript: {why}")));
        }
        for name in layouts().filter_map(|files| files.subagent_folder) {
            let subagents = path.with_extension("").join(name);
            if subagents.is_dir() {
                self.folder(&subagents)?;
            }
        }
        Ok(())
    }

    /// Whether it has any transcript. Links to folders are not followed, since they can form a circle.
    fn folder(&mut self, folder: &Path) -> Result<bool, InspectError> {
        let listing = fs::read_dir(folder).and_then(|entries| entries.collect::<Result<Vec<_>, _>>());
        let mut entries = listing.map_err(|error| InspectError::unreadable(folder, &error))?;
        entries.sort_by_cached_key(|entry| numbers_in_order(&entry.file_name().to_string_lossy()));
        let mut has_any = false;
        for entry in entries {
            let path = entry.path();
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                if !SKIPPED_FOLDERS.iter().any(|name| entry.file_name() == *name) {
                    has_any |= self.folder(&path)?;
                }
            } else if may_be_a_transcript(&path) {
                has_any |= self.file(&path)?.is_ok();
            }
        }
        Ok(has_any)
    }

    fn file(&mut self, path: &Path) -> Result<Result<(), String>, InspectError> {
        let canonical = path.canonicalize().map_err(|error| InspectError::unreadable(path, &error))?;
        if let Some(known) = self.known.get(&canonical) {
            return Ok(known.clone());
        }
        let outcome = match head(path)? {
            Ok(head) => {
                self.found.push(Transcript { path: canonical.clone(), head, origin_is_missing: false });
                Ok(())
            }
            Err(why) => {
                self.counts.other_files += 1;
                Err(why)
            }
        };
        self.known.insert(canonical, outcome.clone());
        Ok(outcome)
    }
}

fn layouts() -> impl Iterator<Item = &'static Files> {
    registry::ALL.iter().map(|cli| &cli.profile().transcripts)
}

fn no_transcript(path: &Path, cause: &str) -> InspectError {
    let commands = layouts().flat_map(|files| files.commands).map(|command| format!("`{command}`"));
    InspectError::new(path, cause, format!("name a session log, or the saved output of {}", either(commands)))
}

/// As in `a, b or c`.
fn either(choices: impl Iterator<Item = String>) -> String {
    let mut choices: Vec<String> = choices.collect();
    let last = choices.pop().unwrap_or_default();
    format!("{} or {last}", choices.join(", "))
}

fn may_be_a_transcript(path: &Path) -> bool {
    let name = path.to_string_lossy();
    EXTENSIONS.iter().any(|extension| name.ends_with(extension))
        && !layouts().flat_map(|files| files.sidecars).any(|ending| name.ends_with(ending))
        && path.is_file()
}

/// The inner `Err` says why the file is no transcript.
fn head(path: &Path) -> Result<Result<Head, String>, InspectError> {
    let mut records = Records::open(path)?;
    let mut guess: Option<Head> = None;
    let mut why = "it is empty".to_owned();
    let mut has_json = false;
    for _ in 0..RECORDS_TO_TELL {
        let Some(record) = records.next()? else { break };
        let json = record.text().and_then(|text| serde_json::from_str(text).ok());
        has_json |= json.is_some();
        match json.as_ref().and_then(|json| registry::ALL.iter().find_map(|cli| cli.head(json))) {
            Some(mut head) if head.session.is_some() => {
                // A log that was opened after its first message has copied that message.
                let opened = guess.and_then(|guess| guess.started);
                if !head.format.is_stream && head.started.is_some() && opened > head.started {
                    head.fork.get_or_insert_with(Fork::default).at = opened;
                }
                return Ok(Ok(head));
            }
            Some(head)
                if head.format.is_stream
                    || guess
                        .as_ref()
                        .is_none_or(|guess| !guess.format.is_stream && guess.started.is_none()) =>
            {
                guess = Some(head)
            }
            Some(_) => {}
            None if has_json => {
                let titles = registry::ALL.iter().map(|cli| cli.profile().title.into());
                why = format!("its JSON is not that of {}", either(titles));
            }
            None if matches!(record, Record::Oversized) => {
                why = format!("a line is longer than {}", describe(STREAM_LINE_BYTES));
            }
            None => why = "it is not JSON".into(),
        }
    }
    Ok(guess.ok_or(records.flaw.unwrap_or(why)))
}

/// Sorts `turn2` before `turn10`.
fn numbers_in_order(name: &str) -> Vec<(usize, Vec<u8>)> {
    let runs = name.as_bytes().chunk_by(|left, right| left.is_ascii_digit() == right.is_ascii_digit());
    runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { 0 }, run.to_vec())).collect()
}
