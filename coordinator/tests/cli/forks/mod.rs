//! A fork pays only from its first request that differs. What was bought is the server's own record.

mod differences;
mod sharing;

use flow_bench_agents::cli::request::{ModelRequest, Piece};
use serde_json::Value;

use crate::support::*;

/// How many of the calls in its history hold `mark`.
fn calls_with(request: &ModelRequest, mark: &str) -> usize {
    let has_it = |piece: &&Piece| matches!(piece, Piece::Call(call) if call.input.to_string().contains(mark));
    request.pieces.iter().filter(has_it).count()
}

/// Copies the pack `old` as `name`, with one edit to one file.
fn edited(world: &World, name: &str, file: &str, (from, to): (&str, &str)) {
    let [old, new] = ["old", name].map(|pack| world.path(&format!("suite/packs/{pack}")));
    assert!(std::process::Command::new("cp").arg("-R").args([old, new]).status().unwrap().success());
    let path = format!("suite/packs/{name}/{file}");
    assert!(world.read(&path).contains(from));
    world.write(&path, &world.read(&path).replace(from, to));
}

fn fork_of(world: &World, config: &str) -> Value {
    world.json(&format!("out/runs/{config}-r1/stages.json"))["fork"].take()
}

async fn matrix(world: &World, configs: &str) -> Ran {
    let sandbox = quick_sandbox();
    world
        .run(&format!("matrix --suite suite --config {configs} --repeat 1 --out out --sandbox {sandbox}"))
        .await
}
