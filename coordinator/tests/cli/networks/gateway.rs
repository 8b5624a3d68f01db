//! The model is behind a real LiteLLM proxy.

use std::net::{TcpListener, TcpStream};
use std::process::Stdio;

use serde_json::json;
use tokio::process::{Child, Command};

use super::{has_a_secret, make_certificates, search};
use crate::support::*;

const PROXY_KEY: &str = "sk-SECRET-of-the-proxy";

/// `scripts/set-up.sh` installs it. It takes its key only from the header `X-Company-Key`.
async fn litellm(world: &World, model: &ScriptedModel) -> (Child, u16) {
    let route = |name: &str, real: &str| json!({"model_name": name, "litellm_params": {"model": format!("anthropic/{real}"), "api_base": model.url(), "api_key": KEY}});
    let settings = json!({
        "model_list": [route("claude-sonnet-5-5", "claude-sonnet-5-5"), route("company-small", "claude-haiku-4-5")],
        "general_settings": {"master_key": PROXY_KEY, "litellm_key_header_name": "X-Company-Key"},
    });
    world.write("litellm.yaml", &settings.to_string());
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let log = || {
        Stdio::from(
            std::fs::File::options().create(true).append(true).open(world.path("litellm.log")).unwrap(),
        )
    };
    let mut proxy = Command::new(shared_cache().join("litellm/bin/litellm"))
        .args(["--config", "litellm.yaml", "--host", "127.0.0.1", "--port", &port.to_string()])
        .args(["--ssl_certfile_path", "server.pem", "--ssl_keyfile_path", "server.key"])
        .current_dir(world.path(""))
        .env_clear()
        .env("HOME", world.path("home"))
        .envs(
            [
                "LITELLM_LOCAL_MODEL_COST_MAP",
                "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS",
                "LITELLM_LOCAL_BLOG_POSTS",
            ]
            .map(|name| (name, "True")),
        )
        .stdout(log())
        .stderr(log())
        .kill_on_drop(true)
        .spawn()
        .expect("LiteLLM is not installed; run `scripts/set-up.sh test`");
    until(|| {
        assert!(proxy.try_wait().unwrap().is_none(), "{}", world.read("litellm.log"));
        TcpStream::connect(("127.0.0.1", port)).is_ok()
    })
    .await;
    (proxy, port)
}

#[tokio::test]
async fn a_matrix_runs_through_litellm_with_a_header_a_private_authority_and_an_alias() {
    let small = json!({"description": "d", "prompt": "Look.", "subagent_type": "general-purpose", "model": "haiku", "run_in_background": false});
    // LiteLLM drops the headers that name a thread, so the subagent gets the last of these.
    let script =
        steps([bash(&search("/repo /home /tmp /env /harness")), Reply::call("Agent", small), bash(SOLVE)]);
    let model = ScriptedModel::start_recording(script).await.unwrap();
    let price = json!({"input": 1, "output": 5, "cache_read": 0.1, "cache_write": 1.25});
    let world = World::new().configure(json!({"prices": {"company-small": price}}));
    let matrix = format!("matrix --suite suite --out out --sandbox {}", quick_sandbox());
    // The tools are installed with this machine's own authorities.
    world.run(&format!("prep --suite suite --sandbox {}", quick_sandbox())).await.exits(0);
    make_certificates(&world);
    let (_proxy, port) = litellm(&world, &model).await;

    let world = world
        .with_variable("ANTHROPIC_BASE_URL", &format!("https://localhost:{port}"))
        .with_variable("ANTHROPIC_AUTH_TOKEN", "unused")
        .with_variable("ANTHROPIC_DEFAULT_HAIKU_MODEL", "company-small");
    world.run(&matrix).await.exits(3).says("has a certificate that cannot be trusted");
    let authority = world.path("ca.pem");
    let world = world.with_variable("NODE_EXTRA_CA_CERTS", authority.to_str().unwrap());
    world.run(&matrix).await.exits(3).says("the provider rejected");
    assert_eq!(model.served().len(), 0);
    let world = world.with_variable(
        "ANTHROPIC_CUSTOM_HEADERS",
        &format!("X-Team: bench\nX-Company-Key: Bearer {PROXY_KEY}"),
    );
    world.run(&matrix).await.exits(0);

    let served: Vec<_> = model.served().iter().map(|served| json!(served.tokens)).collect();
    let ledger = world.lines("out/runs/bare-r1/ledger.jsonl");
    let counts = |line: &serde_json::Value| {
        ["input", "output", "cache_read", "cache_write"].map(|key| line[key].as_u64().unwrap())
    };
    assert_eq!(ledger.iter().map(counts).collect::<Vec<_>>(), served.iter().map(counts).collect::<Vec<_>>());
    assert_eq!((served.len(), model.served()[2].request.model.as_str()), (5, "claude-haiku-4-5"));
    assert_eq!(world.json("out/runs/bare-r1/score.json")["hidden"]["passed"], 2);
    let in_main: Vec<_> = ledger.iter().map(|line| line["thread"] == "main").collect();
    assert_eq!(in_main, [true, true, false, false, true]);
    assert_eq!(results_in(&model.served()[1].request), ["searched"]);
    assert!(!has_a_secret(&world, "out"));
}

#[tokio::test]
async fn a_proxy_that_rejects_deferred_tools_is_flagged() {
    let rejection = Reply::error(400, "tools.9.defer_loading: Extra inputs are not permitted");
    let (world, ran, _) = World::new().play("bare", steps([rejection])).await;
    ran.exits(0);
    assert_eq!(world.json("out/runs/bare-r1/score.json")["flags"][0]["kind"], "tool_search_rejected");
}
