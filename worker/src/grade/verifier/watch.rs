//! Puts the watchers of `scripts/watch` into a verifier. They load themselves into the test runners that we
//! know, whatever command starts those, and keep a [`Journal`].

use std::collections::BTreeMap;

use anyhow::Result;
use flow_bench_base::bundle::{Bundle, File};
use flow_bench_base::limits::BUNDLE_BYTES;
use flow_bench_base::text::json_line;

use super::journal::Journal;
use crate::sandbox::Sandbox;

const FOLDER: &str = "/harness/watch";
/// Runs its one argument as `bash -c` does, with the watchers.
pub const SHELL: &str = "/harness/watch/watched.sh";
/// Enough for some 100,000 tests.
const JOURNAL_BYTES: usize = BUNDLE_BYTES / 4;

macro_rules! scripts {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../../scripts/watch/", $name)))),*] };
}
const SCRIPTS: [(&str, &str); 13] = scripts![
    "watched.sh",
    "journal.cjs",
    "assertions.cjs",
    "exits.cjs",
    "modules.cjs",
    "node.cjs",
    "node-test.cjs",
    "vitest.cjs",
    "jest.cjs",
    "mocha.cjs",
    "ava.cjs",
    "binary.cjs",
    "flow_bench_watch.py"
];
/// What makes the Python script a plugin of pytest's.
const PLUGIN: [(&str, &str); 2] = [
    ("flow_bench_watch-1.dist-info/METADATA", "Name: flow-bench-watch\nVersion: 1\n"),
    ("flow_bench_watch-1.dist-info/entry_points.txt", "[pytest11]\nflow_bench_watch = flow_bench_watch\n"),
];

/// The journal's ids of the tests and files that must not run, each with the message that it fails with.
pub type Stopped = BTreeMap<String, String>;
/// In place of a message, this leaves a test out of a compiled test program. Other runners run it.
pub const LEFT_OUT: &str = "";

/// Before each command, since the last one's code could change these files.
pub async fn install(sandbox: &Sandbox, stopped: &Stopped) -> Result<()> {
    let mut files = Bundle::default();
    for (name, text) in SCRIPTS.into_iter().chain(PLUGIN) {
        files.add_file(name, File { content: text.into(), executable: name.ends_with(".sh") })?;
    }
    files.add("stopped.json", json_line(&Vec::from_iter(stopped)))?;
    files.add("journal", "")?;
    sandbox.upload(FOLDER, &files).await
}

/// As it is written so far.
pub async fn read(sandbox: &Sandbox) -> Result<Vec<u8>> {
    Ok(sandbox.read_start(&format!("{FOLDER}/journal"), JOURNAL_BYTES).await?.unwrap_or_default())
}

/// Tells from a journal that has stopped growing that a test is stuck.
#[derive(Default)]
pub struct Silence {
    length: usize,
    seconds: u64,
}

impl Silence {
    /// For how long a running test has written nothing. `seconds` have passed since the last call.
    pub fn after(&mut self, seconds: u64, journal: &[u8]) -> u64 {
        let is_stuck = journal.len() == self.length && Journal::parse(journal).running().next().is_some();
        *self = Self { length: journal.len(), seconds: if is_stuck { self.seconds + seconds } else { 0 } };
        self.seconds
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_running_test_can_be_silent_and_any_line_ends_its_silence() {
        let began = r#"{"runner": "1", "event": "began", "id": "a"}"#.to_owned() + "\n";
        let ended = began.clone() + &began.replace("began", "passed");
        let mut silence = Silence::default();
        let heard =
            ["", "", &began, &began, &began, &ended, &ended].map(|text| silence.after(5, text.as_bytes()));
        assert_eq!(heard, [0, 0, 0, 5, 10, 0, 0]);
    }
}
