//! Which of the files among some paths are transcripts.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use flow_bench_base::text::printable;

use crate::counts::{Counts, UnreadFile};
use crate::error::InspectError;
use crate::identify::{self, NoTranscript, Transcript, either, layouts};

/// A file with one of these among its endings, as in `a.jsonl.zst`, is a log unless it proves to be other JSON.
const LOG_ENDINGS: [&str; 3] = ["jsonl", "ndjson", "db"];
/// A file with one of these may be a transcript, and more often is not.
const OTHER_ENDINGS: [&str; 3] = ["json", "log", "zst"];
const SKIPPED_FOLDERS: [&str; 2] = [".git", "node_modules"];

pub fn transcripts(paths: &[PathBuf], counts: &mut Counts) -> Result<Vec<Transcript>, InspectError> {
    let mut search = Search { counts, found: Vec::new(), files: HashMap::new(), folders: HashMap::new() };
    for path in paths {
        search.named(path)?;
    }
    if paths.is_empty() {
        search.own_folders()?;
    }
    Ok(search.found)
}

/// Paths are canonical, so that what is reached twice counts once, and a circle of links ends.
struct Search<'a> {
    counts: &'a mut Counts,
    found: Vec<Transcript>,
    /// `Err` says why the file has no transcript.
    files: HashMap<PathBuf, Result<(), String>>,
    /// Whether the folder has any.
    folders: HashMap<PathBuf, bool>,
}

impl Search<'_> {
    /// A person seldom uses every CLI, so only finding nothing at all is an error.
    fn own_folders(&mut self) -> Result<(), InspectError> {
        let variable =
            |name: &str| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let home = std::env::home_dir().unwrap_or_default();
        let mut places = Vec::new();
        for stored in layouts().map(|files| &files.stored) {
            let folder = variable(stored.variable).unwrap_or_else(|| home.join(stored.usual_folder));
            places.extend(stored.paths.iter().map(|path| folder.join(path)));
        }
        for place in &places {
            if place.is_dir() {
                self.folder(place)?;
            } else if place.is_file() {
                let _ = self.file(place)?;
            }
        }
        if !self.found.is_empty() {
            return Ok(());
        }
        let places = either(
            places.iter().map(|place| place.strip_prefix(&home).unwrap_or(place).display().to_string()),
        );
        Err(no_transcript(&home, &format!("has no session log in {places}")))
    }

    fn named(&mut self, path: &Path) -> Result<(), InspectError> {
        let metadata = fs::metadata(path).map_err(|error| InspectError::unreadable(path, &error))?;
        if metadata.is_dir() {
            if self.folder(path)? {
                return Ok(());
            }
            let mut cause =
                "has no transcript among its .jsonl, .ndjson, .json, .log and .db files".to_owned();
            if let Some(UnreadFile { name, cause: why }) = self.counts.unread_files.last() {
                cause += &format!(" ({name}: {why})");
            }
            return Err(no_transcript(path, &cause));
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

    /// Whether the folder has any transcript.
    fn folder(&mut self, folder: &Path) -> Result<bool, InspectError> {
        let unreadable = |error| InspectError::unreadable(folder, &error);
        let canonical = folder.canonicalize().map_err(unreadable)?;
        if let Some(&has_any) = self.folders.get(&canonical) {
            return Ok(has_any);
        }
        self.folders.insert(canonical.clone(), false);
        let listing = fs::read_dir(folder).and_then(|entries| entries.collect::<Result<Vec<_>, _>>());
        let mut entries = listing.map_err(unreadable)?;
        entries.sort_by_cached_key(|entry| numbers_in_order(&entry.file_name().to_string_lossy()));
        let mut has_any = false;
        for entry in entries {
            let path = entry.path();
            if entry.file_type().is_ok_and(|kind| kind.is_dir() || (kind.is_symlink() && path.is_dir())) {
                if !SKIPPED_FOLDERS.iter().any(|name| entry.file_name() == *name) {
                    has_any |= self.folder(&path)?;
                }
            } else if may_be_a_transcript(&path) {
                if path.is_file() {
                    has_any |= self.file(&path)?.is_ok();
                } else {
                    self.skip(
                        &path,
                        NoTranscript::Unreadable("it is a broken link, or no regular file".into()),
                    );
                }
            }
        }
        self.folders.insert(canonical, has_any);
        Ok(has_any)
    }

    fn file(&mut self, path: &Path) -> Result<Result<(), String>, InspectError> {
        let canonical = path.canonicalize().map_err(|error| InspectError::unreadable(path, &error))?;
        if let Some(known) = self.files.get(&canonical) {
            return Ok(known.clone());
        }
        let contents = identify::contents(&canonical)?;
        let outcome = match &contents.refusal {
            Some(NoTranscript::OtherKind(why) | NoTranscript::Unreadable(why))
                if contents.transcripts.is_empty() =>
            {
                Err(why.clone())
            }
            _ => Ok(()),
        };
        self.found.extend(contents.transcripts);
        if let Some(refusal) = contents.refusal {
            self.skip(path, refusal);
        }
        self.files.insert(canonical, outcome.clone());
        Ok(outcome)
    }

    fn skip(&mut self, path: &Path, refusal: NoTranscript) {
        match refusal {
            NoTranscript::Unreadable(cause) if has_ending(path, &LOG_ENDINGS) => {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                self.counts.unread_files.push(UnreadFile { name: printable(&name), cause });
            }
            NoTranscript::Unreadable(_) | NoTranscript::OtherKind(_) => self.counts.other_files += 1,
        }
    }
}

fn no_transcript(path: &Path, cause: &str) -> InspectError {
    let commands = layouts().flat_map(|files| files.commands).map(|command| format!("`{command}`"));
    InspectError::new(path, cause, format!("name a session log, or the saved output of {}", either(commands)))
}

fn may_be_a_transcript(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    // macOS leaves a `._NAME` beside each file that it copies to another file system.
    let is_a_sidecar = name.starts_with("._")
        || layouts().flat_map(|files| files.sidecars).any(|ending| name.ends_with(ending));
    !is_a_sidecar && (has_ending(path, &LOG_ENDINGS) || has_ending(path, &OTHER_ENDINGS))
}

fn has_ending(path: &Path, endings: &[&str]) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.split('.').skip(1).any(|part| endings.iter().any(|ending| part.eq_ignore_ascii_case(ending)))
}

/// Sorts `turn2` before `turn10`.
fn numbers_in_order(name: &str) -> Vec<(usize, Vec<u8>)> {
    let runs = name.as_bytes().chunk_by(|left, right| left.is_ascii_digit() == right.is_ascii_digit());
    runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { 0 }, run.to_vec())).collect()
}
