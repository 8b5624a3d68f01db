//! Writes a file for each run.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use flow_bench_base::text::json_document;
use flow_bench_protocol::stored::batch::Batch;
use flow_bench_protocol::stored::record::{RunRecord, SMOKE_TAG};
use flow_bench_store::log;
use flow_bench_verdict::stopping::Stopping;

use super::error::ExportError;
use super::run::Run;
use super::trajectory;

/// Writes `<run>.json` for each of `only_runs`, or for every run if it is empty, and returns the paths.
/// Nothing is written unless every run can be read and none of the files exists.
pub fn export(batch_dir: &Path, out_dir: &Path, only_runs: &[String]) -> Result<Vec<PathBuf>, ExportError> {
    let batch = log::read_batch(batch_dir)?;
    let records = finished_runs(batch_dir, &batch, only_runs)?;
    let path_of = |record: &RunRecord| out_dir.join(format!("{}.json", record.name));
    // Each run is read twice, so that only one is in memory at a time.
    for record in &records {
        Run::read(batch_dir, &batch, record)?;
        if path_of(record).symlink_metadata().is_ok() {
            return Err(ExportError::Exists(path_of(record)));
        }
    }
    fs::create_dir_all(out_dir).map_err(|error| ExportError::Unwritable(out_dir.into(), error))?;
    let write = |record| {
        let run = Run::read(batch_dir, &batch, record)?;
        let path = path_of(record);
        match write_new(&path, &json_document(&trajectory::of(&batch, &run))) {
            Ok(()) => Ok(path),
            Err(error) => Err(ExportError::Unwritable(path, error)),
        }
    };
    records.iter().map(write).collect()
}

fn finished_runs(dir: &Path, batch: &Batch, only_runs: &[String]) -> Result<Vec<RunRecord>, ExportError> {
    let planned = || batch.runs.iter().map(|run| &run.name);
    if let Some(name) = only_runs.iter().find(|name| planned().all(|known| known != *name)) {
        return Err(ExportError::UnknownRun { name: name.clone(), known: planned().cloned().collect() });
    }
    let is_chosen = |name: &String| only_runs.is_empty() || only_runs.contains(name);
    let mut unfinished: BTreeSet<&String> = planned().filter(|name| is_chosen(name)).collect();
    if only_runs.is_empty() && batch.looks.is_some() {
        for saved in Stopping::of(&flow_bench_store::dataset::read(dir)?).saved {
            unfinished.remove(&saved.name);
        }
    }
    let mut records = log::read_records(dir)?;
    records.retain(|record| {
        record.outcome.is_final()
            && record.tag.as_deref() != Some(SMOKE_TAG)
            && unfinished.remove(&record.name)
    });
    if !unfinished.is_empty() {
        Err(ExportError::Incomplete { batch: dir.into(), runs: unfinished.into_iter().cloned().collect() })
    } else if records.is_empty() {
        Err(ExportError::NoRuns(dir.into()))
    } else {
        Ok(records)
    }
}

/// A file that could not be written whole is removed, since it would block the next try.
fn write_new(path: &Path, text: &str) -> std::io::Result<()> {
    File::create_new(path)?.write_all(text.as_bytes()).inspect_err(|_| drop(fs::remove_file(path)))
}
