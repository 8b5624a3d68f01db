//! File access that stays inside a batch folder, which may have come from a stranger.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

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
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                return Ok(None);
            }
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

/// As [`open`], and reads the file whole.
pub fn read(root: &Path, parts: &[&str]) -> Result<Option<Vec<u8>>, StoreError> {
    let Some(mut file) = open(root, parts)? else { return Ok(None) };
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)
        .map_err(|error| StoreError::unreadable(&root.join(parts.join("/")), &error))?;
    Ok(Some(bytes))
}

/// The subfolder `name` of `root`, made if need be.
pub fn subfolder(root: &Path, name: &str) -> Result<PathBuf, StoreError> {
    let path = root.join(name);
    locate(root, &[name])?;
    fs::create_dir_all(&path).map_err(|error| StoreError::unwritable(&path, &error))?;
    Ok(path)
}

/// The names in a folder, in order; none if it is absent.
pub fn entries(folder: &Path) -> Result<Vec<String>, StoreError> {
    let listing = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        listing => listing.and_then(Iterator::collect::<io::Result<Vec<_>>>),
    };
    let listing = listing.map_err(|error| StoreError::unreadable(folder, &error))?;
    let mut names: Vec<String> =
        listing.iter().map(|entry| entry.file_name().to_string_lossy().into()).collect();
    names.sort();
    Ok(names)
}

/// Copies the file or folder `name` from one folder to another.
pub fn copy(from: &Path, name: &str, to: &Path) -> Result<(), StoreError> {
    if let Some((source, _)) = locate(from, &[name])?.filter(|(_, metadata)| metadata.is_dir()) {
        let target = subfolder(to, name)?;
        return entries(&source)?.iter().try_for_each(|name| copy(&source, name, &target));
    }
    let Some(mut source) = open(from, &[name])? else { return Ok(()) };
    let copied = File::create_new(to.join(name)).and_then(|mut target| io::copy(&mut source, &mut target));
    copied.map(drop).map_err(|error| StoreError::unwritable(&to.join(name), &error))
}

/// A reader sees the old file or the new one. A link in its place is replaced, not followed.
pub fn replace(folder: &Path, name: &str, text: &str) -> Result<(), StoreError> {
    replace_with(folder, name, |file| file.write_all(text.as_bytes()))
}

/// As [`replace`], for what cannot be made again after a power cut.
pub fn replace_durably(folder: &Path, name: &str, content: &[u8]) -> Result<(), StoreError> {
    replace_with(folder, name, |file| file.write_all(content).and_then(|()| file.sync_all()))
}

/// As [`replace`], but a reader may see part of the file. It is far quicker for thousands of small ones.
pub fn rewrite(folder: &Path, name: &str, text: &str) -> Result<(), StoreError> {
    remove(folder, name)?;
    let path = folder.join(name);
    match File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes())) {
        // Another report of the same batch is writing it.
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        written => written.map_err(|error| StoreError::unwritable(&path, &error)),
    }
}

fn replace_with(
    folder: &Path,
    name: &str,
    fill: impl FnOnce(&mut File) -> io::Result<()>,
) -> Result<(), StoreError> {
    let path = folder.join(name);
    let unwritable = |error| StoreError::unwritable(&path, &error);
    let mut draft = tempfile::NamedTempFile::new_in(folder).map_err(unwritable)?;
    fill(draft.as_file_mut()).map_err(unwritable)?;
    draft.persist(&path).map_err(|failed| unwritable(failed.error))?;
    Ok(())
}

/// Removes a file or a link, if it is there.
pub fn remove(folder: &Path, name: &str) -> Result<(), StoreError> {
    let path = folder.join(name);
    match fs::remove_file(&path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(StoreError::unwritable(&path, &error)),
        _ => Ok(()),
    }
}
