//! A batch as a whole: its plan, resuming it, its budget, its lock, and stopping it.

use std::time::Duration;

use flow_bench_agents::cli::request::ModelRequest;
use flow_bench_base::digest::Digest;
use flow_bench_protocol::stored::usage::Tokens;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::*;

fn matrix(options: &str) -> String {
    format!("matrix --suite suite --out out --sandbox {} {options}", quick_sandbox())
}

/// Every run is one request of $0.10.
fn dime_a_run(_: &ModelRequest) -> Reply {
    Reply::say("Done.").billed(Tokens { output: 10_000, ..Tokens::default() })
}

fn column(world: &World, file: &str, key: &str) -> Vec<Value> {
    world.lines(file).iter().map(|line| line[key].clone()).collect()
}

#[tokio::test]
async fn the_demo_gives_ten_runs_and_the_same_spread_to_every_config() {
    // The compose stack runs part of this matrix in Docker.
    let world = World::new();
    let ran = world.run(&format!("demo --out out --sandbox {}", quick_sandbox())).await;
    ran.exits(0).says("Comparison");
    assert_eq!(std::fs::read_dir(world.path("out/runs")).unwrap().count(), 10);
    for run in world.lines("out/results.jsonl") {
        // The reference, the patch with one flaw, and the careless one.
        let (passed, bugs) = [(5, 0), (4, 0), (2, 2)][run["rep"].as_u64().unwrap() as usize - 1];
        let score = &run["score"];
        assert_eq!(
            (&run["outcome"], &score["hidden"]["passed"], &score["bugs"]),
            (&json!("completed"), &json!(passed), &json!(bugs)),
            "{}",
            run["name"]
        );
        assert_eq!(
            (&score["suite"], &score["typecheck"], &run["stages"]["caveats"]),
            (&json!(true), &json!(true), &json!([]))
        );
    }
    let stages = |run: &str| {
        world.json(&format!("out/runs/{run}/stages.json"))["stages"]
            .as_array()
            .unwrap()
            .iter()
            .map(|stage| stage["name"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        stages("sp-r1"),
        [
            "direct",
            "brainstorming",
            "writing-plans",
            "executing-plans",
            "using-git-worktrees",
            "executing-plans/review",
            "requesting-code-review"
        ]
    );
    assert_eq!(
        stages("both-r1"),
        ["grill-with-docs", "to-spec", "to-tickets", "implement", "code-review", "pr"]
    );
    for file in ["results.md", "FINDINGS.md", "report.html", "validation.log"] {
        assert!(world.read(&format!("out/{file}")).contains("REHEARSAL"), "{file}");
    }
    for file in ["batch.json", "results.json", "runs/mp-r1/score.json", "runs/mp-r1/stages.json"] {
        assert_eq!(world.json(&format!("out/{file}"))["rehearsal"], true, "{file}");
    }
}

#[tokio::test]
async fn the_plan_comes_first_and_the_same_out_runs_only_what_is_missing() {
    let model = ScriptedModel::start_recording(dime_a_run).await.unwrap();
    let world = World::new().configure(json!({"caps": {"usd": 4}})).with_model(&model);
    let plan = |budget: u32| format!("plan --suite suite --config bare --repeat 2 --budget-usd {budget}");
    world.run(&plan(5)).await.exits(0).says("at most $5.00, what the budget allows");
    world.run(&plan(10)).await.exits(0).says("at most $8.00, or the budget's $10.00 if runs fail");
    world
        .run(&matrix("--repeat 2"))
        .await
        .exits(0)
        .says("The tasks and packs passed their checks. The log is out/validation.log")
        .says("Plan: 2 runs")
        .says("at most $8.00, or $16.00 if every run fails");
    let before = world.read("out/results.jsonl");

    world.run(&matrix("--repeat 2")).await.exits(0).says("already done");
    let ran = world.run(&matrix("--repeat 3 --json --tag later")).await;
    ran.exits(0).says("Plan: 1 run");
    assert_eq!(model.served().len(), 3);
    assert!(world.read("out/results.jsonl").starts_with(&before));
    assert_eq!(column(&world, "out/results.jsonl", "tag"), [Value::Null, Value::Null, json!("later")]);
    let usd = &serde_json::from_str::<Value>(&ran.stdout).unwrap()["configs"]["bare"]["usd"];
    assert_eq!((&usd["n"], &usd["median"]), (&json!(3), &json!(0.1)));
}

#[tokio::test]
async fn unlike_runs_are_never_pooled() {
    let model = ScriptedModel::start_recording(dime_a_run).await.unwrap();
    let mut world = World::new().with_pack("mine", &["sketch"], json!(["/sketch"])).with_model(&model);
    world.run(&matrix("")).await.exits(0);
    for (path, expected) in [
        ("tasks/T.md", "task `T`: the content of prompt"),
        ("packs/mine/skills/sketch/SKILL.md", "pack `mine`"),
        ("upstream/src/math.js", "upstream"),
    ] {
        let (path, original) = (format!("suite/{path}"), world.read(&format!("suite/{path}")));
        world.write(&path, &format!("{original}// edited"));
        world.run(&matrix("--repeat 2")).await.exits(2).says(expected);
        world.write(&path, &original);
    }
    for (key, other, original) in
        [("model", "claude-opus-5-6", "claude-sonnet-5-5"), ("cache_ttl", "1h", "5m")]
    {
        world = world.configure(json!({key: other}));
        world
            .run(&matrix("--repeat 2"))
            .await
            .exits(2)
            .says(&format!("{key} was \"{original}\", and is \"{other}\""));
        world = world.configure(json!({key: original}));
    }
    world.run(&matrix("--repeat 2 --rehearse")).await.exits(2).says("it is live, and this is a rehearsal");
    let batch = world.read("out/batch.json");
    world.write("out/batch.json", &batch.replace("2.1.358", "2.1.206"));
    world.run(&matrix("--repeat 2")).await.exits(2).says("claude is 2.1.358, not 2.1.206");
    world.write("out/batch.json", &batch);
    for other in &sandboxes()[1..] {
        world
            .run(&format!("matrix --suite suite --out out --repeat 2 --sandbox {other}"))
            .await
            .exits(2)
            .says(&format!("sandbox is {other}"));
    }
    assert_eq!(model.served().len(), 2);
}

#[tokio::test]
async fn a_lock_file_repeats_a_batch_in_its_order_or_says_what_differs() {
    let world = World::new().with_pack("mine", &["sketch"], json!(["/sketch {task}"]));
    world.run(&matrix("--rehearse --repeat 2 --parallel 1")).await.exits(0);
    let again = |out: &str| {
        format!("matrix --lock out/batch.json --out {out} --parallel 1 --sandbox {}", quick_sandbox())
    };
    world.run(&again("again")).await.exits(0);
    assert_eq!(column(&world, "again/results.jsonl", "name"), column(&world, "out/results.jsonl", "name"));
    // With no script, a rehearsal applies the reference patch.
    assert!(
        column(&world, "again/results.jsonl", "score").iter().all(|score| score["hidden"]["passed"] == 2)
    );
    let world = world.configure(json!({"caps": {"max_turns": 5}}));
    world.run(&again("third")).await.exits(2).says("caps.max_turns was 60, and is 5");
}

#[tokio::test]
async fn the_budget_holds_across_resumes_and_what_it_stops_is_not_scored() {
    let model = ScriptedModel::start_recording(dime_a_run).await.unwrap();
    let world = World::new()
        .configure(json!({"budget_usd": 0.25, "configs": {"bare": {"reps": 3, "steps": ["one", "two"]}}}))
        .with_model(&model);
    world.run(&matrix("--parallel 1")).await.exits(3).says("at most $0.2500").says("raise --budget-usd");
    assert_eq!(
        (model.served().len(), column(&world, "out/results.jsonl", "outcome")),
        (3, vec![json!("completed"), json!("cancelled"), json!("cancelled")])
    );
    assert_eq!(world.json("out/results.json")["configs"]["bare"]["usd"]["n"], 1);

    world.run(&matrix("--parallel 1")).await.exits(3).says("has spent $0.3000");
    world.run(&matrix("--parallel 1 --budget-usd 0.5")).await.exits(3);
    assert_eq!(model.served().len(), 5);
    world.run(&matrix("--parallel 1 --budget-usd 5")).await.exits(0);
    assert_eq!((model.served().len(), world.lines("out/spend.jsonl").len()), (6, 6));
    assert!(world.path("out/attempts/bare-r2.1/turn-01/stream.jsonl").exists());
}

#[tokio::test]
async fn ctrl_c_keeps_what_finished_and_prints_the_command_that_resumes() {
    let model = ScriptedModel::start_recording(steps([
        Reply::say("Done."),
        Reply::say("Never.").after(Duration::from_secs(3600)),
    ]))
    .await
    .unwrap();
    let world = World::new().with_model(&model);
    let line = format!("matrix --suite suite --repeat 3 --parallel 1 --sandbox {}", quick_sandbox());
    let child = world.spawn(&line);
    until(|| model.served().len() == 2).await;
    let folder = std::fs::read_dir(world.path("results")).unwrap().next().unwrap().unwrap().file_name();
    let out = format!("results/{}", folder.display());
    world
        .run(&format!("{line} --out {out}"))
        .await
        .exits(2)
        .says("another flow-bench is working on this batch");

    signal(&child, Signal::INT);
    finish(child).await.exits(130).says(&format!("{line} --out {out}"));
    assert_eq!(column(&world, &format!("{out}/results.jsonl"), "outcome"), ["completed", "cancelled"]);
    assert_eq!(column(&world, &format!("{out}/spend.jsonl"), "complete"), [true, false]);

    world.run(&format!("{line} --out {out}")).await.exits(0);
    assert_eq!(model.served().len(), 4);
    world.run("report").await.exits(0).says("3 of 3 runs");
}

#[tokio::test]
async fn a_result_that_cannot_be_written_stops_the_batch_and_is_not_paid_for_again() {
    let world = World::new();
    let (obstacle, mut runs) = (world.path("out/.partial"), 0);
    let blocked = obstacle.clone();
    let script = move |request: &ModelRequest| {
        runs += 1;
        if runs == 2 {
            std::fs::write(&blocked, "in the way, as a full disk would be").unwrap();
        }
        dime_a_run(request)
    };
    let model = ScriptedModel::start_recording(script).await.unwrap();
    let world = world.with_model(&model);
    world.run(&matrix("--repeat 3 --parallel 1")).await.exits(3).says("cannot write to the batch's folder");
    assert_eq!((model.served().len(), world.lines("out/results.jsonl").len()), (2, 1));
    std::fs::remove_file(obstacle).unwrap();
    world.run(&matrix("--repeat 3 --parallel 1")).await.exits(0);
    assert_eq!(
        (model.served().len(), world.lines("out/results.jsonl").len(), world.lines("out/spend.jsonl").len()),
        (3, 3, 3)
    );
}

#[tokio::test]
async fn a_result_that_nothing_can_keep_is_named_as_lost() {
    let world = World::new();
    let obstacle = world.path("out/.partial");
    let (batch, cache) = (world.path("out/batch.json"), shared_cache());
    let (sender, blocked) = std::sync::mpsc::channel();
    let script = move |request: &ModelRequest| {
        let batch: Value = serde_json::from_slice(&std::fs::read(&batch).unwrap()).unwrap();
        let rescued = cache.join("rescued").join(Digest::of(batch["id"].as_str().unwrap()).short());
        std::fs::create_dir_all(cache.join("rescued")).unwrap();
        for path in [&obstacle, &rescued] {
            std::fs::write(path, "in the way, as a full disk would be").unwrap();
        }
        sender.send(rescued).unwrap();
        dime_a_run(request)
    };
    let (_world, ran, _) = world.play("bare", script).await;
    std::fs::remove_file(blocked.recv().unwrap()).unwrap();
    ran.exits(3).says("the result of bare-r1 is lost");
    assert!(!ran.stderr.contains("intact"));
}

#[tokio::test]
async fn the_gate_fails_a_config_that_is_measurably_dearer() {
    let mut n = 0;
    let script = move |request: &ModelRequest| {
        n += 1;
        let base = if text_of(request).contains("lavish") { 100_000 } else { 1_000 };
        Reply::say("Done.").billed(Tokens { output: base + n * 10, ..Tokens::default() })
    };
    let model = ScriptedModel::start(script).await.unwrap();
    let world =
        World::new().configure(json!({"configs": {"dear": {"steps": ["lavish"]}}})).with_model(&model);
    world.run(&matrix("--repeat 3")).await.exits(0);
    world.run("report out").await.exits(0);
    world.run("report out --fail-on-regression").await.exits(1).says("dear");
}
