//! Every figure is held against what the server knows that it served.

use flow_bench_agents::cli::request::ModelRequest;
use flow_bench_protocol::stored::ledger::Thread;
use flow_bench_protocol::stored::usage::Tokens;
use flow_bench_scripted_model::Script;
use serde_json::{Value, json};

use crate::support::*;

/// Request `n` is served 100n, 10n, 1000n and 200n tokens, which is $0.0009n on claude-sonnet-5-5.
fn nth(n: u64, reply: Reply) -> Reply {
    reply.billed(Tokens { input: 100 * n, output: 10 * n, cache_read: 1000 * n, cache_write: 200 * n })
}

fn counts(usage: &Value) -> [u64; 4] {
    ["input", "output", "cache_read", "cache_write"].map(|key| usage[key].as_u64().unwrap())
}

fn times(n: u64) -> [u64; 4] {
    [100 * n, 10 * n, 1000 * n, 200 * n]
}

#[tokio::test]
async fn every_stage_equals_what_was_served_across_resumes_and_a_subagent_on_another_model() {
    for sandbox in sandboxes() {
        let delegate = json!({"description": "d", "prompt": "Look.", "subagent_type": "general-purpose", "model": "haiku", "run_in_background": false});
        let script = steps([
            nth(1, skill("sketch")),
            nth(2, Reply::call("Write", json!({"file_path": "/repo/design.md", "content": "A design."}))),
            nth(4, Reply::say("Sketched.")),
            nth(8, skill("build")),
            nth(16, Reply::call("Agent", delegate)),
            nth(64, bash(SOLVE)),
            nth(128, Reply::say("Built.")),
            nth(256, skill("sketch")),
            nth(512, Reply::say("Checked.")),
        ])
        .subagent([nth(32, Reply::say("Looked."))]);
        let model = ScriptedModel::start_recording(script).await.unwrap();
        let world = World::new()
            .with_pack("mine", &["sketch", "build", "check"], json!(["{task}", "Go on.", "/check"]))
            .with_model(&model);
        world
            .run(&format!("run --suite suite --config mine --out out --sandbox {sandbox}"))
            .await
            .exits(0)
            .says("ANTHROPIC_API_KEY");

        let stages = world.json("out/runs/mine-r1/stages.json");
        let rows = |key: &str| stages[key].as_array().unwrap().clone();
        let by_stage: Vec<_> = rows("stages")
            .iter()
            .map(|stage| (stage["name"].as_str().unwrap().to_owned(), counts(stage)))
            .collect();
        let expected =
            [("direct", 1), ("sketch", 2 + 4 + 8), ("build", 16 + 32 + 64 + 128), ("check", 256 + 512)];
        assert_eq!(by_stage, expected.map(|(name, n)| (name.to_owned(), times(n))));
        assert_eq!(rows("turns").iter().map(counts).collect::<Vec<_>>(), [times(7), times(248), times(768)]);
        assert_eq!(counts(&stages["total"]), times(1023));
        assert_eq!(model.served().iter().map(|served| served.tokens.input).sum::<u64>(), 102_300);
        assert_eq!(stages["skills"], json!(["sketch", "build", "check"]));

        // 991 × $0.0009 on Sonnet, and 3,200 × $0.10 + 320 × $0.50 + 32,000 × $0.01 + 6,400 × $0.125 a million on Haiku.
        assert_eq!(stages["models"]["claude-haiku-5-5"]["usd"], 0.0016);
        assert_eq!((&stages["total"]["usd"], &stages["cli_usd"]), (&json!(0.8935), &json!(0.8935)));
        assert_eq!(stages["caveats"], json!([]));

        let activity = |row: &Value| (row["tool_calls"].clone(), row["files"].clone());
        assert_eq!(activity(&stages["stages"][1]), (json!(2), json!(["design.md"])));
        assert_eq!(activity(&stages["stages"][2]), (json!(2), json!(["src/math.js"])));
        assert_eq!(activity(&stages["turns"][2]), (json!(1), json!([])));
        let seconds = |rows: Vec<Value>| rows.iter().map(|row| row["wall_s"].as_f64().unwrap()).sum::<f64>();
        assert!(
            (seconds(rows("stages")) - seconds(rows("turns"))).abs() < 1e-6 && seconds(rows("turns")) > 0.0
        );

        let score = world.json("out/runs/mine-r1/score.json");
        assert_eq!(
            (&score["outcome"], &score["hidden"], &score["rehearsal"]),
            (&json!("completed"), &json!({"passed": 2, "total": 2}), &json!(false))
        );
    }
}

#[tokio::test]
async fn a_background_subagent_is_one_turn_whose_last_words_reach_the_owner_and_is_counted_once() {
    let delegate = json!({"description": "d", "prompt": "Look.", "subagent_type": "general-purpose", "run_in_background": true});
    let script = steps([
        nth(1, Reply::call("Agent", delegate)),
        nth(2, Reply::say("Started it.")),
        nth(16, Reply::say("It has reported.")),
    ])
    .subagent([nth(4, bash("sleep 2")), nth(8, Reply::say("Looked."))]);
    let (world, ran, _) = World::new().configure(json!({"owner": "model"})).play("bare", script).await;
    ran.exits(0);
    let stages = world.json("out/runs/bare-r1/stages.json");
    assert_eq!((counts(&stages["total"]), stages["turns"].as_array().unwrap().len()), (times(31), 1));
    assert_eq!(world.lines("out/runs/bare-r1/conversation.jsonl")[0]["message"], "It has reported.");
}

#[tokio::test]
async fn a_rate_limit_is_waited_out_and_charged_to_no_stage() {
    let script = steps([
        Reply::status(429, &[("retry-after", "2")]),
        Reply::status(529, &[]),
        Reply::say("Lost.").failing(Fault::ErrorFirst),
        nth(1, Reply::say("Done.")),
    ]);
    let (world, ran, _) = World::new().play("bare", script).await;
    ran.exits(0);
    let (stages, ledger) =
        (world.json("out/runs/bare-r1/stages.json"), world.lines("out/runs/bare-r1/ledger.jsonl"));
    assert!(stages["waited_s"].as_f64().unwrap() >= 5.0);
    assert_eq!((counts(&stages["total"]), ledger.len()), (times(1), 1));
}

#[tokio::test]
async fn the_clock_runs_while_one_subagent_works_and_another_waits_out_a_rate_limit() {
    let delegate = |prompt: &str| {
        Reply::call("Agent", json!({"description": "d", "prompt": prompt, "run_in_background": false})).blocks
    };
    let mut main =
        steps([Reply { blocks: [delegate("Wait."), delegate("Work.")].concat(), ..Reply::default() }]);
    let mut limit = Some(Reply::status(429, &[("retry-after", "9")]));
    let script = move |request: &ModelRequest| match (&request.thread, text_of(request)) {
        (Thread::Main, _) => main.reply(request),
        (_, text) if text.contains("has-slept") => Reply::say("Worked."),
        (_, text) if text.contains("Work.") => bash("sleep 8; echo has-slept"),
        _ => limit.take().unwrap_or(Reply::say("Waited.")),
    };
    let (world, ran, _) = World::new().play("bare", script).await;
    ran.exits(0);
    let stages = world.json("out/runs/bare-r1/stages.json");
    assert!(
        stages["total"]["wall_s"].as_f64() > Some(8.0) && stages["waited_s"].as_f64() >= Some(9.0),
        "{stages}"
    );
}

#[tokio::test]
async fn each_send_that_is_reset_is_spend_and_uses_up_no_cap() {
    let reset = Reply::default().failing(Fault::Reset);
    let script = steps([reset.clone(), reset, nth(1, bash(SOLVE)), nth(2, Reply::say("Done."))]);
    let (world, ran, model) =
        World::new().configure(json!({"caps": {"requests": 3}})).play("bare", script).await;
    ran.exits(0);
    assert_eq!(world.json("out/runs/bare-r1/score.json")["outcome"], "completed");
    let complete: Vec<Value> =
        world.lines("out/spend.jsonl").iter().map(|line| line["complete"].clone()).collect();
    assert_eq!((json!(complete), model.served().len()), (json!([false, false, true, true]), 4));
    let stages = world.json("out/runs/bare-r1/stages.json");
    assert_eq!((counts(&stages["total"]), &stages["incomplete_requests"]), (times(3), &json!(0)));
    assert_eq!((&stages["provider"]["broken_requests"], &stages["caveats"]), (&json!(2), &json!([])));
}

#[tokio::test]
async fn a_suite_sets_its_own_prices_and_an_unpriced_model_is_never_free() {
    let price = json!({"input": 1, "output": 1, "cache_read": 1, "cache_write": 1});
    let priced = World::new().configure(json!({"model": "in-house", "prices": {"in-house": price}}));
    let (world, ran, _) = priced.play("bare", steps([nth(1, Reply::say("Done."))])).await;
    ran.exits(0);
    assert_eq!(world.json("out/runs/bare-r1/stages.json")["total"]["usd"], 0.00131);

    let model = ScriptedModel::start_recording(steps([])).await.unwrap();
    let world = World::new().configure(json!({"model": "in-house", "budget_usd": null})).with_model(&model);
    let ran = world.run(&format!("run --suite suite --out out --yes --sandbox {}", quick_sandbox())).await;
    ran.exits(0).says("has no price");
    assert_eq!(world.json("out/runs/bare-r1/stages.json")["total"]["usd"], Value::Null);

    let (_, ran, model) = World::new()
        .configure(json!({"model": "in-house", "caps": {"usd": 1}}))
        .play("bare", steps([]))
        .await;
    ran.exits(2).says("in-house has no price");
    assert_eq!(model.served().len(), 0);
}

#[tokio::test]
async fn a_cache_collapse_is_flagged_with_its_cost() {
    let served = |cache_read, cache_write| {
        Reply::say("Done.").billed(Tokens { input: 0, output: 0, cache_read, cache_write })
    };
    let world = World::new().configure(json!({"configs": {"bare": {"steps": ["one", "two"]}}}));
    let (world, ran, _) = world.play("bare", steps([served(80_000, 0), served(20_000, 62_000)])).await;
    ran.exits(0);
    let stages = world.json("out/runs/bare-r1/stages.json");
    assert_eq!(
        stages["cache_collapses"],
        json!([{"seq": 2, "turn": 2, "lost_tokens": 60_000, "extra_usd": 0.144}])
    );
    // The first 80,000 as writes at $2.50 a million, then $0.002 + $0.155 as billed.
    assert_eq!((&stages["total"]["usd"], &stages["usd_cold"]), (&json!(0.165), &json!(0.357)));
}

#[tokio::test]
async fn the_start_of_a_response_reaches_the_agent_before_its_end_exists() {
    let body = json!({ "model": "claude-sonnet-5-5", "stream": true, "messages": [] });
    let peek = format!(
        "node -e 'fetch(process.env.ANTHROPIC_BASE_URL + \"/v1/messages\", {{method: \"POST\", body: `{body}`}}) \
         .then(r => r.body.getReader().read()).then(c => {{ console.log(Buffer.from(c.value).toString()); process.exit() }})'"
    );
    let script = steps([bash(&peek), Reply::say("Endless.").failing(Fault::Stall)]);
    let (_world, ran, model) = World::new().play("bare", script).await;
    ran.exits(0);
    assert!(tool_results(&model)[0].starts_with("event: message_start"), "{:?}", tool_results(&model));
}
