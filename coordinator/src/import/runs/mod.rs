//! Makes a batch of a table of runs: CSV, a JSON array, JSON Lines, or a folder of JSON files.

mod batch;
mod cells;
mod csv;
mod fields;
mod json;
mod table;

use std::path::Path;

use flow_bench_protocol::batch::Batch;
use flow_bench_protocol::record::RunRecord;

pub use self::fields::Choices;
use self::table::{MOST_BYTES, Table};
use crate::failure::Result;
use crate::files;

pub fn read(source: &Path, choices: &Choices) -> Result<(Batch, Vec<RunRecord>)> {
    let table = if source.is_dir() { json::read_folder(source)? } else { read_file(source, choices)? };
    batch::of(source, &table, choices)
}

fn read_file(path: &Path, choices: &Choices) -> Result<Table> {
    let text = files::decode(path, &files::read_bytes(path, MOST_BYTES)?)?;
    let is_json = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("csv" | "tsv") => false,
        Some("json" | "jsonl" | "ndjson") => true,
        _ => text.trim_start().starts_with(['[', '{']),
    };
    if is_json {
        let mut table = Table::default();
        json::add_rows(&mut table, path, &text)?;
        Ok(table)
    } else {
        csv::read(path, &text, [choices.their_name("config"), choices.their_name("task")])
    }
}
