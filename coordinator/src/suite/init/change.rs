//! One commit of a user's repo, split into its tests and the rest. The repo is only read.

use std::path::{Path, PathBuf};

use flow_bench_protocol::bundle::{Bundle, File};
use flow_bench_protocol::score::FileKind;
use flow_bench_worker::file_kind;

use crate::failure::{Failure, Result};
use crate::git;

const DEPENDENCY_FILES: [&str; 5] =
    ["package-lock.json", "pnpm-lock.yaml", "yarn.lock", "requirements.txt", "uv.lock"];

pub struct Change {
    /// Named after the commit.
    pub task: String,
    pub parent: String,
    pub message: String,
    /// The test files and fixtures as the commit left them, by their paths in the repo.
    pub tests: Bundle,
    /// All of the commit but its tests.
    pub patch: Vec<u8>,
    pub notes: Vec<String>,
    repo: PathBuf,
    parent_files: Vec<String>,
}

impl Change {
    pub fn read(repo: &Path, revision: &str) -> Result<Self> {
        let top =
            git::text(repo, ["rev-parse", "--show-toplevel"]).map_or_else(|_| repo.to_owned(), PathBuf::from);
        let ask = |args: &[&str]| git::text(&top, args).map_err(|said| Failure::at(repo, said));
        let is_shallow = ask(&["rev-parse", "--is-shallow-repository"])
            .map_err(|failure| failure.hint("--repo takes a git checkout"))?
            == "true";
        let deepen = |failure: Failure| {
            if is_shallow {
                failure.hint("the clone is shallow; run `git fetch --unshallow` in it")
            } else {
                failure
            }
        };
        let commit =
            ask(&["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{revision}^{{commit}}")])
                .map_err(|_| deepen(Failure::at(repo, format!("it has no commit `{revision}`"))))?;
        let refuse = |problem: &str| Failure::at(repo, format!("the commit `{revision}` {problem}"));
        let parents = ask(&["rev-list", "--parents", "--max-count=1", &commit])?;
        let parent = match parents.split(' ').skip(1).collect::<Vec<_>>()[..] {
            [parent] => parent.to_owned(),
            [] => return Err(deepen(refuse("has no parent here, so there is no repo to start from"))),
            _ => {
                return Err(refuse("is a merge, so it has no one starting point")
                    .hint("name the commit that it merged, or a squashed one"));
            }
        };

        let changed = ask(&["diff-tree", "-r", "-z", "--no-renames", "--raw", &parent, &commit])?;
        let fields: Vec<&str> = changed.split_terminator('\0').collect();
        let (mut tests, mut rest) = (Bundle::default(), Vec::new());
        for entry in fields.chunks_exact(2) {
            let (path, raw) = (entry[1], entry[0].split(' ').collect::<Vec<_>>());
            match (file_kind(path), raw.get(1).copied(), raw.get(3)) {
                (FileKind::Tests, Some(mode @ ("100644" | "100755")), Some(blob)) => {
                    let content =
                        git::run(&top, ["cat-file", "blob", blob]).map_err(|said| Failure::at(repo, said))?;
                    let file = File { content: content.into(), executable: mode == "100755" };
                    tests.add_file(path, file).map_err(|error| Failure::at(repo, error))?;
                }
                (FileKind::Tests, ..) => {}
                _ => rest.push(path),
            }
        }
        if tests.is_empty() {
            return Err(refuse("adds or changes no tests, so nothing could grade it")
                .hint("choose a commit that comes with tests"));
        } else if rest.is_empty() {
            return Err(refuse("changes only tests, so it leaves nothing to do")
                .hint("choose a commit that also changes the code"));
        }
        let diff = [
            "--literal-pathspecs",
            "diff-tree",
            "-r",
            "--patch",
            "--binary",
            "--no-renames",
            &parent,
            &commit,
            "--",
        ];
        let patch = git::run(&top, diff.iter().chain(&rest)).map_err(|said| Failure::at(repo, said))?;

        let notes = [
            (is_shallow, "The clone is shallow, so runs see only the history that it has."),
            (
                git::has_changes(&top) == Some(true),
                "The repo has uncommitted changes. They are no part of the suite.",
            ),
            (
                rest.iter().any(|path| DEPENDENCY_FILES.contains(path)),
                "The commit changes dependencies, and runs have no network: add any new ones to `repo.setup`.",
            ),
            (
                ask(&["cat-file", "-e", &format!("{parent}:.gitmodules")]).is_ok(),
                "The repo has submodules, which are not copied: fetch what the tests need in `repo.setup`.",
            ),
        ];
        Ok(Self {
            task: commit.chars().take(8).collect(),
            message: ask(&["log", "--max-count=1", "--no-show-signature", "--format=%B", &commit])?,
            parent_files: ask(&["ls-tree", "-r", "-z", "--name-only", &parent])?
                .split_terminator('\0')
                .map(Into::into)
                .collect(),
            notes: notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.into()).collect(),
            repo: top,
            parent,
            tests,
            patch,
        })
    }

    /// Whether this file or folder is there before the change.
    pub fn parent_has(&self, path: &str) -> bool {
        self.parent_files
            .iter()
            .any(|file| file.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with('/')))
    }

    /// A file as it is before the change; empty if there is none.
    pub fn parent_text(&self, path: &str) -> String {
        git::text(&self.repo, ["cat-file", "blob", &format!("{}:{path}", self.parent)]).unwrap_or_default()
    }
}
