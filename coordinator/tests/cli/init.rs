//! `init`: from nothing, or from a commit, to a suite that runs.

use crate::support::*;

const OLD_TEST: &str =
    "const test = require('node:test'), assert = require('node:assert'), math = require('../src/math.js');
test('adds', () => assert.equal(math.add(1, 1), 2));
";

fn commit(world: &World, message: &str, files: &[(&str, &str)]) -> String {
    files.iter().for_each(|(path, content)| world.write(&format!("repo/{path}"), content));
    world.git("repo", &["add", "--all"]);
    world.git("repo", &["commit", "--message", message]);
    world.git("repo", &["rev-parse", "HEAD"])
}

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
    let listing = || {
        let files = std::process::Command::new("find")
            .arg(world.path("repo"))
            .args(["-printf", "%p %T@ %s\n"])
            .output();
        files.unwrap().stdout
    };
    let before = listing();
    world
        .run(&format!("init --from-commit {change} --repo repo --out mine"))
        .await
        .exits(0)
        .says("uncommitted");
    assert_eq!(listing(), before);

    let search = format!(
        "for git in /repo /env/repo ~/origin.git; do git -C $git cat-file --batch-all-objects --batch; git -C $git log --all --reflog; done >/tmp/all
        grep -ac 'exports.add' /tmp/all; grep -rlas -e FUTURE-MARK[E]R -e '{}[{}]' /tmp/all /repo /env /harness; echo searched",
        &change[..39],
        &change[39..]
    );
    // It solves the task, and breaks what worked before.
    let work = bash("echo 'exports.double = (n) => 2 * n;' > src/math.js");
    let model = ScriptedModel::start_recording(steps([bash(&search), work])).await.unwrap();
    let world = world.with_model(&model);
    world
        .run(&format!("run --suite mine --out out --sandbox {}", quick_sandbox()))
        .await
        .exits(0)
        .says("EDIT ME");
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
    world.git("repo", &["merge", "--no-edit", "trunk"]);
    world.git(".", &["clone", "--depth=1", "--no-local", "repo", "shallow"]);
    for (revision, repo, cause) in [
        ("trunk", "repo", "no tests"),
        (&only_tests, "repo", "only tests"),
        ("side", "repo", "is a merge"),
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
        ("{}", "a_test.go", "EDIT ME"),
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
async fn a_suites_own_dockerfile_is_what_agents_and_graders_run_in() {
    // `make test` leaves Docker out, and says so, only where no engine answers.
    let sandbox = sandboxes().pop().unwrap();
    let repo = serde_json::json!({ "repo": { "dockerfile": "image/Dockerfile", "typecheck": "! command -v mine || mine" } });
    let model = ScriptedModel::start_recording(steps([bash("mine")])).await.unwrap();
    let world = World::new().configure(repo).with_model(&model);
    world.write(
        "suite/image/Dockerfile",
        "FROM debian:bookworm-slim\nCOPY mine /usr/local/bin/\nRUN chmod +x /usr/local/bin/mine\n",
    );
    world.write("suite/image/mine", "#!/bin/sh\necho IMAGE-MARKER\n");
    let ran = world.run(&format!("run --suite suite --out out --sandbox {sandbox}")).await;
    let in_docker = sandbox == "docker";
    assert_eq!(ran.exits(0).stderr.contains("image is for Docker"), !in_docker);
    assert_eq!(tool_results(&model)[0].contains("IMAGE-MARKER"), in_docker);
    assert_eq!(world.read("out/runs/bare-r1/typecheck.log").contains("IMAGE-MARKER"), in_docker);
}

#[tokio::test]
async fn a_python_projects_test_extra_is_found_however_its_toml_is_written() {
    for extras in ["optional-dependencies.tests = []", "[project.optional-dependencies]\n\"tests\" = []"] {
        let (world, _) = history();
        commit(&world, "Package", &[("pyproject.toml", &format!("[project]\nname = \"sums\"\n{extras}\n"))]);
        commit(&world, "Sum", &[("sums.py", "total = sum\n"), ("tests/test_sums.py", "import sums\n")]);
        world.run("init mine --from-commit HEAD --repo repo").await.exits(0);
        let setup = world.json("mine/configs.json")["repo"]["setup"].take();
        assert!(setup.as_str().unwrap().ends_with("pytest -e '.[tests]'"), "{setup}");
    }
}
