//! `regrade` and `replay`.

use flow_bench_agents::cli::request::{ModelRequest, Piece};
use serde_json::json;

use crate::agents::cast::{CODEX, OPENCODE, acting, delegate, play, say, shell, world};
use crate::support::*;

/// Replays use the other sandbox where there is one.
fn replay(batch: &str) -> String {
    format!("replay {batch} --suite suite --out again --sandbox {}", sandboxes().pop().unwrap())
}

#[tokio::test]
async fn a_regrade_scores_the_stored_patch_against_new_tests_and_spends_nothing() {
    let (world, ran, model) = World::new().play("bare", steps([bash(SOLVE)])).await;
    ran.exits(0);
    let (requests, before) = (model.served().len(), world.read("out/results.jsonl"));
    let hidden = world.read("suite/hidden/test_T.test.mjs");
    let stricter = "test('R3 is commutative in form', () => assert.match(String(math.double), /n \\* 2/));\n";
    world.write("suite/hidden/test_T.test.mjs", &(hidden + stricter));

    let regrade = format!("regrade out --suite suite --out again --sandbox {}", quick_sandbox());
    world.run(&regrade).await.exits(0);
    assert_eq!(world.json("again/runs/bare-r1/score.json")["hidden"], json!({ "passed": 2, "total": 3 }));
    assert_eq!(world.read("again/runs/bare-r1/stages.json"), world.read("out/runs/bare-r1/stages.json"));
    assert!(world.read("again/results.md").contains("regraded"));
    assert_eq!((model.served().len(), world.read("out/results.jsonl")), (requests, before));
    world.run(&regrade).await.exits(2).says("a batch already");
    world.run("matrix --out again").await.exits(2).says("no runs are added");
    world
        .run(&replay("out").replace("again", "other"))
        .await
        .exits(2)
        .says("not the suite that the batch ran");
}

#[tokio::test]
async fn a_replay_follows_new_ids_a_subagent_and_the_owner_to_the_same_patch() {
    let mut rest = steps([
        Reply::call(
            "Agent",
            json!({ "description": "Look", "prompt": "Look around.", "run_in_background": false }),
        ),
        Reply::say("Shall I go on?"),
        bash(SOLVE),
    ])
    .subagent([bash("echo looked > LOOKED.md")])
    .owner([verdict("answer", "Yes.", &["R1"])]);
    let script = move |request: &ModelRequest| {
        let results: Vec<&str> = request
            .pieces
            .iter()
            .filter_map(
                |piece| if let Piece::Result(result) = piece { Some(result.text.trim()) } else { None },
            )
            .collect();
        match results[..] {
            [] if text_of(request).contains("Add `double`") && !is_the_owners(request) => bash("mktemp -d"),
            [folder] if folder.starts_with("/tmp/") => {
                bash(&format!("echo kept > {folder}/a && mv {folder}/a KEPT.md"))
            }
            _ => flow_bench_scripted_model::Script::reply(&mut rest, request),
        }
    };
    let (world, ran, model) = World::new().configure(json!({ "owner": "model" })).play("bare", script).await;
    ran.exits(0);
    let (requests, patch) = (model.served().len(), world.read("out/runs/bare-r1/diff.patch"));
    assert!(["+kept", "+looked", "double"].iter().all(|work| patch.contains(work)), "{patch}");

    std::fs::rename(world.path("out"), world.path("moved")).unwrap();
    world.run(&replay("moved")).await.exits(0).says("same patch, same score");
    assert_eq!((model.served().len(), world.read("again/runs/bare-r1/diff.patch")), (requests, patch));
    assert_eq!(world.json("again/batch.json")["derived"]["by"], "replay");
    for report in ["results.md", "FINDINGS.md", "report.html", "runs.csv"] {
        assert!(world.read(&format!("again/{report}")).contains("REPLAY"), "{report}");
    }
}

#[tokio::test]
async fn codex_and_opencode_replay_too() {
    for player in [CODEX, OPENCODE] {
        let script = acting(
            [delegate("Look around."), shell(SOLVE), say("Done.")],
            [shell("echo looked > LOOKED.md")],
        );
        let (world, ran, _) = play(world(player), "bare", script).await;
        ran.exits(0);
        let same_sandbox = format!("replay out --suite suite --out again --sandbox {}", quick_sandbox());
        world.run(&same_sandbox).await.exits(0);
        assert!(world.read("again/runs/bare-r1/diff.patch").contains("+looked"));
    }
}

#[tokio::test]
async fn a_run_that_failed_fails_alike_in_its_replay() {
    let mut solve = Some(bash(SOLVE));
    let script = move |_: &ModelRequest| solve.take().unwrap_or(Reply::error(400, "prompt is too long"));
    let (world, ran, _) = World::new().play("bare", script).await;
    ran.exits(0);
    world.run(&replay("out")).await.exits(0).says("same patch, same score");
    assert_eq!(world.json("again/runs/bare-r1/score.json")["outcome"], "failed");
}

#[tokio::test]
async fn a_replay_says_where_a_run_diverged_or_what_the_batch_lacks() {
    let (world, ran, _) = World::new().play("bare", steps([bash("date +%N > STAMP.md")])).await;
    ran.exits(0);
    world.run(&replay("out")).await.exits(1).says("DIVERGED: the patch differs in STAMP.md");
    let run = world.json("again/replay.json")["runs"][0].take();
    assert_eq!((&run["same_patch"], &run["same_score"]), (&json!(false), &json!(true)));

    std::fs::remove_file(world.path("out/runs/bare-r1/exchanges.jsonl")).unwrap();
    world.run("replay out --out third").await.exits(2).says("exchanges.jsonl: it is missing");
    world.write("out/results.jsonl", "");
    world.run("regrade out --out third").await.exits(2).says("incomplete: bare-r1 did not finish");
    assert!(!world.path("third").exists());
}
