//! The runs that a batch which may stop early has no need of.

use std::collections::HashSet;
use std::path::Path;

use flow_bench_protocol::batch::{Batch, PlannedRun};

use crate::failure::Result;

pub fn saved(folder: &Path, batch: &Batch) -> Result<Vec<PlannedRun>> {
    if batch.looks.is_none() {
        return Ok(Vec::new());
    }
    Ok(flow_bench_report::next_wave(folder)?.saved)
}

/// Those of `runs` that are not saved.
pub fn needed(folder: &Path, batch: &Batch, runs: &[PlannedRun]) -> Result<Vec<PlannedRun>> {
    let saved: HashSet<String> = saved(folder, batch)?.into_iter().map(|run| run.name).collect();
    Ok(runs.iter().filter(|run| !saved.contains(&run.name)).cloned().collect())
}
