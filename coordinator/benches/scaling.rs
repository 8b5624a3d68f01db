//! How much sooner 16 slots finish a batch than 2, with real workers, sandboxes and CLIs and a slow model.
#![allow(clippy::unwrap_used, reason = "a benchmark that cannot go on should stop")]
#![allow(dead_code, unused_imports, reason = "it borrows the tests' rig")]

#[path = "../tests/cluster/rig/mod.rs"]
mod rig;
#[path = "../tests/cli/support/mod.rs"]
mod support;

use std::time::{Duration, Instant};

use flow_bench_agents::cli::request::{ModelRequest, Piece};
use rig::Cluster;
use support::{Reply, SOLVE, ScriptedModel, World, bash, quick_sandbox};

const RUNS: usize = 16;
/// For each of a run's two requests. A real run waits on its model for many minutes.
const MODEL_SECONDS: u64 = 45;

/// From the end of the free checks to the coordinator's exit.
async fn time_batch(model: &ScriptedModel, workers: usize) -> Duration {
    let cluster = Cluster::of(World::new().with_model(model)).await;
    let line = format!("worker --slots 2 --sandbox {}", quick_sandbox());
    let _workers: Vec<_> = (0..workers).map(|_| cluster.spawn(&line)).collect();
    let mut coordinator = cluster.matrix(RUNS);
    coordinator.has_said(&format!("Starting {RUNS} runs")).await;
    let started = Instant::now();
    coordinator.exits(0).await;
    let took = started.elapsed();
    cluster.is_complete(RUNS).await;
    let load = std::fs::read_to_string("/proc/loadavg").unwrap_or_default();
    println!("{} slots: {took:.1?}; load average: {}", 2 * workers, load.trim());
    took
}

#[tokio::main]
async fn main() {
    let script = |request: &ModelRequest| {
        let has_worked = request.pieces.iter().any(|piece| matches!(piece, Piece::Result(_)));
        if has_worked { Reply::say("Done.") } else { bash(SOLVE) }.after(Duration::from_secs(MODEL_SECONDS))
    };
    let model = ScriptedModel::start(script).await.unwrap();
    println!("{RUNS} runs in {}, each waiting {} s for the model", quick_sandbox(), 2 * MODEL_SECONDS);
    let (many, few) = (time_batch(&model, 8).await, time_batch(&model, 1).await);
    println!("16 slots are {:.1} times sooner", few.as_secs_f64() / many.as_secs_f64());
}
