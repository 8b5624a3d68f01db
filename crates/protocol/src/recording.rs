//! A run's responses, kept so that they can be served again.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::bundle::Bundle;
use crate::ledger::{Exchange, LedgerLine};

/// One line of the journal of a run that has not ended for good. Only workers read the entries.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JournalLine {
    /// The attempt that wrote it.
    pub lease: String,
    pub entry: serde_json::Value,
}

pub const RECORDING_FILES: [&str; 2] = ["ledger.jsonl", "exchanges.jsonl"];

/// The requests and responses among a run's files.
pub fn recorded(files: &Bundle) -> (Vec<LedgerLine>, Vec<Exchange>) {
    fn lines<T: DeserializeOwned>(text: Option<String>) -> Vec<T> {
        text.unwrap_or_default().lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }
    let [ledger, exchanges] = RECORDING_FILES.map(|name| files.text(name));
    (lines(ledger), lines(exchanges))
}
