//! A batch stops in good order, and the same command finishes it.

use std::fs;

use rustix::process::Signal;

use crate::rig::*;

#[tokio::test]
async fn ctrl_c_cancels_keeps_what_finished_and_says_how_to_resume() {
    let cluster = Cluster::new().await;
    let (_worker, coordinator) = (cluster.worker("a", 2), cluster.matrix(8));
    cluster.books.let_finish(3);
    eventually(async || cluster.count("completed") == 3 && cluster.books.cents() == 8).await;
    let resume = format!("matrix --suite suite --out out --repeat 8 --redis {}", cluster.redis.url());
    coordinator.stop(Signal::INT).await.exits(130).says(&resume);
    assert_eq!(
        (cluster.count("completed"), cluster.count("cancelled"), cluster.cents_on_record()),
        (3, 2, 8)
    );
    cluster.has_no_batch().await;

    cluster.books.let_all_finish();
    cluster.matrix(8).exits(0).await;
    cluster.is_complete(8).await;
    assert_eq!((cluster.books.cents(), cluster.cents_on_record()), (18, 18));
}

#[tokio::test]
async fn ctrl_c_does_not_wait_for_ever_for_a_redis_that_is_down() {
    let mut cluster = Cluster::new().await;
    let (_worker, coordinator) = (cluster.worker("a", 2), cluster.matrix(2));
    cluster.has_started(2).await;
    cluster.redis.kill().await;
    coordinator.stop(Signal::INT).await.exits(130).says("stays in the queue");

    cluster.redis.run().await;
    cluster.books.let_all_finish();
    cluster.matrix(2).exits(0).await;
    cluster.is_complete_and_paid_once(2).await;
}

#[tokio::test]
async fn results_that_cannot_be_written_wait_in_redis() {
    let cluster = Cluster::new().await;
    let (_worker, coordinator) = (cluster.worker("a", 2), cluster.matrix(8));
    cluster.books.let_finish(1);
    eventually(async || cluster.count("completed") == 1).await;
    // Files where folders must go fail as a full disk does, which only root could arrange.
    let obstacles = ["out/.partial", "cache/rescued"];
    obstacles.iter().for_each(|path| cluster.world.write(path, ""));
    cluster.books.let_finish(1);
    coordinator.exits(3).await.says("cannot write to the batch's folder").says("resume with:");
    assert_eq!(cluster.results().len(), 1);

    cluster.books.let_all_finish();
    eventually(async || cluster.status().await["batches"][0]["running"] == serde_json::json!([])).await;
    let started = cluster.books.starts().len();
    assert!(started <= 4, "the batch went on to {started} runs");
    assert_eq!(cluster.results_in_redis().await, started - 1);

    obstacles.iter().for_each(|path| fs::remove_file(cluster.world.path(path)).unwrap());
    cluster.matrix(8).exits(0).await;
    cluster.is_complete_and_paid_once(8).await;
}

#[tokio::test]
async fn a_second_coordinator_is_turned_away_and_harms_nothing() {
    let cluster = Cluster::new().await;
    let (_worker, first) = (cluster.worker("a", 2), cluster.matrix(4));
    cluster.has_started(2).await;
    cluster.matrix(4).exits(2).await.says("another flow-bench is working on this batch");

    cluster.books.let_all_finish();
    first.exits(0).await;
    cluster.is_complete_and_paid_once(4).await;
    cluster.matrix(4).exits(0).await.says("Every run is already done");
    cluster.is_complete_and_paid_once(4).await;
}
