//! What others see of a Redis: a second batch, `status`, and the password.

use serde_json::json;

use crate::rig::*;

#[tokio::test]
async fn two_batches_share_a_redis_and_one_may_stop_alone() {
    let cluster = Cluster::new().await;
    let (_worker, first) = (cluster.worker("a", 8), cluster.matrix(3));
    // The second batch's jobs have the same names.
    let second = cluster.spawn("matrix --suite suite --out other --repeat 3");
    eventually(async || cluster.books.cents() == 6).await;
    second.stop(rustix::process::Signal::INT).await.exits(130);
    assert_eq!(cluster.world.lines("other/spend.jsonl").len(), 3);

    cluster.books.let_all_finish();
    first.exits(0).await;
    cluster.is_complete(3).await;
    assert_eq!((cluster.results().len(), cluster.cents_on_record(), cluster.books.cents()), (3, 6, 9));
}

#[tokio::test]
async fn status_shows_workers_runs_stages_spend_and_time_left() {
    let cluster = Cluster::new().await;
    cluster.spawn("status").exits(0).await.says("0 workers\nNo batch is open.");
    let _worker = cluster.worker("a", 3);
    let _coordinator = cluster.spawn("matrix --suite suite --out out --repeat 9 --parallel 2 --budget-usd 5");
    cluster.books.let_finish(1);
    eventually(async || {
        let batch = &cluster.status().await["batches"][0];
        batch["ended"] == 1 && batch["waiting"] == 6 && batch["spent_usd"] == 0.04
    })
    .await;

    let status = cluster.status().await;
    let batch = &status["batches"][0];
    assert_eq!((&status["workers"][0]["name"], &batch["phase"]), (&json!("a"), &json!("running")));
    let running = batch["running"].as_array().unwrap();
    assert_eq!(running.iter().map(|run| &run["stage"]).collect::<Vec<_>>(), ["build", "build"]);
    assert!(batch["seconds_left"].is_u64(), "{batch}");
    let shown = cluster.spawn("status").exits(0).await;
    shown.says("2 of 3 slots busy").says("1 ended, 2 running, 6 waiting; $0.04").says(" left");
    shown.says(running[0]["name"].as_str().unwrap());
}

#[tokio::test]
async fn the_password_is_required_and_never_shown() {
    let cluster = Cluster::new().await;
    let (url, with_password) = (cluster.redis.url(), cluster.redis.url_with_password());
    let world = crate::support::World::new();
    world.run(&format!("status --redis {url}")).await.exits(2).says("needs a password");

    let world = world.with_variable("FLOW_BENCH_REDIS_PASSWORD", "made-up-and-wrong");
    let refused = world.run(&format!("matrix --suite suite --out out --redis {url}")).await;
    refused.exits(2).says("refused the password");
    assert!(!world.path("out").exists());

    let mut waiting =
        Process::watch(world.spawn(&format!("matrix --suite suite --out out --redis {with_password}")));
    waiting.has_said("no worker").await;
    let stopped = waiting.stop(rustix::process::Signal::INT).await;
    stopped.exits(130).says("resume with:");
    for shown in [refused.stderr, stopped.stderr, world.read("out/batch.json")] {
        assert!(!shown.contains("made-up"), "{shown}");
    }
}
