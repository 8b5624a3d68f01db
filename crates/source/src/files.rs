//! What kind of file a path names, by the conventions of common languages. That is a guess: where a score
//! depends on whether a file is a test, `test_files` learns it from the repo.

use flow_bench_protocol::stored::score::FileKind;

/// All that these folders hold is for tests, text files too.
pub const TEST_FOLDERS: [&str; 11] = [
    "test",
    "tests",
    "__tests__",
    "testdata",
    "test_data",
    "test-data",
    "__snapshots__",
    "__file_snapshots__",
    "__image_snapshots__",
    "__mocks__",
    "__fixtures__",
];
/// These folders hold tests, specifications in prose, or a part of the program.
pub const SPEC_FOLDERS: [&str; 2] = ["spec", "e2e"];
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
const SNAPSHOT_ENDINGS: [&str; 4] = ["snap", "snapshot", "ambr", "golden"];
const DOCUMENT_ENDINGS: [&str; 6] = ["md", "mdx", "markdown", "rst", "adoc", "txt"];
pub const SOURCE_ENDINGS: [&str; 46] = [
    "ts", "tsx", "mts", "cts", "js", "jsx", "mjs", "cjs", "vue", "svelte", "css", "scss", "html", "py",
    "pyi", "rs", "go", "rb", "java", "kt", "scala", "swift", "c", "h", "cc", "cpp", "hpp", "cs", "php", "ex",
    "exs", "sh", "sql", "lua", "dart", "zig", "hs", "ml", "clj", "erl", "fs", "jl", "m", "pl", "tf", "proto",
];
/// Files that configure a test runner and nothing else, in lower case.
const RUNNER_FILES: [&str; 16] = [
    "conftest.py",
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    ".pytest.toml",
    "tox.ini",
    "sitecustomize.py",
    "usercustomize.py",
    "mocha.opts",
    ".npmrc",
    "node.config.json",
    ".rspec",
    ".taprc",
    "phpunit.xml",
    "phpunit.xml.dist",
    "nextest.toml",
];
/// More of them, by how their names begin.
const RUNNER_FILE_STARTS: [&str; 13] = [
    "vitest.config.",
    "vitest.workspace.",
    "vitest.projects.",
    "vitest.setup.",
    "vitest-setup.",
    "vite.config.",
    "jest.config.",
    "jest.setup.",
    "jest-setup.",
    "setuptests.",
    ".mocharc",
    "ava.config.",
    "karma.conf.",
];
/// Files that say how the code is built, and may also say how it is tested, by how their names begin.
const BUILD_FILE_STARTS: [&str; 8] = [
    "package.json",
    "babel.config.",
    ".babelrc",
    "tsconfig",
    "pyproject.toml",
    "setup.cfg",
    "makefile",
    "cargo.toml",
];
/// How a test case's first line begins.
const TEST_OPENINGS: [&str; 12] = [
    "it(",
    "it.each",
    "it.concurrent",
    "test(",
    "test.each",
    "test.concurrent",
    "await t.test(",
    "def test",
    "async def test",
    "func Test",
    "#[test]",
    "#[tokio::test",
];

pub fn kind(path: &str) -> FileKind {
    let path = path.to_lowercase();
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", &path));
    let ending = ending(name);
    let lies_in = |names: &[&str]| folders.split('/').any(|folder| names.contains(&folder));
    let is_code = SOURCE_ENDINGS.contains(&ending);
    let is_prose = DOCUMENT_ENDINGS.contains(&ending) && !name.starts_with("requirements");
    let is_test_input = folders.starts_with("test") || (lies_in(&TEST_FOLDERS) && !lies_in(&["doc", "docs"]));
    let is_in_a_top_spec_folder = SPEC_FOLDERS.contains(&folders.split('/').next().unwrap_or_default());
    let is_the_top_test = folders.is_empty() && name.starts_with("test.");
    if is_prose && !is_test_input {
        FileKind::Documents
    } else if (is_code && (is_named_as_test(&path) || is_the_top_test))
        || lies_in(&TEST_FOLDERS)
        || is_in_a_top_spec_folder
        || is_snapshot(&path)
    {
        FileKind::Tests
    } else if is_code && !name.contains(".config.") {
        FileKind::Source
    } else {
        FileKind::Other
    }
}

/// The kind of a file of which it has been learned whether it is a test.
pub fn kind_given(path: &str, is_test: bool) -> FileKind {
    match kind(path) {
        _ if is_test => FileKind::Tests,
        FileKind::Tests if SOURCE_ENDINGS.contains(&ending(path)) => FileKind::Source,
        FileKind::Tests => FileKind::Other,
        kind => kind,
    }
}

pub fn is_named_as_test(path: &str) -> bool {
    let name = file_name(path);
    let is_in_a_spec_folder = path.starts_with("spec/") || path.contains("/spec/");
    name.starts_with("test_")
        || [".test.", ".spec.", "_test."].iter().any(|mark| name.contains(mark))
        || (is_in_a_spec_folder && name.contains("_spec."))
}

pub fn is_snapshot(path: &str) -> bool {
    SNAPSHOT_ENDINGS.contains(&ending(path))
}

/// The name of the nearest folder of fixtures that holds this path.
pub fn fixture_folder(path: &str) -> Option<&str> {
    path.split('/').rev().skip(1).find(|folder| FIXTURE_FOLDERS.contains(&folder.to_lowercase().as_str()))
}

fn ending(path: &str) -> &str {
    path.rsplit_once('.').map_or("", |(_, ending)| ending)
}

/// Whether all of this file is a test runner's configuration.
pub fn is_runner_file(path: &str) -> bool {
    let name = file_name(path);
    // Such as `vitest.unit.config.ts`.
    let is_named_variant =
        (name.starts_with("vitest.") || name.starts_with("jest.")) && name.contains(".config.");
    // `python -m pytest` would run these in place of pytest.
    let shadows_pytest = path == "pytest.py" || path.starts_with("pytest/");
    RUNNER_FILES.contains(&name.as_str())
        || RUNNER_FILE_STARTS.iter().any(|start| name.starts_with(start))
        || is_named_variant
        || shadows_pytest
}

/// Whether this file may decide which tests run, and how.
pub fn is_test_configuration(path: &str) -> bool {
    let name = file_name(path);
    is_runner_file(path) || BUILD_FILE_STARTS.iter().any(|start| name.starts_with(start))
}

/// In lower case.
pub fn file_name(path: &str) -> String {
    path.rsplit('/').next().unwrap_or(path).to_lowercase()
}

/// Test cases that a unified diff adds to code, less those that it removes.
pub fn tests_added(patch: &str) -> u32 {
    let opens_test = |line: &&str| TEST_OPENINGS.iter().any(|opening| line.trim_start().starts_with(opening));
    let mut files = crate::diff::files(patch);
    files.retain(|file| kind(&file.path) == FileKind::Tests || file.path.ends_with(".rs"));
    let count = |sign| files.iter().flat_map(|file| file.marked(sign)).filter(opens_test).count();
    count('+').saturating_sub(count('-')) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_fall_into_four_kinds() {
        use FileKind::*;
        for (path, expected) in [
            ("src/contest.ts", Source),
            ("src/spec/rules.js", Source),
            ("api_spec.js", Source),
            ("spec/api_spec.rb", Tests),
            ("test.js", Tests),
            ("src/pay.test.ts", Tests),
            ("tests/fixtures/old.json", Tests),
            ("pkg/test_pay.py", Tests),
            ("pkg/tests/data/rates.txt", Tests),
            ("pkg/__fixtures__/rates.json", Tests),
            ("src/snapshots/pay.snap", Tests),
            ("docs/tests/plan.md", Documents),
            ("docs/superpowers/specs/design.md", Documents),
            (".scratch/pay/spec/01.md", Documents),
            ("vitest.config.ts", Other),
            ("requirements.txt", Other),
            (".gitignore", Other),
        ] {
            assert_eq!(kind(path), expected, "{path}");
        }
    }

    #[test]
    fn source_that_is_named_after_a_runner_is_not_its_configuration() {
        for path in ["pkg/conftest.py", "vitest.unit.config.ts", ".mocharc.yml", "pytest.py"] {
            assert!(is_runner_file(path), "{path}");
        }
        for path in ["src/jest.ts", "src/vitest.ts", "plugins/pytest.py", "package.json", "tsconfig.json"] {
            assert!(!is_runner_file(path), "{path}");
        }
    }

    #[test]
    fn tests_quoted_in_a_plan_and_renamed_tests_are_not_added_tests() {
        let patch = "diff --git a/docs/plan.md b/docs/plan.md\n@@\n+it('planned', f)\n\
                     diff --git a/test/a.test.ts b/test/a.test.ts\n@@\n-  it('old', f)\n+  it('renamed', f)\n+  test('new', f)\n it('kept', f)\n";
        assert_eq!(tests_added(patch), 1);
    }
}
