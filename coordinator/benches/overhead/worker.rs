//! A worker's memory under load, and how soon its runs are taken over when it is killed.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use flow_bench_agents::cli::request::{ModelRequest, Piece};
use rustix::process::Signal;

use crate::rig::{Cluster, eventually, peak_megabytes};
use crate::support::{Reply, ScriptedModel, World, bash, sandboxes};

const RUNS: usize = 16;
/// Each adds 25 kB to the history, which ends at more than 500 kB.
const CALLS: usize = 20;

/// A model that has each run make `calls` calls and then keeps it waiting. It counts those that wait.
async fn holding_model(calls: usize) -> (ScriptedModel, Arc<AtomicUsize>) {
    let waiting = Arc::new(AtomicUsize::new(0));
    let counted = waiting.clone();
    let script = move |request: &ModelRequest| {
        if request.pieces.iter().filter(|piece| matches!(piece, Piece::Result(_))).count() < calls {
            return bash("head -c 18500 /dev/urandom | base64");
        }
        counted.fetch_add(1, Ordering::SeqCst);
        Reply::say("Done.").after(Duration::from_secs(3600))
    };
    (ScriptedModel::start(script).await.unwrap(), waiting)
}

fn worker_line(slots: usize) -> String {
    format!("worker --slots {slots} --sandbox {}", sandboxes().pop().unwrap())
}

pub async fn memory() {
    let (model, waiting) = holding_model(CALLS).await;
    let cluster = Cluster::of(World::new().with_model(&model).configure(little_memory())).await;
    let (worker, _coordinator) = (cluster.spawn(&worker_line(RUNS)), cluster.matrix(RUNS));
    eventually(async || waiting.load(Ordering::SeqCst) >= RUNS).await;
    let peak = peak_megabytes(worker.id()).unwrap();
    println!("A worker with {RUNS} runs under way, each {CALLS} tool calls in: {peak:.0} MB at its peak");
}

pub async fn takeover() {
    let (model, waiting) = holding_model(0).await;
    let cluster = Cluster::of(World::new().with_model(&model).configure(little_memory())).await;
    let (victim, _coordinator) = (cluster.spawn(&worker_line(1)), cluster.matrix(1));
    eventually(async || waiting.load(Ordering::SeqCst) == 1).await;
    let mut heir = cluster.spawn(&worker_line(1));
    heir.has_said("serving").await;
    let killed = Instant::now();
    victim.stop(Signal::KILL).await;
    eventually(async || waiting.load(Ordering::SeqCst) == 2).await;
    println!("From killing a worker to its run's first request on another: {:.1?}", killed.elapsed());
}

/// A worker starts only the runs that its machine's memory can hold, and sixteen of these take 20 GB.
fn little_memory() -> serde_json::Value {
    serde_json::json!({"resources": {"memory_mb": 768}})
}
