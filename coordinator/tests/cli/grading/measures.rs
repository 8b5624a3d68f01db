//! The measures of a patch and of its own tests. Each expected share is counted by hand in the comment beside it.

use serde_json::{Value, json};

use super::scoring::score_after;
use crate::support::*;

const NODE: &str =
    "const test = require('node:test'), assert = require('node:assert'), math = require('../src/math.js');\n";

fn measures(score: &Value) -> Value {
    let names = ["tests_fail_before", "mutants_killed", "footprint", "added_dependency"];
    names.iter().map(|name| score["measures"].get(name).expect(name).clone()).collect()
}

/// Makes a patch that appends to these files of the upstream.
fn append(world: &World, patch: &str, additions: &[(&str, &str)]) {
    for (path, addition) in additions {
        let path = format!("suite/upstream/{path}");
        world.write(&path, &(std::fs::read_to_string(world.path(&path)).unwrap_or_default() + addition));
    }
    world.git("suite/upstream", &["add", "--all"]);
    world.write(
        &format!("suite/reference/{patch}"),
        &(world.git("suite/upstream", &["diff", "--cached"]) + "\n"),
    );
    world.git("suite/upstream", &["reset", "--hard"]);
}

/// In bubblewrap, which has the machine's pytest, go and cargo. `repo.test` runs none of the three.
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
#[tokio::test]
async fn sharp_and_hollow_tests_get_what_a_count_by_hand_gives() {
    let setup = "cargo --version && go version && python3 -m venv --without-pip --system-site-packages .venv";
    let world = World::new().configure(json!({"repo": {"setup": setup}}));
    world.write("suite/upstream/.gitignore", ".venv\ntarget\nCargo.lock\n");
    world.write(
        "suite/upstream/Cargo.toml",
        "[package]\nname = 'calc'\nversion = '0.1.0'\nedition = '2021'\n",
    );
    world.write("suite/upstream/src/lib.rs", "pub fn one() -> u8 { 1 }\n");
    world.write("suite/upstream/go.mod", "module calc\n\ngo 1.19\n");
    for command in [&["init"][..], &["add", "--all"], &["commit", "--message", "Begin"]] {
        world.git("suite/upstream", command);
    }
    let patches: [(&[(&str, &str)], Value); 5] = [
        // Only the old test would notice `b - a`.
        (
            &[
                ("src/math.js", "exports.add = (a, b) => b + a;\n"),
                (
                    "test/math.test.js",
                    "require('node:test')('runs', () => { require('../src/math.js').add(1, 2); });\n",
                ),
            ],
            json!([0.0, 0.0, 0.5, 0.0]),
        ),
        // `n - n` is caught, and so is the endless loop without `pop`. Both faults of `half` are missed.
        (
            &[
                (
                    "src/math.js",
                    "exports.double = (n) => n + n;\nexports.half = (n) => n / 2;\n\
                     exports.drain = (list) => { while (list.length) list.pop(); };\n",
                ),
                ("test/new.test.js", NODE),
                ("test/new.test.js", "test('doubles', () => assert.equal(math.double(3), 6));\n"),
                (
                    "test/new.test.js",
                    "test('halves', () => assert(math.half(4)));\ntest('drains', () => math.drain([1]));\n",
                ),
            ],
            json!([1.0, 0.5, 1.5, 0.0]),
        ),
        // `<=` and the other name are caught, and 10 for 9 is missed.
        (
            &[
                ("calc.py", "def big(n):\n    return n > 9\ndef name():\n    return 'calc'\n"),
                (
                    "test_calc.py",
                    "import calc\ndef test_both():\n    assert calc.big(20) and calc.name() == 'calc'\n",
                ),
                ("requirements.txt", "left-pad\n"),
            ],
            json!([1.0, 2.0 / 3.0, 2.0, 1.0]),
        ),
        // The same for `Big`, and `a - b` does not build.
        (
            &[
                (
                    "calc.go",
                    "package calc\nfunc Big(n int) bool { return n > 9 }\nfunc Join(a, b string) string { return a + b }\n",
                ),
                (
                    "calc_test.go",
                    "package calc\nimport \"testing\"\nfunc TestBig(t *testing.T) { if !Big(20) { t.Fail() } }\n",
                ),
            ],
            json!([1.0, 0.5, 1.5, 0.0]),
        ),
        // Both are caught, and the tests are no part of the footprint.
        (
            &[(
                "src/lib.rs",
                "pub fn big(n: u8) -> bool { n > 9 }\n#[cfg(test)]\nmod tests {\n#[test]\nfn from_ten() { assert!(super::big(10)) }\n}\n",
            )],
            json!([1.0, 1.0, 0.5, 0.0]),
        ),
    ];
    let names: Vec<String> = (1..=patches.len()).map(|rep| format!("work-{rep}.diff")).collect();
    for (name, (additions, _)) in names.iter().zip(&patches) {
        append(&world, name, additions);
    }
    std::fs::remove_dir_all(world.path("suite/upstream/.git")).unwrap();
    world.write("suite/rehearsal/T.json", &json!({"work": names}).to_string());

    world.run("matrix --suite suite --rehearse --repeat 5 --out out --sandbox bwrap").await.exits(0);
    for (rep, (_, expected)) in (1..).zip(&patches) {
        let score = world.json(&format!("out/runs/bare-r{rep}/score.json"));
        let log = world.read(&format!("out/runs/bare-r{rep}/measures.log"));
        assert_eq!(&measures(&score), expected, "{log}{score}");
    }
}

#[tokio::test]
async fn tests_of_an_unwatched_runner_are_measured_by_its_exit_code_and_a_regrade_measures_again() {
    let world =
        World::new().configure(json!({"repo": {"test": "for file in test/*.sh; do sh $file || exit; done"}}));
    let check = |claim: &str| format!("node -e \"process.exit(+!(require('./src/math.js').{claim}))\"");
    world.write("suite/upstream/test/old.sh", &check("add(1, 2) == 3"));
    // Both faults of `double` are caught, and both of `half` are missed.
    let work = format!("{SOLVE}; cat >test/new.sh <<'END'\n{}\nEND", check("double(3) == 6"));
    let (score, world) = score_after(world, &[&work]).await;
    assert_eq!(measures(&score), json!([1.0, 0.5, 0.5, 0.0]), "{score}");

    let patch = world.read("out/runs/bare-r1/diff.patch");
    world.write("out/runs/bare-r1/diff.patch", &patch[..patch.find("diff --git a/test").unwrap()]);
    world.run(&format!("regrade out --suite suite --out again --sandbox {}", quick_sandbox())).await.exits(0);
    assert_eq!(measures(&world.json("again/runs/bare-r1/score.json")), json!([0.0, 0.0, 0.5, 0.0]));
    assert!(!world.path("again/runs/bare-r1/measures.log").exists());
}
