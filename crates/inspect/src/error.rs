//! Why transcripts could not be inspected.

use std::io;
use std::path::{Path, PathBuf};

use flow_bench_base::text::printable;

#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}; {fix}", printable(&self.file.to_string_lossy()))]
pub struct InspectError {
    file: PathBuf,
    cause: String,
    fix: String,
}

impl InspectError {
    pub(crate) fn new(file: &Path, cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { file: file.to_owned(), cause: cause.into(), fix: fix.into() }
    }

    pub(crate) fn unreadable(file: &Path, error: &io::Error) -> Self {
        Self::new(file, format!("cannot be read: {error}"), "check the path and its permissions")
    }
}
