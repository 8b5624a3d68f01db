//! Which of a table's fields and rows are read.

use std::path::Path;

use flow_bench_base::text::clip;
use indexmap::{IndexMap, IndexSet};

use super::cells::is_same_value;
use super::table::{Entry, Row, Table, is_same_name};
use crate::failure::{Failure, Result};

/// In JSON, the key of the list that a run is in.
pub const KEY_FIELD: &str = "@key";
/// With a number from 1, the name of a folder on the way to a run's file.
pub const FOLDER_FIELD: &str = "@folder";
/// In a folder, the name of a run's file without its ending.
pub const FILE_FIELD: &str = "@file";
const MOST_LISTED: usize = 40;

/// What a field says of a run.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    Config,
    Task,
    Rep,
    Score,
    Usd,
    Wall,
}

impl Role {
    pub const ALL: [Self; 6] = [Self::Config, Self::Task, Self::Rep, Self::Score, Self::Usd, Self::Wall];

    /// Our name, and then those of skill-creator's and Harbor's results.
    fn names(self) -> &'static [&'static str] {
        match self {
            Self::Config => &["config", "configuration"],
            Self::Task => &["task", "eval_id", "task_name"],
            Self::Rep => &["rep", "run_number"],
            Self::Score => &[
                "score",
                "result.pass_rate",
                "summary.pass_rate",
                "pass_rate",
                "expectations.pass_rate",
                "assertion_results.pass_rate",
                "verifier_result.rewards.reward",
            ],
            Self::Usd => &["usd", "agent_result.cost_usd"],
            Self::Wall => {
                &["wall_s", "result.time_seconds", "total_duration_seconds", "timing.total_duration_seconds"]
            }
        }
    }

    pub fn name(self) -> &'static str {
        self.names()[0]
    }

    /// Whether it says which run this is, and not how the run went.
    pub fn is_a_name(self) -> bool {
        matches!(self, Self::Config | Self::Task | Self::Rep)
    }
}

/// What the user chose on the command line.
#[derive(Default)]
pub struct Choices {
    /// Our name for a field, and the table's.
    pub renamed: Vec<(String, String)>,
    /// A field of the table, and a value. A row must have one of the values given for each field.
    pub wanted: Vec<(String, String)>,
    pub baseline: Option<String>,
    /// The score that is full marks.
    pub out_of: Option<f64>,
}

impl Choices {
    pub fn check(&self) -> Result<()> {
        let names = Role::ALL.map(Role::name);
        match self.renamed.iter().find(|(ours, _)| !names.contains(&ours.as_str())) {
            Some((unknown, _)) => {
                Err(Failure::unknown("field", unknown, names).hint("write --field OURS=THEIRS"))
            }
            None => Ok(()),
        }
    }

    fn chosen(&self, role: Role) -> Option<&str> {
        self.renamed.iter().rfind(|(ours, _)| ours == role.name()).map(|(_, theirs)| theirs.as_str())
    }

    pub fn is_renamed(&self, role: Role) -> bool {
        self.chosen(role).is_some()
    }

    /// The names under which a role is looked for, in order.
    fn names(&self, role: Role) -> impl Iterator<Item = &str> {
        let usual = if self.is_renamed(role) { &[] } else { role.names() };
        self.chosen(role).into_iter().chain(usual.iter().copied())
    }

    pub fn is(&self, role: Role, field: &str) -> bool {
        self.names(role).any(|name| is_same_name(name, field))
    }

    pub fn has(&self, role: Role, entry: &Entry) -> bool {
        entry.cells.iter().any(|(field, _)| self.is(role, field))
    }

    pub fn bears_on_a_run(&self, entry: &Entry) -> bool {
        Role::ALL.into_iter().any(|role| self.has(role, entry))
    }

    pub fn names_a_run(&self, entry: &Entry) -> bool {
        self.has(Role::Config, entry) && self.has(Role::Task, entry)
    }

    /// Whether --field or --where names the field.
    pub fn uses(&self, field: &str) -> bool {
        self.renamed.iter().any(|(_, theirs)| is_same_name(theirs, field)) || self.selects_by(field)
    }

    /// Whether the runs in an object's list take this field from the object.
    pub fn passes_down(&self, field: &str) -> bool {
        self.selects_by(field) || Role::ALL.into_iter().any(|role| role.is_a_name() && self.is(role, field))
    }

    fn selects_by(&self, field: &str) -> bool {
        self.wanted.iter().any(|(theirs, _)| is_same_name(theirs, field))
    }
}

/// The indexes in the table of each role that it has. A row's value is in the first of them that it fills.
pub type Located = IndexMap<Role, Vec<usize>>;

pub fn locate(source: &Path, table: &Table, choices: &Choices) -> Result<Located> {
    let mut found = Located::new();
    for role in Role::ALL {
        let mut indexes = Vec::new();
        for name in choices.names(role) {
            indexes.extend(index_of(source, table, name)?);
            // A blank under our own name is unknown, whatever another field says.
            if name == role.name() && !indexes.is_empty() {
                break;
            }
        }
        if !indexes.is_empty() {
            found.insert(role, indexes);
        } else if matches!(role, Role::Config | Role::Task) || choices.is_renamed(role) {
            return Err(lacks(source, table, choices.chosen(role).unwrap_or(role.name()))
                .hint(format!("name the right one with --field {}=THEIRS", role.name())));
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
