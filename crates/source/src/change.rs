//! The files that a diff changes.

use std::collections::BTreeSet;

use flow_bench_protocol::stored::score::DiffStat;

use super::files;

/// One line of git's `--numstat`.
pub struct Change {
    pub path: String,
    pub added: u64,
    pub removed: u64,
}

impl Change {
    /// Takes the `-z` form without renames. A binary file has no line counts.
    pub fn parse_all(numstat: &str) -> Vec<Self> {
        numstat.split_terminator('\0').filter_map(Self::parse).collect()
    }

    fn parse(record: &str) -> Option<Self> {
        let mut fields = record.splitn(3, '\t');
        let added = fields.next()?.parse().unwrap_or(0);
        let removed = fields.next()?.parse().unwrap_or(0);
        Some(Self { path: fields.next()?.into(), added, removed })
    }
}

pub fn diff_stat(changes: &[Change], tests: &BTreeSet<String>) -> DiffStat {
    let mut stat = DiffStat::default();
    for change in changes {
        let kind = files::kind_given(&change.path, tests.contains(&change.path));
        for counts in [&mut stat.all, stat.by_kind.entry(kind).or_default()] {
            counts.added += change.added;
            counts.removed += change.removed;
            counts.files += 1;
        }
    }
    stat
}

/// For a message: the first few, and how many more there are.
pub fn name_some<S: AsRef<str>>(paths: &[S]) -> String {
    const NAMED: usize = 10;
    let named: Vec<&str> = paths.iter().take(NAMED).map(AsRef::as_ref).collect();
    match paths.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}
