//! Why a batch could not be read or written.

use std::io;
use std::path::{Path, PathBuf};

use flow_bench_base::text::{clip, printable};

const LONGEST_CAUSE: usize = 400;

/// Displays as `file:line: cause; fix`.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}; {fix}", self.place())]
pub struct StoreError {
    pub file: PathBuf,
    /// From 1.
    pub line: Option<usize>,
    pub cause: String,
    pub fix: &'static str,
}

impl StoreError {
    /// The cause may quote the file, so it is made safe for a terminal.
    pub fn new(file: &Path, cause: impl AsRef<str>, fix: &'static str) -> Self {
        let cause = printable(&clip(cause.as_ref(), LONGEST_CAUSE));
        Self { file: file.to_owned(), line: None, cause, fix }
    }

    pub fn unreadable(file: &Path, error: &io::Error) -> Self {
        Self::new(file, format!("cannot be read: {error}"), "check the path and its permissions")
    }

    pub fn unwritable(file: &Path, error: &io::Error) -> Self {
        let fix = "check the folder's permissions and the free space";
        Self::new(file, format!("cannot be written: {error}"), fix)
    }

    pub fn at_line(self, line: usize) -> Self {
        Self { line: Some(line), ..self }
    }

    fn place(&self) -> String {
        let file = printable(&self.file.to_string_lossy());
        self.line.map_or_else(|| file.clone(), |line| format!("{file}:{line}"))
    }
}
