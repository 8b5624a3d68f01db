//! A run that has not ended, as another process sees it. Nothing here writes.

use std::fs::TryLockError;
use std::path::Path;

use flow_bench_protocol::stored::batch::RUNS_FOLDER;
use flow_bench_protocol::stored::ledger::LedgerLine;

use crate::claim::LOCK_FILE;
use crate::error::StoreError;
use crate::journal::Journals;
use crate::run_key::RunKey;
use crate::{folder, log};

/// Whether a coordinator is at work on the batch, and the run is either going on or yet to come.
pub fn is_expected(dir: &Path, run: &str) -> Result<bool, StoreError> {
    let Some(lock) = folder::open(dir, &[LOCK_FILE])? else { return Ok(false) };
    if !matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)) {
        return Ok(false);
    }
    let has_begun = log::read_open_leases(dir)?.iter().any(|lease| lease.run == run);
    Ok(has_begun || folder::locate(dir, &[RUNS_FOLDER, run])?.is_none())
}

/// A run's recorded responses, which only a live run has.
pub fn journal(dir: &Path, run: &str) -> Result<Option<Vec<u8>>, StoreError> {
    Journals::new(dir).read(&RunKey::counted(run))
}

pub fn requests(dir: &Path, run: &str) -> Result<Vec<LedgerLine>, StoreError> {
    let spend = Journals::new(dir).spend()?.into_iter();
    Ok(spend.filter(|line| line.run == run).map(|line| line.request).collect())
}
