//! What the tests of grading share.

use serde_json::Value;

use crate::support::*;

/// The score of a run of `bare` in which the agent runs these commands.
pub async fn score_after(world: World, commands: &[&str]) -> (Value, World) {
    let (world, ran, _) = world.play("bare", steps(commands.iter().map(|command| bash(command)))).await;
    ran.exits(0);
    (world.json("out/runs/bare-r1/score.json"), world)
}

/// What its flags of this kind say.
pub fn flagged(score: &Value, kind: &str) -> String {
    let flags = score["flags"].as_array().unwrap().iter().filter(|flag| flag["kind"] == kind);
    flags.map(|flag| flag["detail"].as_str().unwrap()).collect::<Vec<_>>().join("\n")
}
