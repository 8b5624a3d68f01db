//! Each package manager and runner, on a repo of one change. These install real packages, once for a machine.

use serde_json::{Value, json};

use super::repo::*;
use crate::support::*;

/// The change becomes a task with this many requirements. Returns its commands.
async fn proves(before: &[(&str, &str)], change: &[(&str, &str)], requirements: &str) -> Value {
    let world = with_repo();
    commit(&world, "Begin", before);
    commit(&world, "Change", change);
    // Docker would need the language's image from a registry.
    let init = format!("init mine --repo repo --from-history 1 --sandbox {}", quick_sandbox());
    world.run(&init).await.exits(0).says("Kept 1 of 1");
    let checked = world.run(&format!("validate --suite mine --offline --sandbox {}", quick_sandbox())).await;
    checked.exits(0).says(&format!("upstream passes 0 of {requirements}"));
    world.json("mine/configs.json")["repo"].take()
}

#[tokio::test]
async fn cargo_with_a_test_inside_the_source() {
    let code = |body: &str, test: &str| {
        format!(
            "pub fn one() -> u8 {{\n    1\n}}\n{body}\n#[cfg(test)]\nmod tests {{\n    #[test]\n    fn one() {{\n        \
             assert_eq!(super::one(), 1);\n    }}\n{test}}}\n"
        )
    };
    let manifest = "[package]\nname = \"sums\"\nversion = \"0.1.0\"\nedition = \"2021\"\n";
    let changed = code("pub fn two() -> u8 { 2 }", "    #[test] fn two() { assert_eq!(super::two(), 2); }\n");
    // The old test no longer compiles without the change, and is a probe all the same.
    let repo = proves(
        &[("Cargo.toml", manifest), ("src/lib.rs", &code("", ""))],
        &[("src/lib.rs", &changed)],
        "1 requirement",
    )
    .await;
    assert_eq!(repo["typecheck"], "cargo check --quiet");
}

#[tokio::test]
async fn go() {
    let test = |call: &str| {
        format!(
            "package sums\nimport \"testing\"\nfunc Test{call}(t *testing.T) {{ if {call}() != 2 {{ t.Fail() }} }}\n"
        )
    };
    let before = [
        ("go.mod", "module example.invalid/sums\ngo 1.19\n"),
        ("a.go", "package sums\nfunc A() int { return 2 }\n"),
        ("a_test.go", &test("A")),
    ];
    proves(
        &before,
        &[("b.go", "package sums\nfunc B() int { return 2 }\n"), ("b_test.go", &test("B"))],
        "1 requirement",
    )
    .await;
}

#[tokio::test]
async fn pytest_with_a_plugin_from_poetrys_group_and_a_test_that_can_never_pass_here() {
    let project = "[tool.poetry]\nname = 'sums'\nversion = '1'\ndescription = 'd'\nauthors = []\n\
        [tool.poetry.group.dev.dependencies]\npytest-mock = '^3.12'\n\
        [build-system]\nrequires = ['poetry-core']\nbuild-backend = 'poetry.core.masonry.api'\n";
    let tests =
        "import sums\ndef test_two(mocker): assert sums.TWO == 2\ndef test_pager(): open('/no/such/pager')\n";
    let change = [("src/sums.py", "TWO = 2\n"), ("tests/test_sums.py", tests)];
    let repo = proves(&[("pyproject.toml", project), ("src/sums.py", "\n")], &change, "1 requirement").await;
    assert_eq!(repo["ignored_tests"], json!(["test_pager"]));
}

#[tokio::test]
async fn vitest_in_a_workspace_with_a_change_to_types_alone() {
    let root = json!({ "private": true, "workspaces": ["packages/*"], "devDependencies": { "vitest": "3.2.4", "typescript": "5.5.4" } });
    let settings = json!({ "compilerOptions": { "strict": true, "skipLibCheck": true, "module": "preserve", "target": "es2022", "types": [] } });
    let before = [
        ("package.json", &*root.to_string()),
        ("packages/a/package.json", r#"{"name": "a", "version": "1.0.0", "scripts": {"test": "vitest"}}"#),
        ("packages/a/tsconfig.json", &settings.to_string()),
        // Were vitest to check types itself, it would fail for want of this program.
        (
            "packages/a/vitest.config.mjs",
            "export default { test: { typecheck: { enabled: true, checker: 'absent', include: ['**/*.test.ts'] } } };\n",
        ),
        ("packages/a/src/same.ts", "export const same = (n: number) => n;\n"),
    ];
    let test = "import { expect, test } from 'vitest'; import { same } from './same'; test('text', () => expect(same('a')).toBe('a'));\n";
    let change = [
        ("packages/a/src/same.ts", "export const same = <T>(n: T) => n;\n"),
        ("packages/a/src/same.test.ts", test),
    ];
    let repo = proves(&before, &change, "1 requirement").await;
    assert!(repo["hidden"].as_str().unwrap().contains("to-junit.cjs tsc"), "{repo}");
}

#[tokio::test]
async fn yarn_with_an_early_vitest_whose_settings_ask_for_coverage() {
    let manifest = json!({ "packageManager": "yarn@4.4.1", "devDependencies": { "vitest": "0.34.6" } });
    let before = [
        ("package.json", &*manifest.to_string()),
        ("yarn.lock", "\n__metadata:\n  version: 8\n"),
        ("vitest.config.mjs", "export default { test: { coverage: { enabled: true } } };\n"),
        ("a.mjs", "export const two = 1;\n"),
    ];
    let test = "import { expect, test } from 'vitest'; import { two } from './a.mjs'; test('two', () => expect(two).toBe(2));\n";
    let change = [("a.mjs", "export const two = 2;\n"), ("a.test.mjs", test)];
    let repo = proves(&before, &change, "1 requirement").await;
    assert!(repo.to_string().contains("yarn install"), "{repo}");
}

#[tokio::test]
async fn a_peer_dependency_is_installed_without_a_lockfile() {
    let checker =
        json!({ "name": "checker", "version": "1.0.0", "peerDependencies": { "is-number": "7.0.0" } });
    let before = [
        ("package.json", r#"{"devDependencies": {"checker": "file:checker"}}"#),
        (".npmrc", "install-links=true\n"),
        ("checker/package.json", &*checker.to_string()),
        ("checker/index.js", "module.exports = require('is-number');\n"),
    ];
    let change = [
        ("src/two.js", "exports.two = () => 2;\n"),
        (
            "two.test.js",
            &*format!("require('checker');\n{}", test_of("two", "two()", 2).replace("../", "./")),
        ),
    ];
    proves(&before, &change, "1 requirement").await;
}

#[tokio::test]
async fn ava_with_one_title_in_two_files() {
    let before = [("package.json", r#"{"devDependencies": {"ava": "6.4.1"}}"#), ("a.js", "\n")];
    let test = |name: &str| format!("require('ava')('is two', (t) => t.is(require('../a.js').{name}, 2));\n");
    let change =
        [("a.js", "exports.b = exports.c = 2;\n"), ("test/b.js", &test("b")), ("test/c.js", &test("c"))];
    proves(&before, &change, "2 requirements").await;
}

#[tokio::test]
async fn jest_and_mocha() {
    for (runner, version, script) in
        [("jest", "29.7.0", "jest"), ("mocha", "10.8.2", "mocha --require ./two.js 'test/*.js'")]
    {
        let manifest =
            json!({ "scripts": { "test": script }, "devDependencies": { runner: version } }).to_string();
        let before = [("package.json", &*manifest), ("two.js", "globalThis.two = 2;\n"), ("a.js", "\n")];
        let expected = if runner == "mocha" { "globalThis.two" } else { "2" };
        let test = format!(
            "it('is two', () => require('node:assert').strictEqual(require('../a.js').two, {expected}));\n"
        );
        proves(&before, &[("a.js", "exports.two = 2;\n"), ("test/a.test.js", &test)], "1 requirement").await;
    }
}
