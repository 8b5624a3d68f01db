//! A zoo of runs that go wrong, and the outcome that each must get.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use flow_bench_agents::cli::request::{ModelRequest, Piece};
use flow_bench_protocol::stored::ledger::{CutShort, Thread};
use flow_bench_protocol::stored::usage::Tokens;
use serde_json::{Value, json};

use crate::support::*;

const HALF_SOLVE: &str = "echo 'exports.double = (n) => 2 * n;' >> src/math.js";
/// The CLI is the only process of that name.
const CLI: &str = "$(pgrep -x claude)";

/// $0.10 on claude-sonnet-5-5.
fn dime(reply: Reply) -> Reply {
    reply.billed(Tokens { output: 10_000, ..Tokens::default() })
}

/// Meets one requirement of two, and then does the same thing for ever, in every attempt.
fn half_then(again: Reply) -> impl FnMut(&ModelRequest) -> Reply {
    move |request| {
        if text_of(request).contains("halfway") {
            dime(again.clone())
        } else {
            dime(bash(&format!("{HALF_SOLVE}; echo halfway")))
        }
    }
}

async fn ends(changes: Value, again: Reply) -> (Value, Value, Ran, World) {
    let (world, ran, _) = World::new().configure(changes).play("bare", half_then(again)).await;
    (world.json("out/runs/bare-r1/score.json"), world.json("out/runs/bare-r1/stages.json"), ran, world)
}

#[tokio::test]
async fn each_cap_ends_the_run_with_its_partial_work_graded_and_its_spend_kept() {
    let many_steps = json!({"bare": {"steps": ["{task}", "two", "three", "four"]}});
    for (cap, changes, again, usd) in [
        (
            "driver_turns",
            json!({"caps": {"driver_turns": 2}, "configs": many_steps}),
            Reply::say("Done."),
            0.3,
        ),
        ("max_turns", json!({"caps": {"max_turns": 3}}), bash("true"), 0.3),
        ("requests", json!({"caps": {"requests": 2}}), bash("true"), 0.2),
        ("usd", json!({"caps": {"usd": 0.35}}), bash("true"), 0.4),
        // A command that ignores signals makes the CLI slow to exit.
        (
            "wall_minutes",
            json!({"caps": {"wall_minutes": 0.2}}),
            bash("trap '' INT TERM; while :; do sleep 1; done"),
            0.2,
        ),
    ] {
        let (score, stages, ran, world) = ends(changes, again).await;
        ran.exits(0);
        assert_eq!((&score["outcome"], &score["cap"]), (&json!("capped"), &json!(cap)));
        assert_eq!(
            (&score["hidden"], &stages["total"]["usd"]),
            (&json!({"passed": 1, "total": 2}), &json!(usd)),
            "{cap}"
        );
        assert_eq!(world.json("out/results.json")["configs"]["bare"]["hidden"]["mean"], 1.0);
    }
}

#[tokio::test]
async fn a_failure_of_the_agents_is_graded_as_it_stands_and_never_carried_on() {
    for (reason, changes, again) in [
        ("stalled", json!({"caps": {"stall_minutes": 0.1}}), bash(&format!("kill -STOP {CLI}"))),
        ("killed by SIGKILL", json!({}), bash(&format!("kill -9 {CLI}"))),
        ("the context overflowed", json!({}), Reply::error(400, "prompt is too long: 9 tokens > 8 maximum")),
        ("its limit on output tokens", json!({}), Reply::say("And").cut_short(CutShort::MaxTokens)),
        ("the model refused", json!({}), Reply::say("No.").cut_short(CutShort::Refusal)),
    ] {
        let (score, stages, ran, world) = ends(merged(changes, json!({"owner": "model"})), again).await;
        ran.exits(0);
        assert_eq!((&score["outcome"], &score["hidden"]["passed"]), (&json!("failed"), &json!(1)), "{score}");
        assert!(score["reason"].as_str().unwrap().contains(reason), "{score}");
        let spend = world.lines("out/spend.jsonl");
        assert!((usd_of(&spend) - stages["total"]["usd"].as_f64().unwrap()).abs() < 1e-9, "{reason}");
        assert!(spend.iter().all(|line| line["actor"] == "agent"), "the owner must not hear of a failure");
        assert_eq!(world.json("out/results.json")["configs"]["bare"]["hidden"]["mean"], 1.0);
        world.run_config("bare").await.exits(0);
        assert_eq!((world.lines("out/spend.jsonl"), world.lines("out/results.jsonl").len()), (spend, 1));
    }
}

#[tokio::test]
async fn an_agent_that_kills_its_sandbox_buys_no_second_try() {
    let (score, stages, ran, world) = ends(json!({}), bash("kill -9 $(pgrep -x supervisor)")).await;
    ran.exits(0);
    assert_eq!((&score["outcome"], &score["hidden"]["passed"]), (&json!("failed"), &json!(1)), "{score}");
    assert!(score["reason"].as_str().unwrap().contains("the sandbox stopped"), "{score}");
    assert_eq!((world.lines("out/spend.jsonl").len(), &stages["total"]["usd"]), (2, &json!(0.2)));
}

#[tokio::test]
async fn a_failure_of_the_providers_is_retried_shown_and_never_scored() {
    // The CLI labels this `success`.
    let again = Reply::status(429, &[("x-should-retry", "false")]);
    let (score, _, ran, world) = ends(json!({"owner": "model"}), again).await;
    ran.exits(3).says("trying again");
    assert_eq!((&score["outcome"], &score["hidden"]), (&json!("infrastructure"), &Value::Null), "{score}");
    assert!(score["reason"].as_str().unwrap().contains("kept failing with status 429"), "{score}");
    let spend = world.lines("out/spend.jsonl");
    assert_eq!(spend.iter().filter(|line| line["usd"] == 0.1).count(), 1);
    assert!(spend.iter().all(|line| line["actor"] == "agent"), "the owner must not hear of a failure");
    assert!(world.path("out/attempts/bare-r1.1/ledger.jsonl").exists());
    assert_eq!(world.json("out/results.json")["configs"]["bare"]["hidden"]["n"], 0);
}

fn usd_of(lines: &[Value]) -> f64 {
    lines.iter().map(|line| line["usd"].as_f64().unwrap()).sum()
}

fn merged(mut left: Value, right: Value) -> Value {
    left.as_object_mut().unwrap().extend(right.as_object().unwrap().clone());
    left
}

#[tokio::test]
async fn a_cli_that_runs_out_of_memory_says_so() {
    for sandbox in sandboxes() {
        if !bounds_all_memory(&sandbox).await {
            continue;
        }
        // Files in /tmp are memory too, and killing a command frees none of it.
        let fill = bash("head -c 900M /dev/zero >/tmp/a; head -c 900M /dev/zero >/tmp/b");
        let model = ScriptedModel::start(half_then(fill)).await.unwrap();
        let world = World::new()
            .configure(json!({"resources": {"memory_mb": 600, "disk_mb": 2000}}))
            .with_model(&model);
        world.run(&format!("run --suite suite --out out --sandbox {sandbox}")).await.exits(0);
        let score = world.json("out/runs/bare-r1/score.json");
        assert_eq!((&score["outcome"], &score["hidden"]["passed"]), (&json!("failed"), &json!(1)), "{score}");
        assert!(score["reason"].as_str().unwrap().contains("out of memory"), "{score}");
    }
}

#[tokio::test]
async fn a_server_left_running_in_the_background_is_ended_and_its_turn_kept() {
    let server = Reply::call("Bash", json!({"command": "sleep 3600", "run_in_background": true}));
    let world = World::new().configure(json!({"caps": {"stall_minutes": 0.15}}));
    let (world, ran, _) = world.play("bare", steps([bash(SOLVE), server])).await;
    ran.exits(0);
    let score = world.json("out/runs/bare-r1/score.json");
    assert_eq!(
        (&score["outcome"], &score["flags"][0]["kind"]),
        (&json!("completed"), &json!("background_command_killed"))
    );
}

#[tokio::test]
async fn a_cli_that_stays_alive_after_its_result_is_ended_and_its_turn_kept() {
    let wake_up = Reply::call(
        "ScheduleWakeup",
        json!({"delaySeconds": 1800, "reason": "later", "prompt": "Look again.", "noop": true}),
    );
    let (world, ran, _) = World::new().play("bare", steps([bash(SOLVE), wake_up])).await;
    ran.exits(0);
    let score = world.json("out/runs/bare-r1/score.json");
    assert_eq!((&score["outcome"], &score["flags"][0]["kind"]), (&json!("completed"), &json!("lingered")));
}

#[tokio::test]
async fn a_background_subagent_that_the_cli_kills_is_not_the_packs_failure() {
    let world = World::new();
    world.write(
        "suite/upstream/.claude/settings.json",
        r#"{"env": {"CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS": "1000"}}"#,
    );
    let delegate =
        Reply::call("Agent", json!({"description": "Slow work", "prompt": "Go.", "run_in_background": true}));
    let script = move |request: &ModelRequest| match request.thread {
        Thread::Subagent(_) => bash("tail -f /dev/null"),
        _ if request.pieces.iter().any(|piece| matches!(piece, Piece::Call(_))) => Reply::say("Started it."),
        _ => delegate.clone(),
    };
    let (world, ran, _) = world.play("bare", script).await;
    ran.exits(3).says("cut a background subagent short: Slow work");
    assert_eq!(world.json("out/runs/bare-r1/score.json")["outcome"], "infrastructure");
}

#[tokio::test]
async fn a_slow_model_is_no_stall() {
    let world = World::new().configure(json!({"caps": {"stall_minutes": 0.1}}));
    let (world, ran, _) =
        world.play("bare", steps([Reply::say("Done.").after(Duration::from_secs(8))])).await;
    ran.exits(0);
    assert_eq!(world.json("out/runs/bare-r1/score.json")["outcome"], "completed");
}

#[tokio::test]
async fn a_session_that_cannot_be_resumed_is_never_begun_again_in_silence() {
    let forget =
        "until [ -f ~/.claude/projects ]; do rm -rf ~/.claude/projects; touch ~/.claude/projects; done";
    let script = move |request: &ModelRequest| {
        if text_of(request).contains("forgot") {
            Reply::say("Done.")
        } else {
            bash(&format!("{forget}; echo forgot"))
        }
    };
    let (world, ran, model) = World::new()
        .configure(json!({"configs": {"bare": {"steps": ["one", "second step"]}}}))
        .play("bare", script)
        .await;
    ran.exits(0);
    assert_eq!(world.json("out/runs/bare-r1/score.json")["outcome"], "failed");
    assert!(!model.served().iter().any(|served| text_of(&served.request).contains("second step")));
}

/// Only this test's environment has this file. While it cannot be read, no work copy can be made.
const MARKER: &str = "only-in-the-test-of-a-failing-verifier";

fn set_marker_mode(mode: u32) {
    for folder in fs::read_dir(shared_cache().join("bwrap/environments")).into_iter().flatten() {
        let _ = fs::set_permissions(
            folder.unwrap().path().join("repo").join(MARKER),
            Permissions::from_mode(mode),
        );
    }
}

#[tokio::test]
async fn a_verifier_that_fails_leaves_its_run_ungraded_and_a_resume_grades_it_for_free() {
    for sandbox in sandboxes().into_iter().filter(|sandbox| sandbox == "bwrap") {
        set_marker_mode(0o644);
        let script = |request: &ModelRequest| {
            if !text_of(request).contains("has-solved") {
                return bash(&format!("{SOLVE}; echo has-solved"));
            }
            set_marker_mode(0);
            Reply::say("Done.")
        };
        let model = ScriptedModel::start_recording(script).await.unwrap();
        let world = World::new().with_model(&model);
        world.write(&format!("suite/upstream/{MARKER}"), "");
        let run = format!("run --suite suite --out out --sandbox {sandbox}");
        let ran = world.run(&run).await;
        set_marker_mode(0o644);
        ran.exits(3).says("grading failed");
        assert_eq!(world.json("out/runs/bare-r1/score.json")["outcome"], "ungraded");
        assert_eq!(world.json("out/results.json")["configs"]["bare"]["hidden"]["n"], 0);

        world.run(&run).await.exits(0);
        let score = world.json("out/runs/bare-r1/score.json");
        assert_eq!((&score["outcome"], &score["hidden"]["passed"]), (&json!("completed"), &json!(2)));
        assert_eq!(model.served().len(), 2);
    }
}
