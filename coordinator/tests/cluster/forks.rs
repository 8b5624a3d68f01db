//! Which recording each fork is given, and what is bought for it.

use rustix::process::Signal;
use serde_json::json;

use crate::rig::*;

const MATRIX: &str = "matrix --suite suite";

/// `newer` is a fork of `new`, which is one of `old`.
async fn chain() -> Cluster {
    let mut cluster = Cluster::new().await;
    cluster.world = cluster.world.configure(json!({ "configs": {
        "newer": { "fork": "new", "steps": ["{task}", "Check it thrice."] },
        "new": { "fork": "old", "steps": ["{task}", "Check it twice."] },
        "old": { "steps": ["{task}", "Check it."], "reps": 2 },
    }}));
    cluster
}

/// Each run that has begun, with the run whose recording it got.
fn lineage(cluster: &Cluster) -> Vec<String> {
    let starts = cluster.books.starts().into_iter();
    let mut runs: Vec<_> =
        starts.map(|start| format!("{} < {}", start.run, start.parent.unwrap_or_default())).collect();
    runs.sort();
    runs.dedup();
    runs
}

#[tokio::test]
async fn choosing_the_end_of_a_chain_brings_its_ancestors_also_through_an_interruption() {
    let cluster = chain().await;
    let _worker = cluster.worker("a", 8);
    let line = format!("{MATRIX} --out out --config newer --repeat 1");
    let first = cluster.spawn(&line);
    cluster.books.let_finish(1);
    cluster.has_started(2).await;
    first.stop(Signal::INT).await.exits(130).says("The runs of new that it needs are bought too");
    assert_eq!(lineage(&cluster), ["new-r1 < old-r1", "old-r1 < "]);

    cluster.books.let_all_finish();
    cluster.spawn(&line).exits(0).await;
    assert_eq!(lineage(&cluster), ["new-r1 < old-r1", "newer-r1 < new-r1", "old-r1 < "]);
    assert_eq!(cluster.books.starts().len(), 4);
    assert_eq!((cluster.books.cents(), cluster.cents_on_record()), (4, 4));

    cluster.spawn("regrade out --out again").exits(0).await;
    assert_eq!(cluster.world.lines("again/spend.jsonl").len(), 4);
}

#[tokio::test]
async fn a_fork_whose_parent_was_lost_runs_whole() {
    let cluster = chain().await;
    cluster.books.let_all_finish();
    let mut idle = cluster.idle("a", 8);
    idle.loses = Some("old-r2");
    let _worker = idle.start();
    cluster.spawn(&format!("{MATRIX} --out out --config new")).exits(3).await.says("so it runs whole");
    assert_eq!(lineage(&cluster), ["new-r1 < old-r1", "new-r2 < ", "old-r1 < ", "old-r2 < "]);
}

#[tokio::test]
async fn copies_of_a_stored_batch_buy_only_their_forks_and_leave_it_as_it_was() {
    let cluster = chain().await;
    let world = &cluster.world;
    cluster.books.let_all_finish();
    let _worker = cluster.worker("a", 8);
    cluster.spawn(&format!("{MATRIX} --out stored --config old")).exits(0).await;
    let stored =
        || ["batch.json", "results.jsonl", "spend.jsonl"].map(|file| world.read(&format!("stored/{file}")));
    let before = stored();

    // The stored runs cost four cents, which is more than this budget.
    let fork = |out: &str| format!("{MATRIX} --config new --from stored --budget-usd 0.03 --out {out}");
    for copy in [cluster.spawn(&fork("out")).exits(0).await, cluster.spawn(&fork("other")).exits(0).await] {
        copy.says("Plan: 2 runs");
    }
    cluster.spawn(&fork("out")).exits(0).await.says("Every run is already done");
    assert_eq!(lineage(&cluster), ["new-r1 < old-r1", "new-r2 < old-r2", "old-r1 < ", "old-r2 < "]);
    assert_eq!((cluster.books.cents(), cluster.cents_on_record()), (4 + 2 + 2, 4 + 2));
    assert_eq!(stored(), before);
    cluster.spawn(&fork("stored")).exits(2).await.says("no copy of stored");

    std::fs::remove_file(world.path("stored/runs/old-r2/recording.jsonl")).unwrap();
    cluster.spawn(&fork("third")).exits(2).await.says("old-r2 was stored without a recording");
    world.write("stored/results.jsonl", &before[1].replace("completed", "invalid"));
    cluster.spawn(&format!("{MATRIX} --out stored")).exits(2).await.says("is unscored");
    assert_eq!(cluster.books.cents(), 8);
    assert!(!world.path("third").exists() && world.read("stored/batch.json") == before[0]);
}

#[tokio::test]
async fn in_waves_each_fork_still_gets_its_parent() {
    let mut cluster = chain().await;
    cluster.world = cluster.world.configure(json!({ "baseline": "old", "worth": { "min_gain": 0 } }));
    cluster.books.let_all_finish();
    let _worker = cluster.worker("a", 8);
    let line = format!("{MATRIX} --out out --config new --repeat 4 --until-decided");
    cluster.spawn(&line).exits(0).await.says("The next wave has 4 runs");
    let forks: Vec<_> = lineage(&cluster).into_iter().filter(|run| run.starts_with("new")).collect();
    assert_eq!(forks, [1, 2, 3, 4].map(|rep| format!("new-r{rep} < old-r{rep}")));
}
