//! Which files are transcripts, and which of them belong to one session.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use flow_bench_agents::log::Head;
use flow_bench_agents::registry;
use flow_bench_protocol::limits::{STREAM_LINE_BYTES, describe};
use indexmap::IndexMap;

use crate::counts::Counts;
use crate::error::InspectError;
use crate::records::{Record, Records};

/// Hooks and bookkeeping can come before the first record that gives a transcript away.
const RECORDS_TO_TELL: usize = 200;
const EXTENSIONS: [&str; 3] = [".jsonl", ".ndjson", ".json"];
/// Claude Code keeps one beside each subagent's log.
const SUBAGENT_NOTES: &str = ".meta.json";
const SKIPPED_FOLDERS: [&str; 2] = [".git", "node_modules"];

const NAME_A_TRANSCRIPT: &str = "name a session log, or the saved output of `claude -p --output-format stream-json \
    --verbose`, `codex exec --json`, `opencode run --format json` or `opencode export`";

pub struct Transcript {
    pub path: PathBuf,
    pub head: Head,
}

/// Within a session, the main thread's files come first, and then each subagent's as it started.
pub fn sessions(paths: &[PathBuf], counts: &mut Counts) -> Result<Vec<Vec<Transcript>>, InspectError> {
    let mut search = Search { counts, found: Vec::new(), known: HashMap::new() };
    for path in paths {
        search.named(path)?;
    }
    let mut sessions = by_session(search.found);
    for session in &mut sessions {
        let before = session.len();
        keep_one_account(session);
        counts.duplicate_files += before - session.len();
        session.sort_by_key(|transcript| transcript.head.parent.as_ref().map(|_| transcript.head.started));
        for file in &*session {
            *counts.transcripts.entry(file.head.format.name).or_default() += 1;
            counts.format_caveats.extend(file.head.format.caveat);
        }
    }
    counts.sessions = sessions.len();
    Ok(sessions)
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
            let cause = "has no transcript among its .jsonl, .ndjson and .json files";
            return self.folder(path)?.then_some(()).ok_or(InspectError::new(path, cause, NAME_A_TRANSCRIPT));
        } else if !metadata.is_file() {
            return Err(InspectError::new(path, "is not a regular file", "save it to a file, and name that"));
        }
        if let Err(why) = self.file(path)? {
            return Err(InspectError::new(path, format!("is not a transcript: {why}"), NAME_A_TRANSCRIPT));
        }
        let subagents = path.with_extension("").join("subagents");
        if subagents.is_dir() { self.folder(&subagents).map(drop) } else { Ok(()) }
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
                has_any |=
                    !SKIPPED_FOLDERS.iter().any(|name| entry.file_name() == *name) && self.folder(&path)?;
            } else if may_be_a_transcript(&path) {
                has_any |= self.file(&path)?.is_ok();
            }
        }
        Ok(has_any)
    }

    fn file(&mut self, path: &Path) -> Result<Result<(), String>, InspectError> {
        let canonical = path.canonicalize().map_err(|error| InspectError::unreadable(path, &error))?;
        if let Some(verdict) = self.known.get(&canonical) {
            return Ok(verdict.clone());
        }
        let verdict = head(path)?.map(|head| self.found.push(Transcript { path: canonical.clone(), head }));
        self.counts.other_files += usize::from(verdict.is_err());
        self.known.insert(canonical, verdict.clone());
        Ok(verdict)
    }
}

fn may_be_a_transcript(path: &Path) -> bool {
    let name = path.to_string_lossy();
    EXTENSIONS.iter().any(|extension| name.ends_with(extension))
        && !name.ends_with(SUBAGENT_NOTES)
        && path.is_file()
}

/// The inner `Err` says why the file is no transcript.
fn head(path: &Path) -> Result<Result<Head, String>, InspectError> {
    let mut records = Records::open(path)?;
    let (mut guess, mut why) = (None::<Head>, "it is empty".to_owned());
    let mut has_json = false;
    for _ in 0..RECORDS_TO_TELL {
        let Some(record) = records.next()? else { break };
        let json = record.text().and_then(|text| serde_json::from_str(text).ok());
        has_json |= json.is_some();
        match json.as_ref().and_then(|json| registry::ALL.iter().find_map(|cli| cli.head(json))) {
            Some(head) if head.session.is_some() => return Ok(Ok(head)),
            Some(head) if guess.is_none() || head.format.is_stream => guess = Some(head),
            Some(_) => {}
            None if has_json => why = "its JSON is not that of Claude Code, Codex or OpenCode".into(),
            None if matches!(record, Record::Oversized) => {
                why = format!("a line is longer than {}", describe(STREAM_LINE_BYTES));
            }
            None => why = "it is not JSON".into(),
        }
    }
    Ok(guess.ok_or(records.flaw.unwrap_or(why)))
}

fn by_session(transcripts: Vec<Transcript>) -> Vec<Vec<Transcript>> {
    let link = |file: &Transcript| file.head.session.clone().zip(file.head.parent.clone());
    let parents: HashMap<String, String> = transcripts.iter().filter_map(link).collect();
    let mut sessions: IndexMap<Result<String, PathBuf>, Vec<Transcript>> = IndexMap::new();
    for transcript in transcripts {
        let mut root = transcript.head.parent.as_ref().or(transcript.head.session.as_ref());
        let mut visited = HashSet::new();
        while let Some(parent) = root.and_then(|id| parents.get(id)).filter(|parent| visited.insert(*parent))
        {
            root = Some(parent);
        }
        sessions.entry(root.cloned().ok_or_else(|| transcript.path.clone())).or_default().push(transcript);
    }
    sessions.into_values().collect()
}

/// A session's log has all that its streams have. Without it, Claude's streams cover their subagents.
fn keep_one_account(session: &mut Vec<Transcript>) {
    if session.iter().any(|file| !file.head.format.is_stream && file.head.parent.is_none()) {
        session.retain(|file| !file.head.format.is_stream);
    } else if session.iter().any(|file| file.head.format.covers_subagents) {
        session.retain(|file| file.head.format.is_stream);
    }
}

/// Sorts `turn2` before `turn10`.
fn numbers_in_order(name: &str) -> Vec<(usize, Vec<u8>)> {
    let runs = name.as_bytes().chunk_by(|left, right| left.is_ascii_digit() == right.is_ascii_digit());
    runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { 0 }, run.to_vec())).collect()
}
