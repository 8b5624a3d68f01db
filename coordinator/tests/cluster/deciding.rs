//! `plan`, and a batch that stops once its answer is settled.

use flow_bench_protocol::job::Run;
use serde_json::{Value, json};

use crate::rig::*;

const TASKS: usize = 36;

/// Tasks cost from $0.10 to $0.45. `dear` costs about three times the rule's limit, give or take a fifth.
fn cost(run: &Run) -> f64 {
    let task: u32 = run.task.parse().unwrap();
    let bare = 0.10 + 0.01 * f64::from(task);
    let is_dear = run.config.steps[0].text.contains("lavishly");
    if is_dear { bare * 4.5 * (0.8 + 0.1 * f64::from(task % 5)) } else { bare }
}

async fn bare_against_dear() -> (Cluster, IdleWorker) {
    let mut cluster = Cluster::new().await;
    let world = &cluster.world;
    for task in 0..TASKS {
        world.write(&format!("suite/tasks/t{task}.md"), &task.to_string());
        world.write(&format!("suite/hidden/test_t{task}.test.mjs"), "");
        world.write(&format!("suite/reference/t{task}.patch"), "work");
    }
    std::fs::remove_file(world.path("suite/tasks/T.md")).unwrap();
    cluster.world = cluster.world.configure(json!({
        "caps": { "usd": 2 },
        "worth": { "max_cost": 1.5, "min_gain": -10 },
        "configs": { "dear": { "steps": ["{task} lavishly"] } },
    }));
    cluster.books.let_all_finish();
    let mut idle = cluster.idle("a", 8);
    idle.usd = cost;
    let worker = idle.start();
    (cluster, worker)
}

#[tokio::test]
async fn a_config_at_three_times_the_limit_is_stopped_early_and_stays_stopped() {
    let (cluster, _worker) = bare_against_dear().await;
    let matrix = "matrix --suite suite --out out --until-decided";
    cluster.spawn(matrix).exits(0).await.says("Plan: 72 runs").says("saved");
    let made = cluster.books.starts().len();
    assert!((2..=2 * TASKS * 2 / 5).contains(&made), "{made} runs");
    let worth = |batch: &str| {
        cluster.world.json(&format!("{batch}/results.json"))["comparisons"]["dear"]["worth"].take()
    };
    assert_eq!(worth("out"), "no");
    assert_eq!(cluster.world.json("out/batch.json")["worth"]["max_cost"], 1.5);

    cluster.spawn(&format!("{matrix} --repeat 2")).exits(2).await;
    cluster.spawn(matrix).exits(0).await.says("already done");
    cluster.world.run("plan --out out --until-decided").await.exits(0).says("Plan: 0 runs");
    cluster.spawn("regrade out --out again").exits(0).await;
    assert_eq!((worth("again"), cluster.books.starts().len()), (json!("no"), made));
}

#[tokio::test]
async fn plan_needs_no_credential_writes_nothing_and_learns_from_a_pilot() {
    let (cluster, _worker) = bare_against_dear().await;
    let world = &cluster.world;
    world.run("plan --suite suite --out out").await.exits(0).says("Plan: 72 runs").says("at most $144.00");
    assert!(!world.path("out").exists() && !world.path("results").exists());

    cluster.spawn("matrix --suite suite --out pilot --config bare").exits(0).await;
    let ran = world.run("plan --suite suite --config bare --repeat 2 --like pilot --budget-usd 5").await;
    // Twice 36 runs at a mean of $0.275.
    ran.exits(0).says("about $20 ").says("will probably not last");
    let ran = world.run("plan --suite suite --out pilot --json").await;
    let plan: Value = serde_json::from_str(&ran.exits(0).stdout).unwrap();
    assert_eq!((plan["runs"].as_array().unwrap().len(), &plan["ceiling_usd"]), (TASKS, &json!(72.0)));
    assert_eq!(cluster.books.starts().len(), TASKS);
}

#[tokio::test]
async fn more_runs_of_configs_that_were_judged_are_one_more_look_and_a_report_is_none() {
    let (cluster, _worker) = bare_against_dear().await;
    let world = &cluster.world;
    let earlier_looks = || world.json("out/results.json")["comparisons"]["dear"]["earlier_looks"].take();
    let matrix = "matrix --suite suite --out out --task t0,t1";
    cluster.spawn(&format!("{matrix} --config bare")).exits(0).await;
    let first = cluster.spawn(matrix).exits(0).await;
    assert_eq!(earlier_looks(), 0);
    let batch = world.read("out/batch.json");
    world.run("report out --max-cost 2").await.exits(0);
    world.run("plan --out out --repeat 2").await.exits(0);
    assert_eq!(world.read("out/batch.json"), batch);

    let advised = first.stdout.lines().find_map(|line| line.strip_prefix("  flow-bench ")).unwrap();
    cluster.spawn(advised).exits(0).await.says("Stay with bare");
    assert_eq!(earlier_looks(), 1);
    cluster.spawn("matrix --lock out --out out").exits(0).await.says("already done");
    assert_eq!(earlier_looks(), 1);
}

#[tokio::test]
async fn until_decided_needs_a_rule() {
    let cluster = Cluster::new().await;
    cluster.spawn("matrix --suite suite --out out --until-decided").exits(2).await.says("worth");
}
