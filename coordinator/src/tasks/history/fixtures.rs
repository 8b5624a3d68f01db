//! Finds what a commit's tests need outside the tests' own folders. No solution could guess such files.

use std::path::Path;

use flow_bench_protocol::stored::score::FileKind;
use flow_bench_source::files::{fixture_folder, is_runner_file, kind_given};
use flow_bench_source::test_files::TestFiles;

use crate::git;
use flow_bench_source::diff::is_comment;

const MARKUP: [&str; 3] = [".html", ".css", ".sql"];

pub struct FixtureFinder<'a> {
    repo: &'a Path,
    commit: &'a str,
    tests: &'a TestFiles,
    /// Of all the test files that the commit changes.
    test_text: String,
}

impl<'a> FixtureFinder<'a> {
    pub fn new(repo: &'a Path, commit: &'a str, tests: &'a TestFiles, test_text: String) -> Self {
        Self { repo, commit, tests, test_text }
    }

    pub fn serves_tests(&self, path: &str, is_new: bool) -> bool {
        // Vite's file also says how the program is built.
        if is_runner_file(path) && !path.contains("vite.config.") && !path.ends_with(".npmrc") {
            return true;
        }
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        if let Some(fixture_folder) = fixture_folder(path) {
            let mut ways_to_name_it = vec![
                format!("{fixture_folder}/"),
                format!("/{fixture_folder}"),
                format!(".{fixture_folder}"),
            ];
            // Every program mentions some `index.js`, so deeper down only the name with its folder tells.
            ways_to_name_it.push(if folder.ends_with(fixture_folder) {
                name.into()
            } else {
                with_its_folder(path)
            });
            return !self.source_mentions(&ways_to_name_it);
        }
        let mut names = vec![name.to_owned()];
        // Tests may read every file of a folder.
        if is_new && !folder.is_empty() {
            names.extend(["'", "\"", "/'", "/\"", "/*", "/$", "/{"].map(|end| format!("{folder}{end}")));
        }
        // A page or a query that the program has had all along is more likely its own.
        let is_data = !self.is_source(path) || (is_new && MARKUP.iter().any(|end| name.ends_with(end)));
        let tests_name_it = names.iter().any(|name| self.test_text.contains(name));
        is_data && !is_manifest(name) && tests_name_it && !self.source_mentions(&names)
    }

    /// Of a file that stays in the solution: whether the tests may need it all the same.
    pub fn is_doubtful(&self, path: &str) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        let is_named_data = !self.is_source(path) && self.test_text.contains(name);
        fixture_folder(path).is_some() || (is_named_data && !is_manifest(name))
    }

    fn is_source(&self, path: &str) -> bool {
        kind_given(path, self.tests.has(path)) == FileKind::Source
    }

    /// In the lines of the program's own source that are no comments, as the commit leaves it.
    fn source_mentions(&self, texts: &[String]) -> bool {
        let mut grep =
            vec!["grep", "-I", "-z", "--fixed-strings", "--no-line-number", "--no-column", "--no-color"];
        grep.extend(texts.iter().flat_map(|text| ["-e", text]));
        grep.push(self.commit);
        // `git grep` fails when it finds nothing.
        let found = git::text(self.repo, grep).unwrap_or_default();
        found.lines().filter_map(|line| line.split_once(':')?.1.split_once('\0')).any(|(path, line)| {
            let is_program = self.is_source(path) && !is_runner_file(path);
            is_program && !is_comment(line) && fixture_folder(path).is_none()
        })
    }
}

/// The last two parts of a path.
fn with_its_folder(path: &str) -> String {
    let parts: Vec<&str> = path.split('/').collect();
    parts[parts.len().saturating_sub(2)..].join("/")
}

fn is_manifest(name: &str) -> bool {
    matches!(name, "package.json" | "pyproject.toml" | "Cargo.toml" | "go.mod")
        || name.starts_with("tsconfig")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_only_the_tests_name_is_theirs_and_what_the_program_imports_is_not() {
        let repo = tempfile::tempdir().unwrap();
        let source = "import './index.js'; read('data/rates.json');";
        std::fs::write(repo.path().join("main.js"), source).unwrap();
        let commit = [
            "-c",
            "user.name=Test",
            "-c",
            "user.email=test@example.invalid",
            "commit",
            "--no-gpg-sign",
            "-m.",
        ];
        for command in [&["init"][..], &["add", "."], &commit] {
            git::run(repo.path(), command).unwrap();
        }
        let tests = TestFiles::learn([], "", "");
        let test_text = "read('cases.json', 'out.html', 'rates.json')";
        let finder = FixtureFinder::new(repo.path(), "HEAD", &tests, test_text.into());
        for (path, is_new, is_theirs) in [
            ("fixtures/basic/index.js", true, true),
            ("data/cases.json", false, true),
            ("expected/out.html", true, true),
            ("pages/out.html", false, false),
            ("data/rates.json", true, false),
        ] {
            assert_eq!(finder.serves_tests(path, is_new), is_theirs, "{path}");
        }
        assert!(finder.is_doubtful("data/rates.json") && !finder.is_doubtful("main.js"));
    }
}
