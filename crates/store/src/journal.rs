//! `journal/<run>.jsonl`: what a run's attempts have paid for, until the run ends for good.

use std::collections::HashMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use flow_bench_protocol::recording::JournalLine;
use flow_bench_protocol::text::json_line;

use crate::append_log::AppendLog;
use crate::error::StoreError;
use crate::folder;
use crate::run_key::RunKey;

const JOURNAL_FOLDER: &str = "journal";
const ENDING: &str = ".jsonl";

pub struct Journals {
    dir: PathBuf,
    /// Those of the runs under way.
    open: HashMap<RunKey, AppendLog>,
}

impl Journals {
    pub fn new(dir: &Path) -> Self {
        Self { dir: dir.into(), open: HashMap::new() }
    }

    pub fn runs(&self) -> Result<Vec<RunKey>, StoreError> {
        let names = folder::entries(&self.dir.join(JOURNAL_FOLDER))?;
        Ok(names.iter().filter_map(|name| name.strip_suffix(ENDING)).map(RunKey::parse).collect())
    }

    pub fn path(&self, key: &RunKey) -> PathBuf {
        self.dir.join(JOURNAL_FOLDER).join(file_name(key))
    }

    pub fn append(&mut self, key: &RunKey, line: &JournalLine) -> Result<(), StoreError> {
        let mut log = match self.open.remove(key) {
            Some(log) => log,
            None => AppendLog::open(&folder::subfolder(&self.dir, JOURNAL_FOLDER)?, &file_name(key))?,
        };
        log.append(&json_line(line))?;
        self.open.insert(key.clone(), log);
        Ok(())
    }

    /// Its whole lines, each once: an event is delivered again if a crash came before its acknowledgement.
    pub fn read(&self, key: &RunKey) -> Result<Option<Vec<u8>>, StoreError> {
        let Some(mut file) = folder::open(&self.dir, &[JOURNAL_FOLDER, &file_name(key)])? else {
            return Ok(None);
        };
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map_err(|error| StoreError::unreadable(&self.path(key), &error))?;
        let lines = bytes.split_inclusive(|byte| *byte == b'\n').filter(|line| line.ends_with(b"\n"));
        let lines: indexmap::IndexSet<&[u8]> = lines.collect();
        Ok(Some(lines.into_iter().collect::<Vec<_>>().concat()))
    }

    /// The attempt is over, and the run is not.
    pub fn close(&mut self, key: &RunKey) -> Result<(), StoreError> {
        match self.open.remove(key) {
            Some(mut log) => log.sync(),
            None => Ok(()),
        }
    }

    pub fn remove(&mut self, key: &RunKey) -> Result<(), StoreError> {
        self.open.remove(key);
        let journals = self.dir.join(JOURNAL_FOLDER);
        folder::remove(&journals, &file_name(key))?;
        // It fails, as it should, while another run has a journal.
        let _ = std::fs::remove_dir(journals);
        Ok(())
    }

    pub fn sync(&mut self) -> Result<(), StoreError> {
        self.open.values_mut().try_for_each(AppendLog::sync)
    }
}

fn file_name(key: &RunKey) -> String {
    key.file_name() + ENDING
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_attempt_gets_each_whole_line_once_and_a_finished_run_leaves_nothing() {
        let dir = tempfile::tempdir().unwrap();
        let (mut journals, key) = (Journals::new(dir.path()), RunKey::smoke("bare-r1"));
        for entry in [1, 2, 1] {
            journals.append(&key, &JournalLine { lease: "a".into(), entry: entry.into() }).unwrap();
        }
        let torn = std::fs::read_to_string(journals.path(&key)).unwrap() + "{\"lease\":";
        std::fs::write(journals.path(&key), torn).unwrap();
        let expected = "{\"lease\":\"a\",\"entry\":1}\n{\"lease\":\"a\",\"entry\":2}\n";
        assert_eq!(journals.read(&key).unwrap().unwrap(), expected.as_bytes());
        assert_eq!(journals.runs().unwrap(), std::slice::from_ref(&key));

        journals.remove(&key).unwrap();
        assert_eq!(folder::entries(dir.path()).unwrap(), [""; 0]);
    }
}
