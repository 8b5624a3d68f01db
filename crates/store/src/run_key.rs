//! Names a run among a batch's folders.

use std::fmt;

use flow_bench_protocol::stored::batch::RUNS_FOLDER;

pub(crate) const SMOKE_FOLDER: &str = "smoke";

/// A smoke run may have the name of one that counts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RunKey {
    pub name: String,
    pub is_smoke: bool,
}

impl RunKey {
    pub fn counted(name: &str) -> Self {
        Self { name: name.into(), is_smoke: false }
    }

    pub fn smoke(name: &str) -> Self {
        Self { name: name.into(), is_smoke: true }
    }

    /// Reads what `Display` or [`Self::file_name`] wrote.
    pub fn parse(text: &str) -> Self {
        match text.split_once(['/', '+']) {
            Some((SMOKE_FOLDER, name)) => Self::smoke(name),
            _ => Self::counted(text),
        }
    }

    pub fn file_name(&self) -> String {
        self.to_string().replace('/', "+")
    }

    /// Where its latest result is.
    pub(crate) fn parent_folder(&self) -> &'static str {
        if self.is_smoke { SMOKE_FOLDER } else { RUNS_FOLDER }
    }
}

impl fmt::Display for RunKey {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_smoke { write!(out, "{SMOKE_FOLDER}/{}", self.name) } else { out.write_str(&self.name) }
    }
}
