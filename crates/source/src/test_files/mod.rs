//! Which of a repo's files are its tests. `init` and grading both ask here, so they agree.
//!
//! A name alone decides nothing: a file is a test if the repo's runner finds it or it declares test cases, and
//! it supports the tests if it lies in their folders. Whatever the program imports is the program's.

mod imports;
mod patterns;
mod runners;
mod search;
mod settings;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use flow_bench_protocol::stored::score::FileKind;

use super::files::{self, file_name};
use imports::Imports;
use runners::Runners;
use search::{Language, Lines, Repo};

/// Code in a path with one of these words is no part of the program, so neither need its imports be.
const TESTING_WORDS: [&str; 11] = [
    "test",
    "tests",
    "testing",
    "testutil",
    "testutils",
    "runtests",
    "mock",
    "mocks",
    "fixture",
    "fixtures",
    "noxfile",
];
/// The same holds for these. Such code may use a runner's functions, and is no test for that.
const SIDE_WORDS: [&str; 9] =
    ["bench", "benches", "benchmark", "benchmarks", "example", "examples", "docs", "scripts", "stories"];
const HELPER_WORDS: [&str; 4] = ["setup", "util", "helper", "common"];

/// What a file is to the tests. A later variant is stronger evidence that the runner runs the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TestRole {
    /// A helper, a fixture, a mock or a snapshot.
    Support,
    /// The file declares test cases, though no pattern that we could read finds it.
    Declared,
    /// A runner finds the file by default.
    Conventional,
    /// The runner's settings or the test script name the file.
    Configured,
}

pub struct TestFiles {
    roles: BTreeMap<String, TestRole>,
}

impl TestFiles {
    /// The arguments of each `git grep` that [`Self::learn`] needs: its options, and its pathspecs.
    pub fn searches() -> [(Vec<&'static str>, Vec<String>); 2] {
        search::searches()
    }

    /// `found` is what all the searches printed, in which each path may follow `prefix`, such as `HEAD:`.
    pub fn learn<'a>(paths: impl IntoIterator<Item = &'a str>, found: &'a str, prefix: &str) -> Self {
        let repo = Repo::new(paths, found, prefix);
        let evidence = Evidence { runners: Runners::of(&repo), imports: Imports::of(&repo), repo: &repo };
        let mut roles = BTreeMap::new();
        for path in repo.paths() {
            if let Some(role) = evidence.role_of_test(path) {
                roles.insert(path, role);
            }
        }
        let folders_with_tests: BTreeSet<&str> =
            roles.keys().flat_map(|path| search::folders(path)).collect();
        for path in repo.paths() {
            if !roles.contains_key(path) && evidence.supports_tests(path, &folders_with_tests) {
                roles.insert(path, TestRole::Support);
            }
        }
        evidence.take_out_the_program(&mut roles);
        Self { roles: roles.into_iter().map(|(path, role)| (path.into(), role)).collect() }
    }

    /// `None` for a file that is neither a test nor there for the tests.
    pub fn role(&self, path: &str) -> Option<TestRole> {
        self.roles.get(path).copied()
    }

    pub fn has(&self, path: &str) -> bool {
        self.roles.contains_key(path)
    }

    /// Whether the file is a test itself, as against a helper.
    pub fn runs(&self, path: &str) -> bool {
        self.role(path) > Some(TestRole::Support)
    }
}

struct Evidence<'a> {
    repo: &'a Repo<'a>,
    runners: Runners,
    imports: Imports<'a>,
}

impl<'a> Evidence<'a> {
    fn role_of_test(&self, path: &str) -> Option<TestRole> {
        let language = Language::of(path)?;
        let lines = self.repo.lines(path);
        // A sample project among the fixtures may have tests of its own, and so may the fixtures themselves.
        let is_named_as_test = files::is_named_as_test(path);
        if files::is_runner_file(path) || (files::fixture_folder(path).is_some() && !is_named_as_test) {
            return None;
        }
        let declares_cases = lines.declare_cases(language);
        if self.imports.is_imported(path) && !declares_cases {
            return None;
        }
        if self.runners.are_set_to_run(path, declares_cases) {
            return Some(TestRole::Configured);
        }
        let is_conventional = match language {
            Language::Script => self.is_a_conventional_script(path, lines),
            Language::Python => is_named_as_test || (file_name(path).starts_with("test") && declares_cases),
            Language::Go => path.ends_with("_test.go") && !path.contains("testdata/"),
            Language::Rust => self.is_a_rust_test(path, lines),
            Language::Other => is_named_as_test,
        };
        if is_conventional {
            return Some(TestRole::Conventional);
        }
        // Vitest lets the program's own files hold tests.
        let is_in_source = lines.any(|line| line.contains("import.meta.vitest"));
        if language == Language::Script
            && declares_cases
            && lines.assert()
            && !is_in_source
            && !has_a_word(path, &SIDE_WORDS)
        {
            return Some(TestRole::Declared);
        }
        None
    }

    fn is_a_conventional_script(&self, path: &str, lines: &Lines) -> bool {
        let name = file_name(path);
        if name.contains(".test.") || name.contains(".spec.") {
            return true;
        }
        let folder = search::folder_of(path);
        let declares_cases = lines.declare_cases(Language::Script);
        // A program may well have a command `test.js` or a folder `test/`, so such a name needs more to go on.
        let checks_something = declares_cases || lines.assert();
        if self.runners.find_by_default(&name) && (checks_something || self.repo.is_a_package(folder)) {
            return true;
        }
        let mut test_folders = search::folders(path).filter(|folder| self.is_named_for_tests(folder));
        if declares_cases {
            return test_folders.next().is_some();
        }
        let is_at_the_top = self.repo.is_a_package(search::parent(folder)) || folder.ends_with("__tests__/");
        let is_helper = HELPER_WORDS.iter().any(|word| name.contains(word));
        let lies_among_tests = matches!(search::last_name(folder), "test" | "tests" | "__tests__");
        lies_among_tests && !is_helper && (is_at_the_top || checks_something)
    }

    fn is_a_rust_test(&self, path: &str, lines: &Lines) -> bool {
        let folder = search::folder_of(path);
        let is_a_target =
            search::last_name(folder) == "tests" && self.repo.is_a_package(search::parent(folder));
        is_a_target
            || self.imports.is_a_test_module(path)
            || lines.any(|line| line.starts_with("#![cfg(test)]"))
    }

    fn is_named_for_tests(&self, folder: &str) -> bool {
        let name = search::last_name(folder).to_lowercase();
        files::TEST_FOLDERS.contains(&name.as_str()) || files::SPEC_FOLDERS.contains(&name.as_str())
    }

    fn supports_tests(&self, path: &str, folders_with_tests: &BTreeSet<&str>) -> bool {
        if files::kind(path) == FileKind::Documents {
            return false;
        }
        let language = Language::of(path);
        let serves_tests = |folder: &str| {
            let name = search::last_name(folder).to_lowercase();
            let is_at_the_top = self.repo.is_a_package(search::parent(folder));
            let has_tests = folders_with_tests.contains(folder);
            if files::SPEC_FOLDERS.contains(&name.as_str()) {
                return is_at_the_top && has_tests;
            }
            if !files::TEST_FOLDERS.contains(&name.as_str()) {
                return false;
            }
            if is_at_the_top || !matches!(name.as_str(), "test" | "tests") {
                return true;
            }
            match language {
                // The compiler is told which of a crate's modules are for tests.
                Some(Language::Rust) => false,
                // Code that nothing imports, far from any test, is loaded by its name, as commands are.
                Some(Language::Script | Language::Python) => has_tests || self.imports.is_imported(path),
                _ => true,
            }
        };
        files::is_snapshot(path) || search::folders(path).any(serves_tests)
    }

    /// The program is all source that has no role, and what that imports in turn.
    fn take_out_the_program(&self, roles: &mut BTreeMap<&'a str, TestRole>) {
        let is_the_programs = |path: &&str| {
            let is_source = Language::of(path).is_some() && !file_name(path).contains(".config.");
            let is_for_developers = files::is_runner_file(path)
                || has_a_word(path, &TESTING_WORDS)
                || has_a_word(path, &SIDE_WORDS);
            let is_an_entry_list = path.ends_with("package.json");
            (is_source || is_an_entry_list) && !is_for_developers && !roles.contains_key(path)
        };
        let mut open: Vec<&str> = self.repo.paths().filter(is_the_programs).collect();
        let mut reached: BTreeSet<&str> = open.iter().copied().collect();
        while let Some(importer) = open.pop() {
            for imported in self.imports.by(importer) {
                let is_found = roles.get(imported) >= Some(&TestRole::Conventional);
                if !(is_found && self.is_beyond_doubt(imported)) && reached.insert(imported) {
                    roles.remove(imported);
                    open.push(imported);
                }
            }
        }
    }

    /// Whether a file that the runner finds stays a test whatever imports it. A Python program may have a
    /// `test_connection.py` with a function of that name.
    fn is_beyond_doubt(&self, path: &str) -> bool {
        match Language::of(path) {
            Some(Language::Go | Language::Rust) => true,
            Some(Language::Python)
                if !search::folders(path).any(|folder| self.is_named_for_tests(folder)) =>
            {
                false
            }
            Some(language) => self.repo.lines(path).declare_cases(language),
            None => false,
        }
    }
}

fn has_a_word(path: &str, words: &[&str]) -> bool {
    path.split(|c: char| !c.is_alphanumeric()).any(|word| words.contains(&word))
}
