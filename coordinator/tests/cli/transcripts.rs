//! What a CLI sends and prints: `inspect` and `export`.

use std::sync::{Arc, Mutex};

use flow_bench_scripted_model::ScriptedModel;
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::support::*;

/// A URL in front of `model`, and all the bytes that are sent to it.
async fn tap(model: &ScriptedModel) -> (String, Arc<Mutex<Vec<u8>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let target = model.url().trim_start_matches("http://").to_owned();
    let sent = Arc::new(Mutex::new(Vec::new()));
    let kept = sent.clone();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let (mut requests, mut to_client) = client.into_split();
            let (mut responses, mut to_model) = TcpStream::connect(&target).await.unwrap().into_split();
            tokio::spawn(async move { tokio::io::copy(&mut responses, &mut to_client).await });
            let kept = kept.clone();
            tokio::spawn(async move {
                let mut chunk = Vec::new();
                while requests.read_buf(&mut chunk).await.is_ok_and(|bytes| bytes > 0) {
                    kept.lock().unwrap().extend_from_slice(&chunk);
                    to_model.write_all(&chunk).await.unwrap();
                    chunk.clear();
                }
            });
        }
    });
    (url, sent)
}

#[tokio::test]
async fn claude_code_has_tool_input_streamed_and_its_watchdogs_off() {
    let model = ScriptedModel::start_recording(steps([bash("env | grep WATCHDOG")])).await.unwrap();
    let (url, sent) = tap(&model).await;
    let world = World::new().with_model(&model).with_variable("ANTHROPIC_BASE_URL", &url);
    world.run_config("bare").await.exits(0);
    let sent = String::from_utf8_lossy(&sent.lock().unwrap()).into_owned();
    for sign in [
        r#""eager_input_streaming":true"#,
        "CLAUDE_ENABLE_STREAM_WATCHDOG=0",
        "CLAUDE_ENABLE_BYTE_WATCHDOG=0",
    ] {
        assert!(sent.contains(sign), "{sign} was not sent");
    }
}

#[tokio::test]
async fn a_runs_streams_and_its_export_agree_with_the_gateway() {
    let (world, ran, _model) = World::new().play("bare", steps([bash(SOLVE)])).await;
    ran.exits(0);
    let metered = world.json("out/runs/bare-r1/stages.json");

    world.run("inspect out/runs/bare-r1").await.exits(0).says("direct");
    let ran = world.run("inspect out/runs/bare-r1 --json").await;
    let inspected: Value = serde_json::from_str(&ran.exits(0).stdout).unwrap();
    for field in ["input", "output", "cache_read", "cache_write"] {
        assert_eq!(inspected["total"][field], metered["total"][field], "{field}");
    }

    world.run("export out --out atif --run bare-r2").await.exits(2).says("did you mean `bare-r1`?");
    world.run("export out --out atif").await.exits(0).says("Exported 1 run");
    assert_eq!(world.json("atif/bare-r1.json")["final_metrics"]["total_cost_usd"], metered["total"]["usd"]);
    world.run("export out --out atif").await.exits(2).says("exists already");
}

#[tokio::test]
async fn what_is_no_transcript_or_no_batch_is_bad_input() {
    let world = World::new();
    world.run("inspect suite/configs.json").await.exits(2).says("configs.json: is not a transcript");
    world.run("export suite --out atif").await.exits(2).says("batch.json: does not exist");
}

#[tokio::test]
async fn with_no_path_inspect_reads_the_folder_that_the_cli_would_use() {
    let log = |input: u64| {
        let message =
            format!(r#"{{"id": "m", "model": "claude-sonnet-5-5", "usage": {{"input_tokens": {input}}}}}"#);
        format!(
            r#"{{"type": "assistant", "sessionId": "s", "timestamp": "2026-12-01T10:00:00Z", "message": {message}}}"#
        )
    };
    let world = World::new();
    let [home, moved] = ["person", "moved"].map(|folder| world.path(folder).display().to_string());
    world.write("person/.claude/projects/app/s.jsonl", &log(1_000_000));
    world.write("moved/projects/app/s.jsonl", &log(3_000_000));
    let world = world.with_variable("HOME", &home);
    world.run("inspect").await.exits(0).says("$2.00");
    world.run("inspect --since 2026-12-03").await.exits(0).says("no request from 2026-12-03");
    world.with_variable("CLAUDE_CONFIG_DIR", &moved).run("inspect").await.exits(0).says("$6.00");
}
