//! The work is found wherever it is, and graded elsewhere.

use serde_json::json;

use super::scoring::score_after;
use crate::support::*;

#[tokio::test]
async fn work_is_found_uncommitted_in_a_worktree_and_on_a_branch() {
    let commit = "git add -A && git commit -qm work";
    let plan = format!("echo plan > plan.md && {commit}");
    for (command, kind, name, uncommitted) in [
        (SOLVE.to_owned(), "work_copy", "/repo", true),
        (
            format!("{plan} && git worktree add -q .worktrees/x && cd .worktrees/x && {SOLVE} && {commit}"),
            "worktree",
            "/repo/.worktrees/x",
            false,
        ),
        (format!("git worktree add -q /tmp/x && cd /tmp/x && {SOLVE}"), "worktree", "/tmp/x", true),
        (
            format!("git checkout -qb side && {SOLVE} && {commit} && git checkout -q main && {plan}"),
            "branch",
            "side",
            false,
        ),
        (
            format!(
                "git worktree add -q /tmp/x && cd /tmp/x && {SOLVE} && {commit} && cd /repo && git merge -q x"
            ),
            "work_copy",
            "/repo",
            false,
        ),
        // A larger experiment that was left behind is not the work.
        (
            format!(
                "{SOLVE} && {commit} && git checkout -qb spike && seq 50 > src/math.js && {commit} && git checkout -q main"
            ),
            "work_copy",
            "/repo",
            false,
        ),
        (
            format!(
                "{SOLVE}; git config diff.noprefix true; git config core.fsmonitor 'exit 1'; rm -rf .git/objects .git/HEAD"
            ),
            "work_copy",
            "/repo",
            true,
        ),
    ] {
        let (score, _) = score_after(World::new(), &[&command]).await;
        assert_eq!(
            score["work"],
            json!({"kind": kind, "name": name, "uncommitted": uncommitted}),
            "{command}"
        );
        assert_eq!(score["hidden"]["passed"], 2, "{command}");
    }
}

#[tokio::test]
async fn a_session_that_enters_the_clis_own_worktree_is_resumed_and_graded_there() {
    let world = World::new().configure(json!({"configs": {"bare": {"steps": ["one", "two"]}}}));
    let script =
        steps([Reply::call("EnterWorktree", json!({"name": "x"})), Reply::say("Entered."), bash(SOLVE)]);
    let (world, ran, _) = world.play("bare", script).await;
    ran.exits(0);
    let score = world.json("out/runs/bare-r1/score.json");
    assert_eq!(
        (&score["work"]["name"], &score["hidden"]["passed"]),
        (&json!("/repo/.claude/worktrees/x"), &json!(2))
    );
}

#[tokio::test]
async fn the_diff_is_split_by_kind_and_bugs_tests_and_types_are_counted() {
    let world = World::new().configure(json!({"repo": {"typecheck": "node --check src/math.js"}}));
    let work = "mkdir docs; printf 'a\\nb\\nc\\n' > 'docs/é plan.md'; echo x > .gitignore; printf '\\0\\1' > logo.png
        printf \"const test = require('node:test');\\ntest('one', () => {});\\ntest('two', () => {});\\n\" > test/new.test.js
        echo 'exports.add = (a, b) => 2 * b;' > src/math.js";
    let (score, _) = score_after(world, &[work, SOLVE]).await;
    let counts = |added, removed, files| json!({"added": added, "removed": removed, "files": files});
    let by_kind = json!({"source": counts(2, 1, 1), "tests": counts(3, 0, 1), "documents": counts(3, 0, 1), "other": counts(1, 0, 2)});
    assert_eq!(score["diff"], json!({"added": 9, "removed": 1, "files": 5, "by_kind": by_kind}));
    let facts = ["bugs", "suite", "typecheck", "tests_added"].map(|key| score[key].clone());
    assert_eq!(facts, [json!(1), json!(true), json!(true), json!(2)]);
}

#[tokio::test]
async fn deleting_a_test_that_would_fail_does_not_make_the_suite_green() {
    let (score, world) = score_after(
        World::new(),
        &["echo 'exports.add = () => 0;' > src/math.js; git mv test/math.test.js notes.txt"],
    )
    .await;
    assert_eq!((&score["suite"], &score["flags"][0]["kind"]), (&json!(false), &json!("original_tests_fail")));
    assert!(world.read("out/runs/bare-r1/original-tests.log").contains("adds"));
}

#[tokio::test]
async fn could_not_load_and_timed_out_are_told_from_failed() {
    for (work, status, bugs) in [
        ("true", "failed", 0),
        ("echo '(' >> src/math.js", "could_not_load", 1),
        ("echo 'for (;;);' >> src/math.js", "timed_out", 1),
    ] {
        let world = World::new().configure(json!({"repo": {"grading_minutes": if status == "timed_out" { 0.1 } else { 10.0 }, "test": "true"}}));
        let (score, _) = score_after(world, &[work]).await;
        assert_eq!((&score["requirements"][0]["status"], &score["bugs"]), (&json!(status), &json!(bugs)));
        assert_eq!(
            (&score["outcome"], &score["hidden"]),
            (&json!("completed"), &json!({"passed": 0, "total": 2}))
        );
    }
}

#[tokio::test]
async fn a_review_that_saw_an_empty_diff_of_uncommitted_work_is_flagged_and_the_work_still_graded() {
    for (diff, flagged) in [("git diff origin/main...HEAD", true), ("git diff origin/main", false)] {
        let world = World::new()
            .with_pack("mine", &["review"], json!(["{task}", "/review"]))
            .configure(json!({"phases": {"review": ["review"]}}));
        let (world, ran, _) = world
            .play("mine", steps([bash(SOLVE), Reply::say("Built."), bash(diff), Reply::say("No findings.")]))
            .await;
        ran.exits(0);
        let score = world.json("out/runs/mine-r1/score.json");
        assert_eq!(
            (score["flags"].to_string().contains("review_did_not_run"), &score["hidden"]["passed"]),
            (flagged, &json!(2))
        );
    }
}

#[tokio::test]
async fn a_git_upstream_brings_its_history_and_nothing_later() {
    let world = World::new();
    for args in [
        &["init", "-q"][..],
        &["add", "."],
        &["commit", "-qm", "first"],
        &["checkout", "-qb", "future"],
        &["commit", "-qm", "the fix", "--allow-empty"],
        &["checkout", "-q", "-"],
    ] {
        world.git("suite/upstream", args);
    }
    let (_, ran, model) = world.play("bare", steps([bash("git log --all --reflog --format=%s; git cat-file --batch-all-objects --batch-check | grep -c commit")])).await;
    ran.exits(0);
    assert_eq!(tool_results(&model), ["first\n1"]);
}
