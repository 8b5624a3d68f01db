//! A batch's folder, held by one coordinator at a time.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use flow_bench_protocol::batch::{BATCH_FILE, Batch};
use flow_bench_protocol::text::json_document;

use crate::failure::{Failure, Result};
use crate::files;

const RESULTS: &str = "results";
const LOCK_FILE: &str = ".lock";
const VALIDATION_LOG: &str = "validation.log";

pub struct BatchFolder {
    pub path: PathBuf,
    _lock: File,
}

impl BatchFolder {
    /// Creates the folder if need be. One that holds anything but a batch is refused, so nothing is overwritten.
    pub fn claim(path: &Path) -> Result<Self> {
        let unwritable = |error: io::Error| {
            Failure::at(path, format!("cannot write there: {error}")).hint("choose another folder with --out")
        };
        fs::create_dir_all(path).map_err(unwritable)?;
        let is_ours = |entry: &fs::DirEntry| {
            entry.file_name().to_string_lossy().starts_with('.') || entry.file_name() == "lost+found"
        };
        if !path.join(BATCH_FILE).exists()
            && fs::read_dir(path).map_err(unwritable)?.flatten().any(|entry| !is_ours(&entry))
        {
            return Err(Failure::at(path, format!("it is not empty, and has no {BATCH_FILE}"))
                .hint("choose a new folder with --out"));
        }
        let lock =
            File::options().create(true).append(true).open(path.join(LOCK_FILE)).map_err(unwritable)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path: path.into(), _lock: lock }),
            Err(TryLockError::WouldBlock) => {
                Err(Failure::at(path, "another flow-bench is working on this batch")
                    .hint("wait for it, or choose another --out"))
            }
            Err(TryLockError::Error(error)) => Err(unwritable(error)),
        }
    }

    pub fn save(&self, batch: &Batch) -> Result<()> {
        let path = self.path.join(BATCH_FILE);
        files::replace(&path, json_document(batch).as_bytes())
            .map_err(|error| Failure::at(&path, format!("cannot write it: {error}")))
    }

    pub fn log_validation(&self, text: &str) -> Result<()> {
        let path = self.path.join(VALIDATION_LOG);
        let appended = File::options()
            .create(true)
            .append(true)
            .open(&path)
            .and_then(|mut log| log.write_all(text.as_bytes()));
        appended.map_err(|error| Failure::at(&path, format!("cannot write it: {error}")))
    }
}

/// A folder under `./results` that no other batch has, even one begun in the same second.
pub fn new_path(label: &str) -> Result<PathBuf> {
    let stem = format!("{}-{label}", jiff::Timestamp::now().strftime("%Y-%m-%d-%H%M%S"));
    let unwritable = |error| {
        Failure::at(Path::new(RESULTS), format!("cannot write there: {error}"))
            .hint("choose another folder with --out")
    };
    fs::create_dir_all(RESULTS).map_err(unwritable)?;
    let mut path = Path::new(RESULTS).join(&stem);
    for twin in 2.. {
        match fs::create_dir(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                path = Path::new(RESULTS).join(format!("{stem}-{twin}"))
            }
            Err(error) => return Err(unwritable(error)),
            Ok(()) => break,
        }
    }
    Ok(path)
}

/// The batch under `./results` that was begun last, of those that have runs.
pub fn latest() -> Result<PathBuf> {
    let folders = fs::read_dir(RESULTS).into_iter().flatten().flatten().map(|entry| entry.path());
    let batches = folders.filter_map(|path| {
        Some((
            flow_bench_store::log::read_batch(&path).ok().filter(|batch| !batch.runs.is_empty())?.created,
            path,
        ))
    });
    let newest = batches.max().map(|(_, path)| path);
    newest.ok_or_else(|| {
        Failure::input("there is no batch under ./results")
            .hint("name its folder, or make one with `flow-bench demo`")
    })
}
