//! Each kind of credential reaches the provider, and only the provider.

use std::sync::atomic::{AtomicBool, Ordering};

use flow_bench_agents::cli::request::ModelRequest;
use serde_json::json;

use crate::support::*;

fn login(token: &str) -> String {
    let in_a_day = jiff::Timestamp::now().as_millisecond() + 86_400_000;
    json!({"claudeAiOauth": {"accessToken": token, "refreshToken": "single-use", "expiresAt": in_a_day}})
        .to_string()
}

fn header(model: &ScriptedModel, request: usize, name: &str) -> String {
    model.served()[request].headers.get(name).map(|value| value.to_str().unwrap().into()).unwrap_or_default()
}

#[tokio::test]
async fn the_placeholder_is_swapped_for_a_key_a_token_or_a_subscription() {
    let bearer = format!("Bearer {KEY}");
    for (variable, key, authorization) in [
        ("ANTHROPIC_API_KEY", KEY, ""),
        ("ANTHROPIC_AUTH_TOKEN", "", &bearer),
        ("CLAUDE_CODE_OAUTH_TOKEN", "", &bearer),
    ] {
        let model = ScriptedModel::start_recording(steps([])).await.unwrap();
        let world =
            World::new().with_variable("ANTHROPIC_BASE_URL", model.url()).with_variable(variable, KEY);
        world.run_config("bare").await.exits(0).says(&format!("Credential: {variable}"));
        assert_eq!(
            (header(&model, 0, "x-api-key").as_str(), header(&model, 0, "authorization").as_str()),
            (key, authorization)
        );
        let betas = header(&model, 0, "anthropic-beta");
        assert_eq!(betas.contains("oauth-"), variable == "CLAUDE_CODE_OAUTH_TOKEN");
        // A subscription would otherwise use the dearer one-hour cache.
        assert!(!betas.contains("extended-cache-ttl"));
    }
}

#[tokio::test]
async fn a_login_is_read_again_after_a_401_and_never_written() {
    let world = World::new();
    world.write("home/.claude/.credentials.json", &login("first"));
    let (file, renewed, expired) =
        (world.path("home/.claude/.credentials.json"), login("second"), AtomicBool::new(false));
    let by_claude = renewed.clone();
    let script = move |_: &ModelRequest| {
        if expired.swap(true, Ordering::SeqCst) {
            return Reply::say("Done.");
        }
        std::fs::write(&file, &by_claude).unwrap();
        Reply::status(401, &[])
    };
    let model = ScriptedModel::start_recording(script).await.unwrap();
    let world = world.with_variable("ANTHROPIC_BASE_URL", model.url());
    world.run_config("bare").await.exits(2).says("no Anthropic credential");
    world
        .run(&format!("run --suite suite --out out --claude-login --sandbox {}", quick_sandbox()))
        .await
        .exits(0);
    assert_eq!(
        [0, 1].map(|request| header(&model, request, "authorization")),
        ["Bearer first", "Bearer second"]
    );
    assert_eq!(world.read("home/.claude/.credentials.json"), renewed);
}

#[tokio::test]
async fn workers_may_not_share_a_login() {
    let world = World::new();
    world.write("home/.claude/.credentials.json", &login("first"));
    let ran = world.run("matrix --suite suite --claude-login --redis redis://127.0.0.1:1").await;
    ran.exits(2).says("claude setup-token");
    world.run("worker --claude-login --redis redis://127.0.0.1:1").await.exits(2).says("--claude-login");
}

#[tokio::test]
async fn a_rejected_credential_stops_the_batch_at_once_and_is_never_echoed() {
    for code in [401, 403] {
        let rejection = Fault::Status { code, headers: Vec::new(), message: format!("bad key {KEY}") };
        let model = ScriptedModel::start_recording(move |_: &ModelRequest| {
            Reply::default().failing(rejection.clone())
        })
        .await
        .unwrap();
        let world = World::new().with_model(&model);
        let ran = world
            .run(&format!(
                "matrix --suite suite --repeat 5 --parallel 1 --out out --sandbox {}",
                quick_sandbox()
            ))
            .await;
        ran.exits(3).says("rejected ANTHROPIC_API_KEY").says("resume with:");
        assert_eq!(model.served().len(), 1);
        assert!(
            ![
                ran.stderr,
                world.read("out/results.jsonl"),
                world.read("out/runs/bare-r1/turn-01/stream.jsonl")
            ]
            .concat()
            .contains(KEY)
        );
    }
}
