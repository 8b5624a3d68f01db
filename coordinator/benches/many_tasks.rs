//! What many tasks of one large repo cost to bring to the workers: installs, bytes through Redis, and memory.
#![allow(clippy::unwrap_used, reason = "a benchmark that cannot go on should stop")]
#![allow(dead_code, unused_imports, reason = "it borrows the tests' rig")]

#[path = "../tests/cluster/rig/mod.rs"]
mod rig;
#[path = "../tests/cli/support/mod.rs"]
mod support;

use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, Instant};

use rand::{Rng, SeedableRng};
use rig::{Cluster, peak_megabytes};
use rustix::process::Signal;
use support::{World, shared_cache};

const TASKS: usize = 50;
/// Of a megabyte each, which nothing can compress.
const ASSETS: usize = 200;

/// Returns the arguments that make a task of each change.
fn make_repo(world: &World) -> String {
    world.git(".", &["init", "repo"]);
    world.write("repo/assets/.keep", "");
    let mut random = rand::rngs::ChaCha8Rng::seed_from_u64(1);
    for number in 0..ASSETS {
        let mut asset = vec![0; 1_000_000];
        random.fill_bytes(&mut asset);
        std::fs::write(world.path(&format!("repo/assets/{number}.bin")), asset).unwrap();
    }
    world.write("repo/package.json", r#"{"name": "large", "dependencies": {"ms": "2.1.3"}}"#);
    let mut npm = std::process::Command::new("npm");
    npm.args(["install", "--package-lock-only", "--silent"]).current_dir(world.path("repo"));
    assert!(npm.status().unwrap().success());
    let mut arguments = String::new();
    for number in 0..=TASKS {
        world.write(
            &format!("repo/src/{number}.js"),
            &format!("exports.wait = require('ms')('{number}s');\n"),
        );
        let check =
            format!("require('node:assert').equal(require('../src/{number}.js').wait, {number} * 1000)");
        world.write("repo/test/wait.test.js", &format!("require('node:test')('waits', () => {check});\n"));
        world.git("repo", &["add", "--all"]);
        world.git("repo", &["commit", "--message", &format!("Wait {number} s")]);
        if number > 0 {
            arguments += &format!(" --from-commit {}", world.git("repo", &["rev-parse", "HEAD"]));
        }
    }
    arguments
}

#[tokio::main]
async fn main() {
    // Empty, and deleted afterwards: the environments take 20 GB.
    let cache = tempfile::tempdir_in(shared_cache()).unwrap();
    std::fs::set_permissions(cache.path(), std::fs::Permissions::from_mode(0o755)).unwrap();
    let world = World::new().with_variable("FLOW_BENCH_CACHE", cache.path().to_str().unwrap());
    let changes = make_repo(&world);
    world.run(&format!("init large --repo repo{changes}")).await.exits(0);

    let cluster = Cluster::of(world).await;
    let workers = [(); 2].map(|()| cluster.spawn("worker --slots 1 --sandbox bwrap"));
    let started = Instant::now();
    let coordinator = cluster.spawn("prep --suite large");
    let process = coordinator.id();
    let peak = std::thread::spawn(move || {
        let sample = || peak_megabytes(process).inspect(|_| std::thread::sleep(Duration::from_millis(20)));
        std::iter::from_fn(sample).last()
    });
    coordinator.exits(0).await;
    let took = started.elapsed();

    let mut log = String::new();
    for worker in workers {
        log += &worker.stop(Signal::TERM).await.stderr;
    }
    let stats: String = cluster.redis.ask(&["INFO", "stats"]).await;
    let megabytes = |name: &str| {
        let bytes = stats.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')).unwrap();
        bytes.trim().parse::<f64>().unwrap() / 1e6
    };
    let [installs, environments] =
        ["installing the dependencies", "setting up the repo"].map(|text| log.matches(text).count());
    println!("{TASKS} tasks of a repo of {ASSETS} MB, on two workers, in {took:.1?}");
    println!("{environments} environments on {installs} install");
    println!(
        "into Redis: {:.0} MB; out of it: {:.0} MB",
        megabytes("total_net_input_bytes"),
        megabytes("total_net_output_bytes")
    );
    println!("coordinator's peak memory: {:.0} MB", peak.join().unwrap().unwrap());
}
