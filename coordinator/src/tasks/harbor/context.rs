//! A task's `environment/` as an archive. A Dockerfile may need what a suite's other folders leave out: a
//! `.git`, a `node_modules`, links and empty folders.

use std::path::Path;

use flow_bench_base::bundle::BundleError;
use flow_bench_base::limits::{BUNDLE_BYTES, BUNDLE_FILES};
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::dockerfile::SCRIPTS;
use crate::failure::{Failure, Result};
use crate::files;

/// `None` if the folder has nothing but its Dockerfile. A link stays a link, so none leads to this machine's files.
pub fn archive(folder: &Path) -> Result<Option<Vec<u8>>> {
    let ignored = docker_ignore(folder)?;
    let mut archive = tar::Builder::new(Vec::new());
    archive.follow_symlinks(false);
    archive.mode(tar::HeaderMode::Deterministic);
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.standard_filters(false).sort_by_file_name(Ord::cmp);
    let mut entries = 0;
    for entry in walk.build().skip(1) {
        let entry = entry.map_err(Failure::input)?;
        let meta = entry.metadata().map_err(Failure::input)?;
        let name = entry.path().strip_prefix(folder).map_err(Failure::input)?;
        let is_replaced = name == Path::new("Dockerfile") || name.starts_with(SCRIPTS);
        let is_special = !(meta.is_file() || meta.is_dir() || meta.is_symlink());
        // Or the engine would hold the scripts to its patterns too.
        let is_applied = name == Path::new(".dockerignore");
        let is_ignored = ignored.matched_path_or_any_parents(name, meta.is_dir()).is_ignore();
        if is_replaced || is_special || is_applied || is_ignored {
            continue;
        }
        entries += 1;
        if entries > BUNDLE_FILES || archive.get_ref().len() as u64 + meta.len() > BUNDLE_BYTES as u64 {
            return Err(
                Failure::at(folder, BundleError::TooLarge).hint("have the Dockerfile fetch what is large")
            );
        }
        archive
            .append_path_with_name(entry.path(), name)
            .map_err(|error| Failure::at(entry.path(), error))?;
    }
    if entries == 0 {
        return Ok(None);
    }
    archive.into_inner().map(Some).map_err(|error| Failure::at(folder, error))
}

/// Docker's client applies these, and its engine does not. They are git's, but all begin at the top.
fn docker_ignore(folder: &Path) -> Result<Gitignore> {
    let path = folder.join(".dockerignore");
    if !path.is_file() || path.is_symlink() {
        return Ok(Gitignore::empty());
    }
    let mut patterns = GitignoreBuilder::new("");
    for line in files::read_text(&path)?.lines().map(str::trim) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let (negation, pattern) = line.strip_prefix('!').map_or(("", line), |pattern| ("!", pattern));
        let anchored = format!("{negation}/{}", pattern.trim_start_matches("./").trim_matches('/'));
        patterns.add_line(None, &anchored).map_err(|error| Failure::at(&path, error))?;
    }
    patterns.build().map_err(|error| Failure::at(&path, error))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn it_has_what_docker_would_send_and_follows_no_link() {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("environment");
        fs::create_dir_all(folder.join("repo/.git/refs")).unwrap();
        fs::write(root.path().join("secret"), "SECRET").unwrap();
        std::os::unix::fs::symlink("../secret", folder.join("link")).unwrap();
        for name in ["Dockerfile", "answer.txt", "kept.txt", "repo/deep.txt"] {
            fs::write(folder.join(name), "").unwrap();
        }
        fs::write(folder.join(".dockerignore"), "# all text\n*.txt\n!./kept.txt\n").unwrap();

        let bytes = archive(&folder).unwrap().unwrap();
        let mut archive = tar::Archive::new(&bytes[..]);
        let name = |entry: tar::Entry<_>| entry.path().unwrap().display().to_string();
        let names: Vec<String> = archive.entries().unwrap().flatten().map(name).collect();
        assert_eq!(names, ["kept.txt", "link", "repo", "repo/.git", "repo/.git/refs", "repo/deep.txt"]);
        assert!(!String::from_utf8_lossy(&bytes).contains("SECRET"));
    }
}
