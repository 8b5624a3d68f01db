//! What an agent has done to its repo, wherever it did it. Git runs only inside the sandbox.

mod choice;
mod edits;
mod patch;
mod trees;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use flow_bench_agents::cli::registry;
use flow_bench_base::bundle::Bundle;
use flow_bench_base::digest::Digest;
use flow_bench_base::limits::DIFF_BYTES;
use flow_bench_protocol::stored::score::{FileKind, Flag, FlagKind, WorkPlace};

use crate::sandbox::{Command, Sandbox};
use choice::{Candidate, Substance};
use flow_bench_source::change::name_some;
use trees::{Place, Trees};

const CODE: [FileKind; 2] = [FileKind::Source, FileKind::Tests];
const MOST_CANDIDATES_KEPT: usize = 16;
/// The best-ranked places are compared two by two.
const MOST_COMPARED: usize = 6;

pub type ChangedFiles = BTreeSet<(String, Option<String>)>;

#[derive(Clone)]
pub struct Workspace<'a> {
    /// The repo's files that were changed before the run, by installing its packs.
    pub replaced: Vec<String>,
    trees: Trees<'a>,
    /// The paths that the repo had before the run.
    upstream: BTreeSet<String>,
    /// Every changed file and its blob, unless it is gone, at the last look.
    pub(super) seen: ChangedFiles,
    has_uncommitted_source: bool,
    /// The folders that were full at any look.
    filled: BTreeSet<&'static str>,
}

/// What a run delivered.
pub struct Deliverable {
    pub place: WorkPlace,
    pub patch: Vec<u8>,
    pub flags: Vec<Flag>,
    /// Further files for the run's folder.
    pub files: Bundle,
}

impl<'a> Workspace<'a> {
    /// `installed` is what was added to the work copy for this config, or taken out of it.
    pub async fn open(sandbox: &'a Sandbox, installed: impl Iterator<Item = &str>) -> Result<Self> {
        let mut excluded: Vec<String> = installed.map(Into::into).collect();
        let base = sandbox.text(&Command::new(["git", "rev-parse", "HEAD^{tree}"])).await?.trim().to_owned();
        let upstream: BTreeSet<String> =
            paths(sandbox, Command::new(["git", "ls-files", "-z"])).await?.into_iter().collect();

        // What the set-up left, and what installs added to the tools' folders.
        let not_work = r#"cat /env/untracked; git ls-files -z --others --directory -- "$@""#;
        let (left, replaced) = tokio::try_join!(
            paths(sandbox, Command::script(not_work).args(registry::tool_paths())),
            paths(sandbox, Command::new(["git", "diff", "--name-only", "-z"])),
        )?;
        excluded.extend(left.into_iter().chain(replaced.clone()));
        let mut ignored = tool_patterns(&upstream);
        ignored.extend(excluded.iter().map(|path| pattern(path)));

        // The agent's own `git status` must be clean too.
        let hide =
            "cat >>.git/info/exclude; git diff --name-only -z | git update-index -z --skip-worktree --stdin";
        sandbox.text(&Command::script(hide).stdin(ignored.clone())).await?;
        Ok(Self {
            replaced,
            trees: Trees { sandbox, base, ignored, excluded },
            upstream,
            seen: BTreeSet::new(),
            has_uncommitted_source: false,
            filled: BTreeSet::new(),
        })
    }

    /// The files that changed since the last look, each with its blob unless it is gone.
    pub async fn look(&mut self) -> Result<BTreeMap<String, Option<String>>> {
        self.filled.extend(self.trees.sandbox.full_folders().await?);
        let places = self.trees.survey().await?;
        let mut now = BTreeSet::new();
        for tree in places.iter().map(|place| place.tree.as_str()).collect::<BTreeSet<_>>() {
            for entry in self.trees.entries(tree).await? {
                now.insert((entry.path, entry.new.map(|version| version.blob)));
            }
        }
        self.has_uncommitted_source = false;
        for place in &places {
            let uncommitted = self.trees.changes(&place.committed_tree, &place.tree).await?;
            self.has_uncommitted_source |= choice::lines(&uncommitted, &CODE) > 0;
        }

        let touched = changed_between(&self.seen, &now);
        self.seen = now;
        Ok(touched)
    }

    /// Whether, at the last look, any worktree had source or tests that were not committed.
    pub fn has_uncommitted_source(&self) -> bool {
        self.has_uncommitted_source
    }

    /// A digest of the changed paths and their blobs, at the last look.
    pub fn fingerprint(&self) -> String {
        Digest::of_json(&self.seen).to_string()
    }

    /// The start of a blob that [`Self::look`] named.
    pub async fn read(&self, blob: &str, bytes: usize) -> Result<String> {
        let head = Command::script(r#"git --git-dir=/harness/git cat-file blob "$1" | head -c "$2""#);
        self.trees.sandbox.text(&head.args([blob, &bytes.to_string()])).await
    }

    /// The words in the lines of a blob that the upstream's file of that path does not have.
    pub async fn added_words(&self, path: &str, blob: &str) -> u64 {
        let count =
            r#"git --git-dir=/harness/git cat-file blob "$1" | grep -avxFf <(cat "/env/repo/$2") | wc -w"#;
        let said =
            self.trees.sandbox.text(&Command::script(count).args([blob, path])).await.unwrap_or_default();
        said.trim().parse().unwrap_or(0)
    }

    /// Whether a Rust file's blob has the same code as the upstream's file, up to the test module of each.
    pub async fn differs_only_in_inline_tests(&self, path: &str, blob: &str) -> bool {
        let compare = r#"code() { sed '/^#\[cfg(test)\]$/{N;/\n *\(pub \)\?mod .*{/Q}' | grep .; }
            [ "$(git --git-dir=/harness/git cat-file blob "$1" | code)" = "$(cat "/env/repo/$2" | code)" ]"#;
        self.trees.sandbox.text(&Command::script(compare).args([blob, path])).await.is_ok()
    }

    /// Finds the run's work, and leaves the work copy as it is.
    pub async fn deliverable(&self) -> Result<Deliverable> {
        let mut flags = Vec::new();
        let mut filled = self.filled.clone();
        filled.extend(self.trees.sandbox.full_folders().await?);
        if !filled.is_empty() {
            let detail = format!("{} reached `resources.disk_mb`", Vec::from_iter(filled).join(" and "));
            flags.push(Flag { kind: FlagKind::DiskFull, detail });
        }

        let candidates = self.candidates().await?;
        let chosen = candidates.first().context("the work copy is gone")?;
        let patch = patch::take(&self.trees, &chosen.place, DIFF_BYTES).await?;
        if !patch.left_out.is_empty() {
            let detail =
                format!("too large for the patch, or refused by git: {}", name_some(&patch.left_out));
            flags.push(Flag { kind: FlagKind::FileLeftOut, detail });
        }

        let mut files = Bundle::default();
        let rivals: Vec<&Place> = candidates
            .iter()
            .filter(|candidate| candidate.rivals(chosen))
            .map(|candidate| &candidate.place)
            .collect();
        if rivals.len() > 1 {
            files = self.diffs_of(&rivals).await?;
            let others: Vec<&str> = rivals[1..].iter().map(|place| place.name.as_str()).collect();
            let detail = format!(
                "{} was graded, but source also changed in {}; the diffs are in candidates/",
                chosen.place.name,
                name_some(&others)
            );
            flags.push(Flag { kind: FlagKind::SeveralCandidates, detail });
        }
        let place = WorkPlace {
            kind: chosen.place.kind,
            name: chosen.place.name.clone(),
            uncommitted: chosen.uncommitted != Substance::Nothing,
        };
        Ok(Deliverable { place, patch: patch.bytes, flags, files })
    }

    /// The best first. A folder whose history another has gone on from comes last: that may be an experiment.
    async fn candidates(&self) -> Result<Vec<Candidate>> {
        let mut all: Vec<Candidate> = Vec::new();
        for place in self.trees.survey().await? {
            let candidate = self.weigh(place).await?;
            if !all.iter().any(|folder| folder.has_checked_out(&candidate)) {
                all.push(candidate);
            }
        }
        let mut superseded = Vec::new();
        for candidate in &all {
            superseded.push(self.is_superseded(candidate, &all).await?);
        }
        let mut candidates = Vec::new();
        let mut overtaken = Vec::new();
        for (candidate, is_superseded) in all.into_iter().zip(superseded) {
            if !is_superseded {
                candidates.push(candidate);
            } else if candidate.place.is_checked_out() && candidate.substance >= Substance::NewSource {
                overtaken.push(candidate);
            }
        }
        candidates.sort_by_key(|candidate| Reverse(candidate.rank()));
        let mut trees = BTreeSet::new();
        candidates.retain(|candidate| trees.insert(candidate.place.tree.clone()));
        if let Some(last) = self.ended_on(&candidates).await? {
            candidates[..=last].rotate_right(1);
        }
        candidates.append(&mut overtaken);
        let mut trees = BTreeSet::new();
        candidates.retain(|candidate| trees.insert(candidate.place.tree.clone()));
        Ok(candidates)
    }

    /// The first of `ranked` that is neither a draft of another nor a stray edit beside it.
    async fn ended_on(&self, ranked: &[Candidate]) -> Result<Option<usize>> {
        let with_source = ranked.iter().take_while(|candidate| candidate.substance >= Substance::NewSource);
        let compared = &ranked[..with_source.take(MOST_COMPARED).count()];
        'candidates: for (index, candidate) in compared.iter().enumerate() {
            for other in compared.iter().filter(|other| other.place.tree != candidate.place.tree) {
                if self.gives_way(candidate, other).await? {
                    continue 'candidates;
                }
            }
            return Ok(Some(index));
        }
        Ok(None)
    }

    async fn gives_way(&self, candidate: &Candidate, other: &Candidate) -> Result<bool> {
        let apart = self.trees.edits_apart([&candidate.place, &other.place]).await?;
        let [(edits, lines), (others_edits, _)] = &apart[..] else { return Ok(false) };
        let is_committed = candidate.committed >= Substance::NewSource;
        if !is_committed && edits.is_stray(*lines, others_edits) {
            return Ok(true);
        }
        // An agent that commits on a branch and goes back to a folder's own commits has left the branch behind.
        let went_back = is_committed && candidate.place.is_checked_out() && !other.place.is_checked_out();
        if went_back || !others_edits.takes_up(edits) {
            return Ok(false);
        }
        Ok(self.trees.changed_at(&other.place).await? > self.trees.changed_at(&candidate.place).await?)
    }

    async fn weigh(&self, place: Place) -> Result<Candidate> {
        let all = self.trees.changes(&self.trees.base, &place.tree).await?;
        let committed = self.trees.changes(&self.trees.base, &place.committed_tree).await?;
        let uncommitted = self.trees.changes(&place.committed_tree, &place.tree).await?;
        Ok(Candidate {
            substance: Substance::of(&all, &self.upstream, &place),
            committed: Substance::of(&committed, &self.upstream, &place),
            uncommitted: Substance::of(&uncommitted, &self.upstream, &place),
            lines: choice::lines(&all, &CODE),
            place,
        })
    }

    async fn is_superseded(&self, candidate: &Candidate, all: &[Candidate]) -> Result<bool> {
        let successors = all.iter().filter(|other| other.may_supersede(candidate));
        let commits: Vec<&str> = successors.map(|other| other.place.commit.as_str()).collect();
        if commits.is_empty() || !candidate.is_all_committed() {
            return Ok(false);
        }
        self.trees.is_contained(&candidate.place.commit, &commits).await
    }

    /// Together they take no more room than one patch may.
    async fn diffs_of(&self, places: &[&Place]) -> Result<Bundle> {
        let kept = &places[..places.len().min(MOST_CANDIDATES_KEPT)];
        let mut files = Bundle::default();
        for (index, place) in kept.iter().enumerate() {
            let name = place.name.trim_start_matches('/').chars().take(60);
            let name: String = name.map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
            let patch = patch::take(&self.trees, place, DIFF_BYTES / kept.len()).await?;
            files.add(format!("candidates/{}-{name}.patch", index + 1), patch.bytes)?;
        }
        Ok(files)
    }
}

/// The files that differ between two looks, each with its later blob unless it is gone.
pub fn changed_between(before: &ChangedFiles, now: &ChangedFiles) -> BTreeMap<String, Option<String>> {
    let still_changed: BTreeSet<&String> = now.iter().map(|(path, _)| path).collect();
    let restored = before.iter().filter(|(path, _)| !still_changed.contains(path));
    restored.map(|(path, _)| (path.clone(), None)).chain(now.difference(before).cloned()).collect()
}

/// What a command lists, each ended by NUL.
async fn paths(sandbox: &Sandbox, command: Command) -> Result<Vec<String>> {
    let listing = sandbox.text(&command).await?;
    Ok(listing.split_terminator('\0').map(|path| path.trim_end_matches('/').to_owned()).collect())
}

/// Ignores what is new in the tools' folders, except below a folder in which the repo keeps files of its own.
fn tool_patterns(upstream: &BTreeSet<String>) -> String {
    let mut patterns = String::new();
    for tool in registry::tool_paths() {
        let inside = upstream.iter().filter_map(|path| path.strip_prefix(tool)?.strip_prefix('/'));
        let own: BTreeSet<&str> = inside.filter_map(|path| path.split('/').next()).collect();
        if own.is_empty() {
            patterns += &pattern(tool);
            continue;
        }
        patterns += &format!("/{tool}/*\n");
        for name in own {
            patterns += &format!("!{}", pattern(&format!("{tool}/{name}")));
        }
    }
    patterns
}

/// A path from the repo's root as a line of a gitignore file.
fn pattern(path: &str) -> String {
    let mut line = String::from("/");
    for c in path.chars() {
        if "[]*?\\".contains(c) {
            line.push('\\');
        }
        line.push(c);
    }
    line + "\n"
}
