//! Temporary folders that are cleared away even when their worker is killed.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::time::Duration;

use tempfile::TempDir;

/// A folder is locked just after it is made.
const UNTIL_LOCKED: Duration = Duration::from_secs(60);

pub struct Scratch {
    folder: TempDir,
    _in_use: File,
}

impl Scratch {
    pub fn new_in(parent: &Path) -> io::Result<Self> {
        let folder = TempDir::new_in(parent)?;
        let in_use = File::open(folder.path())?;
        // Where a file system has no locks, a sweep gets none either and removes nothing.
        let _ = in_use.lock_shared();
        Ok(Self { folder, _in_use: in_use })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// Age alone would not do: a verifier's hidden tests wait for as long as its run takes.
pub fn sweep(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let age = entry.metadata().and_then(|meta| meta.modified()).ok().and_then(|at| at.elapsed().ok());
        let is_unlocked = || File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok());
        if age.is_some_and(|age| age > UNTIL_LOCKED) && is_unlocked() {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn a_sweep_takes_only_old_folders_that_nobody_holds() {
        let parent = TempDir::new().unwrap();
        let held = Scratch::new_in(parent.path()).unwrap();
        let [abandoned, new] = ["abandoned", "new"].map(|name| parent.path().join(name));
        fs::create_dir(&abandoned).unwrap();
        fs::create_dir(&new).unwrap();
        for old in [held.path(), &abandoned] {
            File::open(old).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }

        sweep(parent.path());

        assert_eq!([held.path(), &abandoned, &new].map(Path::exists), [true, false, true]);
    }
}
