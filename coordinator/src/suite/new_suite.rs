//! A new suite's folder. It is written beside its place and then moved there, so that a failure leaves nothing.

use std::path::{Path, PathBuf};
use std::{fs, io};

use flow_bench_agents::cli::registry;
use flow_bench_base::bundle::Bundle;
use flow_bench_protocol::stored::config::OwnerKind;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::failure::{Failure, Result};

pub const CONFIGS: &str = "configs.json";

pub struct NewSuite {
    /// Where to write it.
    pub staged: PathBuf,
    folder: PathBuf,
    _scratch: TempDir,
}

impl NewSuite {
    pub fn begin(folder: &Path) -> Result<Self> {
        require_empty(folder)?;
        let begin = || {
            let place = std::path::absolute(folder)?;
            let beside = if place.exists() { &place } else { place.parent().unwrap_or(&place) };
            fs::create_dir_all(beside)?;
            tempfile::Builder::new().prefix(".flow-bench-new-").tempdir_in(beside)
        };
        let scratch = begin().map_err(|error| cannot_write(folder, &error))?;
        Ok(Self { staged: scratch.path().join("suite"), folder: folder.into(), _scratch: scratch })
    }

    pub fn finish(self) -> Result<()> {
        self.move_in().map_err(|error| cannot_write(&self.folder, &error))
    }

    fn move_in(&self) -> io::Result<()> {
        if !self.folder.exists() {
            return fs::rename(&self.staged, &self.folder);
        }
        // A shell may be in the empty folder, so that stays. The file that makes it a suite comes last.
        let mut entries = fs::read_dir(&self.staged)?.collect::<io::Result<Vec<_>>>()?;
        entries.sort_by_key(|entry| entry.file_name() == CONFIGS);
        entries.iter().try_for_each(|entry| fs::rename(entry.path(), self.folder.join(entry.file_name())))
    }
}

/// What the `configs.json` of a suite of so many tasks begins with.
pub fn first_configs(tasks: usize, owner: OwnerKind) -> Value {
    // More tasks beat more repeats.
    let reps = if tasks == 1 { 3 } else { 1 };
    json!({
        "model": registry::DEFAULT_MODEL,
        "owner": owner,
        "permissions": "all",
        "caps": { "driver_turns": 30, "max_turns": 200, "wall_minutes": 60, "usd": 10 },
        "budget_usd": 50,
        "packs": {},
        "configs": { "bare": { "reps": reps, "steps": ["{task}"] } },
    })
}

pub fn require_empty(folder: &Path) -> Result<()> {
    if folder.is_file() || fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(
            Failure::at(folder, "it is not empty, and nothing is overwritten").hint("name a new folder")
        );
    }
    Ok(())
}

pub fn write(files: &Bundle, folder: &Path) -> Result<()> {
    files.write_to(folder).map_err(|error| cannot_write(folder, &error))
}

fn cannot_write(folder: &Path, error: &io::Error) -> Failure {
    Failure::at(folder, format!("cannot write there: {error}"))
}
