//! The git trees of a sandbox's worktrees and branches, in a git directory of the harness's own.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use flow_bench_base::limits::DIFF_BYTES;
use flow_bench_protocol::stored::score::{FileKind, WorkPlaceKind};

use super::edits::Edits;
use crate::sandbox::{Command, Sandbox};
use flow_bench_source::change::Change;
use flow_bench_source::files;

const SURVEY: &str = concat!(
    include_str!("../../../../scripts/ignored-files.sh"),
    include_str!("../../../../scripts/survey.sh")
);
/// The largest new file that is taken when larger ones have filled the harness's own folder.
const SMALL_FILE_BYTES: usize = 256 * 1024;
/// Of a place's changed source files, so many show what its work is about.
const FILES_COMPARED: usize = 200;

#[derive(Clone)]
pub struct Trees<'a> {
    pub sandbox: &'a Sandbox,
    /// The tree that the run began with.
    pub base: String,
    /// Gitignore patterns of new files that are no part of the run's work.
    pub ignored: String,
    /// Paths that are no part of it even when they are committed.
    pub excluded: Vec<String>,
}

/// A worktree or a branch.
#[derive(Clone, Debug)]
pub struct Place {
    pub kind: WorkPlaceKind,
    pub name: String,
    /// A branch of `origin`.
    pub is_pushed: bool,
    pub commit: String,
    pub committed_tree: String,
    pub tree: String,
    /// New files that `tree` lacks.
    pub too_large: Vec<String>,
}

/// A file that differs from the base's.
pub struct Entry {
    pub path: String,
    /// `None` for a new file.
    pub old: Option<Version>,
    /// `None` for a deleted one.
    pub new: Option<Version>,
}

pub struct Version {
    pub mode: String,
    pub blob: String,
}

impl Place {
    pub fn is_checked_out(&self) -> bool {
        self.kind != WorkPlaceKind::Branch
    }

    fn parse([kind, name, commit, committed_tree, tree, too_large, _ignored]: [&str; 7]) -> Self {
        let is_pushed = kind == "pushed";
        Self {
            kind: match kind {
                "work-copy" => WorkPlaceKind::WorkCopy,
                "worktree" => WorkPlaceKind::Worktree,
                _ => WorkPlaceKind::Branch,
            },
            name: if is_pushed { format!("origin/{name}") } else { name.into() },
            is_pushed,
            commit: commit.into(),
            committed_tree: committed_tree.into(),
            tree: tree.into(),
            too_large: too_large.lines().map(Into::into).collect(),
        }
    }
}

impl Entry {
    /// Takes one record of git's `--raw -z`.
    fn parse([facts, path]: &[&str; 2]) -> Option<Self> {
        let facts: Vec<&str> = facts.trim_start_matches(':').split(' ').collect();
        let [old_mode, new_mode, old_blob, new_blob, _status] = facts[..] else { return None };
        let version = |mode: &str, blob: &str| match mode {
            "000000" => None,
            _ => Some(Version { mode: mode.into(), blob: blob.into() }),
        };
        Some(Self {
            path: (*path).into(),
            old: version(old_mode, old_blob),
            new: version(new_mode, new_blob),
        })
    }
}

impl Trees<'_> {
    pub async fn survey(&self) -> Result<Vec<Place>> {
        let survey = |largest: usize| {
            Command::script(SURVEY).args([largest.to_string()]).cwd("/").stdin(self.ignored.clone())
        };
        let mut largest = DIFF_BYTES;
        let mut listing = self.sandbox.text(&survey(largest)).await;
        if listing.is_err() {
            // Large files can fill that folder, and the agent can damage it.
            let clear =
                Command::script("rm -rf /harness/git; find /harness -maxdepth 1 -type f -size +4M -delete");
            self.sandbox.text(&clear.cwd("/")).await.context("could not look at the work copy")?;
            largest = SMALL_FILE_BYTES;
            listing = self.sandbox.text(&survey(largest)).await;
        }
        let listing = listing.context("could not look at the work copy")?;
        let fields: Vec<&str> = listing.split_terminator('\0').collect();
        let mut places = Vec::new();
        for record in fields.as_chunks().0 {
            let mut place = Place::parse(*record);
            self.add_ignored_source(&mut place, record[6], largest).await;
            places.push(place);
        }
        Ok(places)
    }

    /// `ignored` are the lines of a folder's ignored files that no tool made. Source among them is work, and so is
    /// what lies beside it in an ignored folder, such as its data. A file that cannot be read must not hide the rest.
    async fn add_ignored_source(&self, place: &mut Place, ignored: &str, largest: usize) {
        let work = source_and_its_data(ignored);
        if work.is_empty() {
            return;
        }
        let script = r#"export GIT_DIR=/harness/git GIT_WORK_TREE=$PWD GIT_INDEX_FILE=/harness/git/index-ignored
            rm -f "$GIT_INDEX_FILE.lock"; git read-tree "$1" || exit
            { xargs -0 sh -c 'find "$@" -maxdepth 0 ! -type d ! -size "+$0c" -print0; find "$@" -maxdepth 0 -type f -size "+$0c" >&3' "$2" |
                git update-index -z --add --stdin; } 3>&1; git write-tree"#;
        let paths: String = work.iter().flat_map(|path| ["./", path, "\0"]).collect();
        let add = Command::script(script).args([&place.tree, &largest.to_string()]);
        match self.sandbox.text(&add.cwd(&place.name).stdin(paths)).await {
            Ok(printed) => {
                let mut lines = printed.lines();
                place.tree = lines.next_back().unwrap_or(&place.tree).into();
                place.too_large.extend(lines.map(|path| path.trim_start_matches("./").into()));
            }
            Err(_) => place.too_large.extend(work.into_iter().map(Into::into)),
        }
    }

    /// When a place's source last changed, in seconds. Commits have fixed dates, so their files' times are read.
    pub async fn changed_at(&self, place: &Place) -> Result<f64> {
        let uncommitted = self.changes(&place.committed_tree, &place.tree).await?;
        let (folder, rest) = place.commit.split_at_checked(2).unwrap_or_default();
        let script =
            r#"{ stat -c %.9Y -- "/repo/.git/objects/$1"; xargs -0 -r stat -c %.9Z --; } 2>/dev/null; true"#;
        let paths: String =
            source_paths(&uncommitted).map(|path| format!("{}/{path}\0", place.name)).collect();
        let stat = Command::script(script).args([format!("{folder}/{rest}")]).cwd("/").stdin(paths);
        Ok(self.sandbox.text(&stat).await?.lines().filter_map(|time| time.parse().ok()).fold(0.0, f64::max))
    }

    /// What each of two places has done to the source since their histories parted, and in how many lines of code.
    pub async fn edits_apart(&self, places: [&Place; 2]) -> Result<Vec<(Edits, u64)>> {
        let fork = self.sandbox.text(&git(["merge-base", &places[0].commit, &places[1].commit])).await;
        let fork = fork.as_deref().map_or(self.base.as_str(), str::trim);
        let mut edits = Vec::new();
        for place in places {
            let changes = self.changes(fork, &place.tree).await?;
            let paths: Vec<String> =
                source_paths(&changes).map(|path| format!(":(top,literal){path}")).collect();
            let mut diff = Vec::new();
            if !paths.is_empty() {
                let command =
                    git(["diff-tree", "-r", "--patch", "--unified=200", fork, &place.tree, "--"]).args(paths);
                diff = self.sandbox.output_within(&command, DIFF_BYTES).await?.unwrap_or_default();
            }
            let is_code =
                |change: &&Change| matches!(files::kind(&change.path), FileKind::Source | FileKind::Tests);
            let lines = changes.iter().filter(is_code).map(|change| change.added + change.removed).sum();
            edits.push((Edits::parse(&String::from_utf8_lossy(&diff)), lines));
        }
        Ok(edits)
    }

    pub async fn entries(&self, tree: &str) -> Result<Vec<Entry>> {
        let raw = self.sandbox.text(&self.diff(&self.base, tree, &["--raw", "-z"])).await?;
        let fields: Vec<&str> = raw.split_terminator('\0').collect();
        Ok(fields.as_chunks().0.iter().filter_map(Entry::parse).collect())
    }

    pub async fn changes(&self, from: &str, to: &str) -> Result<Vec<Change>> {
        if from == to {
            return Ok(Vec::new());
        }
        Ok(Change::parse_all(&self.sandbox.text(&self.diff(from, to, &["--numstat", "-z"])).await?))
    }

    /// Whether the history of one of `others` has `commit`.
    pub async fn is_contained(&self, commit: &str, others: &[&str]) -> Result<bool> {
        let own_commits = git(["rev-list", "--max-count=1", commit, "--not"]).args(others.iter().copied());
        Ok(self.sandbox.text(&own_commits).await?.is_empty())
    }

    /// The size of each blob of these entries.
    pub async fn sizes(&self, entries: &[Entry]) -> Result<BTreeMap<String, usize>> {
        let versions = entries.iter().flat_map(|entry| [&entry.old, &entry.new]).flatten();
        let blobs: String = versions.flat_map(|version| [version.blob.as_str(), "\n"]).collect();
        let listing = self
            .sandbox
            .text(&git(["cat-file", "--batch-check=%(objectname) %(objectsize)"]).stdin(blobs))
            .await?;
        let size = |line: &str| {
            let (blob, size) = line.split_once(' ')?;
            Some((blob.to_owned(), size.parse().ok()?))
        };
        Ok(listing.lines().filter_map(size).collect())
    }

    /// A tree like this one, but in which these entries are as the base has them.
    pub async fn without(&self, tree: &str, entries: &[Entry]) -> Result<String> {
        let mut records = String::new();
        for entry in entries {
            match &entry.old {
                Some(old) => records += &format!("{} {}\t{}\0", old.mode, old.blob, entry.path),
                None => records += &format!("0 {}\t{}\0", "0".repeat(tree.len()), entry.path),
            }
        }
        let script = r#"git read-tree "$1" && git update-index -z --index-info && git write-tree"#;
        let edit =
            Command::script(script).args([tree]).env("GIT_DIR", "/harness/git").cwd("/").stdin(records);
        Ok(self.sandbox.text(&edit).await?.trim().into())
    }

    pub fn diff(&self, from: &str, to: &str, format: &[&str]) -> Command {
        let excluded = self.excluded.iter().map(|path| format!(":(top,exclude,literal){path}"));
        git(["diff-tree", "-r", "--ignore-submodules"])
            .args(format.iter().copied())
            .args([from, to, "--", ":(top)"])
            .args(excluded)
    }
}

fn source_paths(changes: &[Change]) -> impl Iterator<Item = &str> {
    let paths = changes.iter().map(|change| change.path.as_str());
    paths.filter(|path| files::kind(path) == FileKind::Source).take(FILES_COMPARED)
}

fn source_and_its_data(paths: &str) -> Vec<&str> {
    let is_code = |path: &&str| matches!(files::kind(path), FileKind::Source | FileKind::Tests);
    let folders: Vec<&str> =
        paths.lines().filter(is_code).filter_map(|path| Some(&path[..=path.rfind('/')?])).collect();
    let is_data =
        |path: &str| !path.ends_with(".log") && folders.iter().any(|folder| path.starts_with(folder));
    paths.lines().filter(|path| is_code(path) || is_data(path)).collect()
}

fn git<const N: usize>(args: [&str; N]) -> Command {
    Command::new(["git", "--git-dir=/harness/git"]).args(args).cwd("/")
}
