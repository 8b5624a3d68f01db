//! How fast the coordinator moves runs that take no time through Redis and onto disk, and in how much memory.
#![allow(clippy::unwrap_used, reason = "a benchmark that cannot go on should stop")]
#![allow(dead_code, unused_imports, reason = "it borrows the tests' rig")]

#[path = "../tests/cluster/rig/mod.rs"]
mod rig;
#[path = "../tests/cli/support/mod.rs"]
mod support;

use std::time::{Duration, Instant};

use rig::{Cluster, peak_megabytes};

const RUNS: usize = 10_000;
const WORKERS: u32 = 4;
const SLOTS_EACH: u32 = 16;

#[tokio::main]
async fn main() {
    let cluster = Cluster::new().await;
    let hire = |number| {
        let mut idle = cluster.idle(&format!("idle-{number}"), SLOTS_EACH);
        idle.is_free = true;
        idle.start()
    };
    let _workers: Vec<_> = (0..WORKERS).map(hire).collect();

    let (started, mut coordinator) = (Instant::now(), cluster.matrix(RUNS));
    let process = coordinator.id();
    let peak = std::thread::spawn(move || {
        let sample = || peak_megabytes(process).inspect(|_| std::thread::sleep(Duration::from_millis(5)));
        std::iter::from_fn(sample).last()
    });
    coordinator.has_said(&format!("[{RUNS}/{RUNS}]")).await;
    let (moved, peak_while_moving) = (started.elapsed(), peak_megabytes(process));
    coordinator.exits(0).await;
    let whole = started.elapsed();
    cluster.is_complete(RUNS).await;

    let rate = RUNS as f64 / moved.as_secs_f64();
    let show = |megabytes: Option<f64>| megabytes.map_or("unknown".into(), |size| format!("{size:.0} MB"));
    println!("{RUNS} runs through {} slots in {moved:.1?}: {rate:.0} a second", WORKERS * SLOTS_EACH);
    println!("coordinator's peak memory until then: {}", show(peak_while_moving));
    println!("with the reports: {whole:.1?}, {}", show(peak.join().unwrap()));
    println!("load average: {}", std::fs::read_to_string("/proc/loadavg").unwrap_or_default().trim());
}
