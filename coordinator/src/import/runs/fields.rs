//! Which of a table's fields and rows are read.

use std::path::Path;

use flow_bench_protocol::text::clip;
use indexmap::{IndexMap, IndexSet};

use super::cells::is_same_value;
use super::table::{Row, Table, is_same_name};
use crate::failure::{Failure, Result};

const NAMES: [&str; 6] = ["config", "task", "rep", "score", "usd", "wall_s"];
const MOST_LISTED: usize = 40;

/// What the user chose on the command line.
pub struct Choices {
    /// Our name for a field, and the table's.
    pub renamed: Vec<(String, String)>,
    /// A field of the table, and a value. A row must have one of the values given for each field.
    pub wanted: Vec<(String, String)>,
    pub baseline: Option<String>,
}

impl Choices {
    pub fn their_name<'a>(&'a self, ours: &'a str) -> &'a str {
        self.renamed.iter().rfind(|(name, _)| name == ours).map_or(ours, |(_, theirs)| theirs)
    }
}

/// The index in the table of each field that it has, by our name.
pub fn locate(source: &Path, table: &Table, choices: &Choices) -> Result<IndexMap<&'static str, usize>> {
    if let Some((unknown, _)) = choices.renamed.iter().find(|(ours, _)| !NAMES.contains(&ours.as_str())) {
        return Err(Failure::unknown("field", unknown, NAMES).hint("write --field OURS=THEIRS"));
    }
    let mut found = IndexMap::new();
    for ours in NAMES {
        let theirs = choices.their_name(ours);
        let is_required =
            matches!(ours, "config" | "task") || choices.renamed.iter().any(|(name, _)| name == ours);
        match index_of(source, table, theirs)? {
            Some(index) => {
                found.insert(ours, index);
            }
            None if is_required => {
                return Err(lacks(source, table, theirs)
                    .hint(format!("name the right one with --field {ours}=THEIRS")));
            }
            None => {}
        }
    }
    Ok(found)
}

pub fn select<'a>(source: &Path, table: &'a Table, choices: &Choices) -> Result<Vec<&'a Row>> {
    let mut wanted = IndexMap::<usize, Vec<&str>>::new();
    for (field, value) in &choices.wanted {
        let index = index_of(source, table, field)?
            .ok_or_else(|| lacks(source, table, field).hint("correct --where"))?;
        // A value that no row has is a slip, even if another value of the same field matches.
        if !table.rows.iter().any(|row| is_same_value(row.cell(index), value)) {
            let values: IndexSet<_> = table.rows.iter().map(|row| row.cell(index)).collect();
            return Err(Failure::at(source, format!("no row has {field}={value}"))
                .hint(format!("its values are {}", listed(values))));
        }
        wanted.entry(index).or_default().push(value);
    }
    let is_wanted = |row: &&Row| {
        wanted.iter().all(|(&index, values)| values.iter().any(|value| is_same_value(row.cell(index), value)))
    };
    let rows: Vec<_> = table.rows.iter().filter(is_wanted).collect();
    if rows.is_empty() {
        let cause = if table.rows.is_empty() { "it has no runs" } else { "no row meets every --where" };
        return Err(Failure::at(source, cause));
    }
    Ok(rows)
}

fn index_of(source: &Path, table: &Table, name: &str) -> Result<Option<usize>> {
    let alike: Vec<_> =
        table.fields.iter().enumerate().filter(|(_, field)| is_same_name(field, name)).collect();
    if alike.len() > 1 || table.repeated_fields.iter().any(|field| is_same_name(field, name)) {
        return Err(
            Failure::at(source, format!("it has more than one field `{name}`")).hint("rename all but one")
        );
    }
    Ok(alike.first().map(|&(index, _)| index))
}

fn lacks(source: &Path, table: &Table, name: &str) -> Failure {
    if table.fields.is_empty() {
        return Failure::at(source, "it has no runs");
    }
    let found = listed(table.fields.iter().map(String::as_str));
    Failure::at(source, format!("it has no field `{name}`; its fields are {found}"))
}

fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut names: Vec<_> =
        names.into_iter().take(MOST_LISTED + 1).map(|name| format!("`{}`", clip(name, 60))).collect();
    if names.len() > MOST_LISTED {
        names[MOST_LISTED] = "and more".into();
    }
    names.join(", ")
}
