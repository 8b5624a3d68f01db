//! From nothing, or from named changes, to a suite that runs.

use super::repo::*;
use crate::support::*;

const OLD_TEST: &str =
    "const test = require('node:test'), assert = require('node:assert'), math = require('../src/math.js');
test('adds', () => assert.equal(math.add(1, 1), 2));
";

/// A repo whose second commit is the change, and whose third is later still.
fn history() -> (World, String) {
    let world = World::new();
    world.git(".", &["init", "--initial-branch=trunk", "repo"]);
    commit(
        &world,
        "Add",
        &[("src/math.js", "exports.add = (a, b) => a + b;\n"), ("test/math.test.js", OLD_TEST)],
    );
    let source = "exports.add = (a, b) => a + b;\nexports.double = (n) => n + n; // FUTURE-MARKER\n";
    let test =
        format!("{OLD_TEST}test('doubles', () => assert.equal(math.double(3), 6)); // FUTURE-MARKER\n");
    let change = commit(&world, "Offer double", &[("src/math.js", source), ("test/math.test.js", &test)]);
    commit(&world, "Later", &[("NOTES.md", "FUTURE-MARKER\n")]);
    world.git("repo", &["tag", "v2"]);
    (world, change)
}

#[tokio::test]
async fn the_starter_rehearses_as_it_is() {
    let world = World::new();
    world.run("init mine").await.exits(0);
    let flags = format!("--rehearse --repeat 1 --out out --sandbox {}", quick_sandbox());
    world.run(&format!("matrix --suite mine {flags}")).await.exits(0);
    let scores: Vec<_> =
        world.lines("out/results.jsonl").iter().map(|run| run["score"]["hidden"].clone()).collect();
    assert_eq!(scores, vec![serde_json::json!({ "passed": 2, "total": 2 }); 3]);
    world.run("init mine").await.exits(2).says("not empty");
}

#[tokio::test]
async fn a_commit_becomes_a_task_and_no_object_ref_or_reflog_of_the_future_reaches_the_agent() {
    let (world, change) = history();
    world.write("repo/src/math.js", "unsaved work\n");
    let before = listing(&world);
    world
        .run(&format!("init --from-commit {change} --repo repo --out mine"))
        .await
        .exits(0)
        .says("uncommitted");
    assert_eq!(listing(&world), before);

    let search = format!(
        "for git in /repo /env/repo ~/origin.git; do git -C $git cat-file --batch-all-objects --batch; git -C $git log --all --reflog; done >/tmp/all
        grep -ac 'exports.add' /tmp/all; grep -rlas -e FUTURE-MARK[E]R -e '{}[{}]' /tmp/all /repo /env /harness; echo searched",
        &change[..39],
        &change[39..]
    );
    // This work solves the task, and breaks what worked before.
    let work = bash("echo 'exports.double = (n) => 2 * n;' > src/math.js");
    let model = ScriptedModel::start_recording(steps([bash(&search), work])).await.unwrap();
    let world = world.with_model(&model);
    accept_texts(&world);
    world.run(&format!("run --suite mine --out out --sandbox {}", quick_sandbox())).await.exits(0);
    assert_eq!(tool_results(&model)[0].split_whitespace().collect::<Vec<_>>(), ["3", "searched"]);
    assert!(text_of(&model.served()[0].request).contains("Offer double"));
    let score = world.json("out/runs/bare-r1/score.json");
    assert_eq!([&score["hidden"]["passed"], &score["hidden"]["total"], &score["bugs"]], [1, 1, 1]);
}

#[tokio::test]
async fn a_commit_that_cannot_be_a_task_is_refused_with_the_cause() {
    let (world, change) = history();
    world.git("repo", &["checkout", "-b", "side", &change]);
    let only_tests = commit(&world, "Test more", &[("test/more.test.js", OLD_TEST)]);
    world.git(".", &["clone", "--depth=1", "--no-local", "repo", "shallow"]);
    for (revision, repo, cause) in [
        ("trunk", "repo", "no tests"),
        (&only_tests, "repo", "only tests"),
        ("trunk..trunk~1", "repo", "has no commit"),
        ("trunk~2", "repo", "no parent"),
        ("nowhere", "repo", "no commit `nowhere`"),
        ("HEAD", "shallow", "git fetch --unshallow"),
        ("HEAD", "suite", "takes a git checkout"),
    ] {
        world
            .run(&format!("init --from-commit {revision} --repo {repo} --out mine"))
            .await
            .exits(2)
            .says(cause);
        assert!(!world.path("mine").exists());
    }
}

#[tokio::test]
async fn each_runner_is_recognised_and_another_gets_what_to_fill_in() {
    for (manifest, test, expected) in [
        (r#"{"devDependencies": {"vitest": "3"}}"#, "src/a.test.ts", "vitest run"),
        (r#"{"devDependencies": {"jest": "29"}}"#, "src/__tests__/a.js", "jest-reporter.cjs"),
        ("{}", "tests/test_a.py", "pytest -q --junitxml=$JUNIT tests/test_a.py"),
        (r#"{"devDependencies": {"mocha": "10"}}"#, "test/a.js", "--reporter=xunit"),
        ("{}", "spec/a_spec.rb", "EDIT ME"),
    ] {
        let world = World::new();
        world.git(".", &["init", "repo"]);
        commit(&world, "Begin", &[("package.json", manifest)]);
        commit(&world, "Change", &[("src/a.c", "\n"), (test, "\n")]);
        let ran = world.run("init mine --from-commit HEAD --repo repo").await;
        assert_eq!(ran.exits(0).stdout.contains("fill in `repo`"), expected == "EDIT ME");
        let hidden = world.json("mine/configs.json")["repo"]["hidden"].take();
        assert!(hidden.as_str().unwrap().contains(expected), "{hidden}");
    }
}

#[tokio::test]
async fn a_python_projects_test_extra_is_found_however_its_toml_is_written() {
    for extras in ["optional-dependencies.tests = []", "[project.optional-dependencies]\n\"tests\" = []"] {
        let (world, _) = history();
        commit(&world, "Package", &[("pyproject.toml", &format!("[project]\nname = \"sums\"\n{extras}\n"))]);
        commit(&world, "Sum", &[("sums.py", "total = sum\n"), ("tests/test_sums.py", "import sums\n")]);
        world.run("init mine --from-commit HEAD --repo repo").await.exits(0);
        let setup = world.json("mine/configs.json")["repo"]["setup"].take();
        assert!(setup.as_str().unwrap().ends_with("-e '.[tests]'"), "{setup}");
    }
}

#[tokio::test]
async fn a_merge_and_a_range_are_each_one_task_and_are_added_to_a_suite_that_keeps_its_comments() {
    let (world, first) = history();
    let start = world.git("repo", &["rev-parse", "HEAD"]);
    world.git("repo", &["checkout", "-b", "side"]);
    commit(&world, "Offer half", &[("src/half.js", "exports.half = (n) => n / 2;\n")]);
    let side = commit(&world, "Test half", &[("test/half.test.js", &test_of("half", "half(4)", 2))]);
    world.git("repo", &["checkout", "trunk"]);
    let base = commit(&world, "Meanwhile", &[("MORE.md", "\n")]);
    world.git("repo", &["merge", "--no-edit", "side"]);
    let merge = world.git("repo", &["rev-parse", "HEAD"]);

    world.run(&format!("init mine --repo repo --from-commit {first}")).await.exits(0);
    world.write("mine/configs.json", &format!("// MY-COMMENT\n{}", world.read("mine/configs.json")));
    let add =
        format!("init mine --repo repo --from-commit HEAD --from-commit {start}..side --from-commit {first}");
    world.run(&add).await.exits(0).says("has this task already");

    let text = world.read("mine/configs.json");
    let configs: serde_json::Value =
        serde_json::from_str(text.strip_prefix("// MY-COMMENT").unwrap()).unwrap();
    assert_eq!(
        [&configs["tasks"][&merge[..8]]["base"], &configs["tasks"][&side[..8]]["base"]],
        [&base, &start]
    );
    let task = world.read(&format!("mine/tasks/{}.md", &merge[..8]));
    assert!(
        task.contains("Offer half") && task.contains("exports.half = (n)") && !task.contains("n / 2"),
        "{task}"
    );
    let plan = world.run("plan --suite mine --repeat 1").await;
    plan.exits(0)
        .says("Plan: 3 runs")
        .says("Still marked EDIT ME: tasks/")
        .says(&format!("po/{}-brief.md", &side[..8]));
}

#[tokio::test]
async fn a_model_drafts_the_texts_within_a_budget_and_is_paid_once() {
    let (world, change) = history();
    let reply = "<request>Doubling is missing.</request><brief>It must not round.</brief>";
    let tokens = flow_bench_protocol::stored::usage::Tokens {
        input: 10_000,
        output: 1_000,
        cache_read: 0,
        cache_write: 0,
    };
    let solves = bash("echo 'exports.double = (n) => 2 * n;' >> src/math.js");
    let replies = [Reply::say("Which change?"), Reply::say(reply), solves, Reply::say("Done.")]
        .map(|reply| reply.billed(tokens));
    let model = ScriptedModel::start_recording(steps(replies)).await.unwrap();
    let world = world.with_model(&model);
    let draft = format!("init mine --draft --budget-usd 2 --sandbox {}", quick_sandbox());
    // Each request has 10,000 tokens at $2 a million, and 1,000 at $10.
    world
        .run(&format!("{draft} --repo repo --from-commit {change}"))
        .await
        .exits(0)
        .says("have cost $0.12")
        .says("the solver passed 1 of 1");
    assert!(text_of(&model.served()[0].request).contains("FUTURE-MARKER"));
    assert_eq!(world.json("mine/drafts/batch.json")["budget_usd"], 2.0);
    let task = world.read(&format!("mine/tasks/{}.md", &change[..8]));
    for part in ["model-written, by claude-sonnet-5-5", "Doubling is missing.", "exports.double = (n)"] {
        assert!(task.contains(part), "{task}");
    }
    assert!(world.read(&format!("mine/po/{}-brief.md", &change[..8])).contains("It must not round."));
    world.run(&draft).await.exits(0).says("nothing to draft");
    assert_eq!(model.served().len(), 4);
    let solvers = text_of(&model.served()[2].request);
    assert!(solvers.contains("It must not round.") && !solvers.contains("FUTURE-MARKER"), "{solvers}");
}

#[tokio::test]
async fn a_pack_gets_a_config_and_a_rule() {
    let (world, change) = history();
    let world = world.with_pack("kit", &["plan"], serde_json::json!(["{task}"]));
    world.run(&format!("init mine --repo repo --from-commit {change} --pack suite/packs/kit")).await.exits(0);
    world
        .run("plan --suite mine")
        .await
        .exits(0)
        .says("claude on claude-sonnet-5-5, kit")
        .says("Worth it means");
    world.run("init other --pack suite/packs/none").await.exits(2).says("no folder `suite/packs/none`");
    world.run("init other --pack suite/packs/kit --step /plan").await.exits(2).says("no --step has {task}");
    assert!(!world.path("other").exists());
}
