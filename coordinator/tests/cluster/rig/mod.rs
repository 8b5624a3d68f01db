//! A Redis, a tiny suite, and the processes and idle workers that meet there.

mod idle;
mod idle_worker;
mod process;
mod server;

use std::sync::Arc;
use std::time::Duration;

pub use idle::{Books, CENTS_PER_RUN, Idle};
pub use idle_worker::IdleWorker;
#[allow(unused_imports, reason = "only the benchmarks ask")]
pub use process::{Process, peak_megabytes};
use serde_json::Value;
pub use server::{PASSWORD, Server};

use crate::support::World;

/// Only a hang takes this long.
const PATIENCE: Duration = Duration::from_secs(600);

pub struct Cluster {
    pub world: World,
    pub redis: Server,
    pub books: Arc<Books>,
}

impl Cluster {
    /// The cluster's idle workers hold every run between its two requests, until [`Books::let_finish`].
    pub async fn new() -> Self {
        let world = World::new();
        let cache = world.path("cache");
        Self::of(world.with_variable("FLOW_BENCH_CACHE", cache.to_str().unwrap())).await
    }

    pub async fn of(world: World) -> Self {
        let world = world.with_variable("FLOW_BENCH_REDIS_PASSWORD", PASSWORD);
        Self { world, redis: Server::start().await, books: Arc::default() }
    }

    pub fn spawn(&self, line: &str) -> Process {
        Process::watch(self.world.spawn(&format!("{line} --redis {}", self.redis.url())))
    }

    /// A coordinator for `runs` runs, into `out/`.
    pub fn matrix(&self, runs: usize) -> Process {
        self.spawn(&format!("matrix --suite suite --out out --repeat {runs}"))
    }

    pub fn worker(&self, name: &str, slots: u32) -> IdleWorker {
        self.idle(name, slots).start()
    }

    pub fn idle(&self, name: &str, slots: u32) -> Idle {
        Idle::new(self.redis.url_with_password(), self.books.clone(), name, slots)
    }

    pub async fn status(&self) -> Value {
        serde_json::from_str(&self.spawn("status --json").exits(0).await.stdout).unwrap()
    }

    /// The whole lines of `out/results.jsonl` so far.
    pub fn results(&self) -> Vec<Value> {
        let log = std::fs::read_to_string(self.world.path("out/results.jsonl")).unwrap_or_default();
        log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    pub fn count(&self, outcome: &str) -> usize {
        self.results().iter().filter(|result| result["outcome"] == outcome).count()
    }

    /// What `out/spend.jsonl` has, at a cent a request.
    pub fn cents_on_record(&self) -> usize {
        self.world.lines("out/spend.jsonl").len()
    }

    pub async fn has_started(&self, runs: usize) {
        eventually(async || self.books.starts().len() >= runs).await;
    }

    /// Each run has exactly one completed result, and Redis has nothing of any batch.
    pub async fn is_complete(&self, runs: usize) {
        let completed = self.results().into_iter().filter(|result| result["outcome"] == "completed");
        let mut names: Vec<String> =
            completed.map(|result| result["name"].as_str().unwrap().into()).collect();
        let mut expected: Vec<String> = (1..=runs).map(|rep| format!("bare-r{rep}")).collect();
        names.sort();
        expected.sort();
        assert_eq!(names, expected);
        assert!(names.iter().all(|name| self.world.path(&format!("out/runs/{name}/score.json")).exists()));
        self.has_no_batch().await;
    }

    /// As [`Self::is_complete`], and no run was begun twice.
    pub async fn is_complete_and_paid_once(&self, runs: usize) {
        self.is_complete(runs).await;
        assert_eq!(self.books.starts().len(), runs);
        assert_eq!(
            (self.books.cents(), self.cents_on_record()),
            (CENTS_PER_RUN * runs, CENTS_PER_RUN * runs)
        );
    }

    pub async fn has_no_batch(&self) {
        let mut keys = self.redis.keys().await;
        keys.retain(|key| key != "flow-bench:workers");
        assert_eq!(keys, [""; 0]);
    }

    /// How many results wait in Redis.
    pub async fn results_in_redis(&self) -> usize {
        let fields: Vec<String> = self.redis.ask(&["HKEYS", &self.contents_key()]).await;
        fields.iter().filter(|field| field.starts_with("result:") && field.ends_with(":0")).count()
    }

    pub fn contents_key(&self) -> String {
        format!("flow-bench:contents:{}", self.world.json("out/batch.json")["id"].as_str().unwrap())
    }
}

pub async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(25)).await;
        }
    };
    tokio::time::timeout(PATIENCE, wait).await.expect("it never happened");
}
