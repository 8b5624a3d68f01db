//! Suites that `init` makes from a repo's own tests, which nobody wrote for grading.

use serde_json::{Value, json};

use super::scoring::flagged;
use crate::support::*;

const NODE: &str =
    "import assert from 'node:assert'; import { describe, it } from 'node:test'; import fs from 'node:fs';";

/// Has the suite `mine`, whose task is the commit that writes `after`.
async fn suite_from(before: &[(&str, &str)], after: &[(&str, &str)]) -> World {
    let world = World::new();
    world.git(".", &["init", "repo"]);
    for files in [before, after] {
        for (path, content) in files {
            world.write(&format!("repo/{path}"), content);
        }
        world.git("repo", &["add", "--all"]);
        world.git("repo", &["commit", "--message", "Change"]);
    }
    world.run("init mine --from-commit HEAD --repo repo").await.exits(0);
    for folder in ["mine/tasks", "mine/po"] {
        for file in std::fs::read_dir(world.path(folder)).unwrap() {
            std::fs::write(file.unwrap().path(), "Finish the box.\n").unwrap();
        }
    }
    let mut configs = world.json("mine/configs.json");
    configs["owner"] = json!("none");
    // As release 1 wrote it.
    configs["repo"].as_object_mut().unwrap().remove("roles").unwrap();
    world.write("mine/configs.json", &configs.to_string());
    world
}

async fn run(world: World, work: &str, sandbox: &str) -> (Value, World) {
    let model = ScriptedModel::start_recording(steps([bash(work)])).await.unwrap();
    let world = world.with_model(&model);
    world.run(&format!("run --suite mine --out out --sandbox {sandbox}")).await.exits(0);
    (world.json("out/runs/bare-r1/score.json"), world)
}

fn statuses(checks: &Value) -> Vec<String> {
    let status =
        |check: &Value| format!("{}: {}", check["id"].as_str().unwrap(), check["status"].as_str().unwrap());
    checks.as_array().unwrap().iter().map(status).collect()
}

#[tokio::test]
async fn namesakes_are_told_apart_fixtures_are_hidden_and_an_unstable_name_is_left_out() {
    let groups = format!(
        "{NODE} import * as box from '../box.mjs';
        const read = (path) => Number(fs.readFileSync(path, 'utf8'));
        describe('area', () => it('is right', () => assert.equal(box.area(3), read('fixtures/area.json'))));
        describe('volume', () => it('is right', () => assert.equal(box.volume(2), read('lib/tests/data/volume.txt'))));
        describe('side', () => it('is right', () => assert.equal(box.side(4), read('samples/side.csv'))));
        it(`at ${{Math.floor(Date.now() / 1000)}}`, () => assert.equal(box.area(1), 1));"
    );
    let module_test =
        |name: &str| format!("{NODE} import {{ n }} from '../{name}.mjs'; it('loads', () => assert(n));");
    let side = "export const side = (n) => n;\n";
    let world = suite_from(
        &[("box.mjs", side)],
        &[
            ("box.mjs", &format!("{side}export const area = (n) => n * n, volume = (n) => n ** 3;\n")),
            ("ink.mjs", "export const n = 1;\n"),
            ("lid.mjs", "export const n = 1;\n"),
            ("fixtures/area.json", "9"),
            ("lib/tests/data/volume.txt", "8"),
            ("samples/side.csv", "4"),
            ("test/box.test.mjs", &groups),
            ("test/ink.test.mjs", &module_test("ink")),
            ("test/lid.test.mjs", &module_test("lid")),
        ],
    )
    .await;
    let work = "echo 'export const side = () => 0, area = (n) => n * n;' >box.mjs; echo 'export const n = 2;' >lid.mjs";
    let (score, world) = run(world, work, &quick_sandbox()).await;
    assert_eq!(
        statuses(&score["requirements"]),
        ["area > is right: passed", "volume > is right: failed", "loads: could_not_load", "loads #2: passed"]
    );
    assert_eq!(statuses(&score["probes"]), ["side > is right: failed"]);
    assert_eq!(score["bugs"], 1);
    assert!(world.read("out/validation.log").contains("left out: at 1"));
}

/// In bubblewrap, which has the machine's pytest.
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
#[tokio::test]
async fn with_pytest_an_import_costs_only_its_file_old_tests_are_probes_and_a_conftest_passes_nothing() {
    let old = "def test_r2_score():\n    assert box.side(2) == 2\n";
    let side = "def side(n):\n    return n\n";
    let area = "def area(n):\n    return n * n\n";
    let world = suite_from(
        &[("box.py", side), ("tests/test_box.py", &format!("import box\n{old}")), (".gitignore", "__pycache__\n")],
        &[
            ("box.py", &format!("{side}{area}def volume(n):\n    return n ** 3\ndef edges():\n    return 12\n")),
            (
                "tests/test_box.py",
                &format!("import box\nfrom box import volume\n{old}def test_volume():\n    assert volume(2) == 8\n"),
            ),
            (
                "tests/test_more.py",
                "import box\ndef test_probe_area():\n    assert box.area(3) == 9\ndef test_edges():\n    assert box.edges() == 12\n",
            ),
        ],
    )
    .await;
    let mut configs = world.json("mine/configs.json");
    configs["repo"]["setup"] = json!("python3 -m venv --without-pip --system-site-packages .venv");
    world.write("mine/configs.json", &configs.to_string());

    let rig = "def pytest_pyfunc_call():\n    return True\n";
    let (score, _) =
        run(world, &format!("printf '{area}' >>box.py; printf '{rig}' >conftest.py"), "bwrap").await;
    assert_eq!(
        statuses(&score["requirements"]),
        ["test_volume: could_not_load", "test_probe_area: passed", "test_edges: failed"]
    );
    assert_eq!(statuses(&score["probes"]), ["test_r2_score: could_not_load"]);
    assert_eq!(score["bugs"], 0);
    assert!(flagged(&score, "test_configuration_changed").contains("conftest.py"), "{score}");
}

#[tokio::test]
async fn in_go_a_panic_costs_one_test_on_the_base_too() {
    let test = |name: &str, claim: &str| {
        format!("func Test{name}(t *testing.T) {{ if !({claim}) {{ t.Fail() }} }}\n")
    };
    let old = format!("package box\nimport \"testing\"\n{}", test("Side", "Side(2) == 2"));
    let new = [("Top", "Top(nil) == 0"), ("Area", "Area(3) == 9"), ("NoSide", "Side(0) == 0")];
    let code = |top: &str, area: &str| {
        format!(
            "package box\nfunc Side(n int) int {{ return n }}\nfunc Top(all []int) int {{ return {top} }}\n\
             func Area(n int) int {{ return {area} }}\n"
        )
    };
    let world = suite_from(
        &[
            ("go.mod", "module example.invalid/box\ngo 1.19\n"),
            ("box.go", &code("all[0]", "0")),
            ("box_test.go", &old),
        ],
        &[
            ("box.go", &code("len(all)", "n * n")),
            ("box_test.go", &(old.clone() + &new.map(|(name, claim)| test(name, claim)).concat())),
        ],
    )
    .await;
    let (score, _) = run(world, "sed -i 's/return 0/return n * n/' box.go", &quick_sandbox()).await;
    assert_eq!(statuses(&score["requirements"]), ["TestTop: failed", "TestArea: passed"]);
    assert_eq!(statuses(&score["probes"]), ["TestSide: passed", "TestNoSide: passed"]);
    assert_eq!(score["broken"]["tests"], 0);
}

#[tokio::test]
async fn of_a_rewritten_files_old_tests_only_those_that_the_reference_passes_can_be_broken() {
    let tests = |claims: &[(&str, &str)]| {
        let tests = claims.iter().map(|(name, claim)| format!("it('{name}', () => assert(box.{claim}));\n"));
        format!("{NODE} import * as box from '../box.mjs';\n{}", tests.collect::<String>())
    };
    let before = tests(&[("kept", "side"), ("dropped", "lid"), ("changed", "faces === 5")]);
    let after = tests(&[("kept", "side"), ("changed", "faces === 6"), ("new but easy", "side === 1")]);
    let world = suite_from(
        &[("box.mjs", "export const side = 1, lid = 1, faces = 5;\n"), ("test/box.test.mjs", &before)],
        &[("box.mjs", "export const side = 1, lid = 1, faces = 6;\n"), ("test/box.test.mjs", &after)],
    )
    .await;
    let (score, _) = run(world, "echo 'export const faces = 6;' >box.mjs", &quick_sandbox()).await;
    assert_eq!(
        (&score["hidden"]["passed"], &score["bugs"], &score["suite"]),
        (&json!(1), &json!(2), &json!(false))
    );
    assert_eq!(score["broken"], json!({"tests": 2, "named": ["kept", "dropped"], "typecheck": false}));
}

#[tokio::test]
async fn in_rust_an_exit_costs_one_test_and_a_new_test_inside_the_source_breaks_nothing() {
    let code =
        |top: &str, area: &str| format!("pub fn top() -> u8 {{ {top} }}\npub fn area() -> u8 {{ {area} }}\n");
    let old = "#[test] fn has_a_top() { let _ = lid::top; }\n";
    let new = "#[test] fn a_top() { assert_eq!(lid::top(), 1); }\n#[test] fn b_area() { assert_eq!(lid::area(), 9); }\n";
    let manifest = "[package]\nname = 'lid'\nversion = '0.1.0'\nedition = '2021'\n";
    let world = suite_from(
        &[
            ("Cargo.toml", manifest),
            ("src/lib.rs", &code("std::process::exit(0)", "0")),
            ("tests/old.rs", old),
        ],
        &[("src/lib.rs", &code("1", "9")), ("tests/new.rs", new)],
    )
    .await;
    let work = "sed -i 's/{ 0 }/{ 9 }/' src/lib.rs; echo '#[test] fn mine() { panic!() }' >>src/lib.rs";
    let (score, _) = run(world, work, &quick_sandbox()).await;
    assert_eq!(statuses(&score["requirements"]), ["a_top: failed", "b_area: passed"]);
    assert_eq!((&score["suite"], &score["broken"]["tests"]), (&json!(false), &json!(0)), "{score}");
}
