//! The user's repo, which is only read.

use std::path::{Path, PathBuf};

use flow_bench_base::text::clip;
use flow_bench_protocol::stored::score::FileKind;
use flow_bench_source::files::kind as file_kind;
use flow_bench_source::test_files::TestFiles;

use crate::failure::{Failure, Result};
use crate::git;
use crate::suite::history;
use crate::suite::tree::Tree;

pub struct Source {
    pub folder: PathBuf,
    pub is_shallow: bool,
}

/// A change: from the commit that a task starts at to the one that solves it.
#[derive(Clone)]
pub struct Span {
    pub base: String,
    pub tip: String,
}

impl Span {
    pub fn task(&self) -> &str {
        &self.tip[..8]
    }
}

/// What the log alone says of a change.
#[derive(Clone)]
pub struct Outline {
    pub span: Span,
    pub subject: String,
    /// The lines that it adds to or removes from source files.
    pub lines: u64,
}

impl Outline {
    /// `None` for a commit with no parent.
    fn read(entry: &str) -> Option<Self> {
        let mut lines = entry.lines();
        let mut commits = lines.next()?.split_whitespace();
        let span = Span { tip: commits.next()?.into(), base: commits.next()?.into() };
        let subject = clip(lines.next().unwrap_or_default(), 72);
        let source_lines = |line: &str| {
            let [added, removed, path] = line.splitn(3, '\t').collect::<Vec<_>>()[..] else { return None };
            let is_source = file_kind(path.trim_matches('"')) == FileKind::Source;
            Some(added.parse::<u64>().ok()? + removed.parse::<u64>().ok()?).filter(|_| is_source)
        };
        Some(Self { span, subject, lines: lines.filter_map(source_lines).sum() })
    }
}

impl Source {
    pub fn open(path: &Path) -> Result<Self> {
        let no_repo = |said| Failure::at(path, said).hint("--repo takes a git checkout");
        let git_folder = git::text(path, ["rev-parse", "--absolute-git-dir"]).map_err(no_repo)?;
        let folder = PathBuf::from(git::text(path, ["rev-parse", "--show-toplevel"]).unwrap_or(git_folder));
        let is_shallow =
            git::text(&folder, ["rev-parse", "--is-shallow-repository"]).map_err(no_repo)? == "true";
        let promisors = r"^(remote\..*\.promisor|extensions\.partialclone)$";
        if git::run(&folder, ["config", "--get-regexp", promisors]).is_ok() {
            return Err(Failure::at(
                path,
                "it is a partial clone, and reading its history would download into it",
            )
            .hint("clone it again without --filter"));
        }
        let Ok(head) = git::commit(&folder, "HEAD") else {
            return Err(
                Failure::at(path, "it has no commit at HEAD").hint("check out a branch that has some")
            );
        };
        history::require_sha1(path, &head)?;
        Ok(Self { folder, is_shallow })
    }

    pub fn ask(&self, args: &[&str]) -> Result<String> {
        git::text(&self.folder, args).map_err(|said| Failure::at(&self.folder, said))
    }

    /// `tree` is that of `commit`.
    pub fn test_files(&self, commit: &str, tree: &Tree) -> TestFiles {
        let mut found = String::new();
        for (options, pathspecs) in TestFiles::searches() {
            let grep = ["grep"].into_iter().chain(options).chain([commit, "--"]);
            // The search fails when it finds nothing.
            let lines = git::run(&self.folder, grep.chain(pathspecs.iter().map(String::as_str)));
            found += &String::from_utf8_lossy(&lines.unwrap_or_default());
        }
        TestFiles::learn(tree.paths().chain(tree.links()), &found, &format!("{commit}:"))
    }

    /// A commit or a merge, from its first parent, or a range as one change.
    pub fn span(&self, revision: &str) -> Result<Span> {
        let commit = |name: &str| {
            git::commit(&self.folder, if name.is_empty() { "HEAD" } else { name })
                .map_err(|_| self.deepen(Failure::at(&self.folder, format!("it has no commit `{name}`"))))
        };
        let refuse = |problem: String| self.deepen(Failure::at(&self.folder, problem));
        let Some((from, to)) = revision.split_once("...").or(revision.split_once("..")) else {
            let tip = commit(revision)?;
            let base = git::commit(&self.folder, &format!("{tip}^")).map_err(|_| {
                refuse(format!(
                    "the commit `{revision}` has no parent here, so there is no repo to start from"
                ))
            })?;
            return Ok(Span { base, tip });
        };
        let tip = commit(to)?;
        match self.ask(&["merge-base", &commit(from)?, &tip]) {
            Ok(base) if base != tip => Ok(Span { base, tip }),
            Ok(_) => Err(Failure::at(&self.folder, format!("the range `{revision}` has no commit"))
                .hint("name the older commit first")),
            Err(_) => Err(refuse(format!("the ends of `{revision}` have no commit in common"))),
        }
    }

    /// The changes from `tip` back, by first parents, so that a merge is one change. The newest comes first.
    pub fn changes_from(&self, tip: &str, most: usize) -> Result<Vec<Outline>> {
        let most = format!("--max-count={most}");
        let counted = ["--numstat", "--no-renames", "--no-textconv", "--no-ext-diff", "--no-show-signature"];
        let log =
            ["-c", "core.quotePath=false", "log", "--first-parent", "-m", "--format=%x00%H %P%n%s", &most];
        let log = self.ask(&[&log[..], &counted, &[tip, "--"]].concat())?;
        Ok(log.split('\0').filter_map(Outline::read).collect())
    }

    pub fn deepen(&self, failure: Failure) -> Failure {
        if self.is_shallow {
            failure.hint("the clone is shallow; run `git fetch --unshallow` in it")
        } else {
            failure
        }
    }

    /// What a suite cannot take from it.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if self.is_shallow {
            notes.push("The clone is shallow, so runs see only the history that it has; `git fetch --unshallow` gets more.");
        }
        if git::has_changes(&self.folder) == Some(true) {
            notes.push("The repo has uncommitted changes. They are no part of the suite.");
        }
        if self.ask(&["cat-file", "-e", "HEAD:.gitmodules"]).is_ok() {
            notes.push(
                "The repo has submodules, which are not copied. If its tests need them, make the task with \
                 --from-commit and fetch them in `repo.setup`.",
            );
        }
        if self.ask(&["grep", "--quiet", "filter=lfs", "HEAD", "--", ":(glob)**/.gitattributes"]).is_ok() {
            notes.push(
                "The repo uses Git LFS, whose files reach runs as pointers. If its tests need them, make the task \
                 with --from-commit and download them in `repo.setup`.",
            );
        }
        notes.into_iter().map(Into::into).collect()
    }
}
