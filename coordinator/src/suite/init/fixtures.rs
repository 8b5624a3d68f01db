//! Finds what a commit's tests need outside the tests' own folders. No solution could guess such files.

use std::path::Path;

use flow_bench_protocol::bundle::Bundle;
use flow_bench_protocol::score::FileKind;
use flow_bench_worker::{file_kind, is_runner_file};

use crate::git;

/// A program may also have a folder of such a name for itself.
const FIXTURE_FOLDERS: [&str; 12] = [
    "fixtures",
    "fixture",
    "__fixtures__",
    "snapshots",
    "golden",
    "goldens",
    "baselines",
    "cassettes",
    "mocks",
    "test-utils",
    "test_utils",
    "test-helpers",
];

pub struct FixtureFinder<'a> {
    repo: &'a Path,
    commit: &'a str,
    /// Of all the test files that the commit changes.
    test_text: String,
}

impl<'a> FixtureFinder<'a> {
    pub fn new(repo: &'a Path, commit: &'a str, tests: &Bundle) -> Self {
        Self { repo, commit, test_text: tests.paths().filter_map(|path| tests.text(path)).collect() }
    }

    pub fn serves_tests(&self, path: &str, is_new: bool) -> bool {
        // Vite's file also says how the program is built.
        if is_runner_file(path) && !path.contains("vite.config.") && !path.ends_with(".npmrc") {
            return true;
        }
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        if let Some(fixture_folder) = fixture_folder(path) {
            let ways_to_name_it =
                [format!("{fixture_folder}/"), format!("/{fixture_folder}"), format!(".{fixture_folder}")];
            return !self.source_mentions(&[&ways_to_name_it[..], &[name.into()]].concat());
        }
        let is_new_data = is_new && file_kind(path) != FileKind::Source && !is_manifest(name);
        let mut names = vec![name.to_owned()];
        // Tests may read every file of a folder.
        if !folder.is_empty() {
            names.extend(["'", "\"", "/'", "/\"", "/*", "/$", "/{"].map(|end| format!("{folder}{end}")));
        }
        is_new_data && names.iter().any(|name| self.test_text.contains(name)) && !self.source_mentions(&names)
    }

    /// In the lines of the program's own source that are no comments, as the commit leaves it.
    fn source_mentions(&self, texts: &[String]) -> bool {
        let mut grep =
            vec!["grep", "-I", "-z", "--fixed-strings", "--no-line-number", "--no-column", "--no-color"];
        grep.extend(texts.iter().flat_map(|text| ["-e", text]));
        grep.push(self.commit);
        // It fails when it finds nothing.
        let found = git::text(self.repo, grep).unwrap_or_default();
        found.lines().filter_map(|line| line.split_once(':')?.1.split_once('\0')).any(|(path, line)| {
            let is_comment = ["//", "# ", "/*", "* "].iter().any(|mark| line.trim_start().starts_with(mark));
            let is_program = file_kind(path) == FileKind::Source && !is_runner_file(path);
            is_program && !is_comment && !is_in_fixture_folder(path)
        })
    }
}

pub fn is_in_fixture_folder(path: &str) -> bool {
    fixture_folder(path).is_some()
}

fn fixture_folder(path: &str) -> Option<&str> {
    path.split('/').rev().skip(1).find(|folder| FIXTURE_FOLDERS.contains(&folder.to_lowercase().as_str()))
}

fn is_manifest(name: &str) -> bool {
    matches!(name, "package.json" | "pyproject.toml" | "Cargo.toml" | "go.mod")
        || name.starts_with("tsconfig")
}
