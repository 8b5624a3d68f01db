//! One budget holds across workers, resumes and an emptied Redis.

use crate::rig::*;

const SLOTS: usize = 4;

fn matrix(cluster: &Cluster, budget: &str) -> Process {
    cluster.spawn(&format!("matrix --suite suite --out out --repeat 20 {budget}"))
}

/// The budget is used up, and overrun by no more than the other slots' requests in flight.
#[track_caller]
fn assert_spent(cluster: &Cluster, budget_cents: usize) {
    let cents = cluster.books.cents();
    assert!((budget_cents..budget_cents + SLOTS).contains(&cents), "{cents} cents were spent");
    assert_eq!(cluster.cents_on_record(), cents);
}

#[tokio::test]
async fn the_budget_holds_across_workers_and_resumes() {
    let cluster = Cluster::new().await;
    let _workers = ["a", "b"].map(|name| cluster.worker(name, SLOTS as u32 / 2));
    let first = matrix(&cluster, "--budget-usd 0.10");
    cluster.has_started(SLOTS).await;
    cluster.books.let_all_finish();
    first.exits(3).await.says("raise --budget-usd");
    assert_spent(&cluster, 10);
    assert_eq!(cluster.count("completed") + cluster.count("cancelled"), 20);

    let before = cluster.books.cents();
    matrix(&cluster, "").exits(3).await.says("of its budget");
    assert_eq!(cluster.books.cents(), before);

    matrix(&cluster, "--budget-usd 0.20").exits(3).await;
    assert_spent(&cluster, 20);

    matrix(&cluster, "--budget-usd 5").exits(0).await;
    cluster.is_complete(20).await;
}

#[tokio::test]
async fn emptying_redis_does_not_refill_the_budget() {
    let cluster = Cluster::new().await;
    let (_worker, coordinator) = (cluster.worker("a", 1), matrix(&cluster, "--budget-usd 0.10"));
    cluster.books.let_finish(3);
    eventually(async || cluster.count("completed") == 3 && cluster.cents_on_record() == 7).await;
    let () = cluster.redis.ask(&["FLUSHALL"]).await;
    cluster.books.let_all_finish();

    coordinator.exits(3).await;
    assert_eq!((cluster.books.cents(), cluster.cents_on_record()), (10, 10));
}
