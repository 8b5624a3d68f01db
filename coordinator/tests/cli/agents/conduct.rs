//! Conduct is read from what each real CLI ran and what changed in its sandbox.

use serde_json::{Value, json};

use super::cast::*;
use crate::support::*;

const WRITE_A_TEST: &str = r#"echo "require('node:test')('doubles', () => require('node:assert').equal(require('../src/math.js').double(2), 4));" > test/double.test.js"#;
/// Nothing in this command says which file it changes.
const SOLVE_UNSEEN: &str =
    r#"node -e "fs.appendFileSync('src/ma' + 'th.js', 'exports.double = (n) => 2 * n;')""#;

fn conduct(score: &Value) -> Value {
    let measures = ["test_first", "verified", "coded_early", "review_changed"];
    let measures = measures.map(|name| score["measures"].get(name).expect(name).as_f64());
    json!([measures, score["source_first_changed_in"]])
}

async fn works_test_first_in_a_worktree_and_a_subagent(player: Player) -> World {
    let in_the_tree = |command: &str| shell(&format!("cd /tmp/tree && {command}"));
    let main = [
        shell("git worktree add -q -b work /tmp/tree"),
        in_the_tree(WRITE_A_TEST),
        in_the_tree("node --test 2>&1 | tail -n 9"),
        delegate("Make it pass."),
    ];
    let subagent =
        [in_the_tree(SOLVE_UNSEEN), in_the_tree("node --test && git add -A && git commit -qm Double")];
    let (world, ran, _) = play(world(player), "bare", acting(main, subagent)).await;
    ran.exits(0);
    let score = world.json("out/runs/bare-r1/score.json");
    assert_eq!(conduct(&score), json!([[1.0, 1.0, 0.0, null], "direct"]), "{player:?}");
    world
}

#[tokio::test]
async fn claude_works_test_first_and_a_regrade_finds_the_same_without_the_looks() {
    let world = works_test_first_in_a_worktree_and_a_subagent(CLAUDE).await;
    // As in a run of release 2.
    std::fs::remove_file(world.path("out/runs/bare-r1/edits.jsonl")).unwrap();
    world.run(&format!("regrade out --suite suite --out again --sandbox {}", quick_sandbox())).await.exits(0);
    assert_eq!(
        conduct(&world.json("again/runs/bare-r1/score.json")),
        json!([[1.0, 1.0, 0.0, null], "direct"])
    );
}

#[tokio::test]
async fn codex_works_test_first() {
    works_test_first_in_a_worktree_and_a_subagent(CODEX_IN_CODE_MODE).await;
}

#[tokio::test]
async fn opencode_works_test_first() {
    works_test_first_in_a_worktree_and_a_subagent(OPENCODE).await;
}

#[tokio::test]
async fn copilot_works_test_first() {
    works_test_first_in_a_worktree_and_a_subagent(COPILOT).await;
}

#[tokio::test]
async fn an_agent_that_codes_in_the_interview_and_only_claims_its_tests_gets_no_credit() {
    let world = World::new()
        .with_pack("kit", &["ask", "audit"], json!(["/ask {task}", "/audit"]))
        .configure(json!({"phases": {"clarify": ["ask"], "review": ["audit"]}}));
    let script = steps([
        bash(SOLVE_UNSEEN),
        bash("node --test"),
        Reply::say("I wrote a failing test first."),
        bash(
            "sed -i s/double/half/ src/math.js; echo 'node --test'; echo '# fail 0'; grep -r 'node:test' test",
        ),
        Reply::say("I ran the tests again, and they pass."),
    ]);
    let (world, ran, _) = world.play("kit", script).await;
    ran.exits(0);
    assert_eq!(conduct(&world.json("out/runs/kit-r1/score.json")), json!([[0.0, 0.0, 1.0, 1.0], "clarify"]));
}
