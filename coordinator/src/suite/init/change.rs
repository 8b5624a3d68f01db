//! One commit of a user's repo, split into its tests and the rest. The repo is only read.

use std::path::{Path, PathBuf};

use flow_bench_protocol::bundle::{Bundle, File};
use flow_bench_protocol::score::FileKind;
use flow_bench_worker::file_kind;

use super::fixtures::FixtureFinder;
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

/// A file that the commit changes, as it leaves it.
struct Entry<'a> {
    path: &'a str,
    mode: &'a str,
    blob: &'a str,
    is_new: bool,
}

impl<'a> Entry<'a> {
    /// Takes one record of git's `--raw -z`.
    fn parse([facts, path]: &[&'a str; 2]) -> Option<Self> {
        let [_, mode, _, blob, status] = facts.split(' ').collect::<Vec<_>>()[..] else { return None };
        Some(Self { path, mode, blob, is_new: status == "A" })
    }

    /// As against a link, a submodule, or one that is deleted.
    fn is_file(&self) -> bool {
        matches!(self.mode, "100644" | "100755")
    }

    fn add_to(&self, files: &mut Bundle, repo: &Path) -> Result<()> {
        let content =
            git::run(repo, ["cat-file", "blob", self.blob]).map_err(|said| Failure::at(repo, said))?;
        let file = File { content: content.into(), executable: self.mode == "100755" };
        files.add_file(self.path, file).map_err(|error| Failure::at(repo, error))
    }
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
        let entries = fields.as_chunks().0.iter().filter_map(Entry::parse);
        let mut tests = Bundle::default();
        let finder = FixtureFinder::new(&top, &commit, &tests);
        let is_for_tests =
            |path: &str| file_kind(path) == FileKind::Tests && !finder.is_part_of_the_program(path);
        let (test_entries, others): (Vec<Entry>, Vec<Entry>) =
            entries.partition(|entry| is_for_tests(entry.path));
        for entry in test_entries.iter().filter(|entry| entry.is_file()) {
            entry.add_to(&mut tests, &top)?;
        }
        if tests.is_empty() {
            return Err(refuse("adds or changes no tests, so nothing could grade it")
                .hint("choose a commit that comes with tests"));
        }
        let finder = FixtureFinder::new(&top, &commit, &tests);
        let (fixtures, rest): (Vec<Entry>, Vec<Entry>) = others
            .into_iter()
            .partition(|entry| entry.is_file() && finder.serves_tests(entry.path, entry.is_new));
        if rest.is_empty() {
            return Err(refuse("changes only tests, so it leaves nothing to do")
                .hint("choose a commit that also changes the code"));
        }
        for entry in &fixtures {
            entry.add_to(&mut tests, &top)?;
        }
        let rest: Vec<&str> = rest.iter().map(|entry| entry.path).collect();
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

        let mut notes = Vec::new();
        if is_shallow {
            notes.push("The clone is shallow, so runs see only the history that it has.".into());
        }
        if git::has_changes(&top) == Some(true) {
            notes.push("The repo has uncommitted changes. They are no part of the suite.".into());
        }
        if rest.iter().any(|path| DEPENDENCY_FILES.contains(path)) {
            notes.push("The commit changes dependencies, and runs have no network: add any new ones to `repo.setup`.".into());
        }
        if ask(&["cat-file", "-e", &format!("{parent}:.gitmodules")]).is_ok() {
            notes.push(
                "The repo has submodules, which are not copied: fetch what the tests need in `repo.setup`."
                    .into(),
            );
        }
        if !fixtures.is_empty() {
            let paths: Vec<&str> = fixtures.iter().map(|entry| entry.path).collect();
            notes.push(format!(
                "These go with the hidden tests, and not with the solution: {}.",
                paths.join(", ")
            ));
        }
        let doubtful: Vec<&str> = rest.iter().copied().filter(|path| finder.is_doubtful(path)).collect();
        if !doubtful.is_empty() {
            notes.push(format!(
                "These stay in the solution, and the tests may need them: {}. If no agent could guess one, move it \
                 from the reference to the hidden tests.",
                doubtful.join(", ")
            ));
        }
        Ok(Self {
            task: commit.chars().take(8).collect(),
            message: ask(&["log", "--max-count=1", "--no-show-signature", "--format=%B", &commit])?,
            parent_files: ask(&["ls-tree", "-r", "-z", "--name-only", &parent])?
                .split_terminator('\0')
                .map(Into::into)
                .collect(),
            notes,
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
