//! Small repos, searched by the real git.

use std::process::Command;

use super::*;

const CASE: &str = "import test from 'node:test';\ntest('adds', () => {});\n";
const GLOBAL_CASE: &str = "it('adds', () => {\n  expect(1).toBe(1);\n});\n";
const PYTHON_CASE: &str = "def test_adds():\n    pass\n";

/// Each file has its text, and the role that it must get.
fn check(files: &[(&str, &str, Option<TestRole>)]) {
    let repo = tempfile::tempdir().unwrap();
    for (path, text, _) in files {
        let path = repo.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    let mut found = String::new();
    for (options, pathspecs) in TestFiles::searches() {
        let mut git = Command::new("git");
        git.current_dir(repo.path()).args(["grep", "--no-index"]).args(options).arg("--").args(pathspecs);
        found += &String::from_utf8(git.output().unwrap().stdout).unwrap();
    }
    let learned = TestFiles::learn(files.iter().map(|(path, ..)| *path), &found, "");
    let roles: Vec<_> = files.iter().map(|(path, ..)| (*path, learned.role(path))).collect();
    assert_eq!(roles, files.iter().map(|(path, _, role)| (*path, *role)).collect::<Vec<_>>());
}

const PROGRAM: Option<TestRole> = None;
const SUPPORT: Option<TestRole> = Some(TestRole::Support);
const DECLARED: Option<TestRole> = Some(TestRole::Declared);
const FOUND: Option<TestRole> = Some(TestRole::Conventional);
const CONFIGURED: Option<TestRole> = Some(TestRole::Configured);

#[test]
fn source_is_the_programs_whatever_it_is_named() {
    let index = "import './test/probe.js';\nimport '@/tests/ab';\nimport './open.spec.js';\nif (mode === 'test') {}\n";
    check(&[
        ("package.json", r#"{"bin": {"till": "./test-rig.js"}}"#, PROGRAM),
        ("test-rig.js", "", PROGRAM),
        ("api_spec.js", "", PROGRAM),
        ("spec/grammar.js", "", PROGRAM),
        ("src/index.js", index, PROGRAM),
        ("src/spec/rules.js", "", PROGRAM),
        ("src/spec/schema.json", "", PROGRAM),
        ("src/e2e/cipher.js", "", PROGRAM),
        ("src/e2e/cipher.test.js", "import './cipher.js';", FOUND),
        ("src/test/probe.js", "import './deeper.js';", PROGRAM),
        ("src/test/deeper.ts", "", PROGRAM),
        ("src/test/render.js", "", SUPPORT),
        ("src/tests/ab.js", "", PROGRAM),
        ("src/open.spec.js", "", PROGRAM),
        ("src/commands/test.js", "", PROGRAM),
        ("src/commands/test/run.js", "", PROGRAM),
        ("src/load_test.js", "", PROGRAM),
        ("src/main.js", &format!("if (import.meta.vitest) {{\n{GLOBAL_CASE}}}"), PROGRAM),
        (
            "test/all.js",
            "import '../src/test/render.js';\nimport '../src/load_test.js';\nimport './shapes.js';",
            FOUND,
        ),
        ("test/shapes.js", "", SUPPORT),
        ("scripts/time.js", "import '../test/shapes.js';", PROGRAM),
    ]);
}

#[test]
fn tests_are_found_where_a_runner_finds_them_by_default() {
    check(&[
        ("test.js", "", FOUND),
        ("lib/test-net.mjs", CASE, FOUND),
        ("lib/net-test.cjs", CASE, FOUND),
        ("lib/net_test.js", CASE, FOUND),
        ("lib/__tests__/net.js", "", FOUND),
        ("lib/__mocks__/net.js", "", SUPPORT),
        ("lib/net.snap", "", SUPPORT),
        ("test/deep/net.js", CASE, FOUND),
        ("test/setup.js", "", SUPPORT),
        ("test/fixtures/sample.js", CASE, SUPPORT),
        ("spec/net_spec.js", GLOBAL_CASE, FOUND),
        ("spec/helper.js", "", SUPPORT),
        ("spec/design.md", "", PROGRAM),
        ("spec/net_spec.rb", "", FOUND),
        ("lib/api_spec.rb", "", PROGRAM),
        ("elsewhere/net.js", GLOBAL_CASE, DECLARED),
        ("elsewhere/net.bench.js", GLOBAL_CASE, PROGRAM),
    ]);
}

#[test]
fn tests_are_found_where_a_runners_settings_say() {
    let vitest = "export default { test: {\n  // include: ['src/*.js']\n  coverage: { include: ['src/**'] },\n  include: ['**/*.check.{js,ts}'],\n} };";
    check(&[
        ("a/vitest.config.ts", vitest, PROGRAM),
        ("a/src/net.check.ts", "", CONFIGURED),
        ("a/src/net.js", "", PROGRAM),
        ("b/jest.config.js", "module.exports = { testMatch: ['<rootDir>/qa/**/*.js'] };", PROGRAM),
        ("b/qa/net.js", "", CONFIGURED),
        ("c/package.json", r#"{"jest": {"testRegex": "(/qa/.*|\\.unit)\\.js$"}}"#, PROGRAM),
        ("c/qa/net.js", "", CONFIGURED),
        ("c/net.unit.js", "", CONFIGURED),
        ("d/.mocharc.yml", "spec:\n  - 'qa/*.js'\nrequire:\n  - boot.js\n", PROGRAM),
        ("d/qa/net.js", "", CONFIGURED),
        ("d/boot.js", "", PROGRAM),
        (
            "e/package.json",
            r#"{"scripts": {"test": "lint src && mocha -r ./boot.js --recursive qa"}}"#,
            PROGRAM,
        ),
        ("e/qa/deep/net.js", "", CONFIGURED),
        ("e/boot.js", "", PROGRAM),
        ("e/src/net.js", "", PROGRAM),
        ("f/package.json", r#"{"scripts": {"test": "node --test verify.js"}}"#, PROGRAM),
        ("f/verify.js", "", CONFIGURED),
        ("g/pyproject.toml", "[tool.pytest.ini_options]\npython_files = [\n  \"check_*.py\",\n]\n", PROGRAM),
        ("g/qa/check_net.py", "", CONFIGURED),
        ("h/pytest.ini", "[pytest]\npython_files = *.py\n", PROGRAM),
        ("h/qa/net.py", PYTHON_CASE, CONFIGURED),
        ("h/main.py", "", PROGRAM),
        ("i/Cargo.toml", "[[test]]\nname = 'net'\npath = 'qa/net.rs'\n", PROGRAM),
        ("i/qa/net.rs", "", CONFIGURED),
    ]);
}

#[test]
fn python_go_and_rust_have_their_own_rules() {
    check(&[
        ("till/__init__.py", "from . import test_link\nfrom till.test import client\n", PROGRAM),
        ("till/test_link.py", PYTHON_CASE, PROGRAM),
        ("till/test/client.py", "", PROGRAM),
        ("till/api_spec.py", "", PROGRAM),
        ("till/testing.py", "", PROGRAM),
        ("till/tests.py", PYTHON_CASE, FOUND),
        ("till/tests/test_net.py", "", FOUND),
        ("till/tests/data/rates.txt", "", SUPPORT),
        ("main.go", "import (\n\t\"example.invalid/till/internal/test\"\n)\n", PROGRAM),
        ("internal/test/load.go", "", PROGRAM),
        ("internal/test/load_test.go", "", FOUND),
        ("test_mode.go", "", PROGRAM),
        ("testdata/a_test.go", "", SUPPORT),
        ("src/lib.rs", "pub mod test;\n#[cfg(test)]\nmod checks;\nmod unit_tests;\n", PROGRAM),
        ("src/test.rs", "", PROGRAM),
        ("src/test/run.rs", "", PROGRAM),
        ("src/checks.rs", "", FOUND),
        ("src/checks/net.rs", "", FOUND),
        ("src/unit_tests.rs", "#![cfg(test)]\n", FOUND),
        ("tests/net.rs", "", FOUND),
    ]);
}
