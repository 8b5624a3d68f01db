//! A batch's folder, held by one coordinator at a time.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use flow_bench_base::text::{json_document, json_line};
use flow_bench_protocol::stored::batch::{
    BATCH_FILE, Batch, RESULTS_LOG, RUNS_FOLDER, SUITE_FOLDER, TRY_FILE,
};
use flow_bench_protocol::stored::record::RunRecord;
use flow_bench_protocol::stored::selection::GRADE_FILE;

use crate::error::StoreError;
use crate::{folder, log};

pub const RESULTS: &str = "results";
pub(crate) const LOCK_FILE: &str = ".lock";
/// Stands from the first run that a shared queue is given until the batch has left that queue.
const QUEUED_MARK: &str = ".queued";
const VALIDATION_LOG: &str = "validation.log";
const SUPERSEDED_FOLDER: &str = "superseded";

pub struct BatchFolder {
    pub path: PathBuf,
    _lock: File,
}

impl BatchFolder {
    /// Creates the folder if need be. One that holds anything but a batch is refused, so nothing is overwritten.
    pub fn claim(path: &Path) -> Result<Self, StoreError> {
        let unusable = |error| unusable(path, &error);
        fs::create_dir_all(path).map_err(unusable)?;
        let names = folder::entries(path)?;
        let is_foreign = |name: &String| !name.starts_with('.') && name != "lost+found";
        let is_ours = [BATCH_FILE, TRY_FILE].iter().any(|name| path.join(name).exists());
        if !is_ours && names.iter().any(is_foreign) {
            let cause = format!("it is not empty, and has no {BATCH_FILE}");
            return Err(StoreError::new(path, cause, "choose a new folder with --out"));
        }
        let lock = File::options().create(true).append(true).open(path.join(LOCK_FILE)).map_err(unusable)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path: path.into(), _lock: lock }),
            Err(TryLockError::WouldBlock) => {
                let cause = "another flow-bench is working on this batch";
                Err(StoreError::new(path, cause, "wait for it, or choose another --out"))
            }
            Err(TryLockError::Error(error)) => Err(unusable(error)),
        }
    }

    /// For a batch that is made in one go. Without `out` it gets a new folder under `./results`.
    pub fn claim_new(out: Option<&Path>, label: &str) -> Result<Self, StoreError> {
        match out {
            Some(out) if out.join(BATCH_FILE).exists() => {
                Err(StoreError::new(out, "it holds a batch already", "choose a new folder with --out"))
            }
            Some(out) => Self::claim(out),
            None => Self::claim(&new_path(label)?),
        }
    }

    /// Fills a new folder with all of another batch but its `batch.json`.
    pub fn copy_from(&self, stored: &Self) -> Result<(), StoreError> {
        let [from, to] = [stored, self].map(|folder| folder.path.canonicalize().unwrap_or_default());
        if to.starts_with(&from) {
            let cause = "it is inside the batch that it would be a copy of";
            return Err(StoreError::new(&self.path, cause, "choose another folder with --out"));
        }
        let is_copied =
            |name: &&String| !name.starts_with('.') && !matches!(name.as_str(), BATCH_FILE | "lost+found");
        folder::entries(&from)?.iter().filter(is_copied).try_for_each(|name| folder::copy(&from, name, &to))
    }

    pub fn save(&self, batch: &Batch) -> Result<(), StoreError> {
        folder::replace_durably(&self.path, BATCH_FILE, json_document(batch).as_bytes())
    }

    /// Writes a whole batch of runs that another tool made.
    pub fn save_imported(&self, batch: &Batch, records: &[RunRecord]) -> Result<(), StoreError> {
        for record in records {
            if let Some(grade) = record.skill_grade() {
                let run = folder::subfolder(&folder::subfolder(&self.path, RUNS_FOLDER)?, &record.name)?;
                folder::replace(&run, GRADE_FILE, &json_document(grade))?;
            }
        }
        let lines: String = records.iter().map(json_line).collect();
        folder::replace_durably(&self.path, RESULTS_LOG, lines.as_bytes())?;
        self.save(batch)
    }

    pub fn validation_log(&self) -> PathBuf {
        self.path.join(VALIDATION_LOG)
    }

    pub fn log_validation(&self, text: &str) -> Result<(), StoreError> {
        let path = self.validation_log();
        let unwritable = |error| StoreError::unwritable(&path, &error);
        let mut log = File::options().create(true).append(true).open(&path).map_err(unwritable)?;
        log.write_all(text.as_bytes()).map_err(unwritable)
    }

    /// Whether workers may have spent what this folder does not know of yet.
    pub fn has_queued_runs(&self) -> bool {
        self.path.join(QUEUED_MARK).exists()
    }

    pub fn set_queued_runs(&self, has_some: bool) -> Result<(), StoreError> {
        if has_some {
            folder::replace_durably(&self.path, QUEUED_MARK, b"")
        } else {
            folder::remove(&self.path, QUEUED_MARK)
        }
    }

    /// Makes room for a new lock, and deletes nothing: what the old one's runs left moves to `superseded/N/`.
    pub fn set_results_aside(&self) -> Result<(), StoreError> {
        let superseded = folder::subfolder(&self.path, SUPERSEDED_FOLDER)?;
        let number = folder::entries(&superseded)?.len() + 1;
        let target = folder::subfolder(&superseded, &number.to_string())?;
        for name in folder::entries(&self.path)? {
            let (from, to) = (self.path.join(&name), target.join(&name));
            let moved = match name.as_str() {
                LOCK_FILE | VALIDATION_LOG | SUPERSEDED_FOLDER | "lost+found" => continue,
                TRY_FILE | SUITE_FOLDER => continue,
                // The folder must never be without one, or it could not be claimed again.
                BATCH_FILE => fs::copy(&from, to).map(drop),
                _ => fs::rename(&from, to),
            };
            moved.map_err(|error| StoreError::unwritable(&from, &error))?;
        }
        Ok(())
    }
}

/// A folder under `./results` that no other batch has, even one begun in the same second.
fn new_path(label: &str) -> Result<PathBuf, StoreError> {
    let results = Path::new(RESULTS);
    let stem = format!("{}-{label}", jiff::Timestamp::now().strftime("%Y-%m-%d-%H%M%S"));
    fs::create_dir_all(results).map_err(|error| unusable(results, &error))?;
    let mut path = results.join(&stem);
    let mut twin = 1;
    while let Err(error) = fs::create_dir(&path) {
        if error.kind() != io::ErrorKind::AlreadyExists {
            return Err(unusable(results, &error));
        }
        twin += 1;
        path = results.join(format!("{stem}-{twin}"));
    }
    Ok(path)
}

/// The batches under `./results` that have runs, the newest first.
pub fn newest_first() -> Vec<(PathBuf, Batch)> {
    let mut batches = Vec::new();
    for name in folder::entries(Path::new(RESULTS)).unwrap_or_default() {
        let path = Path::new(RESULTS).join(name);
        if let Ok(batch) = log::read_batch(&path)
            && !batch.runs.is_empty()
        {
            batches.push((path, batch));
        }
    }
    batches.sort_by_key(|(_, batch)| batch.created);
    batches.reverse();
    batches
}

fn unusable(path: &Path, error: &io::Error) -> StoreError {
    StoreError::new(path, format!("cannot write there: {error}"), "choose another folder with --out")
}
