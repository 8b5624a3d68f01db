//! The order in which a repo's changes are tried as tasks.

use std::ops::RangeInclusive;

use crate::failure::Result;
use crate::tasks::history::{Outline, Source};

/// In changed lines of source. Every agent solves a smaller change, and a larger one seldom has fair tests.
const MIDDLING: RangeInclusive<u64> = 15..=300;
/// Size decides among so many commits at a time. Older ones install less often, so age decides beyond that.
const COMMITS_AT_ONCE: usize = 250;
const MOST_COMMITS: usize = 5_000;
const UPKEEP: [&str; 10] =
    ["build", "bump", "chore", "ci", "docs", "format", "lint", "refactor", "style", "test"];

pub struct Changes<'a> {
    source: &'a Source,
    /// The best comes last.
    ranked: Vec<Outline>,
    /// The newest commit that has not been read; `None` at the history's end.
    next_tip: Option<String>,
    read: usize,
}

impl<'a> Changes<'a> {
    pub fn of(source: &'a Source) -> Self {
        Self { source, ranked: Vec::new(), next_tip: Some("HEAD".into()), read: 0 }
    }

    pub fn take(&mut self) -> Result<Option<Outline>> {
        if self.ranked.is_empty()
            && self.read < MOST_COMMITS
            && let Some(tip) = self.next_tip.take()
        {
            self.ranked = self.source.changes_from(&tip, COMMITS_AT_ONCE)?;
            self.read += self.ranked.len();
            self.next_tip = self.ranked.last().map(|oldest| oldest.span.base.clone());
            self.ranked.sort_by_key(|change| (is_upkeep(&change.subject), distance(change.lines)));
            self.ranked.reverse();
        }
        Ok(self.ranked.pop())
    }
}

/// Such a change touches tests too, but seldom makes one fail, and finding that out takes an install.
fn is_upkeep(subject: &str) -> bool {
    let first_word = subject.split(|c: char| !c.is_alphabetic()).find(|word| !word.is_empty());
    first_word.is_some_and(|word| UPKEEP.contains(&word.to_lowercase().as_str()))
}

/// How often a size must be doubled or halved to be middling.
fn distance(lines: u64) -> u32 {
    let times = MIDDLING.start().div_ceil(lines.max(1)).max(lines.div_ceil(*MIDDLING.end()));
    times.next_power_of_two().ilog2()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_trivial_and_the_huge_come_last() {
        assert_eq!([0, 2, 7, 14, 15, 300, 301, 5_000].map(distance), [4, 3, 2, 1, 0, 0, 1, 5]);
        assert_eq!(["chore(deps): a", "[CI] b", "Add a linter"].map(is_upkeep), [true, true, false]);
    }
}
