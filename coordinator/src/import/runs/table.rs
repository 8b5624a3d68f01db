//! Rows of text under named fields, whatever file they came from.

use std::collections::HashMap;

use indexmap::IndexSet;

/// Of the file, or of a folder's files together.
pub const MOST_BYTES: usize = 64 << 20;

#[derive(Default)]
pub struct Table {
    pub fields: IndexSet<String>,
    /// The fields that head more than one column.
    pub repeated_fields: Vec<String>,
    pub rows: Vec<Row>,
}

/// An object of a JSON file. Of two cells with the same field, the later counts.
#[derive(Clone)]
pub struct Entry {
    pub place: String,
    pub cells: Vec<(String, String)>,
}

impl FromIterator<Entry> for Table {
    fn from_iter<I: IntoIterator<Item = Entry>>(entries: I) -> Self {
        let mut table = Self::default();
        for Entry { place, cells } in entries {
            let mut row = Row::new(place);
            for (field, text) in cells {
                row.set(table.fields.insert_full(field).0, &text);
            }
            table.rows.push(row);
        }
        table
    }
}

pub struct Row {
    /// Such as `runs.csv:12`.
    pub place: String,
    /// By the field's index, without space around them.
    cells: HashMap<usize, String>,
}

impl Row {
    pub fn new(place: String) -> Self {
        Self { place, cells: HashMap::new() }
    }

    pub fn set(&mut self, field: usize, text: &str) {
        self.cells.insert(field, text.trim().to_owned());
    }

    /// Empty if the row lacks the field.
    pub fn cell(&self, field: usize) -> &str {
        self.cells.get(&field).map_or("", String::as_str)
    }
}

/// Spreadsheets and people change a heading's case, and what stands between its words.
pub fn is_same_name(ours: &str, theirs: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        name.chars().filter(|c| !matches!(c, ' ' | '_' | '-')).flat_map(char::to_lowercase)
    }
    letters(ours).eq(letters(theirs))
}
