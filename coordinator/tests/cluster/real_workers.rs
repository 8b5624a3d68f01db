//! `flow-bench worker`, Docker sandboxes and the real CLI, against a scripted model.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use flow_bench_agents::cli::request::{ModelRequest, Piece};
use flow_bench_protocol::stored::ledger::Thread;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::rig::*;
use crate::support::{KEY, Reply, SOLVE, ScriptedModel, World, bash, sandboxes};

async fn docker(args: &[&str]) -> String {
    let output = tokio::process::Command::new("docker").args(args).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().into()
}

async fn containers_of(run: &str) -> String {
    docker(&["ps", "--all", "--quiet", "--filter", &format!("label=flow-bench.job={run}")]).await
}

async fn holder(cluster: &Cluster) -> Value {
    cluster.status().await["batches"][0]["running"][0]["worker"].clone()
}

/// The model's first answer never comes, and the next comes slowly.
async fn stalling_model(beginnings: Arc<AtomicUsize>) -> ScriptedModel {
    let script = move |request: &ModelRequest| {
        let has_worked = request.pieces.iter().any(|piece| matches!(piece, Piece::Result(_)));
        if has_worked || request.thread != Thread::Main {
            return Reply::say("Done.");
        }
        let is_first = beginnings.fetch_add(1, Ordering::SeqCst) == 0;
        bash(SOLVE).after(Duration::from_secs(if is_first { 3600 } else { 3 }))
    };
    ScriptedModel::start_recording(script).await.unwrap()
}

#[tokio::test]
async fn a_run_outlives_its_worker_redis_and_the_coordinator() {
    // `make test` leaves Docker out, and says so, only where no engine answers.
    let sandbox = sandboxes().pop().unwrap();
    let in_docker = sandbox == "docker";
    let beginnings = Arc::new(AtomicUsize::new(0));
    let model = stalling_model(beginnings.clone()).await;
    // The engine may be shared, so the run's name is unique.
    let config = format!("c{}", uuid::Uuid::new_v4().simple());
    let run = format!("{config}-r1");
    let world = World::new().configure(json!({ "configs": { &config: { "steps": ["{task}"] } } }));
    let mut cluster =
        Cluster::of(world.with_model(&model).with_variable("FLOW_BENCH_LOG_FORMAT", "json")).await;
    let worker_line = format!("worker --slots 1 --sandbox {sandbox}");
    let run_line = format!("run --suite suite --config {config} --out out");

    let (victim, first) = (cluster.spawn(&worker_line), cluster.spawn(&run_line));
    eventually(async || beginnings.load(Ordering::SeqCst) == 1).await;
    let (victims_name, mut heir) = (holder(&cluster).await, cluster.spawn(&worker_line));
    heir.has_said("serving").await;
    if in_docker {
        let containers = containers_of(&run).await;
        assert_eq!(containers.lines().count(), 2, "the agent's and the verifier's");
        for id in containers.lines() {
            let container = docker(&["inspect", id]).await;
            assert!(
                !container.contains(KEY)
                    && !container.contains(PASSWORD)
                    && !container.contains("docker.sock")
            );
            assert_eq!(serde_json::from_str::<Value>(&container).unwrap()[0]["Mounts"], json!([]));
        }
    }

    victim.stop(Signal::KILL).await;
    heir.has_said(&run).await;

    eventually(async || beginnings.load(Ordering::SeqCst) == 2).await;
    heir.signal(Signal::TERM);
    first.stop(Signal::KILL).await;
    cluster.redis.kill().await;
    cluster.redis.run().await;
    let drained = heir.exits(0).await;
    let (last, second) = (cluster.spawn(&worker_line), cluster.spawn(&run_line));
    let resumed = second.exits(0).await;

    let [result] = &cluster.results()[..] else { panic!("{:?}", cluster.results()) };
    assert_eq!(result["score"]["hidden"], json!({ "passed": 2, "total": 2 }));
    assert_ne!(result["worker"], victims_name);
    assert_eq!(beginnings.load(Ordering::SeqCst), 2);
    let answered: u64 = model.served()[1..].iter().map(|served| served.tokens.output).sum();
    let spend = cluster.world.lines("out/spend.jsonl");
    assert_eq!(spend.iter().map(|line| line["output"].as_u64().unwrap()).sum::<u64>(), answered);

    for (log, said, place) in [(&drained, "ended: completed", "/span/run"), (&resumed, "2/2 passed", "/run")]
    {
        let lines: Vec<Value> =
            log.stderr.lines().map(|line| serde_json::from_str(line).expect(line)).collect();
        let line = lines.iter().rfind(|line| line["message"].as_str().unwrap().contains(said)).expect(said);
        assert_eq!(line.pointer(place), Some(&json!(run)), "{line}");
    }

    let mut lock = cluster.world.json("out/batch.json");
    lock["platform"]["versions"]["claude"] = "0.0.1".into();
    cluster.world.write("lock.json", &lock.to_string());
    eventually(async || cluster.status().await["workers"].as_array().unwrap().len() == 1).await;
    cluster.spawn("matrix --lock lock.json --out again").exits(2).await.says("not 0.0.1");

    last.stop(Signal::TERM).await.exits(0);
    eventually(async || cluster.redis.keys().await.is_empty()).await;
    if in_docker {
        eventually(async || containers_of(&run).await.is_empty()).await;
    }
    // Results cross Redis compressed, so they are searched as they were unpacked.
    let journal = cluster.redis.journal();
    assert!(journal.contains("Add `double` and `half`") && !journal.contains(KEY));
    let grep = std::process::Command::new("grep").args(["-rF", KEY]).arg(cluster.world.path("out")).output();
    assert_eq!(grep.unwrap().status.code(), Some(1), "the credential is in the batch's folder");
}
