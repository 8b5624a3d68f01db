//! A graded run of one request with the real claude CLI.

use std::fs;
use std::time::{Duration, Instant};

use flow_bench_agents::cli::request::ModelRequest;

use crate::harbor;
use crate::rig::Process;
use crate::support::{KEY, Reply, ScriptedModel, World, shared_cache};
use crate::timing::{cleared, median, ratio, time};

/// Runs and their baseline take turns, since a shared machine's speed drifts.
const TURNS: usize = 4;
const ROUNDS: usize = 6;
const IMAGE: &str = "node:20-bookworm-slim";

pub async fn measure(sandbox: &str) {
    let model = ScriptedModel::start(|_: &ModelRequest| Reply::say("Done.")).await.unwrap();
    let world = World::new().with_model(&model);
    let (mut runs, mut baselines) = (Vec::new(), Vec::new());
    for turn in 0..TURNS {
        runs.extend(between_results(&world, sandbox, &format!("out-{turn}")).await);
        baselines.extend(if sandbox == "docker" { bare_container(&world) } else { commands_alone(&model) });
    }
    let (run, baseline) = (median(runs), median(baselines));
    if sandbox == "docker" {
        println!("A run in Docker: {run:.2?}, {} a bare container's {baseline:.2?}", ratio(run, baseline));
        match harbor::trial(&world, IMAGE) {
            Some(trial) => println!("Harbor, with no agent: {trial:.2?}, {}", ratio(trial, baseline)),
            None => println!("Harbor: not measured, because `harbor` is not on the PATH"),
        }
    } else {
        println!("A run in bubblewrap: {run:.2?}, {} its commands' {baseline:.2?}", ratio(run, baseline));
    }
}

fn bare_container(world: &World) -> Vec<Duration> {
    let mut start = cleared("docker", &world.path("home"));
    time(start.args(["run", "--rm", "--network", "none", IMAGE, "true"]), ROUNDS)
}

/// One run at a time, so this is all that a run takes: its sandboxes, the grading and the storing.
async fn between_results(world: &World, sandbox: &str, out: &str) -> Vec<Duration> {
    let runs = ROUNDS + 1;
    let line = format!("matrix --suite suite --out {out} --repeat {runs} --parallel 1 --sandbox {sandbox}");
    let (mut batch, mut ends) = (Process::watch(world.spawn(&line)), Vec::new());
    for done in 1..=runs {
        batch.has_said(&format!("[{done}/{runs}]")).await;
        ends.push(Instant::now());
    }
    batch.exits(0).await;
    assert_eq!(world.json(&format!("{out}/runs/bare-r1/score.json"))["suite"], true);
    ends.windows(2).map(|pair| pair[1] - pair[0]).collect()
}

/// The CLI's turn, the hidden tests and the repo's tests, with no sandbox. The model only says "Done."
fn commands_alone(model: &ScriptedModel) -> Vec<Duration> {
    let world = World::new();
    let installs = fs::read_dir(shared_cache().join("bwrap/tools")).unwrap();
    let claude =
        installs.map(|tools| tools.unwrap().path().join("bin/claude")).find(|claude| claude.exists());
    world.write(
        "hidden.test.mjs",
        &world.read("suite/hidden/test_T.test.mjs").replace("/repo", "./suite/upstream"),
    );
    world.git("suite/upstream", &["init", "--quiet"]);
    let script = r#"set -e
        echo Go. | "$0" --print --output-format stream-json --verbose --model claude-sonnet-5-5 --setting-sources project
        node --test --test-reporter=junit ../../hidden.test.mjs || true
        node --test"#;
    let mut commands = cleared("sh", &world.path("home"));
    commands.args(["-c", script]).arg(claude.unwrap()).current_dir(world.path("suite/upstream")).envs([
        ("ANTHROPIC_BASE_URL", model.url()),
        ("ANTHROPIC_API_KEY", KEY),
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
        ("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1"),
    ]);
    time(&mut commands, ROUNDS)
}
