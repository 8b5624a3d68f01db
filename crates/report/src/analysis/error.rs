//! Why batches could not be analysed as asked.

use flow_bench_store::StoreError;

#[derive(Debug, thiserror::Error)]
pub enum ReportError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("there is no config named `{name}`")]
    UnknownBaseline { name: String, known: Vec<String> },
    /// The cause and the fix.
    #[error("{0}")]
    Refused(String),
}
