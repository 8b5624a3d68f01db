//! File access that stays inside a batch folder, which may have come from a stranger.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use crate::error::StoreError;

/// Whether `name` can only mean one entry of a folder.
pub fn is_plain_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains(['/', '\\', '\0'])
}

/// The path and metadata of `parts` under `root`, reached without following a link; `None` if absent.
pub fn locate(root: &Path, parts: &[&str]) -> Result<Option<(PathBuf, fs::Metadata)>, StoreError> {
    let mut path = root.to_owned();
    let mut found = None;
    for part in parts {
        if !is_plain_name(part) {
            return Err(StoreError::new(&path, format!("`{part}` is not a plain file name"), "rename it"));
        }
        path.push(part);
        match fs::symlink_metadata(&path) {
            Ok(metadata) if metadata.is_symlink() => {
                let cause = "is a symbolic link, which could lead out of the batch";
                return Err(StoreError::new(&path, cause, "replace it with a copy of its target"));
            }
            Ok(metadata) => found = Some(metadata),
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            Err(error) => return Err(StoreError::unreadable(&path, &error)),
        }
    }
    Ok(found.map(|metadata| (path, metadata)))
}

/// Opens a regular file; `None` if absent. Opening a pipe or a device could block for ever.
pub fn open(root: &Path, parts: &[&str]) -> Result<Option<File>, StoreError> {
    let Some((path, metadata)) = locate(root, parts)? else { return Ok(None) };
    if !metadata.is_file() {
        return Err(StoreError::new(&path, "is not a regular file", "replace it with the batch's own file"));
    }
    File::open(&path).map(Some).map_err(|error| StoreError::unreadable(&path, &error))
}

/// The subfolder `name` of `root`, made if need be.
pub fn subfolder(root: &Path, name: &str) -> Result<PathBuf, StoreError> {
    let path = root.join(name);
    locate(root, &[name])?;
    fs::create_dir_all(&path).map_err(|error| StoreError::unwritable(&path, &error))?;
    Ok(path)
}

/// A reader sees the old file or the new one. A link in its place is replaced, not followed.
pub fn replace(folder: &Path, name: &str, text: &str) -> Result<(), StoreError> {
    static DRAFTS: AtomicU64 = AtomicU64::new(0);
    let serial = DRAFTS.fetch_add(1, Ordering::Relaxed);
    let draft = folder.join(format!(".{name}.{}-{serial}.tmp", std::process::id()));
    let path = folder.join(name);
    File::create_new(&draft)
        .and_then(|mut file| file.write_all(text.as_bytes()))
        .and_then(|()| fs::rename(&draft, &path))
        .map_err(|error| {
            let _ = fs::remove_file(&draft);
            StoreError::unwritable(&path, &error)
        })
}

/// Removes a file or a link, if it is there.
pub fn remove(folder: &Path, name: &str) -> Result<(), StoreError> {
    let path = folder.join(name);
    match fs::remove_file(&path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(StoreError::unwritable(&path, &error)),
        _ => Ok(()),
    }
}
