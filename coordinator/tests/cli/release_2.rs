//! Suites and batches of release 2, frozen in `tests/release-2/`. They must never be edited.

use std::fs;
use std::path::Path;

use flow_bench_agents::cli::request::ModelRequest;
use serde_json::{Value, json};

use crate::support::*;

fn thawed() -> World {
    let world = World::new();
    let frozen = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/release-2");
    let copy = std::process::Command::new("cp").arg("-R").arg(frozen).arg(world.path("frozen")).status();
    assert!(copy.unwrap().success());
    world
}

/// The stored `results.json`, and today's.
async fn reported(world: &World, batch: &str) -> (Value, Value, Ran) {
    let path = format!("frozen/{batch}/results.json");
    let then = world.json(&path);
    let ran = world.run(&format!("report frozen/{batch}")).await;
    ran.exits(0);
    (then, world.json(&path), ran)
}

#[tokio::test]
async fn the_batches_report_and_say_when_todays_rules_change_their_answer() {
    let world = thawed();
    let (then, now, _) = reported(&world, "imported").await;
    for config in ["bare", "pack"] {
        for figure in ["score", "usd"] {
            assert_eq!(then["configs"][config][figure]["mean"], now["configs"][config][figure]["mean"]);
        }
    }
    // Every run of `mine` passed its hidden tests, and broke a function that the repo had.
    let (then, now, ran) = reported(&world, "finished").await;
    assert_eq!(
        [&then, &now].map(|results| results["configs"]["mine"]["score"]["mean"].as_f64()),
        [Some(1.0), Some(0.0)]
    );
    assert_eq!(then["spend"]["usd"], now["spend"]["usd"]);
    ran.says("Today's rules change the answer");
}

#[tokio::test]
async fn the_finished_batch_regrades_and_replays_and_the_mined_suite_validates() {
    let (world, sandbox) = (thawed(), quick_sandbox());
    for command in ["regrade", "replay"] {
        let line =
            format!("{command} frozen/finished --suite frozen/suite --out {command} --sandbox {sandbox}");
        world.run(&line).await.exits(0);
        let score = world.json(&format!("{command}/runs/mine-r2/score.json"));
        assert_eq!((&score["hidden"]["passed"], &score["bugs"]), (&json!(2), &json!(1)));
    }
    let upstream = world.path("frozen/mined-suite/upstream");
    fs::rename(upstream.join("dot-git"), upstream.join(".git")).unwrap();
    world.run(&format!("validate --offline --suite frozen/mined-suite --sandbox {sandbox}")).await.exits(0);
}

#[tokio::test]
async fn the_unfinished_batch_goes_on_without_buying_its_responses_again() {
    let script = |request: &ModelRequest| {
        if is_the_owners(request) { verdict("done", "", &[]) } else { Reply::say("Done.") }
    };
    let model = ScriptedModel::start_recording(script).await.unwrap();
    let (world, sandbox) = (thawed().with_model(&model), quick_sandbox());
    let prepared = world.run(&format!("prep --suite frozen/suite --json --sandbox {sandbox}")).await;
    let mut here = serde_json::from_str::<Value>(&prepared.exits(0).stdout).unwrap()["platform"].take();
    // As if release 2 had begun it on this machine, which may have another Node.
    let mut batch = world.json("frozen/unfinished/batch.json");
    here["image"] = batch["platform"]["image"].take();
    batch["platform"] = here;
    world.write("frozen/unfinished/batch.json", &batch.to_string());

    world
        .run(&format!("run --suite frozen/suite --config mine --out frozen/unfinished --sandbox {sandbox}"))
        .await
        .exits(0);
    // The scripted model of release 2 bound no thinking to its history, so today's refuses that once, for free.
    let mut served = model.served();
    served.retain(|served| served.tokens.output > 0);
    assert_eq!(served.iter().map(|served| is_the_owners(&served.request)).collect::<Vec<_>>(), [false, true]);
    let score = world.json("frozen/unfinished/runs/mine-r1/score.json");
    assert_eq!((&score["hidden"]["passed"], &score["flags"]), (&json!(2), &json!([])));
    // The journal has eight responses.
    assert_eq!(world.json("frozen/unfinished/runs/mine-r1/stages.json")["resumed"]["rebuilt_requests"], 8);
}
