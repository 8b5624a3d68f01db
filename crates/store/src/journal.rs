//! `journal/`: what a run's attempts have paid for, until the run ends for good.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use flow_bench_base::text::json_line;
use flow_bench_protocol::stored::record::SpendLine;
use serde::Serialize;

use crate::append_log::AppendLog;
use crate::error::StoreError;
use crate::folder;
use crate::run_key::RunKey;

const JOURNAL_FOLDER: &str = "journal";

/// Each is a file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Part {
    Responses,
    Spend,
}

pub struct Journals {
    dir: PathBuf,
    /// The journals of the runs under way.
    open: HashMap<(RunKey, Part), AppendLog>,
}

impl Part {
    const ALL: [Self; 2] = [Self::Responses, Self::Spend];

    fn ending(self) -> &'static str {
        match self {
            Self::Responses => ".jsonl",
            Self::Spend => ".spend.jsonl",
        }
    }

    fn file_name(self, key: &RunKey) -> String {
        key.file_name() + self.ending()
    }
}

impl Journals {
    pub fn new(dir: &Path) -> Self {
        Self { dir: dir.into(), open: HashMap::new() }
    }

    pub fn append(&mut self, key: &RunKey, part: Part, line: &impl Serialize) -> Result<(), StoreError> {
        let mut log = match self.open.remove(&(key.clone(), part)) {
            Some(log) => log,
            None => AppendLog::open(&folder::subfolder(&self.dir, JOURNAL_FOLDER)?, &part.file_name(key))?,
        };
        log.append(&json_line(line))?;
        self.open.insert((key.clone(), part), log);
        Ok(())
    }

    /// A run's responses, each once: an event is delivered again if a crash came before its acknowledgement.
    pub fn read(&self, key: &RunKey) -> Result<Option<Vec<u8>>, StoreError> {
        let name = Part::Responses.file_name(key);
        let Some(bytes) = folder::read(&self.dir, &[JOURNAL_FOLDER, &name])? else { return Ok(None) };
        let lines: indexmap::IndexSet<&[u8]> = whole_lines(&bytes).collect();
        Ok(Some(lines.into_iter().collect::<Vec<_>>().concat()))
    }

    /// The requests of every run that has not ended.
    pub fn spend(&self) -> Result<Vec<SpendLine>, StoreError> {
        let mut requests = Vec::new();
        for name in folder::entries(&self.dir.join(JOURNAL_FOLDER))? {
            if name.ends_with(Part::Spend.ending()) {
                let bytes = folder::read(&self.dir, &[JOURNAL_FOLDER, &name])?.unwrap_or_default();
                requests.extend(
                    whole_lines(&bytes).filter_map(|line| serde_json::from_slice::<SpendLine>(line).ok()),
                );
            }
        }
        Ok(requests)
    }

    /// The attempt is over, and the run is not.
    pub fn close(&mut self, key: &RunKey) -> Result<(), StoreError> {
        self.open.remove(&(key.clone(), Part::Spend));
        self.open.remove(&(key.clone(), Part::Responses)).map_or(Ok(()), |mut log| log.sync())
    }

    pub fn remove(&mut self, key: &RunKey) -> Result<(), StoreError> {
        let journals = self.dir.join(JOURNAL_FOLDER);
        for part in Part::ALL {
            self.open.remove(&(key.clone(), part));
            folder::remove(&journals, &part.file_name(key))?;
        }
        // Removing the folder fails, as it should, while another run has a journal.
        let _ = std::fs::remove_dir(journals);
        Ok(())
    }

    /// Only the responses, since the spend is a copy.
    pub fn sync(&mut self) -> Result<(), StoreError> {
        let mut responses = self.open.iter_mut().filter(|((_, part), _)| *part == Part::Responses);
        responses.try_for_each(|(_, log)| log.sync())
    }
}

fn whole_lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|byte| *byte == b'\n').filter(|line| line.ends_with(b"\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_attempt_gets_each_whole_line_once_and_a_finished_run_leaves_nothing() {
        let dir = tempfile::tempdir().unwrap();
        let (mut journals, key) = (Journals::new(dir.path()), RunKey::smoke("bare-r1"));
        for entry in [1, 2, 1] {
            journals.append(&key, Part::Responses, &entry).unwrap();
        }
        let path = dir.path().join("journal/smoke+bare-r1.jsonl");
        std::fs::write(&path, std::fs::read_to_string(&path).unwrap() + "3").unwrap();
        assert_eq!(journals.read(&key).unwrap().unwrap(), b"1\n2\n");

        journals.remove(&key).unwrap();
        assert_eq!(folder::entries(dir.path()).unwrap(), [""; 0]);
    }
}
