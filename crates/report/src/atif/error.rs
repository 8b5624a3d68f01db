//! Why a batch could not be exported.

use std::io;
use std::path::PathBuf;

use flow_bench_store::StoreError;

const NAMES_SHOWN: usize = 8;

#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error(transparent)]
    Unreadable(#[from] StoreError),
    #[error("there is no run named `{name}`")]
    UnknownRun { name: String, known: Vec<String> },
    #[error(
        "{batch}: the batch is incomplete: {} did not finish; finish it with `matrix` and the same --out, \
         or choose finished runs with --run",
        listed(.runs)
    )]
    Incomplete { batch: PathBuf, runs: Vec<String> },
    #[error("{0}: the batch has no runs; name one that `run` or `matrix` wrote")]
    NoRuns(PathBuf),
    #[error("{0}: is missing; copy the batch's whole folder. An imported batch has no transcripts to export")]
    Missing(PathBuf),
    #[error("{0}: does not agree with the batch's other files; copy the batch's whole folder again")]
    Inconsistent(PathBuf),
    #[error("{0}: exists already; choose another folder with --out")]
    Exists(PathBuf),
    #[error("{0}: cannot be written: {1}; check the folder's permissions and the free space")]
    Unwritable(PathBuf, io::Error),
}

fn listed(names: &[String]) -> String {
    let more = if names.len() > NAMES_SHOWN { " and more" } else { "" };
    names[..names.len().min(NAMES_SHOWN)].join(", ") + more
}
