//! What each stage delivered, why a run failed, and `show`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use flow_bench_agents::cli::request::ModelRequest;
use flow_bench_protocol::stored::usage::Tokens;
use flow_bench_scripted_model::Script;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::support::*;

#[tokio::test]
async fn each_stage_is_graded_as_it_ended_and_show_follows_the_run_to_its_failed_assertion() {
    let mut replies = steps([
        skill("build"),
        bash("echo 'exports.double = (n) => 2 * n; exports.half = (n) => n / 2;' >> src/math.js"),
        Reply::say("Built."),
        bash("echo 'exports.half = (n) => n / 4;' >> src/math.js"),
        skill("check"),
        Reply::say("Checked."),
    ]);
    // The second request is refused until `show` has printed the first. Each costs $0.01.
    let is_watched = Arc::new(AtomicBool::new(false));
    let may_go_on = is_watched.clone();
    let mut has_begun = false;
    let script = move |request: &ModelRequest| {
        if std::mem::replace(&mut has_begun, true) && !may_go_on.load(Ordering::Relaxed) {
            return Reply::status(429, &[("retry-after", "1")]);
        }
        replies.reply(request).billed(Tokens { output: 1_000, ..Tokens::default() })
    };
    let model = ScriptedModel::start(script).await.unwrap();
    let world = World::new()
        .with_pack("mine", &["build", "tidy", "check"], json!(["{task}", "/tidy", "/check"]))
        .configure(json!({"keep_hidden_output": true}))
        .with_model(&model);
    let batch =
        world.spawn(&format!("run --suite suite --config mine --out out --sandbox {}", quick_sandbox()));
    until(|| world.path("out/journal/mine-r1.jsonl").exists()).await;

    let mut show = world.spawn("show out mine-r1");
    let mut lines = BufReader::new(show.stdout.take().unwrap()).lines();
    let mut shown = String::new();
    while let Some(line) = lines.next_line().await.unwrap() {
        is_watched.fetch_or(line.contains("Skill build"), Ordering::Relaxed);
        shown += &format!("{line}\n");
    }
    finish(show).await.exits(0).says("Following mine-r1");
    finish(batch).await.exits(0).says("request 1, Skill");

    let score = world.json("out/runs/mine-r1/score.json");
    let stage = |stage, usd, passed, changed| json!({"stage": stage, "usd": usd, "passed": passed, "changed": changed});
    let expected = [
        stage("direct", 0.01, 0, false),
        stage("build", 0.03, 2, true),
        stage("tidy", 0.06, 1, true),
        stage("check", 0.07, 1, false),
    ];
    assert_eq!(score["progress"], json!(expected));
    assert_eq!(score["passed_untouched"], 0);
    let message = score["requirements"][1]["message"].as_str().unwrap();
    assert!(message.contains("1 == 2"), "{message}");
    assert!(world.path("out/runs/mine-r1/hidden.log").exists());

    let ended = world.run("show out mine-r1").await;
    for text in [&shown, &ended.exits(0).stdout] {
        for part in ["#1 $0.0100", "#7 $0.0100", "Built.", "+exports.half = (n) => n / 4;", "R2: ✗ failed"]
        {
            assert_eq!(text.matches(part).count(), 1, "{part} in:\n{text}");
        }
        assert!(text.contains("1 == 2"), "{text}");
    }
    ended.says("> Add `double` and `half`.");
    world.run("show out mine-r2").await.exits(2).says("did you mean `mine-r1`?");
}
