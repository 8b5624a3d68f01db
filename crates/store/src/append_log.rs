//! A file of lines that only grows, and never ends in half a line for long.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::error::StoreError;
use crate::folder;

const BLOCK_BYTES: u64 = 1 << 16;

pub struct AppendLog {
    path: PathBuf,
    file: File,
    length: u64,
    is_synced: bool,
}

impl AppendLog {
    /// Cuts off a last line that a crash has torn, so that the next one does not join it.
    pub fn open(dir: &Path, name: &str) -> Result<Self, StoreError> {
        folder::locate(dir, &[name])?;
        let path = dir.join(name);
        let unwritable = |error| StoreError::unwritable(&path, &error);
        let file = File::options().create(true).read(true).append(true).open(&path).map_err(unwritable)?;
        let (length, last_line) = split_last_line(&file).map_err(unwritable)?;
        file.set_len(length).map_err(unwritable)?;
        let mut log = Self { path, file, length, is_synced: true };
        // An editor may have dropped no more than the final newline.
        if serde_json::from_slice::<serde::de::IgnoredAny>(&last_line).is_ok() {
            log.append(&format!("{}\n", String::from_utf8_lossy(&last_line)))?;
        }
        Ok(log)
    }

    pub fn append(&mut self, line: &str) -> Result<(), StoreError> {
        if let Err(error) = self.file.write_all(line.as_bytes()) {
            let _ = self.file.set_len(self.length);
            return Err(StoreError::unwritable(&self.path, &error));
        }
        self.length += line.len() as u64;
        self.is_synced = false;
        Ok(())
    }

    pub fn sync(&mut self) -> Result<(), StoreError> {
        if !self.is_synced {
            self.file.sync_data().map_err(|error| StoreError::unwritable(&self.path, &error))?;
            self.is_synced = true;
        }
        Ok(())
    }
}

/// The length of the whole lines, and what follows them.
fn split_last_line(file: &File) -> io::Result<(u64, Vec<u8>)> {
    let size = file.metadata()?.len();
    let mut length = size;
    while length > 0 {
        let start = length.saturating_sub(BLOCK_BYTES);
        let mut block = vec![0; (length - start) as usize];
        file.read_exact_at(&mut block, start)?;
        if let Some(newline) = block.iter().rposition(|byte| *byte == b'\n') {
            length = start + newline as u64 + 1;
            break;
        }
        length = start;
    }
    let mut last_line = vec![0; (size - length) as usize];
    file.read_exact_at(&mut last_line, length)?;
    Ok((length, last_line))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_torn_line_is_cut_and_a_whole_one_is_kept() {
        let long_and_torn = format!("{{}}\n\"{}", "x".repeat(200_000));
        for (before, after) in [
            ("{}\n{\"a\":", "{}\n[]\n"),
            (&long_and_torn, "{}\n[]\n"),
            ("{}\n{\"a\":1}", "{}\n{\"a\":1}\n[]\n"),
            ("", "[]\n"),
        ] {
            let dir = tempfile::tempdir().unwrap();
            std::fs::write(dir.path().join("log"), before).unwrap();
            AppendLog::open(dir.path(), "log").unwrap().append("[]\n").unwrap();
            assert_eq!(std::fs::read_to_string(dir.path().join("log")).unwrap(), after);
        }
    }
}
