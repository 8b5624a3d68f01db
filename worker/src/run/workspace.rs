//! What an agent has done to its repo, wherever it did it. Git runs only inside the sandbox.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use flow_bench_protocol::bundle::Bundle;
use flow_bench_protocol::limits::DIFF_BYTES;
use flow_bench_protocol::score::{FileKind, Flag, WorkPlace, WorkPlaceKind};

use crate::grade::change::Change;
use crate::grade::files;
use crate::sandbox::{Command, REPO, Sandbox};

const SURVEY: &str = include_str!("../../scripts/survey.sh");
/// What the CLIs and installers write for themselves.
const TOOL_FILES: [&str; 5] = [".claude", ".agents", ".codex", ".opencode", "skills-lock.json"];

pub struct Workspace<'a> {
    sandbox: &'a Sandbox,
    base: String,
    /// Paths that are no part of the run's work.
    excluded: Vec<String>,
    /// Every changed file and its blob, at the last look.
    seen: BTreeSet<(String, String)>,
    has_uncommitted_source: bool,
}

/// What a run delivered.
pub struct Deliverable {
    pub place: WorkPlace,
    pub patch: Vec<u8>,
    pub flags: Vec<Flag>,
    /// Further files for the run's folder.
    pub files: Bundle,
}

/// A worktree or a branch.
#[derive(Clone, Debug)]
struct Place {
    place: WorkPlace,
    commit: String,
    committed_tree: String,
    tree: String,
}

impl<'a> Workspace<'a> {
    /// `installed` is what the packs added to the work copy.
    pub async fn open(sandbox: &'a Sandbox, installed: impl Iterator<Item = &str>) -> Result<Self> {
        let installed: Vec<String> = TOOL_FILES.into_iter().chain(installed).map(Into::into).collect();
        // The agent's own `git status` must be clean too, even where an install changed a tracked file.
        let hide = r#"cat >>.git/info/exclude
            git diff --name-only -z | git update-index -z --skip-worktree --stdin
            git rev-parse HEAD; cat /env/untracked"#;
        let said = sandbox.text(&Command::script(hide).stdin(patterns(&installed))).await?;
        let (base, untracked) = said.split_once('\n').context("the work copy has no commit")?;
        let untracked = untracked.split_terminator('\0').map(|path| path.trim_end_matches('/').to_owned());
        let excluded = installed.into_iter().chain(untracked).collect();
        Ok(Self {
            sandbox,
            base: base.into(),
            excluded,
            seen: BTreeSet::new(),
            has_uncommitted_source: false,
        })
    }

    /// The files that changed since the last look, each with its blob unless it is gone.
    pub async fn look(&mut self) -> Result<BTreeMap<String, Option<String>>> {
        let places = self.survey().await?;
        let mut now = BTreeSet::new();
        for tree in places.iter().map(|place| place.tree.as_str()).collect::<BTreeSet<_>>() {
            let raw = self.sandbox.text(&self.diff(&self.base, tree, &["--raw", "-z"])).await?;
            let fields: Vec<&str> = raw.split_terminator('\0').collect();
            now.extend(
                fields
                    .chunks_exact(2)
                    .filter_map(|pair| Some((pair[1].to_owned(), pair[0].split(' ').nth(3)?.to_owned()))),
            );
        }
        self.has_uncommitted_source = false;
        for place in places.iter().filter(|place| place.tree != place.committed_tree) {
            self.has_uncommitted_source |= self.code_lines(&place.committed_tree, &place.tree).await? > 0;
        }
        let still_changed: BTreeSet<&String> = now.iter().map(|(path, _)| path).collect();
        let reverted = self
            .seen
            .iter()
            .filter(|(path, _)| !still_changed.contains(path))
            .map(|(path, _)| (path.clone(), None));
        let exists = |blob: &String| blob.bytes().any(|digit| digit != b'0');
        let changed =
            now.difference(&self.seen).map(|(path, blob)| (path.clone(), Some(blob.clone()).filter(exists)));
        let touched = reverted.chain(changed).collect();
        self.seen = now;
        Ok(touched)
    }

    /// Whether, at the last look, any worktree had source or tests that were not committed.
    pub fn has_uncommitted_source(&self) -> bool {
        self.has_uncommitted_source
    }

    /// A digest of the changed paths and their blobs, at the last look.
    #[allow(dead_code)]
    pub fn fingerprint(&self) -> String {
        flow_bench_protocol::digest::Digest::of_json(&self.seen).to_string()
    }

    /// The start of a blob that [`Self::look`] named.
    pub async fn read(&self, blob: &str, bytes: usize) -> Result<String> {
        let head = Command::script(r#"git --git-dir=/harness/git cat-file blob "$1" | head -c "$2""#);
        self.sandbox.text(&head.args([blob, &bytes.to_string()])).await
    }

    /// The words in the lines of a blob that the upstream's file of that path does not have.
    pub async fn added_words(&self, path: &str, blob: &str) -> u64 {
        let count =
            r#"git --git-dir=/harness/git cat-file blob "$1" | grep -avxFf <(cat "/env/repo/$2") | wc -w"#;
        let said = self.sandbox.text(&Command::script(count).args([blob, path])).await.unwrap_or_default();
        said.trim().parse().unwrap_or(0)
    }

    /// Finds the run's work by a rule that never looks at scores:
    ///
    /// 1. Set aside a place whose work is all committed and is contained in the history of a
    ///    checked-out folder or, if it is a branch itself, of another branch.
    /// 2. Prefer a place that changes source or tests; then a checked-out folder to a mere branch; then
    ///    the most changed lines of source and tests; then `/repo`.
    pub async fn deliverable(&self) -> Result<Deliverable> {
        let places = self.survey().await?;
        let mut best: Option<((bool, bool, u64), &Place)> = None;
        for place in &places {
            if self.is_superseded(place, &places).await? {
                continue;
            }
            let lines = self.code_lines(&self.base, &place.tree).await?;
            let rank = (lines > 0, place.place.kind != WorkPlaceKind::Branch, lines);
            if best.is_none_or(|(highest, _)| rank > highest) {
                best = Some((rank, place));
            }
        }
        let (_, chosen) = best.context("the work copy is gone")?;
        let diff = self.diff(&self.base, &chosen.tree, &["--patch", "--binary", "--find-renames"]);
        let patch = self.sandbox.output(&diff, DIFF_BYTES).await.context("could not take the run's diff")?;
        let uncommitted = !self.changes(&chosen.committed_tree, &chosen.tree).await?.is_empty();
        let place = WorkPlace { uncommitted, ..chosen.place.clone() };
        Ok(Deliverable { place, patch, flags: Vec::new(), files: Bundle::default() })
    }

    async fn is_superseded(&self, place: &Place, places: &[Place]) -> Result<bool> {
        let is_checked_out = |place: &Place| place.place.kind != WorkPlaceKind::Branch;
        let rivals = places.iter().filter(|other| is_checked_out(other) || !is_checked_out(place));
        let others: BTreeSet<&String> =
            rivals.map(|other| &other.commit).filter(|commit| **commit != place.commit).collect();
        if others.is_empty() || self.code_lines(&place.committed_tree, &place.tree).await? > 0 {
            return Ok(false);
        }
        let own_commits = git(["rev-list", "--max-count=1", &place.commit, "--not"]).args(others);
        Ok(self.sandbox.text(&own_commits).await?.is_empty())
    }

    async fn survey(&self) -> Result<Vec<Place>> {
        let listing =
            self.sandbox.text(&Command::script(SURVEY).cwd("/").stdin(patterns(&self.excluded))).await;
        let listing = listing.context("could not look at the work copy")?;
        let fields: Vec<&str> = listing.split_terminator('\0').collect();
        let place = |fields: &[&str]| {
            let kind = match (fields[0], fields[1]) {
                ("folder", REPO) => WorkPlaceKind::WorkCopy,
                ("folder", _) => WorkPlaceKind::Worktree,
                _ => WorkPlaceKind::Branch,
            };
            let place = WorkPlace { kind, name: fields[1].into(), uncommitted: false };
            Place {
                place,
                commit: fields[2].into(),
                committed_tree: fields[3].into(),
                tree: fields[4].into(),
            }
        };
        Ok(fields.chunks_exact(5).map(place).collect())
    }

    /// Changed lines of source and tests; a changed file counts for one at least.
    async fn code_lines(&self, from: &str, to: &str) -> Result<u64> {
        let is_code =
            |change: &&Change| matches!(files::kind(&change.path), FileKind::Source | FileKind::Tests);
        Ok(self
            .changes(from, to)
            .await?
            .iter()
            .filter(is_code)
            .map(|change| (change.added + change.removed).max(1))
            .sum())
    }

    async fn changes(&self, from: &str, to: &str) -> Result<Vec<Change>> {
        if from == to {
            return Ok(Vec::new());
        }
        Ok(Change::parse_all(&self.sandbox.text(&self.diff(from, to, &["--numstat", "-z"])).await?))
    }

    fn diff(&self, from: &str, to: &str, format: &[&str]) -> Command {
        let excluded = self.excluded.iter().map(|path| format!(":(top,exclude,literal){path}"));
        git(["diff-tree", "-r", "--ignore-submodules"])
            .args(format.iter().copied())
            .args([from, to, "--", ":(top)"])
            .args(excluded)
    }
}

fn git<const N: usize>(args: [&str; N]) -> Command {
    Command::new(["git", "--git-dir=/harness/git"]).args(args).cwd("/")
}

/// Paths from the repo's root as gitignore patterns.
fn patterns(paths: &[String]) -> String {
    let escape = |c: char| ["[]*?\\".contains(c).then_some('\\'), Some(c)].into_iter().flatten();
    paths.iter().map(|path| format!("/{}\n", path.chars().flat_map(escape).collect::<String>())).collect()
}
