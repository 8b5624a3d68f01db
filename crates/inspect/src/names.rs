//! The names of stages, skills and models. A long log has too many requests for each to own its strings.

use std::ops::Index;

use indexmap::IndexSet;

/// The stage of whatever the transcript counts and does not place.
pub const UNATTRIBUTED: &str = "unattributed";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Name(usize);

#[derive(Default)]
pub struct NameTable(IndexSet<String>);

impl NameTable {
    pub fn intern(&mut self, name: &str) -> Name {
        Name(self.0.get_index_of(name).unwrap_or_else(|| self.0.insert_full(name.into()).0))
    }
}

impl Index<Name> for NameTable {
    type Output = str;

    fn index(&self, name: Name) -> &str {
        &self.0[name.0]
    }
}
