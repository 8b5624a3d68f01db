//! A run's responses, kept so that they can be served again.

use serde::{Deserialize, Serialize};

use crate::stored::run_files::{EXCHANGES_FILE, LEDGER_FILE};

/// One line of the journal of a run that has not ended for good. Only workers read the entries.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JournalLine {
    /// The attempt that wrote it.
    pub lease: String,
    pub entry: serde_json::Value,
}

pub const RECORDING_FILE: &str = "recording.jsonl";
/// What a run of release 1 or 2 is replayed from, since it has no recording.
pub const EARLIER_RECORDING_FILES: [&str; 2] = [LEDGER_FILE, EXCHANGES_FILE];
