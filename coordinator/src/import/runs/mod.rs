//! Makes a batch of a table of runs: CSV, JSON, JSON Lines, or folders of JSON files.

mod baseline;
mod batch;
mod cells;
mod csv;
mod fields;
mod folder;
mod json;
mod layout;
mod scale;
mod table;
#[cfg(test)]
mod tests;

use std::path::Path;

use flow_bench_protocol::stored::batch::Batch;
use flow_bench_protocol::stored::record::RunRecord;

pub use self::fields::Choices;
use self::table::{MOST_BYTES, Table};
use crate::failure::Result;
use crate::files;

/// `notes` is told what the user did not choose and should know, such as a file that was passed over.
pub fn read(source: &Path, choices: &Choices, notes: &mut Vec<String>) -> Result<(Batch, Vec<RunRecord>)> {
    choices.check()?;
    let table = if source.is_dir() {
        folder::entries(source, choices, notes)?.into_iter().collect()
    } else {
        read_file(source, choices)?
    };
    batch::of(source, &table, choices, notes)
}

fn read_file(path: &Path, choices: &Choices) -> Result<Table> {
    let text = files::decode(path, &files::read_bytes(path, MOST_BYTES)?)?;
    let is_json = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("csv" | "tsv") => false,
        Some("json" | "jsonl" | "ndjson") => true,
        _ => text.trim_start().starts_with(['[', '{']),
    };
    if is_json {
        Ok(json::entries(path, &text, choices)?.into_iter().collect())
    } else {
        csv::read(path, &text, choices)
    }
}
