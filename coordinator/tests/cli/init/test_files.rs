//! `init` and grading agree on what a test is, and the repo's old tests still guard it.

use std::os::unix::fs::symlink;

use flow_bench_agents::cli::request::{ModelRequest, Piece};
use serde_json::json;

use super::repo::*;
use crate::support::*;

const HEAD: &str =
    "const test = require('node:test'), assert = require('node:assert'), shop = require('./index.js');\n";
const OLD_TEST: &str = "test('adds', () => assert.equal(shop.add(1, 1), 2));\n";
const INDEX: &str = "module.exports = { ...require('./src/spec/rules.js'), ...require('./src/test/rates.js'), \
    ...require('./api_spec.js'), ...require('./src/e2e/seal.js') };\n";

#[tokio::test]
async fn source_with_a_tests_name_is_graded_a_linked_fixture_is_kept_and_the_rewritten_test_still_guards() {
    let world = with_repo();
    let add = "exports.add = (a, b) => a + b;\n";
    let before = [
        ("package.json", r#"{"scripts": {"test": "node --test test.js"}}"#),
        ("index.js", INDEX),
        ("src/spec/rules.js", add),
        ("src/test/rates.js", "\n"),
        ("src/e2e/seal.js", "\n"),
        ("api_spec.js", "\n"),
        ("fixtures/six.json", "6"),
        ("test.js", &format!("{HEAD}{OLD_TEST}")),
    ];
    commit(&world, "Begin", &before);
    symlink("six.json", world.path("repo/fixtures/it's new.json")).unwrap();
    symlink(world.path("suite/po/T-brief.md"), world.path("repo/fixtures/outside")).unwrap();
    let tests = format!(
        "{HEAD}{OLD_TEST}test('doubles', () => assert.equal(shop.double(3), require(\"./fixtures/it's new.json\")));
        test('knows', () => assert.equal(shop.a + shop.b + shop.c, 6));\n"
    );
    let solution =
        format!("{INDEX}Object.assign(module.exports, {{ double: (n) => 2 * n, a: 1, b: 2, c: 3 }});\n");
    let id = commit(&world, "Offer more", &[("index.js", &solution), ("test.js", &tests)])[..8].to_owned();

    let sandbox = quick_sandbox();
    let init = format!("init mine --repo repo --from-history 1 --sandbox {sandbox}");
    world.run(&init).await.exits(0).says("Kept 1 of 1");
    let mut configs = world.json("mine/configs.json");
    assert!(!configs["repo"]["test"].as_str().unwrap().contains("exclude,literal"), "{configs}");
    assert!(!world.path(&format!("mine/hidden/test_{id}/fixtures")).exists());

    configs["owner"] = json!("none");
    configs["configs"] = json!({ "right": { "steps": ["RIGHT"] }, "wrecks": { "steps": ["WRECKS"] } });
    world.write("mine/configs.json", &configs.to_string());
    accept_texts(&world);
    let right = "echo 'exports.double = require(\"../test/new.js\");' >>src/spec/rules.js
        echo 'module.exports = (n) => n + n;' >src/test/new.js; echo 'exports.a = 1;' >src/test/rates.js
        echo 'exports.b = 2;' >api_spec.js; echo 'exports.c = 3;' >src/e2e/seal.js; echo >>test.js";
    let wrecks =
        "echo 'module.exports = { double: (n) => n + n, a: 1, b: 2, c: 3 };' >index.js; echo >test.js";
    let model = ScriptedModel::start_recording(move |request: &ModelRequest| {
        if request.pieces.iter().any(|piece| matches!(piece, Piece::Result(_))) {
            return Reply::say("Done.");
        }
        bash(if text_of(request).contains("WRECKS") { wrecks } else { right })
    });
    let model = model.await.unwrap();
    let world = world.with_model(&model);
    world.run(&format!("matrix --suite mine --repeat 1 --out out --sandbox {sandbox}")).await.exits(0);
    for (config, is_green) in [("right", true), ("wrecks", false)] {
        let score = world.json(&format!("out/runs/{config}-r1/score.json"));
        assert_eq!(
            [&score["hidden"], &score["suite"]],
            [&json!({ "passed": 2, "total": 2 }), &json!(is_green)],
            "{score}"
        );
    }
}

#[tokio::test]
async fn an_old_test_that_the_change_contradicts_is_left_out_and_a_failed_install_says_why() {
    let world = with_repo();
    let test = |expected| test_of("add", "add(1, 1)", expected);
    commit(&world, "Begin", &[("src/add.js", "exports.add = () => 2;\n"), ("test/add.js", &test(2))]);
    let manifest = r#"{"dependencies": {"gone": "file:gone.tgz"}}"#;
    commit(&world, "Three", &[("src/add.js", "exports.add = () => 3;\n"), ("test/add.js", &test(3))]);
    commit(&world, "Depend", &[("package.json", manifest)]);
    commit(&world, "Four", &[("src/add.js", "exports.add = () => 4;\n"), ("test/add.js", &test(4))]);
    let ran =
        world.run(&format!("init mine --repo repo --from-history 1 --sandbox {}", quick_sandbox())).await;
    ran.exits(0).says("Three (2 lines)");
    let reason = ran.stderr.lines().find(|line| line.contains("dropped")).unwrap();
    assert!(reason.contains("npm error") && reason.contains("gone.tgz"), "{reason}");
    let own_tests = world.json("mine/configs.json")["repo"]["test"].take();
    assert!(own_tests.as_str().unwrap().contains(":(exclude,literal)test/add.js"), "{own_tests}");
}
