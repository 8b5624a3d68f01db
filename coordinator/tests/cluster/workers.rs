//! Workers that are absent, slow, dead or unfit.

use std::time::Duration;

use flow_bench_base::bundle::Bundle;
use flow_bench_protocol::job::REPORT_FILE;
use flow_bench_queue::{Budget, Queue, RedisQueue, Timing};

use serde_json::json;

use crate::rig::*;

/// Takes over a silent worker's runs sooner than the product would.
fn impatient(cluster: &Cluster, name: &str, deliveries: u32) -> IdleWorker {
    let mut idle = cluster.idle(name, 2);
    idle.timing = Timing { lease: Duration::from_secs(4), deliveries, ..idle.timing };
    idle.start()
}

#[tokio::test]
async fn with_no_worker_the_coordinator_says_so_and_waits() {
    let cluster = Cluster::new().await;
    let mut coordinator = cluster.matrix(2);
    coordinator.has_said("no worker is serving this Redis").await;
    cluster.books.let_all_finish();
    let _worker = cluster.worker("late", 1);
    coordinator.exits(0).await;
    cluster.is_complete_and_paid_once(2).await;
}

#[tokio::test]
async fn a_worker_that_was_only_paused_cannot_commit_late() {
    let cluster = Cluster::new().await;
    let (sleeper, coordinator) = (cluster.worker("sleeper", 1), cluster.matrix(1));
    eventually(async || cluster.books.cents() == 1).await;
    let pause = sleeper.pause();
    let _heir = impatient(&cluster, "heir", 3);
    cluster.has_started(2).await;
    drop(pause);
    // Draining ends only once it has tried to commit.
    sleeper.drain().await;
    cluster.books.let_all_finish();

    coordinator.exits(0).await;
    cluster.is_complete(1).await;
    assert_eq!(cluster.results().iter().map(|result| &result["worker"]).collect::<Vec<_>>(), ["heir"]);
    assert_eq!((cluster.books.cents(), cluster.cents_on_record()), (3, 3));
    let report = cluster.world.read("out/results.md");
    assert!(report.to_lowercase().contains("at least $0.03") && report.contains("sleeper"), "{report}");
}

#[tokio::test]
async fn a_run_whose_workers_keep_dying_ends_with_the_reason() {
    let cluster = Cluster::new().await;
    let (victim, coordinator) = (cluster.worker("victim", 1), cluster.matrix(1));
    cluster.has_started(1).await;
    victim.kill().await;
    let _heir = impatient(&cluster, "heir", 1);

    coordinator.exits(3).await.says("its worker stopped answering once; the last was victim");
    let [result] = &cluster.results()[..] else { panic!("{:?}", cluster.results()) };
    assert_eq!(result["outcome"], "infrastructure");
    assert!(result["stages"]["total"]["usd"].is_null() && result["score"]["hidden"].is_null(), "{result}");
    cluster.has_no_batch().await;
}

#[tokio::test]
async fn an_unfit_worker_is_named_and_costs_no_run_under_way() {
    let cluster = Cluster::new().await;
    let (fit, mut coordinator) = (cluster.worker("fit", 1), cluster.matrix(3));
    cluster.has_started(1).await;
    let mut unfit = cluster.idle("unfit", 1);
    (unfit.info.version, unfit.refusal) = ("0.0.1".into(), Some("it is too old"));
    let unfit = unfit.start();
    coordinator.has_said("the worker unfit is flow-bench 0.0.1").await;
    coordinator.has_said("the worker unfit refuses jobs: it is too old").await;

    // The middle of an upgrade: the last worker that can run the batch is draining.
    tokio::join!(fit.drain(), async {
        coordinator.has_said("under way may finish").await;
        cluster.books.let_all_finish();
    });
    coordinator.exits(2).await.says("no worker can run this batch\nunfit: it is too old");
    assert_eq!((cluster.count("completed"), cluster.results().len()), (1, 1));

    unfit.drain().await;
    let _fit = cluster.worker("fit", 1);
    cluster.matrix(3).exits(0).await;
    cluster.is_complete_and_paid_once(3).await;
}

#[tokio::test]
async fn workers_with_a_credential_each_finish_a_batch_that_needs_both() {
    let mut cluster = Cluster::new().await;
    let other = json!({ "agent": "codex", "model": "gpt-5.5", "steps": ["{task}"] });
    cluster.world = cluster.world.configure(json!({ "configs": { "other": other } }));
    let worker = |model| {
        let mut idle = cluster.idle(model, 1);
        idle.only_model = Some(model);
        idle.start()
    };
    let _workers = ["claude-sonnet-5-5", "gpt-5.5"].map(worker);
    cluster.books.let_all_finish();
    cluster.matrix(4).exits(0).await;
    assert_eq!((cluster.count("completed"), cluster.books.starts().len()), (8, 8));
}

#[tokio::test]
async fn a_job_of_another_version_is_refused_unread() {
    let cluster = Cluster::new().await;
    let _worker = cluster.worker("a", 1);
    let queue = RedisQueue::connect(&cluster.redis.url_with_password(), Timing::default()).await.unwrap();
    queue.open("batch", Budget::default()).await.unwrap();
    queue.enqueue("batch", "job#1", r#"{"flow_bench": "99.0.0", "new": "shape"}"#.into()).await.unwrap();
    eventually(async || !queue.events("batch").await.unwrap().is_empty()).await;

    let result = queue.result("batch", &queue.events("batch").await.unwrap()[0]).await.unwrap();
    let report = Bundle::unpack(&result).unwrap().text(REPORT_FILE).unwrap();
    assert!(report.contains("Refused") && report.contains("the coordinator is 99.0.0"), "{report}");
}
