//! One change of a user's repo, split into its tests and the rest.

use std::collections::BTreeMap;
use std::fmt;

use flow_bench_agents::cli::registry;
use flow_bench_base::bundle::Bundle;
use flow_bench_protocol::stored::score::FileKind;
use flow_bench_source::files::kind as file_kind;
use flow_bench_source::test_files::TestFiles;

use super::fixtures::FixtureFinder;
use super::inline_tests;
use super::source::{Source, Span};
use crate::failure::{Failure, Result};
use crate::git;
use crate::suite::tree::Tree;

/// Of one change. More is a vendored package or a reformatting, and would not fit a command line.
const MOST_FILES: usize = 2_000;
const DEPENDENCY_FILES: [&str; 7] = [
    "package-lock.json",
    "pnpm-lock.yaml",
    "yarn.lock",
    "requirements.txt",
    "uv.lock",
    "Cargo.lock",
    "go.sum",
];

pub struct Change {
    pub span: Span,
    pub before: Tree,
    pub after: Tree,
    pub tests_before: TestFiles,
    pub tests_after: TestFiles,
    /// The test files and fixtures as the change left them, by their paths in the repo.
    pub tests: Bundle,
    /// The test modules inside source files, by the paths of those files.
    pub inline_tests: Bundle,
    /// The links among its tests and fixtures, with their targets. They are made only in the verifier, so no
    /// link of a repo's ever lies among a suite's hidden files.
    pub test_links: BTreeMap<String, String>,
    pub deleted_tests: Vec<String>,
    /// The paths of all of the change but its tests, and its patch.
    pub solution: Vec<String>,
    pub patch: Vec<u8>,
    pub notes: Vec<String>,
}

/// Why a change is no task, as can be told without running anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unfit {
    NoTests,
    OnlyTests,
    TooLarge,
}

impl fmt::Display for Unfit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoTests => write!(out, "adds or changes no tests, so nothing could grade it"),
            Self::OnlyTests => write!(out, "changes only tests, so it leaves nothing to do"),
            Self::TooLarge => write!(out, "changes more than {MOST_FILES} files"),
        }
    }
}

impl Change {
    pub fn read(source: &Source, span: &Span) -> Result<std::result::Result<Self, Unfit>> {
        let changed =
            source.ask(&["diff-tree", "-r", "-z", "--no-renames", "--name-only", &span.base, &span.tip])?;
        // Instructions for agents are part of a config, and no part of a task.
        let changed: Vec<&str> =
            changed.split_terminator('\0').filter(|path| registry::instruction(path).is_none()).collect();
        if changed.len() > MOST_FILES {
            return Ok(Err(Unfit::TooLarge));
        }
        if changed.iter().all(|path| file_kind(path) == FileKind::Documents) {
            return Ok(Err(Unfit::NoTests));
        }
        let after = Tree::at(&source.folder, &span.tip)?;
        let tests_after = source.test_files(&span.tip, &after);
        if !changed.iter().any(|path| tests_after.has(path) || path.ends_with(".rs")) {
            return Ok(Err(Unfit::NoTests));
        }
        let before = Tree::at(&source.folder, &span.base)?;
        let mut change = Self {
            span: span.clone(),
            tests_before: source.test_files(&span.base, &before),
            tests_after,
            before,
            after,
            test_links: BTreeMap::new(),
            tests: Bundle::default(),
            inline_tests: Bundle::default(),
            deleted_tests: Vec::new(),
            solution: Vec::new(),
            patch: Vec::new(),
            notes: Vec::new(),
        };
        let changes_more_than_tests = change.split(source, changed)?;
        if change.tests.is_empty() && change.inline_tests.is_empty() {
            return Ok(Err(Unfit::NoTests));
        }
        if !changes_more_than_tests {
            return Ok(Err(Unfit::OnlyTests));
        }
        change.patch = change.diff(source, change.solution.iter().map(String::as_str))?;
        Ok(Ok(change))
    }

    pub fn changes_dependencies(&self) -> bool {
        self.solution.iter().any(|path| DEPENDENCY_FILES.contains(&path.rsplit('/').next().unwrap_or(path)))
    }

    /// The changed test files that a runner runs, as against their helpers.
    pub fn runnable_tests(&self) -> impl Iterator<Item = &str> {
        self.tests.paths().filter(|path| self.tests_after.runs(path))
    }

    /// The test files of the repo before it.
    pub fn old_tests(&self) -> impl Iterator<Item = &str> {
        self.before.paths().filter(|path| self.tests_before.runs(path))
    }

    /// Whether it changes or deletes this file of the tests.
    pub fn rewrites(&self, path: &str) -> bool {
        self.tests.get(path).is_some() || self.deleted_tests.iter().any(|deleted| deleted == path)
    }

    pub fn diff<'a>(&'a self, source: &Source, paths: impl Iterator<Item = &'a str>) -> Result<Vec<u8>> {
        let diff = ["--literal-pathspecs", "diff-tree", "-r", "--patch", "--binary", "--no-renames"];
        let range = [self.span.base.as_str(), &self.span.tip, "--"];
        git::run(&source.folder, diff.into_iter().chain(range).chain(paths))
            .map_err(|said| Failure::at(&source.folder, said))
    }

    /// Returns whether anything is left to do once the tests are there.
    fn split(&mut self, source: &Source, changed: Vec<&str>) -> Result<bool> {
        let links = self.after.links();
        let is_test = |path: &&str| {
            let remains = self.after.has(path) || links.contains(path);
            if remains { self.tests_after.has(path) } else { self.tests_before.has(path) }
        };
        let (tests, others): (Vec<&str>, Vec<&str>) = changed.into_iter().partition(is_test);
        for path in tests {
            self.add_test(path)?;
        }
        let finder = FixtureFinder::new(&source.folder, &self.span.tip, &self.tests_after, self.test_text());
        let links = self.after.links();
        let has_tests = !self.tests.is_empty();
        let (fixtures, rest): (Vec<&str>, Vec<&str>) = others.into_iter().partition(|path| {
            let remains = self.after.has(path) || links.contains(path);
            has_tests && remains && finder.serves_tests(path, !self.before.has(path))
        });
        let doubtful: Vec<&str> = rest.iter().copied().filter(|path| finder.is_doubtful(path)).collect();
        for path in &fixtures {
            self.add_test(path)?;
        }
        if !fixtures.is_empty() {
            let paths = fixtures.join(", ");
            self.notes.push(format!("These go with the hidden tests, and not with the solution: {paths}."));
        }
        if !doubtful.is_empty() {
            self.notes.push(format!(
                "These stay in the solution, and the tests may need them: {}. If no agent could guess one, move it \
                 from the reference to the hidden tests.",
                doubtful.join(", ")
            ));
        }

        let mut changes_more_than_tests = false;
        for path in rest {
            self.solution.push(path.into());
            if !path.ends_with(".rs") {
                changes_more_than_tests = true;
                continue;
            }
            let (old_code, old_tests) = inline_tests::split(&self.before.text(path));
            let (new_code, new_tests) = inline_tests::split(&self.after.text(path));
            changes_more_than_tests |= old_code.trim() != new_code.trim();
            if new_tests != old_tests && !new_tests.is_empty() {
                self.inline_tests.add(path, new_tests).map_err(Failure::input)?;
            }
        }
        Ok(changes_more_than_tests)
    }

    /// All that its tests say, and where their links lead.
    fn test_text(&self) -> String {
        let texts = self.tests.paths().filter_map(|path| self.tests.text(path));
        texts.chain(self.test_links.values().map(|target| format!("\n'{target}'"))).collect()
    }

    fn add_test(&mut self, path: &str) -> Result<()> {
        if let Some(target) = self.after.link_target(path)? {
            self.test_links.insert(path.into(), target);
            return Ok(());
        }
        match self.after.file(path)? {
            Some(file) => self.tests.add_file(path, file).map_err(Failure::input)?,
            None => self.deleted_tests.push(path.into()),
        }
        Ok(())
    }
}
