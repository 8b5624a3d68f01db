//! What no other run would fare better with halts the batch at the first request.

use std::process::Stdio;

use flow_bench_agents::cli::request::ModelRequest;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use crate::support::*;

async fn matrix(world: &World) -> Ran {
    world
        .run(&format!("matrix --suite suite --repeat 3 --parallel 1 --out out --sandbox {}", quick_sandbox()))
        .await
}

#[tokio::test]
async fn an_unknown_model_or_an_empty_account_halts_the_batch_and_is_named() {
    for (is_for_the_owner, refusal, cause) in [
        (false, Reply::error(404, "not found"), "does not know the model claude-sonnet-5-5"),
        (true, Reply::error(404, "not found"), "does not know the model claude-haiku-4-5"),
        (false, Reply::error(400, "You're out of extra usage."), "out of extra usage"),
    ] {
        let script = move |request: &ModelRequest| {
            if is_the_owners(request) == is_for_the_owner { refusal.clone() } else { Reply::say("Done.") }
        };
        let model = ScriptedModel::start_recording(script).await.unwrap();
        let world = World::new().configure(json!({"owner": "model", "owner_model": "claude-haiku-4-5"}));
        matrix(&world.with_model(&model)).await.exits(3).says(cause);
        assert_eq!(model.served().len(), 1 + usize::from(is_for_the_owner));
    }
}

#[tokio::test]
async fn a_bad_certificate_halts_the_batch_without_a_wait() {
    let world = World::new();
    let openssl = |arguments: &str| {
        let mut command = Command::new("openssl");
        command
            .args(arguments.split(' '))
            .current_dir(world.path("home"))
            .stderr(Stdio::null())
            .kill_on_drop(true);
        command
    };
    let create = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -keyout key -out cert";
    assert!(openssl(create).status().await.unwrap().success());
    let mut server = openssl("s_server -www -accept 127.0.0.1:0 -key key -cert cert")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut said = BufReader::new(server.stdout.take().unwrap()).lines();
    let address = loop {
        if let Some(address) = said.next_line().await.unwrap().unwrap().strip_prefix("ACCEPT ") {
            break format!("https://{address}");
        }
    };
    let world = world.with_variable("ANTHROPIC_BASE_URL", &address).with_variable("ANTHROPIC_API_KEY", KEY);
    matrix(&world).await.exits(3).says("has a certificate that cannot be trusted");
    let spend = world.lines("out/spend.jsonl");
    assert_eq!((spend.len(), &spend[0]["waited_s"], &spend[0]["complete"]), (1, &json!(0.0), &json!(true)));
}

#[tokio::test]
async fn a_model_that_only_a_subagent_picked_is_the_clis_to_cope_with() {
    let delegate = |model: &str| {
        Reply::call(
            "Agent",
            json!({"description": "d", "prompt": "Look.", "model": model, "run_in_background": false}),
        )
    };
    let mut rest = steps([delegate("opus"), delegate("haiku"), bash(SOLVE)]);
    let script = move |request: &ModelRequest| match &request.model {
        model if model.contains("opus") => Reply::error(403, "not on this plan"),
        model if model.contains("haiku") => Reply::error(404, "not found"),
        _ => flow_bench_scripted_model::Script::reply(&mut rest, request),
    };
    let (world, ran, model) = World::new().play("bare", script).await;
    ran.exits(0);
    let score = world.json("out/runs/bare-r1/score.json");
    assert_eq!((&score["outcome"], &score["hidden"]["passed"]), (&json!("completed"), &json!(2)));
    let flags = score["flags"].as_array().unwrap();
    assert!(flags.len() == 2 && flags.iter().all(|flag| flag["kind"] == "provider_refused"), "{score}");
    assert!(tool_results(&model)[0].contains("403"), "{:?}", tool_results(&model));
}
