//! What kind of file a path names, by the conventions of common languages.

use flow_bench_protocol::score::FileKind;

const TEST_FOLDERS: [&str; 8] =
    ["test", "tests", "__tests__", "spec", "e2e", "testdata", "__snapshots__", "__mocks__"];
const DOCUMENT_ENDINGS: [&str; 6] = ["md", "mdx", "markdown", "rst", "adoc", "txt"];
const SOURCE_ENDINGS: [&str; 34] = [
    "ts", "tsx", "mts", "cts", "js", "jsx", "mjs", "cjs", "vue", "svelte", "css", "scss", "html", "py",
    "pyi", "rs", "go", "rb", "java", "kt", "scala", "swift", "c", "h", "cc", "cpp", "hpp", "cs", "php", "ex",
    "exs", "sh", "sql", "lua",
];
/// Files that decide which tests run and how, by how their names begin.
const TEST_CONFIGURATION: [&str; 16] = [
    "package.json",
    "vitest.",
    "vite.config.",
    "jest.",
    ".mocharc",
    "babel.config.",
    ".babelrc",
    "tsconfig",
    ".npmrc",
    "pytest.ini",
    "conftest.py",
    "pyproject.toml",
    "setup.cfg",
    "tox.ini",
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
    let ending = name.rsplit_once('.').map_or("", |(_, ending)| ending);
    let is_code = SOURCE_ENDINGS.contains(&ending);
    let named_as_test = name.starts_with("test_")
        || [".test.", ".spec.", "_test.", "_spec."].iter().any(|mark| name.contains(mark));
    if DOCUMENT_ENDINGS.contains(&ending) && !name.starts_with("requirements") && !folders.starts_with("test")
    {
        FileKind::Documents
    } else if (is_code && named_as_test) || folders.split('/').any(|folder| TEST_FOLDERS.contains(&folder)) {
        FileKind::Tests
    } else if is_code && !name.contains(".config.") {
        FileKind::Source
    } else {
        FileKind::Other
    }
}

pub fn is_test_configuration(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
    TEST_CONFIGURATION.iter().any(|start| name.starts_with(start))
}

/// Test cases that a unified diff adds to code, less those that it removes.
pub fn tests_added(patch: &str) -> u32 {
    let (mut net, mut in_code) = (0_i64, false);
    for line in patch.lines() {
        if let Some(paths) = line.strip_prefix("diff --git ") {
            let path = paths.rsplit(" b/").next().unwrap_or(paths).trim_end_matches('"');
            in_code = kind(path) == FileKind::Tests || path.ends_with(".rs");
        }
        let opens_test = |rest: &str| {
            in_code && TEST_OPENINGS.iter().any(|opening| rest.trim_start().starts_with(opening))
        };
        net += i64::from(line.strip_prefix('+').is_some_and(opens_test));
        net -= i64::from(line.strip_prefix('-').is_some_and(opens_test));
    }
    net.try_into().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_fall_into_four_kinds() {
        use FileKind::*;
        for (path, expected) in [
            ("src/contest.ts", Source),
            ("src/pay.test.ts", Tests),
            ("tests/fixtures/old.json", Tests),
            ("pkg/test_pay.py", Tests),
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
    fn tests_quoted_in_a_plan_and_renamed_tests_are_not_added_tests() {
        let patch = "diff --git a/docs/plan.md b/docs/plan.md\n+it('planned', f)\n\
                     diff --git a/test/a.test.ts b/test/a.test.ts\n-  it('old', f)\n+  it('renamed', f)\n+  test('new', f)\n it('kept', f)\n";
        assert_eq!(tests_added(patch), 1);
    }
}
