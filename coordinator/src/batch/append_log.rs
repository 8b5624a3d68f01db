//! A file of lines that only grows, and never ends in half a line for long.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

pub struct AppendLog {
    file: File,
    length: u64,
}

impl AppendLog {
    /// Cuts off a last line that a crash has torn, so that the next one does not join it.
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::options().create(true).read(true).append(true).open(path)?;
        let (mut length, mut last_line) = (file.metadata()?.len(), Vec::new());
        let mut byte = [0];
        while length > 0 && file.read_exact_at(&mut byte, length - 1).map(|()| byte != *b"\n")? {
            last_line.push(byte[0]);
            length -= 1;
        }
        last_line.reverse();
        let mut log = Self { file, length };
        log.file.set_len(length)?;
        // An editor may have dropped no more than the final newline.
        if serde_json::from_slice::<serde::de::IgnoredAny>(&last_line).is_ok() {
            log.append(&format!("{}\n", String::from_utf8_lossy(&last_line)))?;
        }
        Ok(log)
    }

    pub fn append(&mut self, line: &str) -> io::Result<()> {
        self.file.write_all(line.as_bytes()).inspect_err(|_| drop(self.file.set_len(self.length)))?;
        self.length += line.len() as u64;
        Ok(())
    }

    pub fn sync(&self) -> io::Result<()> {
        self.file.sync_data()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_torn_line_is_cut_and_a_whole_one_is_kept() {
        for (before, after) in
            [("{}\n{\"a\":", "{}\n[]\n"), ("{}\n{\"a\":1}", "{}\n{\"a\":1}\n[]\n"), ("", "[]\n")]
        {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, before).unwrap();
            AppendLog::open(file.path()).unwrap().append("[]\n").unwrap();
            assert_eq!(std::fs::read_to_string(&file).unwrap(), after);
        }
    }
}
