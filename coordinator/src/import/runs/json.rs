//! A table from JSON: objects, or arrays of them, one after another.

use std::fs;
use std::path::Path;

use flow_bench_protocol::limits::describe;
use serde_json::{Deserializer, Map, Value};

use super::table::{MOST_BYTES, Row, Table};
use crate::failure::{Failure, Result};
use crate::files;

/// A deeper or longer name is no field that a person would choose.
const LONGEST_FIELD: usize = 200;

/// The files directly in it that end in `.json` or `.jsonl`, by name.
pub fn read_folder(folder: &Path) -> Result<Table> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder).map_err(|error| Failure::at(folder, error))? {
        let entry = entry.map_err(|error| Failure::at(folder, error))?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        if !name.starts_with('.') && (name.ends_with(".json") || name.ends_with(".jsonl")) {
            paths.push(entry.path());
        }
    }
    if paths.is_empty() {
        return Err(Failure::at(folder, "it holds no .json file")
            .hint("name the table itself, or the folder of runs"));
    }
    paths.sort();
    let mut table = Table::default();
    let mut size = 0;
    for path in paths {
        let bytes = files::read_bytes(&path, MOST_BYTES)?;
        size += bytes.len();
        if size > MOST_BYTES {
            return Err(Failure::at(
                folder,
                format!("its files are larger than the limit of {}", describe(MOST_BYTES)),
            ));
        }
        let text = files::decode(&path, &bytes)?;
        if text.trim().is_empty() {
            return Err(Failure::at(&path, "it is empty").hint("restore it, or remove it from the folder"));
        }
        add_rows(&mut table, &path, &text)?;
    }
    Ok(table)
}

pub fn add_rows(table: &mut Table, path: &Path, text: &str) -> Result<()> {
    let mut documents = Deserializer::from_str(text).into_iter::<Value>();
    let mut line = 1;
    let mut counted = 0;
    loop {
        let start = text.len() - text[documents.byte_offset()..].trim_start().len();
        line += text[counted..start].matches('\n').count();
        counted = start;
        let Some(document) = documents.next() else { return Ok(()) };
        match document
            .map_err(|error| Failure::at(path, error).hint("save it as plain JSON, or as JSON Lines"))?
        {
            Value::Array(items) => {
                for (number, item) in (1..).zip(items) {
                    add_row(table, format!("{}, row {number}", path.display()), item)?;
                }
            }
            item => add_row(table, format!("{}:{line}", path.display()), item)?,
        }
    }
}

fn add_row(table: &mut Table, place: String, item: Value) -> Result<()> {
    let Value::Object(fields) = item else {
        return Err(Failure::input(format!("{place}: this is not an object"))
            .hint("give each run as an object with named fields"));
    };
    let mut row = Row::new(place);
    add_cells(table, &mut row, "", fields);
    table.rows.push(row);
    Ok(())
}

/// The field `b` of an object under `a` is named `a.b`.
fn add_cells(table: &mut Table, row: &mut Row, prefix: &str, fields: Map<String, Value>) {
    for (key, value) in fields {
        let name = format!("{prefix}{key}");
        let text = match value {
            Value::Object(inner) if name.len() < LONGEST_FIELD => {
                add_cells(table, row, &format!("{name}."), inner);
                continue;
            }
            Value::Null => String::new(),
            Value::String(text) => text,
            other => other.to_string(),
        };
        row.set(table.fields.insert_full(name).0, &text);
    }
}
