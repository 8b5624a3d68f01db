//! Redis or the coordinator goes away, and no run is paid for again.

use rustix::process::Signal;

use crate::rig::*;

#[tokio::test]
async fn runs_in_flight_commit_across_a_restart_of_redis() {
    let mut cluster = Cluster::new().await;
    let (_worker, mut coordinator) = (cluster.worker("a", 3), cluster.matrix(6));
    cluster.has_started(3).await;
    cluster.redis.kill().await;
    cluster.books.let_all_finish();
    coordinator.has_said("waiting for the queue").await;
    cluster.redis.run().await;

    coordinator.exits(0).await.says("the queue is back");
    cluster.is_complete_and_paid_once(6).await;
}

#[tokio::test]
async fn runs_go_on_without_their_coordinator() {
    for signal in [Signal::TERM, Signal::KILL] {
        let cluster = Cluster::new().await;
        let (_worker, first) = (cluster.worker("a", 3), cluster.matrix(6));
        cluster.has_started(3).await;
        let stopped = first.stop(signal).await;
        if signal == Signal::TERM {
            stopped.exits(130).says("the workers go on").says("resume with:");
        }
        cluster.books.let_finish(2);
        eventually(async || cluster.results_in_redis().await == 2).await;

        let second = cluster.matrix(6);
        eventually(async || cluster.count("completed") == 2).await;
        cluster.books.let_all_finish();
        second.exits(0).await;
        cluster.is_complete_and_paid_once(6).await;
    }
}

#[tokio::test]
async fn after_redis_is_emptied_only_unfinished_runs_are_done_again() {
    let cluster = Cluster::new().await;
    let (_worker, mut coordinator) = (cluster.worker("a", 1), cluster.matrix(6));
    cluster.books.let_finish(3);
    eventually(async || cluster.count("completed") == 3 && cluster.cents_on_record() == 7).await;
    let () = cluster.redis.ask(&["FLUSHALL"]).await;
    coordinator.has_said("the queue has lost the batch").await;
    cluster.has_started(5).await;
    cluster.books.let_all_finish();

    coordinator.exits(0).await;
    cluster.is_complete(6).await;
    // The fourth run was cut short after one request.
    assert_eq!((cluster.books.starts().len(), cluster.books.cents(), cluster.cents_on_record()), (7, 13, 13));
}

#[tokio::test]
async fn a_result_that_redis_has_damaged_is_a_failed_attempt() {
    let cluster = Cluster::new().await;
    let (_worker, first) = (cluster.worker("a", 1), cluster.matrix(1));
    cluster.has_started(1).await;
    first.stop(Signal::KILL).await;
    cluster.books.let_all_finish();
    eventually(async || cluster.results_in_redis().await == 1).await;
    let fields: Vec<String> = cluster.redis.ask(&["HKEYS", &cluster.contents_key()]).await;
    let chunk = fields.iter().find(|field| field.starts_with("result:") && field.ends_with(":0")).unwrap();
    let () = cluster.redis.ask(&["HSET", &cluster.contents_key(), chunk, "noise"]).await;

    cluster.matrix(1).exits(0).await.says("damaged");
    cluster.is_complete(1).await;
    assert_eq!((cluster.results()[0]["attempt"].as_u64(), cluster.cents_on_record()), (Some(2), 4));
    assert!(cluster.books.starts().iter().all(|start| start.has_oracle), "{:?}", cluster.books.starts());
}
