//! A worker is killed late in the turn of each real CLI, and another carries the runs on.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use flow_bench_agents::cli::request::{ModelRequest, Piece};
use flow_bench_scripted_model::tools::{Action, wait_for_last_action};
use rustix::process::Signal;
use serde_json::json;

use crate::rig::*;
use crate::support::{KEY, SOLVE, ScriptedModel, World, quick_sandbox};

const AGENTS: [(&str, &str); 3] =
    [("claude", "claude-sonnet-5-5"), ("codex", "gpt-5.5"), ("opencode", "gpt-5.4")];
const COMMANDS: [&str; 3] = ["date +%s%N; echo first > FIRST.md", SOLVE, "echo last > LAST.md"];
/// The first request for this step is never answered.
const IN_FLIGHT: usize = 2;

#[tokio::test]
async fn only_the_request_in_flight_is_bought_again() {
    let asked = Arc::new(Mutex::new(Vec::new()));
    let log = asked.clone();
    let script = move |request: &ModelRequest| {
        if let Some(wait) = wait_for_last_action(request) {
            return wait;
        }
        let is_a_step =
            |piece: &&Piece| matches!(piece, Piece::Result(result) if result.text.contains("stepped"));
        let step = request.pieces.iter().filter(is_a_step).count();
        let mut log = log.lock().unwrap();
        let stalls = step == IN_FLIGHT && !log.contains(&(request.agent.to_string(), step));
        log.push((request.agent.to_string(), step));
        let action = match COMMANDS.get(step) {
            Some(command) => Action::Shell(format!("{command}; echo stepped")),
            None => Action::Say("Done.".into()),
        };
        action.reply(request).after(Duration::from_secs(if stalls { 3600 } else { 0 }))
    };
    let model = ScriptedModel::start(script).await.unwrap();
    let mut world = World::new().with_model(&model).with_variable("OPENAI_API_KEY", KEY);
    world = world.with_variable("OPENAI_BASE_URL", &format!("{}/v1", model.url()));
    for (agent, model) in AGENTS {
        world = world.configure(
            json!({ "configs": { agent: { "agent": agent, "model": model, "steps": ["{task}"] } } }),
        );
    }
    let cluster = Cluster::of(world).await;
    let worker = format!("worker --slots 3 --sandbox {}", quick_sandbox());
    let victim = cluster.spawn(&worker);
    let coordinator = cluster.spawn("matrix --suite suite --config claude,codex,opencode --out out");
    eventually(async || asked.lock().unwrap().iter().filter(|(_, step)| *step == IN_FLIGHT).count() == 3)
        .await;
    victim.stop(Signal::KILL).await;
    let _heir = cluster.spawn(&worker);
    coordinator.exits(0).await.says("its worker stopped answering");

    let world = &cluster.world;
    for (agent, _) in AGENTS {
        let asked = asked.lock().unwrap();
        let steps: Vec<usize> = asked.iter().filter(|(by, _)| by == agent).map(|(_, step)| *step).collect();
        assert_eq!(steps, [0, 1, 2, 2, 3], "{agent}");
        let score = world.json(&format!("out/runs/{agent}-r1/score.json"));
        assert_eq!((&score["hidden"]["passed"], &score["flags"]), (&json!(2), &json!([])), "{agent}");
        let patch = world.read(&format!("out/runs/{agent}-r1/diff.patch"));
        let added: Vec<&str> =
            patch.lines().filter(|line| line.starts_with('+') && !line.starts_with("+++")).collect();
        assert_eq!(
            added,
            ["+first", "+last", "+exports.double = (n) => 2 * n; exports.half = (n) => n / 2;"]
        );
    }
    assert_eq!(world.json("out/results.json")["spend"]["lower_bound"], true);
    assert!(!world.path("out/journal").exists());
}
