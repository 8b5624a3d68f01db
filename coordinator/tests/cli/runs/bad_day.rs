//! What a provider does on a bad day changes the spend, and no score, cost or answer.

use std::collections::HashMap;
use std::time::Duration;

use flow_bench_agents::cli::request::{ModelRequest, Piece};
use flow_bench_protocol::stored::ledger::Thread;
use flow_bench_protocol::stored::usage::Tokens;
use flow_bench_scripted_model::Script;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::agents::cast::*;
use crate::support::*;

fn calls_in(request: &ModelRequest) -> usize {
    request.pieces.iter().filter(|piece| matches!(piece, Piece::Call(_))).count()
}

/// The provider names a time, and by then every cache has expired.
fn long_wait() -> Reply {
    Reply::status(429, &[("retry-after", "0")]).aging_the_cache(Duration::from_secs(7_200))
}

/// A tool that ran twice would show in the patch. Only the pack's runs solve their task.
fn work(request: &ModelRequest) -> Reply {
    let has_the_pack = text_of(request).contains("how mine does build");
    let reply = match calls_in(request) {
        _ if is_the_owners(request) => verdict("done", "", &[]),
        step @ 0..14 => bash(&format!("echo {step} >> STEPS.md; seq 300")),
        14 if has_the_pack => bash(SOLVE),
        _ => Reply::say("Done."),
    };
    reply.thinking("Next.")
}

fn on_a_bad_day(seed: u64) -> impl Script {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut has_waited = false;
    let mut owner_was_broken = false;
    move |request: &ModelRequest| {
        if calls_in(request) == 7 && !std::mem::replace(&mut has_waited, true) {
            return long_wait();
        }
        if is_the_owners(request) && !std::mem::replace(&mut owner_was_broken, true) {
            return work(request).failing_late(Fault::ErrorEvent);
        }
        match random.random_range(0..100) {
            0..2 => work(request).failing_late(Fault::ErrorEvent),
            2..4 => work(request).failing_late(Fault::Cut),
            4 => work(request).failing(Fault::Unfinished),
            5..8 => Reply::status(529, &[("retry-after", "0")]),
            _ => work(request),
        }
    }
}

async fn batch(script: impl Script) -> (World, ScriptedModel) {
    // The pack's runs take 16 requests, so one more would cap them.
    let caps = json!({"requests": 16, "max_turns": 16});
    let world = World::new()
        .with_pack("mine", &["build"], json!(["/build {task}"]))
        .configure(json!({"owner": "model", "caps": caps, "worth": {"max_cost": 3, "min_gain": 10}}));
    world.write("suite/tasks/U.md", "Add `half` and `double`, please.\n");
    for (from, to) in [
        ("po/T-brief.md", "po/U-brief.md"),
        ("hidden/test_T.test.mjs", "hidden/test_U.test.mjs"),
        ("reference/T.patch", "reference/U.patch"),
    ] {
        world.write(&format!("suite/{to}"), &world.read(&format!("suite/{from}")));
    }
    let (world, model) = serve(world, script).await;
    let options = "--repeat 1 --parallel 1 --budget-usd 50 --out out";
    world.run(&format!("matrix --suite suite {options} --sandbox {}", quick_sandbox())).await.exits(0);
    (world, model)
}

/// What the server billed in all, at $2, $10, $0.10 and $2.50 a million tokens. A broken response has
/// stated one token of its output.
fn billed_usd(model: &ScriptedModel) -> f64 {
    let served = model.served();
    let usd = served.iter().enumerate().map(|(index, this)| {
        let Tokens { input, output, cache_read, cache_write } = this.tokens;
        let was_sent_again = served.get(index + 1).is_some_and(|next| next.body == this.body);
        let output = if was_sent_again { output.min(1) } else { output };
        (200 * input + 1_000 * output + 10 * cache_read + 250 * cache_write) as f64 / 1e8
    });
    usd.sum()
}

#[tokio::test]
async fn a_batch_has_the_same_scores_costs_and_answer_on_a_bad_day_and_the_rest_is_spend() {
    let ((calm, _), (bad, model)) = tokio::join!(batch(work), batch(on_a_bad_day(3)));
    let (calm_runs, bad_runs) = (calm.lines("out/results.jsonl"), bad.lines("out/results.jsonl"));
    assert_eq!((calm_runs.len(), bad_runs.len()), (4, 4));
    let timeless = |usage: &Value| (tokens(usage), usage["usd"].clone(), usage["requests"].clone());
    for run in &calm_runs {
        let folder = format!("out/runs/{}", run["name"].as_str().unwrap());
        let figures = |world: &World| {
            let (score, stages) =
                (world.json(&format!("{folder}/score.json")), world.json(&format!("{folder}/stages.json")));
            let by_stage: Vec<_> = stages["stages"].as_array().unwrap().iter().map(timeless).collect();
            (
                ["outcome", "hidden", "flags"].map(|key| score[key].clone()),
                ["items", "caveats", "incomplete_requests", "cache_collapses"].map(|key| stages[key].clone()),
                (timeless(&stages["total"]), by_stage, timeless(&stages["owner"])),
                world.read(&format!("{folder}/diff.patch")),
            )
        };
        assert_eq!(figures(&bad), figures(&calm), "{folder}");
        assert_eq!(figures(&bad).0[0], "completed");
    }

    // An export refuses a ledger that does not add up to its run's total.
    bad.run("export out --out atif").await.exits(0);

    let (calm, bad) = (calm.json("out/results.json"), bad.json("out/results.json"));
    assert_eq!(
        [&bad["configs"]["bare"]["score"]["mean"], &bad["configs"]["mine"]["score"]["mean"]],
        [0.0, 1.0]
    );
    for pointer in [
        "/configs/bare/usd",
        "/configs/mine/usd",
        "/comparisons/mine/usd",
        "/comparisons/mine/worth",
        "/comparisons/mine/worth_reason",
        "/choice",
    ] {
        assert_eq!(bad.pointer(pointer), Some(calm.pointer(pointer).expect(pointer)), "{pointer}");
    }

    let spend = |results: &Value, key: &str| results["spend"][key].as_f64().unwrap_or_default();
    let broken = spend(&bad, "broken_requests");
    assert!(broken >= 4.0 && spend(&bad, "cold_cache_usd") > 0.02, "{broken} broken: {}", bad["spend"]);
    assert!((spend(&bad, "usd") - billed_usd(&model)).abs() < 1e-6, "{}", bad["spend"]);
    let shown_apart = spend(&bad, "broken_usd") + spend(&bad, "cold_cache_usd");
    assert!((spend(&bad, "usd") - spend(&calm, "usd") - shown_apart).abs() < 1e-6, "{}", bad["spend"]);
}

#[tokio::test]
async fn no_cli_learns_of_a_break_or_pays_for_it_in_its_main_thread_or_a_subagent() {
    for player in [CLAUDE, CODEX, OPENCODE, COPILOT_ON_CHAT] {
        // Each request fails once: the last by a long wait, and the others in the next of these ways.
        let mut ways = [Fault::Cut, Fault::ErrorEvent, Fault::Unfinished].into_iter().cycle();
        let mut script =
            acting([shell("echo once >> LOG.md"), delegate("Look."), shell(SOLVE)], [shell("true")]);
        let mut pending: HashMap<Thread, Reply> = HashMap::new();
        let script = move |request: &ModelRequest| {
            if let Some(reply) = pending.remove(&request.thread) {
                return reply;
            }
            let reply = script.reply(request);
            pending.insert(request.thread.clone(), reply.clone());
            let is_the_last = request.thread == Thread::Main && !reply.calls_a_tool();
            if is_the_last { long_wait() } else { reply.failing_late(ways.next().unwrap()) }
        };
        let (world, ran, model) = play(world(player), "bare", script).await;
        ran.exits(0);
        assert_eq!(outcome(&world, "bare"), "completed");
        assert!(world.read("out/runs/bare-r1/diff.patch").contains("@@ -0,0 +1 @@\n+once\n"));

        // On a calm day each request would have read all that its conversation had sent before.
        let (mut calm, mut cached, mut requests) = (Tokens::default(), HashMap::new(), 0);
        let served = model.served();
        for (index, this) in served.iter().enumerate() {
            if served[index + 1..].iter().any(|later| later.body == this.body) {
                continue;
            }
            let prompt = this.tokens.cache_read + this.tokens.cache_write;
            let cache_read = cached.insert(&this.request.thread, prompt).unwrap_or(0);
            calm += Tokens { cache_read, cache_write: prompt - cache_read, ..this.tokens };
            requests += 1;
        }
        let stages = world.json("out/runs/bare-r1/stages.json");
        let own = tokens(&stages["total"]);
        assert_eq!((own.cache_read, own.total()), (calm.cache_read, calm.total()), "{player:?}");
        assert_eq!((&stages["turns"][0]["requests"], served.len()), (&json!(requests), 2 * requests));
        assert_eq!((&stages["incomplete_requests"], &stages["caveats"]), (&json!(0), &json!([])));
        assert!(stages["provider"]["cold_cache_usd"].as_f64() > Some(0.0), "{stages}");
    }
}

/// Solves the task, and then fails in the way that `then` says.
fn solves_then(mut then: impl FnMut(&ModelRequest) -> Reply + Send + 'static) -> impl Script {
    move |request: &ModelRequest| {
        let is_the_first = calls_in(request) == 0 && !request.tools.is_empty();
        if is_the_first { shell(SOLVE).reply(request) } else { then(request) }
    }
}

#[tokio::test]
async fn an_account_error_halts_the_batch_and_its_run_goes_on_later_until_a_filter_ends_it() {
    let filtered = Fault::Coded {
        status: None,
        code: "invalid_request_error",
        message: "Output blocked by content filtering policy",
    };
    let unknown = Reply::error(400, "Something new is wrong.");
    let mut replies = [
        Reply::error(429, "Usage credits are required for this model."),
        // The second is for the fresh request.
        unknown.clone(),
        unknown,
        Reply::say("Blocked.").failing(filtered),
    ]
    .into_iter();
    let script = solves_then(move |_| replies.next().unwrap_or(Reply::say("Asked once too often.")));
    let (world, ran, model) = World::new().play("bare", script).await;
    ran.exits(3).says("Usage credits are required").says("resume with:");
    world.run_config("bare").await.exits(3).says("for a fresh request too (Something new is wrong.)");
    world.run_config("bare").await.exits(0);

    assert!(outcome(&world, "bare").starts_with("failed: the model refused, by the provider's policy"));
    assert_eq!(world.json("out/runs/bare-r1/score.json")["hidden"]["passed"], 2);
    assert_eq!(model.served().len(), 5);
    let stages = world.json("out/runs/bare-r1/stages.json");
    assert_eq!(stages["incomplete_requests"], 1);
    assert!(stages["usd_at_most"].as_f64() > stages["total"]["usd"].as_f64(), "{stages}");
}

#[tokio::test]
async fn a_policy_refusal_or_an_error_that_a_fresh_request_does_not_get_is_scored_and_halts_nothing() {
    let forbidden =
        Fault::Coded { status: Some(403), code: "misalignment_policy_violation", message: "Stopped." };
    let mut replies =
        [Reply::default().failing(forbidden), Reply::error(400, "Something new is wrong."), Reply::say("OK")]
            .into_iter();
    let script = solves_then(move |_| replies.next().unwrap_or(Reply::say("Asked once too often.")));
    let (world, model) = serve(world(CODEX), script).await;
    let options = "--repeat 2 --parallel 1 --budget-usd 5 --out out";
    world.run(&format!("matrix --suite suite {options} --sandbox {}", quick_sandbox())).await.exits(0);

    assert_eq!(outcome(&world, "bare"), "failed: the model refused, by the provider's policy: Stopped.");
    let second = world.json("out/runs/bare-r2/score.json");
    assert!(
        second["reason"].as_str().unwrap().starts_with("the provider rejected what the agent sent"),
        "{second}"
    );
    assert_eq!(
        (model.served().len(), &world.json("out/results.json")["configs"]["bare"]["hidden"]["n"]),
        (5, &json!(2))
    );
    let probes = world.lines("out/spend.jsonl").into_iter().filter(|line| line["spend_only"] == "probe");
    assert_eq!(
        (probes.count(), &world.json("out/runs/bare-r2/stages.json")["turns"][0]["requests"]),
        (1, &json!(2))
    );
}
