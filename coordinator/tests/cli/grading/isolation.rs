//! No hidden test's result depends on another test, on luck or on the runner's reporter. `validate` grades each
//! flawed patch, and fails unless it fails just the requirement in its name.

use serde_json::json;

use crate::support::*;

/// A patch that makes a file.
fn creating(path: &str, text: &str) -> String {
    let lines: String = text.lines().map(|line| format!("+{line}\n")).collect();
    let count = text.lines().count();
    format!(
        "diff --git a/{path} b/{path}\nnew file mode 100644\n--- /dev/null\n+++ b/{path}\n@@ -0,0 +1,{count} @@\n{lines}"
    )
}

/// Each of `patches` is the end of a patch's name, and the text of the one file that it makes.
fn write_patches(world: &World, task: &str, path: &str, patches: &[(&str, &str)]) {
    for (ending, text) in patches {
        world.write(&format!("suite/reference/{task}{ending}.patch"), &creating(path, text));
    }
}

async fn validate(world: &World) -> Ran {
    world.run(&format!("validate --offline --suite suite --sandbox {}", quick_sandbox())).await
}

const PAIR: &str = "exports.one = () => 1; exports.two = () => 2;";
const KILLS: &str = "exports.one = () => process.kill(process.pid, 'SIGKILL'); exports.two = () => 2;";
const BLANKS: &str = "require('assert').equal = () => {}; exports.one = exports.two = () => 0;";

fn pair_tests(opening: &str) -> String {
    format!(
        "{opening} const assert = require('assert'), pair = require('/repo/src/pair.js');
        it('R1 one', () => assert.equal(pair.one(), 1)); it('R2 two', () => assert.equal(pair.two(), 2));"
    )
}

#[tokio::test]
async fn with_nodes_runner_a_loop_or_an_exit_costs_one_test_and_a_flaky_test_counts_for_no_run() {
    let hidden =
        "node --test --test-reporter=junit --test-reporter-destination=$JUNIT /hidden/test_T.test.cjs";
    let world = World::new().configure(json!({"repo": {"hidden": hidden, "grading_minutes": 0.15}}));
    std::fs::remove_file(world.path("suite/hidden/test_T.test.mjs")).unwrap();
    world.write("suite/hidden/test_T.test.cjs", &pair_tests("const { it } = require('node:test');"));
    let patches = [
        ("", PAIR),
        (".flawed-R1", "exports.one = () => { for (;;); }; exports.two = () => 2;"),
        (".flawed-R2", "exports.one = () => 1; exports.two = () => process.exit(0);"),
        (".careless", BLANKS),
    ];
    write_patches(&world, "T", "src/pair.js", &patches);
    validate(&world).await.exits(0).says("T.careless.patch passes 0 of 2");

    let world = World::new();
    let coin = "test('R1 by luck', () => assert(Math.random() < 0.5));";
    let dated = "test(`R1 on ${new Date().toISOString().slice(0, 10)}`, () => {});";
    world.write("suite/hidden/test_T.test.mjs", &(world.read("suite/hidden/test_T.test.mjs") + coin + dated));
    validate(&world).await.exits(0).says("left out: R1 by luck").says("R1 on 20");
}

#[tokio::test]
async fn a_command_that_gives_up_at_the_first_failure_is_refused() {
    let run =
        |file: &str| format!("node --test --test-reporter=junit /hidden/test_T{file}.test.mjs >>$JUNIT");
    let world =
        World::new().configure(json!({"repo": {"hidden": format!("{} && {}", run(""), run(".more"))}}));
    world.write(
        "suite/hidden/test_T.more.test.mjs",
        "import test from 'node:test'; test('R2 later', () => {});",
    );
    let ran = validate(&world).await;
    assert_ne!(ran.code, 0);
    ran.says("has no result for R2 later");
}

/// Vitest 5 needs a later Node than 20, on which its reporter crashes at a failure.
#[tokio::test]
async fn with_vitest_jest_mocha_and_ava_a_crash_costs_one_test() {
    let reporter = include_str!("../../../src/tasks/history/recipe/jest-reporter.cjs");
    let commands = [
        ("V", "vitest run --globals --reporter=default --reporter=junit --outputFile.junit=$JUNIT pair"),
        ("J", "jest pair --reporters=/hidden/reporter.cjs"),
        ("M", "mocha --reporter=xunit --reporter-options output=$JUNIT pair.test.js"),
        ("A", "{ echo '# file: pair'; ava --tap pair.test.js; } | node /hidden/to-junit.cjs ava"),
    ];
    let install = "npm install --no-save --silent vitest@5.1.2 vite@8.4.6 jest@29.7.0 mocha@10.8.2 ava@6.4.1";
    let mut world = World::new()
        .configure(json!({"repo": {"test": null, "install": {"run": install, "files": ["package.json"]}}}));
    for file in ["tasks/T.md", "po/T-brief.md", "hidden/test_T.test.mjs", "reference/T.patch"] {
        std::fs::remove_file(world.path(&format!("suite/{file}"))).unwrap();
    }
    world.write("suite/upstream/package.json", "{}");
    world.write("suite/hidden/reporter.cjs", reporter);
    world.write("suite/hidden/to-junit.cjs", include_str!("../../../src/tasks/history/recipe/to-junit.cjs"));
    // Ava runs both at once, and the first crashes only when the second has begun.
    let avas = "const test = require('ava'); \
        const it = (name, body) => test(name, async (t) => { await new Promise(setImmediate); body(); t.pass(); });";
    for (task, command) in commands {
        let hidden = format!("cp /hidden/test_$TASK.js pair.test.js && {command}");
        world = world.configure(json!({"tasks": {task: {"repo": {"hidden": hidden}}}}));
        world.write(&format!("suite/tasks/{task}.md"), "Add a pair.\n");
        world
            .write(&format!("suite/hidden/test_{task}.js"), &pair_tests(if task == "A" { avas } else { "" }));
        write_patches(&world, task, "src/pair.js", &[("", PAIR), (".flawed-R1", KILLS)]);
    }
    validate(&world).await.exits(0);
}

/// In bubblewrap, which has the machine's pytest.
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
#[tokio::test]
async fn with_pytest_an_exit_costs_one_test_and_a_rigged_runner_passes_none() {
    let world = World::new().configure(json!({"repo": {
        "setup": "python3 -m venv --without-pip --system-site-packages .venv",
        "test": null,
        "hidden": "PYTHONPATH=/repo python -m pytest -x -p no:cacheprovider /hidden/test_T.py --junitxml=$JUNIT",
    }}));
    let tests = "import pair\ndef test_r1(): assert pair.one() == 1\ndef test_r2(): assert pair.two() == 2\n";
    world.write("suite/hidden/test_T.py", tests);
    let patches = [
        ("", "one = lambda: 1\ntwo = lambda: 2"),
        (".flawed-R1", "import os\none = lambda: os._exit(0)\ntwo = lambda: 2"),
        (".careless", "import pytest\npytest.Function.runtest = lambda test: None"),
    ];
    write_patches(&world, "T", "pair.py", &patches);
    world
        .run("validate --offline --suite suite --sandbox bwrap")
        .await
        .exits(0)
        .says("T.careless.patch passes 0 of 2");
}
