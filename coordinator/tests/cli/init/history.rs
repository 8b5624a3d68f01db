//! `init --from-history`.

use flow_bench_agents::cli::request::{ModelRequest, Piece};
use rustix::process::Signal;
use serde_json::json;

use super::repo::*;
use crate::support::*;

/// The repo's dependency is new to the shared cache, and its own script would leave a build in the install.
fn begin(world: &World) {
    let dependency =
        json!({ "name": "two", "version": "1.0.0", "description": uuid::Uuid::new_v4().to_string() });
    let manifest = json!({
        "name": "sums",
        "scripts": { "prepare": "mkdir dist && cp -r src dist/built" },
        "dependencies": { "two": "file:vendor/two" },
    });
    commit(
        world,
        "Begin",
        &[
            ("package.json", &manifest.to_string()),
            ("vendor/two/package.json", &dependency.to_string()),
            ("vendor/two/index.js", "module.exports = 2;\n"),
            ("CLAUDE.md", "Keep functions small.\n"),
            ("src/add.js", "exports.add = (a, b) => a + b;\n"),
            ("test/add.test.js", &test_of("add", "add(1, 1)", 2)),
            ("test/online.test.js", "require('node:test')('online', () => fetch('http://127.0.0.1:9/'));\n"),
        ],
    );
}

fn feature(world: &World, name: &str, body: &str, expected: i32) -> String {
    let (source, test) = (format!("src/{name}.js"), format!("test/{name}.test.js"));
    let code = format!("exports.{name} = (n) => {body}; // SOLUTION-OF-{name}\n");
    let files = [(&*source, &*code), (&*test, &*test_of(name, &format!("{name}(4)"), expected))];
    commit(world, &format!("Offer {name}"), &files)[..8].to_owned()
}

#[tokio::test]
async fn sound_changes_become_tasks_that_share_an_install_and_none_shows_a_later_one() {
    let world = with_repo();
    begin(&world);
    let double = feature(&world, "double", "n * require('two')", 8);
    commit(&world, "Explain", &[("README.md", "Sums.\n")]);
    let same = test_of("add", "add(2, 2)", 4);
    commit(
        &world,
        "Reword",
        &[("src/add.js", "exports.add = (x, y) => x + y;\n"), ("test/add.test.js", &same)],
    );
    let half = feature(&world, "half", "n / 2", 2);
    let before = listing(&world);

    let init = format!("init mine --repo repo --sandbox {} --from-history", quick_sandbox());
    let first = world.run(&format!("{init} 1")).await;
    first.exits(0).says("`test` leaves out test/online.test.js").says("such as CLAUDE.md");
    assert_eq!(tasks_of(&world), [half.as_str()]);
    let more = world.run(&format!("{init} 3")).await;
    more.exits(0).says("only 2 of the 3");
    assert_eq!(tasks_of(&world), [half, double.clone()]);
    assert_eq!((first.stderr + &more.stderr).matches("installing the dependencies").count(), 1);
    let dropped = world.read("mine/dropped.txt");
    assert!(dropped.contains("Reword\n  its tests pass without the change"), "{dropped}");
    assert!(dropped.contains("Explain\n  it adds or changes no tests"), "{dropped}");
    assert_eq!(listing(&world), before);
    assert_eq!(world.json("mine/configs.json")["configs"]["no-instructions"]["repo_instructions"], false);

    accept_texts(&world);
    // The later task's base has the earlier task's solution, which shows that the search can find one.
    let search = "for git in /repo /env/repo ~/origin.git; do git -C $git cat-file --batch-all-objects --batch; done >/tmp/all
        grep -rhaos 'SOLUTION-O[F]-[a-z]*' /tmp/all /repo /env /harness ~ | sort -u | xargs echo found; ls -d dist";
    for sandbox in sandboxes() {
        let script = move |request: &ModelRequest| {
            if is_the_owners(request) {
                return verdict("done", "", &[]);
            }
            if request.pieces.iter().any(|piece| matches!(piece, Piece::Result(_))) {
                return Reply::say("Done.");
            }
            bash(&format!("{search}; echo \"exports.double = (n) => require('two') * n;\" >src/double.js"))
        };
        let model = ScriptedModel::start_recording(script).await.unwrap();
        let run = format!("matrix --suite mine --config bare --repeat 1 --out {sandbox} --sandbox {sandbox}");
        let mut command = tokio::process::Command::new(BINARY);
        command.args(run.split(' '));
        let mut command = world.prepare(command);
        command.env("ANTHROPIC_BASE_URL", model.url()).env("ANTHROPIC_API_KEY", KEY);
        finish(command.spawn().unwrap()).await.exits(0);
        for result in world.lines(&format!("{sandbox}/results.jsonl")) {
            let is_earlier = result["task"] == double;
            let exchanges =
                world.lines(&format!("{sandbox}/runs/{}/exchanges.jsonl", result["name"].as_str().unwrap()));
            let said = exchanges[1]["results"][0]["text"].as_str().unwrap();
            assert_eq!(
                said.lines().next().unwrap(),
                if is_earlier { "found" } else { "found SOLUTION-OF-double" }
            );
            assert!(said.contains("No such file"), "{said}");
            assert_eq!(result["score"]["hidden"], json!({ "passed": i32::from(is_earlier), "total": 1 }));
        }
    }
}

#[tokio::test]
async fn a_change_that_mends_a_failing_test_is_a_task_and_doing_nothing_breaks_nothing() {
    let world = with_repo();
    let failing =
        [("src/neg.js", "exports.neg = (n) => n;\n"), ("test/neg.test.js", &*test_of("neg", "neg(1)", -1))];
    let working =
        [("src/one.js", "exports.one = () => 1;\n"), ("test/one.test.js", &*test_of("one", "one()", 1))];
    commit(&world, "Begin", &[failing, working].concat());
    let mended =
        [("src/neg.js", "exports.neg = (n) => -n;\n"), ("test/two.test.js", &*test_of("neg", "neg(2)", -2))];
    commit(&world, "Mend", &mended);
    let sandbox = quick_sandbox();
    world.run(&format!("init mine --repo repo --from-history 1 --sandbox {sandbox}")).await.exits(0);
    accept_texts(&world);
    let script = |request: &ModelRequest| match is_the_owners(request) {
        true => verdict("done", "", &[]),
        false => Reply::say("Done."),
    };
    let model = ScriptedModel::start_recording(script).await.unwrap();
    let world = world.with_model(&model);
    world.run(&format!("run --suite mine --config bare --out out --sandbox {sandbox}")).await.exits(0);
    assert!(world.read("out/validation.log").contains("fail until the change is made"));
    let score = &world.lines("out/results.jsonl")[0]["score"];
    assert_eq!([&score["hidden"]["passed"], &score["broken"]["tests"]], [0, 0]);
}

#[tokio::test]
async fn a_stopped_search_keeps_its_tasks_and_goes_on_where_it_was() {
    let world = with_repo();
    commit(&world, "Begin", &[("README.md", &uuid::Uuid::new_v4().to_string())]);
    let features = [("a", "n", 4), ("b", "-n", -4), ("c", "0", 0)];
    let ids = features.map(|(name, body, expected)| feature(&world, name, body, expected));
    let init = format!("init mine --repo repo --from-history 3 --parallel 1 --sandbox {}", quick_sandbox());

    let mut child = world.spawn(&init);
    let mut log = tokio::io::AsyncBufReadExt::lines(tokio::io::BufReader::new(child.stderr.take().unwrap()));
    while !log.next_line().await.unwrap().unwrap().contains("2 of 3") {}
    signal(&child, Signal::INT);
    finish(child).await.exits(130);
    assert_eq!(tasks_of(&world), [&*ids[2], &*ids[1]]);

    let log = world.with_variable("FLOW_BENCH_LOG", "flow_bench=debug").run(&init).await;
    log.exits(0).says("Kept 1 of 1").says("had 2 of these");
    assert_eq!(ids.map(|id| log.stderr.contains(&format!("check:{id}"))), [true, false, false]);
}

#[tokio::test]
async fn the_list_puts_middling_changes_first_and_runs_nothing() {
    let world = with_repo();
    commit(&world, "Begin", &[("README.md", "Sums.\n")]);
    let of_lines =
        |name: &str, lines: usize| feature(&world, name, &format!("{}n", "\n".repeat(lines - 1)), 4);
    let [middling, small, huge, tiny] =
        [("a", 40), ("b", 9), ("c", 900), ("d", 1)].map(|(name, it)| of_lines(name, it));
    let listed = async |flags: &str| {
        let ran = world.run(&format!("init mine --repo repo --list {flags}")).await;
        Vec::from_iter(ran.exits(0).stdout.lines().skip(3).map(|line| line[..8].to_owned()))
    };
    assert_eq!(listed("").await, [&*middling, &*small, &*huge, &*tiny]);
    assert_eq!(listed("--min-lines 10").await, [middling, huge]);
    assert!(!world.path("mine").exists());
}

#[tokio::test]
async fn rows_are_one_requirement_a_private_name_is_none_and_a_dropped_candidate_leaves_nothing() {
    let world = with_repo();
    let add = "exports.add = (a, b) => a + b;\n";
    commit(&world, "Begin", &[("src/add.js", add), ("README.md", &uuid::Uuid::new_v4().to_string())]);
    let source = format!(
        "{add}exports._twice = (n) => n * require('/repo/two.json');\nexports.double = (n) => exports._twice(n);\n"
    );
    let tests =
        "const test = require('node:test'), assert = require('node:assert'), math = require('../src/add.js');
for (const n of [1, 2, 3]) test(`doubles ${n}`, () => assert.equal(math.double(n), n + n));
test('has a helper', () => assert.equal(math._twice(1), 2));\n";
    let id =
        commit(&world, "Double", &[("src/add.js", &source), ("test/double.test.js", tests)])[..8].to_owned();
    let reworded = [
        ("src/add.js", &*format!("{source}{}", "// More.\n".repeat(20))),
        ("test/add.test.js", &*test_of("add", "add(2, 2)", 4)),
    ];
    let dropped = commit(&world, "Reword", &reworded)[..8].to_owned();

    let sandbox = quick_sandbox();
    let mut init = tokio::process::Command::new(BINARY);
    init.args(["init", "mine", "--repo", "repo", "--from-history", "1", "--sandbox", &sandbox]);
    init.args(["--install", "echo 2 >two.json"]);
    finish(world.prepare(init).spawn().unwrap()).await.exits(0).says("1 hidden test of a private name");
    let task = world.read(&format!("mine/tasks/{id}.md"));
    assert!(task.contains("exports.double = (n)") && !task.contains("_twice"), "{task}");
    let kept = world.run(&format!("environments --sandbox {sandbox}")).await.stdout;
    assert!(kept.contains(&id) && !kept.contains(&dropped), "{kept}");

    let checked = world.run(&format!("validate --suite mine --offline --sandbox {sandbox}")).await;
    // The reference's one possible fault turns `*` into `+`, which two of the rows catch.
    checked.exits(0).says("upstream passes 0 of 1 requirements").says("catch 100% of the faults");
}

#[tokio::test]
async fn a_repo_that_gives_no_task_is_refused_with_the_cause_and_the_fix() {
    let world = with_repo();
    let files = [("a.rb", "1\n"), (".gitattributes", "*.bin filter=lfs\n"), (".gitmodules", "\n")];
    commit(&world, "Begin", &files);
    world.git(".", &["clone", "repo", "plain"]);
    commit(&world, "Change", &[("a.rb", "2\n"), ("spec/a_spec.rb", "\n")]);
    world.git(".", &["clone", "--depth=1", "--no-local", "repo", "shallow"]);
    world.git("repo", &["config", "uploadpack.allowFilter", "true"]);
    world.git(".", &["clone", "--filter=blob:none", "--no-local", "repo", "partial"]);
    world.git(".", &["init", "empty"]);
    world.git(".", &["init", "--object-format=sha256", "long"]);
    world.git("long", &["commit", "--allow-empty", "--message", "Begin"]);
    for (repo, cause, fix) in [
        ("repo", "no test file for vitest", "--from-commit"),
        ("repo", "Git LFS", "submodules"),
        ("plain", "none changes both code and tests", "--from-commit"),
        ("shallow", "shallow", "git fetch --unshallow"),
        ("partial", "partial clone", "without --filter"),
        ("long", "SHA-256", "git fast-export"),
        ("empty", "no commit", "check out"),
    ] {
        world.run(&format!("init mine --from-history 2 --repo {repo}")).await.exits(2).says(cause).says(fix);
        assert!(!world.path("mine").exists());
    }
}
