//! Workers, Redis and the coordinator are killed in an order that a seed decides.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use flow_bench_queue::Timing;
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rustix::process::Signal;

use crate::rig::*;

const RUNS: usize = 240;
const WORKERS: usize = 4;
const SLOTS: usize = 4;
const FAULTS_OF_EACH_KIND: usize = 8;
/// Few enough that runs are left when the last fault strikes.
const RUNS_PER_FAULT: usize = 8;

#[derive(Clone, Copy)]
enum Victim {
    Worker,
    Redis,
    Coordinator,
}

#[tokio::test]
async fn every_run_has_exactly_one_result_whatever_is_killed() {
    let seed = std::env::var("FLOW_BENCH_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    println!("FLOW_BENCH_TEST_SEED={seed}");
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut victims = [Victim::Worker, Victim::Redis, Victim::Coordinator].repeat(FAULTS_OF_EACH_KIND);
    victims.shuffle(&mut random);

    let mut cluster = Cluster::new().await;
    let mut names = (1..).map(|number| format!("worker-{number}"));
    let mut hire = |cluster: &Cluster| {
        let name = names.next().unwrap();
        let mut idle = cluster.idle(&name, SLOTS as u32);
        idle.timing = Timing { lease: Duration::from_secs(6), deliveries: u32::MAX, ..idle.timing };
        idle.carries_on = true;
        (name, idle.start())
    };
    let mut workers: Vec<_> = (0..WORKERS).map(|_| hire(&cluster)).collect();
    let mut killed = HashSet::new();
    let mut coordinator = cluster.matrix(RUNS);
    for victim in victims {
        // A coordinator that starts while Redis is down gives up, as it should.
        coordinator.has_said("Checking the suite").await;
        let started = cluster.books.starts().len();
        cluster.books.let_finish(RUNS_PER_FAULT);
        eventually(async || cluster.books.starts().len() > started || started >= RUNS).await;
        tokio::time::sleep(Duration::from_millis(random.random_range(0..30))).await;
        match victim {
            Victim::Worker => {
                let (name, worker) = workers.swap_remove(random.random_range(0..WORKERS));
                worker.kill().await;
                killed.insert(name);
                workers.push(hire(&cluster));
            }
            Victim::Redis => {
                cluster.redis.kill().await;
                tokio::time::sleep(Duration::from_millis(random.random_range(0..400))).await;
                cluster.redis.run().await;
            }
            Victim::Coordinator => {
                coordinator.stop(Signal::KILL).await;
                coordinator = cluster.matrix(RUNS);
            }
        }
    }
    cluster.books.let_all_finish();
    coordinator.exits(0).await;

    cluster.is_complete(RUNS).await;
    assert_eq!(cluster.results().len(), RUNS);
    let starts = cluster.books.starts();
    assert!(starts.len() > RUNS, "no kill struck a run");
    let mut last_worker = HashMap::new();
    for start in &starts {
        assert!(start.has_oracle, "{start:?}");
        let before = last_worker.insert(start.run.as_str(), start.worker.as_str());
        assert!(before.is_none_or(|worker| killed.contains(worker)), "{start:?} repeats a live worker's run");
    }
    for result in cluster.results() {
        assert_eq!(result["worker"], last_worker[result["name"].as_str().unwrap()]);
    }
    // A break costs no more than the requests that were in flight: one for each slot of a killed worker.
    assert_eq!(cluster.books.bought_again(), []);
    assert!(cluster.books.cents() <= CENTS_PER_RUN * RUNS + SLOTS * killed.len());
    // Only a killed worker can take a request's report with it.
    assert!((CENTS_PER_RUN * RUNS..=cluster.books.cents()).contains(&cluster.cents_on_record()));

    for (_, worker) in workers {
        worker.drain().await;
    }
    eventually(async || cluster.redis.keys().await.is_empty()).await;
}
