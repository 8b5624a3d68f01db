//! A repo's files at one commit, or a folder of plain files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use flow_bench_base::bundle::{Bundle, File};
use flow_bench_base::text::normalise;

use crate::failure::{Failure, Result};
use crate::files::{self, Ignored};
use crate::git;

pub enum Tree {
    Commit {
        repo: PathBuf,
        /// Whether each regular file is executable, and its blob.
        files: BTreeMap<String, (bool, String)>,
        /// The blob of each link, which holds its target.
        links: BTreeMap<String, String>,
    },
    Plain(Bundle),
}

impl Tree {
    pub fn at(repo: &Path, commit: &str) -> Result<Self> {
        let listing = git::text(repo, ["ls-tree", "-r", "-z", "--full-tree", "--end-of-options", commit]);
        let mut files = BTreeMap::new();
        let mut links = BTreeMap::new();
        for entry in listing.map_err(|said| Failure::at(repo, said))?.split_terminator('\0') {
            let Some((facts, path)) = entry.split_once('\t') else { continue };
            match facts.split(' ').collect::<Vec<_>>()[..] {
                [mode @ ("100644" | "100755"), _, blob] => {
                    files.insert(path.to_owned(), (mode == "100755", blob.to_owned()));
                }
                ["120000", _, blob] => drop(links.insert(path.to_owned(), blob.to_owned())),
                _ => {}
            }
        }
        Ok(Self::Commit { repo: repo.into(), files, links })
    }

    /// As a task starts from it.
    pub fn of_upstream(folder: &Path, base: Option<&str>) -> Result<Self> {
        if git::is_repo(folder) {
            return Self::at(folder, base.unwrap_or("HEAD"));
        }
        Ok(Self::Plain(files::read_tree(folder, Ignored::Skip)?))
    }

    pub fn paths(&self) -> Box<dyn Iterator<Item = &str> + '_> {
        match self {
            Self::Commit { files, .. } => Box::new(files.keys().map(String::as_str)),
            Self::Plain(files) => Box::new(files.paths()),
        }
    }

    pub fn has(&self, path: &str) -> bool {
        match self {
            Self::Commit { files, .. } => files.contains_key(path),
            Self::Plain(files) => files.get(path).is_some(),
        }
    }

    pub fn file(&self, path: &str) -> Result<Option<File>> {
        match self {
            Self::Commit { repo, files, .. } => {
                let Some((executable, blob)) = files.get(path) else { return Ok(None) };
                Ok(Some(File { content: Bytes::from(read_blob(repo, path, blob)?), executable: *executable }))
            }
            Self::Plain(files) => {
                Ok(files.iter().find(|(found, _)| *found == path).map(|(_, file)| file.clone()))
            }
        }
    }

    /// The paths of the links, which are not among [`Self::paths`].
    pub fn links(&self) -> Vec<&str> {
        match self {
            Self::Commit { links, .. } => links.keys().map(String::as_str).collect(),
            Self::Plain(_) => Vec::new(),
        }
    }

    /// `None` if the path is no link.
    pub fn link_target(&self, path: &str) -> Result<Option<String>> {
        let Self::Commit { repo, links, .. } = self else { return Ok(None) };
        let Some(blob) = links.get(path) else { return Ok(None) };
        Ok(Some(String::from_utf8_lossy(&read_blob(repo, path, blob)?).replace('\0', "")))
    }

    /// Empty if there is no such file.
    pub fn text(&self, path: &str) -> String {
        let file = self.file(path).ok().flatten();
        file.map(|file| normalise(&String::from_utf8_lossy(&file.content))).unwrap_or_default()
    }
}

/// The folders above a path, the nearest first. Each is empty, for the repo's top, or ends with a slash.
pub fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').map(|(slash, _)| &path[..=slash]).chain([""])
}

fn read_blob(repo: &Path, path: &str, blob: &str) -> Result<Vec<u8>> {
    git::run(repo, ["-c", "protocol.allow=never", "cat-file", "blob", blob])
        .map_err(|said| Failure::at(repo, format!("cannot read {path}: {said}")))
}
