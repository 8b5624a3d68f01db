//! A table from CSV, as spreadsheets and people save it.

use std::path::Path;

use csv::{Reader, ReaderBuilder, StringRecord, Trim};

use super::fields::{Choices, Role};
use super::table::{Row, Table};
use crate::failure::{Failure, Result};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// The fields by which the header is recognised.
const REQUIRED: [Role; 2] = [Role::Config, Role::Task];
/// Titles and comments may stand above the header.
const MOST_ROWS_ABOVE: usize = 50;

pub fn read(path: &Path, text: &str, choices: &Choices) -> Result<Table> {
    let Some((separator, above, header)) = find_header(text, choices) else {
        return Err(Failure::at(path, "it is empty").hint("name a table with a row for each run"));
    };
    let mut table = Table::default();
    let mut columns = Vec::new();
    for name in &header {
        let (index, is_new) = table.fields.insert_full(name.to_owned());
        if !is_new {
            table.repeated_fields.push(name.to_owned());
        }
        columns.push(index);
    }
    if required_fields(&header, choices) < REQUIRED.len() {
        // The caller names the field that is missing.
        return Ok(table);
    }

    let named = header
        .iter()
        .collect::<Vec<_>>()
        .iter()
        .rposition(|name| !name.is_empty())
        .map_or(0, |last| last + 1);
    for record in reader(text, separator).into_records().skip(above + 1) {
        let record = record.map_err(|error| Failure::at(path, error))?;
        let is_comment = record[0].starts_with('#') && record.iter().skip(1).all(str::is_empty);
        if is_comment || record == header || record.iter().all(str::is_empty) {
            continue;
        }
        let place = format!("{}:{}", path.display(), first_line(&record, text));
        if record.len() < named || record.iter().skip(header.len()).any(|cell| !cell.is_empty()) {
            let cause = format!("{place}: this row has {} cells, and the header has {named}", record.len());
            return Err(Failure::input(cause)
                .hint("give it a cell for each field, and quote a cell that holds the separator"));
        }
        let mut row = Row::new(place);
        for (&column, cell) in columns.iter().zip(&record) {
            row.set(column, cell);
        }
        table.rows.push(row);
    }
    Ok(table)
}

fn reader(text: &str, separator: u8) -> Reader<&[u8]> {
    ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .trim(Trim::All)
        .from_reader(text.as_bytes())
}

fn required_fields(record: &StringRecord, choices: &Choices) -> usize {
    REQUIRED.into_iter().filter(|&role| record.iter().any(|cell| choices.is(role, cell))).count()
}

/// The separator, the number of rows above the header, and the header. That is the first row with the required
/// fields, or else the first of those with the most cells.
fn find_header(text: &str, choices: &Choices) -> Option<(u8, usize, StringRecord)> {
    let mut best = None;
    let mut best_fit = (0, 0);
    for separator in SEPARATORS {
        for (above, record) in
            reader(text, separator).into_records().take(MOST_ROWS_ABOVE).flatten().enumerate()
        {
            let found = required_fields(&record, choices);
            if found == REQUIRED.len() {
                return Some((separator, above, record));
            }
            let fit = (found, record.iter().filter(|cell| !cell.is_empty()).count());
            if fit > best_fit {
                best_fit = fit;
                best = Some((separator, above, record));
            }
        }
    }
    best
}

/// A record's position is that of the blank lines before it.
fn first_line(record: &StringRecord, text: &str) -> u64 {
    let Some(position) = record.position() else { return 0 };
    let blank_lines = text.as_bytes()[position.byte() as usize..].iter().take_while(|&&byte| byte == b'\n');
    position.line() + blank_lines.count() as u64
}
