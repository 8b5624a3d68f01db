//! Bubblewrap's environments and installs: a folder of the cache for each.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use flow_bench_base::digest::Digest;

use super::listing;
use crate::sandbox::backend::Saved;
use crate::sandbox::scratch::Scratch;

const ABOUT: &str = "about";

#[derive(Clone)]
pub struct SavedFolders {
    pub root: PathBuf,
}

impl SavedFolders {
    pub fn path(&self, environment: &Digest) -> PathBuf {
        self.root.join(environment.short())
    }

    pub async fn save(&self, built: &Path, environment: &Digest, about: &str) -> Result<()> {
        // The set-up could write here, so the name may be a link.
        let _ = fs::remove_file(built.join(ABOUT));
        fs::write(built.join(ABOUT), about)?;
        listing::record(built).await.context("could not list the environment's files")?;
        publish(built, &self.path(environment))
    }

    /// `bin` gets one that has been damaged.
    pub async fn has(&self, environment: &Digest, bin: impl FnOnce() -> Result<Scratch>) -> Result<bool> {
        let folder = self.path(environment);
        if !folder.exists() {
            return Ok(false);
        }
        if listing::is_intact(&folder).await {
            return Ok(true);
        }
        tracing::warn!("{} has changed since it was set up, so it is built again", folder.display());
        // Moved first, so that no other worker finds half of it. One of them may have been quicker.
        match fs::rename(&folder, bin()?.path().join("damaged")) {
            Err(error) if folder.exists() => {
                Err(error).with_context(|| format!("cannot remove the damaged {}", folder.display()))
            }
            _ => Ok(false),
        }
    }

    /// Nobody deletes it until the result is dropped.
    pub fn hold(&self, environment: &Digest) -> Result<File> {
        let folder = File::open(self.path(environment)).context("the environment was deleted just now")?;
        // A file system may have no locks, and then `delete` gets none either.
        let _ = folder.lock_shared();
        Ok(folder)
    }

    pub fn list(&self, with_sizes: bool) -> Result<Vec<Saved>> {
        let mut saved = Vec::new();
        for entry in fs::read_dir(&self.root).into_iter().flatten().flatten() {
            // Another job may have deleted it just now.
            let Ok(metadata) = entry.metadata() else { continue };
            saved.push(Saved {
                id: entry.file_name().to_string_lossy().into(),
                about: fs::read_to_string(entry.path().join(ABOUT)).unwrap_or_default(),
                built: metadata.modified()?.try_into()?,
                bytes: if with_sizes { size(&entry.path()) } else { 0 },
            });
        }
        Ok(saved)
    }

    /// Moves it into `bin`, unless a sandbox holds it.
    pub fn delete(&self, id: &str, bin: &Path) -> Result<bool> {
        let path = self.root.join(id);
        let folder = File::open(&path)?;
        if folder.try_lock().is_err() {
            return Ok(false);
        }
        fs::rename(&path, bin.join(id)).with_context(|| format!("cannot remove {}", path.display()))?;
        Ok(true)
    }
}

/// Moves a finished folder into the cache. Another process may have been quicker, which is as good.
pub fn publish(built: &Path, place: &Path) -> Result<()> {
    match fs::rename(built, place) {
        Err(error) if !place.exists() => {
            Err(error).with_context(|| format!("cannot create {}", place.display()))
        }
        _ => Ok(()),
    }
}

fn size(root: &Path) -> u64 {
    let mut bytes = 0;
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let Ok(meta) = entry.metadata() else { continue };
            if meta.is_dir() {
                folders.push(entry.path());
            } else {
                bytes += meta.blocks() * 512 / meta.nlink().max(1);
            }
        }
    }
    bytes
}
