//! `inspect` and `export`.

use serde_json::Value;

use crate::support::*;

#[tokio::test]
async fn a_runs_streams_and_its_export_agree_with_the_gateway() {
    let (world, ran, _model) = World::new().play("bare", steps([bash(SOLVE)])).await;
    ran.exits(0);
    let metered = world.json("out/runs/bare-r1/stages.json");

    world.run("inspect out/runs/bare-r1").await.exits(0).says("direct");
    let ran = world.run("inspect out/runs/bare-r1 --json").await;
    let inspected: Value = serde_json::from_str(&ran.exits(0).stdout).unwrap();
    for field in ["input", "output", "cache_read", "cache_write"] {
        assert_eq!(inspected["total"][field], metered["total"][field], "{field}");
    }

    world.run("export out --out atif --run bare-r2").await.exits(2).says("did you mean `bare-r1`?");
    world.run("export out --out atif").await.exits(0).says("Exported 1 run");
    assert_eq!(world.json("atif/bare-r1.json")["final_metrics"]["total_cost_usd"], metered["total"]["usd"]);
    world.run("export out --out atif").await.exits(2).says("exists already");
}

#[tokio::test]
async fn what_is_no_transcript_or_no_batch_is_bad_input() {
    let world = World::new();
    world.run("inspect suite/configs.json").await.exits(2).says("configs.json: is not a transcript");
    world.run("export suite --out atif").await.exits(2).says("batch.json: does not exist");
}
