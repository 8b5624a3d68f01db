//! What a resume pays for, what it refuses, and what it finds for itself.

use std::fs;

use flow_bench_protocol::stored::score::Outcome;
use serde_json::json;

use crate::rig::*;

/// A batch of two finished runs, and a worker that finishes more at once.
async fn two_runs_done() -> (Cluster, IdleWorker) {
    let cluster = Cluster::new().await;
    cluster.books.let_all_finish();
    let worker = cluster.worker("a", 2);
    cluster.spawn("matrix --suite suite --out out --repeat 2 --tag first").exits(0).await;
    (cluster, worker)
}

#[tokio::test]
async fn logs_that_were_cut_or_deleted_are_rebuilt_from_the_runs_folders() {
    let (cluster, _worker) = two_runs_done().await;
    let by_name = |cluster: &Cluster| {
        let mut results = cluster.results();
        results.sort_by_key(|result| result["name"].to_string());
        results
    };
    let before = by_name(&cluster);
    let log = cluster.world.read("out/results.jsonl");
    cluster.world.write("out/results.jsonl", &log[..log.len() - 40]);
    cluster.matrix(2).exits(0).await.says("results.jsonl lacked 1 run").says("already done");
    assert_eq!(by_name(&cluster), before);

    // As release 1 left them, the folders do not say who made them.
    for file in ["results.jsonl", "spend.jsonl", "runs/bare-r1/.origin.json"] {
        fs::remove_file(cluster.world.path(&format!("out/{file}"))).unwrap();
    }
    let over_budget = cluster.spawn("matrix --suite suite --out out --repeat 3 --budget-usd 0.04");
    over_budget.exits(3).await.says("spend.jsonl lacked 4 requests").says("has spent $0.0400");
    cluster.is_complete_and_paid_once(2).await;
}

#[tokio::test]
async fn a_run_that_could_not_be_graded_is_graded_for_free() {
    let cluster = Cluster::new().await;
    cluster.books.let_all_finish();
    let mut idle = cluster.idle("a", 1);
    idle.outcome = Outcome::Ungraded;
    let _worker = idle.start();
    cluster.matrix(1).exits(3).await.says("1 of them lack only their grade");
    assert_eq!(cluster.results()[0]["outcome"], "ungraded");

    cluster.spawn("regrade out --suite suite --out again").exits(0).await;
    cluster.matrix(1).exits(0).await.says("Grading the stored work of 1 run");
    cluster.is_complete_and_paid_once(1).await;
    for batch in ["out", "again"] {
        let score = cluster.world.json(&format!("{batch}/runs/bare-r1/score.json"));
        assert_eq!((&score["outcome"], &score["reason"]), (&json!("completed"), &json!(null)));
        assert_eq!(score["hidden"], json!({ "passed": 1, "total": 1 }));
        assert_eq!(score["requirements"][0]["told"], true);
    }
}

#[tokio::test]
async fn failed_runs_are_never_bought_again_and_never_halt_a_batch() {
    let cluster = Cluster::new().await;
    cluster.books.let_all_finish();
    let mut idle = cluster.idle("a", 1);
    idle.outcome = Outcome::Failed;
    let _worker = idle.start();
    cluster.matrix(5).exits(0).await;
    cluster.matrix(5).exits(0).await.says("already done");
    assert_eq!((cluster.count("failed"), cluster.books.starts().len()), (5, 5));
}

#[tokio::test]
async fn fifteen_runs_that_fail_alike_are_not_all_paid_for() {
    let cluster = Cluster::new().await;
    cluster.books.let_all_finish();
    let mut idle = cluster.idle("a", 1);
    idle.outcome = Outcome::Infrastructure;
    let _worker = idle.start();
    let ran = cluster.spawn("matrix --suite suite --out out --repeat 15 --parallel 1").exits(3).await;
    ran.says("3 attempts in a row went wrong alike").says("the sandbox is gone");
    assert_eq!(cluster.books.starts().len(), 3);
}

#[tokio::test]
async fn a_batch_with_no_spend_takes_a_new_lock() {
    let mut cluster = Cluster::new().await;
    cluster.books.let_all_finish();
    let _worker = cluster.worker("a", 1);
    // To an idle worker only an empty patch fails.
    let reference = cluster.world.read("suite/reference/T.patch");
    cluster.world.write("suite/reference/T.patch", "");
    cluster.matrix(1).exits(1).await.says("nothing was spent");

    cluster.world.write("suite/reference/T.patch", &reference);
    cluster.world = cluster.world.configure(json!({ "caps": { "max_turns": 7 } }));
    cluster.matrix(1).exits(0).await;
    assert_eq!(cluster.world.json("out/batch.json")["configs"]["bare"]["caps"]["max_turns"], 7);

    cluster.world = cluster.world.configure(json!({ "caps": { "max_turns": 8 } }));
    cluster.matrix(2).exits(2).await.says("caps.max_turns was 7, and is 8");
}

#[tokio::test]
async fn only_the_price_of_a_model_in_use_refuses_a_resume_and_older_runs_are_named() {
    let (mut cluster, _worker) = two_runs_done().await;
    let price = json!({ "input": 9, "output": 9, "cache_read": 9, "cache_write": 9 });
    cluster.world = cluster.world.configure(json!({ "prices": { "gpt-5.5": price } }));
    let mut batch = cluster.world.json("out/batch.json");
    batch["flow_bench"] = "0.1.0".into();
    batch["prices"]["models"]["claude-sonnet-5-5"]["input"] = 1.5.into();
    cluster.world.write("out/batch.json", &batch.to_string());
    let results = cluster.world.read("out/results.jsonl");
    cluster.world.write("out/results.jsonl", &results.replace("grading_rules", "unknown"));
    cluster.matrix(3).exits(0).await.says("flow-bench 0.1.0 graded by other rules").says("regrade");
    assert_eq!(cluster.world.json("out/batch.json")["prices"]["models"]["claude-sonnet-5-5"]["input"], 1.5);

    cluster.world = cluster.world.configure(json!({ "prices": { "claude-sonnet-5-5": price } }));
    cluster.matrix(4).exits(2).await.says("the price of claude-sonnet-5-5: input was 1.5, and is 9");
}

#[tokio::test]
async fn what_a_killed_coordinator_left_in_redis_is_not_bought_locally_and_its_spend_is_not_forgotten() {
    let mut cluster = Cluster::new().await;
    cluster.world = cluster.world.with_variable("ANTHROPIC_API_KEY", crate::support::KEY);
    let (_worker, coordinator) = (cluster.worker("a", 1), cluster.matrix(1));
    eventually(async || cluster.world.path("out/journal/bare-r1.spend.jsonl").exists()).await;
    coordinator.stop(rustix::process::Signal::TERM).await.exits(130);
    fs::remove_file(cluster.world.path("out/spend.jsonl")).unwrap();
    let locally = cluster.world.run("matrix --out out").await;
    locally.exits(2).says("could be bought twice").says("spend.jsonl lacked 1 request");

    cluster.books.let_all_finish();
    cluster.matrix(1).exits(0).await;
    cluster.is_complete_and_paid_once(1).await;
}

#[tokio::test]
async fn runs_that_had_other_requirements_refuse_a_resume_before_any_spend() {
    let (cluster, _worker) = two_runs_done().await;
    let results = cluster.world.read("out/results.jsonl");
    cluster.world.write("out/results.jsonl", &results.replace(r#""id":"R1""#, r#""id":"flaky""#));
    cluster.matrix(3).exits(1).await.says("other requirements than the reference gives now: R1, flaky");
    assert_eq!(cluster.books.starts().len(), 2);
}
