//! Reads what users supply, as they really save it, and within the stated limits.

use std::fs;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use flow_bench_base::bundle::{Bundle, BundleError, File};
use flow_bench_base::limits::{self, BUNDLE_BYTES, BUNDLE_FILES, TEXT_FILE_BYTES};
use flow_bench_base::text::normalise;

use crate::failure::{Failure, Result};

/// Never part of a suite or a pack.
const CLUTTER: [&str; 5] = [".git", "node_modules", ".DS_Store", "Thumbs.db", "__pycache__"];
const LEADS_NOWHERE: &str = "is a link that leads nowhere, or in a circle";

pub fn read_bytes(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let fail = |error| Failure::at(path, error);
    if !fs::metadata(path).map_err(fail)?.is_file() {
        return Err(Failure::at(path, "it is not a regular file"));
    }
    let mut bytes = Vec::new();
    fs::File::open(path)
        .and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes))
        .map_err(fail)?;
    if bytes.len() > limit {
        return Err(Failure::at(path, format!("it is larger than the limit of {}", limits::describe(limit))));
    }
    Ok(bytes)
}

/// A file that a suite names. Runs get to see it, so it must be one of the suite's own.
pub fn inside(suite: &Path, name: &str) -> Result<PathBuf> {
    let real = |path: &Path| path.canonicalize().map_err(|error| Failure::at(path, error));
    let path = suite.join(name);
    if !real(&path)?.starts_with(real(suite)?) {
        return Err(Failure::at(&path, "it lies outside the suite").hint("copy it into the suite's folder"));
    }
    Ok(path)
}

pub fn read_text(path: &Path) -> Result<String> {
    decode(path, &read_bytes(path, TEXT_FILE_BYTES)?)
}

/// UTF-8, or UTF-16 with a byte-order mark as PowerShell writes it; any line endings.
pub fn decode(path: &Path, bytes: &[u8]) -> Result<String> {
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    let is_no_text = |c: char| c == '\0' || (is_damaged && c == char::REPLACEMENT_CHARACTER);
    if let Some(place) = text.find(is_no_text) {
        let line = text[..place].split('\n').count();
        let problem = format!("{}:{line}: this is not UTF-8 text", path.display());
        return Err(Failure::input(problem).hint("save it as UTF-8"));
    }
    Ok(normalise(&text))
}

/// A patch keeps its bytes, since the lines that it quotes may have any ending, unless the whole file was
/// converted on saving.
pub fn read_patch(path: &Path) -> Result<Vec<u8>> {
    let bytes = read_bytes(path, limits::DIFF_BYTES)?;
    let header = bytes.split_inclusive(|byte| *byte == b'\n').find(|line| line.starts_with(b"+++ "));
    let converted = header.is_some_and(|line| line.ends_with(b"\r\n"))
        || matches!(bytes.first(), Some(0xef | 0xfe | 0xff));
    let mut patch = if converted { decode(path, &bytes)?.into_bytes() } else { bytes };
    if patch.last().is_some_and(|last| *last != b'\n') {
        patch.push(b'\n');
    }
    Ok(patch)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ignored {
    /// Leave out what the folder's own `.gitignore` files name.
    Skip,
    Keep,
}

/// What to do with one entry of a folder.
pub enum Admission {
    Read,
    Skip,
    /// A link that must not be followed, and why.
    Gap(&'static str),
}

/// A link that was not followed.
pub struct Gap {
    /// Within the folder.
    pub path: String,
    /// The rest of a sentence that begins with the path.
    pub cause: &'static str,
}

/// A link is read as the file that it points to, and is left out if that lies outside the folder.
pub fn read_tree(folder: &Path, ignored: Ignored) -> Result<Bundle> {
    let root = folder.canonicalize().map_err(|error| Failure::at(folder, error))?;
    let (bundle, gaps) = read_admitted(folder, ignored, move |_, target| match target {
        Some(target) if !target.starts_with(&root) => Admission::Gap("links to something outside its folder"),
        _ => Admission::Read,
    })?;
    for Gap { path, cause } in gaps.iter().filter(|gap| gap.cause != LEADS_NOWHERE) {
        tracing::warn!("{} {cause}, and is left out", folder.join(path).display());
    }
    Ok(bundle)
}

/// `admit` gets each entry's path within the folder, and the real path of a link's target.
pub fn read_admitted(
    folder: &Path,
    ignored: Ignored,
    admit: impl Fn(&Path, Option<&Path>) -> Admission + Send + Sync + 'static,
) -> Result<(Bundle, Vec<Gap>)> {
    let root = folder.canonicalize().map_err(|error| Failure::at(folder, error))?;
    if !root.is_dir() {
        return Err(Failure::at(folder, "it is not a folder"));
    }
    let (sender, gaps) = mpsc::channel();
    let inside = root.clone();
    let note_gap = move |link: &Path, cause| {
        let path = link.strip_prefix(&inside).unwrap_or(link).to_string_lossy().into_owned();
        let _ = sender.send(Gap { path, cause });
    };
    let mut walk = ignore::WalkBuilder::new(&root);
    walk.standard_filters(false).git_ignore(ignored == Ignored::Skip).require_git(false).follow_links(true);
    let (inside, note_refusal) = (root.clone(), note_gap.clone());
    walk.filter_entry(move |entry| {
        if CLUTTER.iter().any(|name| entry.file_name() == *name) {
            return false;
        }
        let target = if entry.path_is_symlink() { entry.path().canonicalize().map(Some) } else { Ok(None) };
        let path = entry.path().strip_prefix(&inside).unwrap_or(entry.path());
        let admission = target.map_or(Admission::Gap(LEADS_NOWHERE), |target| admit(path, target.as_deref()));
        if let Admission::Gap(cause) = admission {
            note_refusal(entry.path(), cause);
        }
        matches!(admission, Admission::Read)
    });
    let mut bundle = Bundle::default();
    for (index, entry) in walk.build().enumerate() {
        // Links to folders can multiply each other without a single file.
        if index > 2 * BUNDLE_FILES {
            return Err(Failure::at(folder, BundleError::TooLarge).hint("remove what is not needed from it"));
        }
        let entry = match entry {
            Ok(entry) => entry,
            Err(error)
                if error.io_error().is_some_and(|io| io.kind() == std::io::ErrorKind::PermissionDenied) =>
            {
                return Err(Failure::input(error));
            }
            Err(error) => {
                let is_clutter = |path: &&Path| CLUTTER.iter().any(|name| path.ends_with(name));
                if let Some(link) = path_of(&error).filter(|path| !is_clutter(path)) {
                    note_gap(link, LEADS_NOWHERE);
                }
                continue;
            }
        };
        let Some(meta) = entry.metadata().ok().filter(|meta| meta.is_file()) else { continue };
        let relative = entry.path().strip_prefix(&root).ok().and_then(Path::to_str);
        let relative =
            relative.ok_or_else(|| Failure::at(entry.path(), "its name is not UTF-8").hint("rename it"))?;
        let file = File {
            content: read_bytes(entry.path(), BUNDLE_BYTES)?.into(),
            executable: meta.permissions().mode() & 0o100 != 0,
        };
        bundle
            .add_file(relative, file)
            .map_err(|error| Failure::at(folder, error).hint("remove what is not needed from it"))?;
    }
    let mut gaps: Vec<Gap> = gaps.try_iter().collect();
    gaps.sort_by(|one, other| one.path.cmp(&other.path));
    Ok((bundle, gaps))
}

fn path_of(error: &ignore::Error) -> Option<&Path> {
    match error {
        ignore::Error::WithPath { path, .. } | ignore::Error::Loop { child: path, .. } => Some(path),
        ignore::Error::WithDepth { err, .. } => path_of(err),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_the_same_however_it_was_saved() {
        let utf16: Vec<u8> = "\u{feff}é\r\nb".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in ["é\nb".as_bytes(), "\u{feff}é\r\nb".as_bytes(), "é\rb".as_bytes(), &utf16] {
            assert_eq!(decode(Path::new("f"), bytes).unwrap(), "é\nb");
        }
        assert_eq!(decode(Path::new("f"), b"a\ncaf\xe9").unwrap_err().message, "f:2: this is not UTF-8 text");
    }

    #[test]
    fn a_link_is_followed_only_inside_its_folder() {
        let root = tempfile::tempdir().unwrap();
        let pack = root.path().join("pack");
        fs::create_dir(&pack).unwrap();
        fs::write(root.path().join("secret"), "no").unwrap();
        fs::write(pack.join("real"), "yes").unwrap();
        for (target, link) in
            [("real", "near"), ("../secret", "far"), ("..", "up"), (".", "circle"), ("gone", "broken")]
        {
            std::os::unix::fs::symlink(target, pack.join(link)).unwrap();
        }
        assert_eq!(read_tree(&pack, Ignored::Keep).unwrap().paths().collect::<Vec<_>>(), ["near", "real"]);
    }
}
