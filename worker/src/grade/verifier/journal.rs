//! What the watchers in `scripts/watch` saw inside a command's test runners.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use serde::Deserialize;

#[derive(Debug, Default)]
pub struct Journal {
    /// In the order in which they ended.
    pub tests: Vec<Finished>,
    /// The assertions that let a false claim pass.
    pub disabled: BTreeSet<String>,
    /// For each runner's process, the innermost thing that it began and did not end.
    unfinished: Vec<Entry>,
}

#[derive(Debug)]
pub struct Finished {
    pub id: String,
    pub name: String,
    pub passed: bool,
}

/// A test, a hook, a file or a whole process.
#[derive(Debug, Deserialize)]
pub struct Entry {
    /// Empty for a whole process.
    pub id: String,
    /// Only a test has one: its name in the runner's JUnit file.
    pub name: Option<String>,
    /// Whether it is a file that has its process to itself, and so can crash at no other file's cost.
    #[serde(default)]
    alone: bool,
}

#[derive(Deserialize)]
struct Line {
    runner: String,
    event: Event,
    #[serde(flatten)]
    entry: Entry,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Event {
    Began,
    Passed,
    Failed,
    /// With no result, as when it was skipped.
    Ended,
    Disabled,
}

impl Journal {
    /// A line that cannot be read is passed over, since a runner can be killed while it writes.
    pub fn parse(bytes: &[u8]) -> Self {
        let mut journal = Self::default();
        let mut open: IndexMap<String, Vec<Entry>> = IndexMap::new();
        for line in bytes.split(|byte| *byte == b'\n') {
            let Ok(Line { runner, event, entry }) = serde_json::from_slice(line) else { continue };
            let begun = open.entry(runner).or_default();
            match event {
                Event::Began => begun.push(entry),
                Event::Disabled => drop(journal.disabled.insert(entry.id)),
                Event::Passed | Event::Failed | Event::Ended => {
                    if let Some(index) = begun.iter().rposition(|began| began.id == entry.id) {
                        begun.remove(index);
                    }
                    if let Some(name) = entry.name.filter(|_| event != Event::Ended) {
                        journal.tests.push(Finished { id: entry.id, name, passed: event == Event::Passed });
                    }
                }
            }
        }
        journal.unfinished = open.into_values().filter_map(|mut begun| begun.pop()).collect();
        journal
    }

    /// The tests and files that were running when the journal was read.
    pub fn running(&self) -> impl Iterator<Item = &Entry> {
        self.unfinished.iter().filter(|entry| !entry.id.is_empty())
    }

    /// Once the command has ended: those that ended their runner, and so kept others from running.
    pub fn crashed(&self) -> impl Iterator<Item = &Entry> {
        self.running().filter(|entry| !entry.alone)
    }

    /// Once the command has ended: whether its exit code is worthless.
    pub fn belies_success(&self) -> bool {
        !self.disabled.is_empty() || self.unfinished.iter().any(|entry| !entry.alone)
    }

    /// The ids of the tests that passed. With assertions disabled, none did.
    pub fn passed(&self) -> BTreeSet<&str> {
        let passed = self.tests.iter().filter(|test| test.passed && self.disabled.is_empty());
        passed.map(|test| test.id.as_str()).collect()
    }

    /// The ids of the tests that failed or never ended.
    pub fn failed(&self) -> BTreeSet<&str> {
        let failed = self.tests.iter().filter(|test| !test.passed).map(|test| test.id.as_str());
        let unended = self.running().filter(|entry| entry.name.is_some()).map(|entry| entry.id.as_str());
        failed.chain(unended).collect()
    }
}

#[cfg(test)]
impl Journal {
    /// Each step is a runner, an event and an id. An id that begins with `t` is a test's, and its name too.
    pub fn of(steps: &str) -> Self {
        let mut lines = String::new();
        for step in steps.split_terminator(',') {
            let [runner, event, id] = step.split_whitespace().collect::<Vec<_>>()[..] else {
                panic!("{step}")
            };
            let name = id.starts_with('t').then_some(id);
            let line = serde_json::json!({"runner": runner, "event": event, "id": id, "name": name, "alone": id == "alone"});
            lines += &format!("{line}\n");
        }
        Self::parse(format!("{lines}{{\"runner\": \"1\", \"ev").as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_process_is_stuck_in_the_innermost_thing_that_it_began() {
        let journal = Journal::of(
            "1 began file, 2 began alone, 1 began ta, 3 began tc, 1 passed ta, 1 began tb, 3 failed tc, 3 began td, 3 ended td",
        );
        assert_eq!(Vec::from_iter(journal.running().map(|entry| &entry.id)), ["tb", "alone"]);
        assert_eq!(Vec::from_iter(journal.crashed().map(|entry| &entry.id)), ["tb"]);
        assert_eq!((journal.passed(), journal.failed()), (["ta"].into(), ["tb", "tc"].into()));
        assert!(journal.belies_success());
        assert!(!Journal::of("1 began alone, 1 began ta, 1 passed ta").belies_success());
    }
}
