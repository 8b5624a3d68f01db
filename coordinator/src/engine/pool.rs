//! The queue, and who is behind it: a worker in this process, or those that serve a Redis.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use flow_bench_protocol::PRODUCT_VERSION;
use flow_bench_queue::{MemoryQueue, Queue, RedisQueue, Timing, WorkerInfo};
use flow_bench_worker::{
    Backend, Credentials, Login, SHARED_LOGIN_HINT, SHARED_LOGIN_PROBLEM, SandboxChoice, SandboxSettings,
    Worker, serve,
};
use tokio_util::sync::{CancellationToken, DropGuard};
use url::Url;

use crate::cache;
use crate::failure::{Failure, Result};
use crate::plan::Plan;
use crate::suite::Suite;

/// Jobs kept in a shared queue at once: more than any cluster has slots, and few enough to take little memory.
const QUEUED_JOBS: usize = 1024;
/// How soon an idle process notices a signal.
const POLL: Duration = Duration::from_millis(400);
/// A local worker cannot die alone, and a suspended laptop must not lose its leases.
const LOCAL_LEASE: Duration = Duration::from_secs(365 * 86_400);
/// Keeps the password out of command lines, which every user of a machine can read.
const PASSWORD_VARIABLE: &str = "FLOW_BENCH_REDIS_PASSWORD";
const NO_WORKER: &str =
    "no worker is serving this Redis; waiting for one (start it with `flow-bench worker --redis URL`)";

#[derive(Clone)]
pub struct PoolOptions {
    pub sandbox: SandboxChoice,
    pub redis: Option<String>,
    pub parallel: Option<u32>,
}

pub struct WorkerPool {
    pub queue: Arc<dyn Queue>,
    /// The most jobs that may be out at once.
    pub window: usize,
    /// How many of them are taken to be under way.
    pub parallel: usize,
    /// `None` when the workers are elsewhere.
    pub local_sandbox: Option<&'static str>,
    /// The local worker stops when the pool is dropped.
    local_worker: Option<(Arc<Worker>, DropGuard)>,
    warnings: HashSet<String>,
}

impl PoolOptions {
    pub fn parallel(&self, suite: &Suite) -> usize {
        self.parallel.unwrap_or(suite.default_parallel()) as usize
    }
}

impl WorkerPool {
    pub async fn start(options: &PoolOptions, suite: &Suite, credentials: Credentials) -> Result<Self> {
        if let Some(url) = &options.redis {
            return Ok(Self {
                queue: Arc::new(redis(url).await?),
                window: options.parallel.map_or(QUEUED_JOBS, |parallel| parallel as usize),
                parallel: options.parallel(suite),
                local_sandbox: None,
                local_worker: None,
                warnings: HashSet::new(),
            });
        }
        let backend = backend(options.sandbox, Some(suite.location.folder.clone())).await?;
        let queue: Arc<dyn Queue> =
            Arc::new(MemoryQueue::new(Timing { lease: LOCAL_LEASE, ..Timing::default() }));
        let slots = options.parallel(suite);
        let sandbox = backend.name();
        let info = worker_info("local".into(), slots as u32, &*backend);
        let worker = Arc::new(Worker::new(backend, credentials, cache::for_worker()));
        let stop = CancellationToken::new();
        tokio::spawn(serve(queue.clone(), worker.clone(), info, stop.clone()));
        Ok(Self {
            queue,
            window: slots,
            parallel: slots,
            local_sandbox: Some(sandbox),
            local_worker: Some((worker, stop.drop_guard())),
            warnings: HashSet::new(),
        })
    }

    /// A worker elsewhere refuses such a run when it gets one.
    pub fn require_memory(&self, plan: &Plan) -> Result<()> {
        let Some((worker, _)) = &self.local_worker else { return Ok(()) };
        let fits = |id: &String| worker.memory.require(plan.suite.tasks[id].repo.resources);
        plan.tasks
            .iter()
            .try_for_each(fits)
            .map_err(|error| Failure::at(&plan.suite.location.main_file, error))
    }

    /// Whether the queue and its workers outlive this process.
    pub fn is_shared(&self) -> bool {
        self.local_worker.is_none()
    }

    /// The names of the workers that take jobs.
    pub async fn serving(&mut self) -> flow_bench_queue::Result<Vec<String>> {
        let mut names = Vec::new();
        for WorkerInfo { name, version, draining, .. } in self.queue.workers().await? {
            if draining {
                continue;
            }
            if version != PRODUCT_VERSION {
                self.warn_once(format!(
                    "the worker {name} is flow-bench {version}, and this is {PRODUCT_VERSION}"
                ));
            }
            names.push(name);
        }
        if names.is_empty() {
            self.warn_once(NO_WORKER.into());
        } else {
            self.warnings.remove(NO_WORKER);
        }
        Ok(names)
    }

    /// Says nothing of a local worker, whose error says all.
    pub fn warn_once(&mut self, warning: String) {
        if self.is_shared() && self.warnings.insert(warning.clone()) {
            tracing::warn!("{warning}");
        }
    }

    /// Waits until this process's own sandboxes are gone.
    pub async fn wait_for_sandboxes(&self) {
        if let Some((worker, _)) = &self.local_worker {
            worker.settle().await;
        }
    }
}

pub async fn redis(url: &str) -> Result<RedisQueue> {
    let password = std::env::var(PASSWORD_VARIABLE).unwrap_or_default();
    let timing = Timing { poll: POLL, ..Timing::default() };
    RedisQueue::connect(&with_password(url, &password), timing).await.map_err(Failure::input)
}

/// A login in the URL itself wins. What is no URL is left for the queue to explain.
fn with_password(address: &str, password: &str) -> String {
    match Url::parse(address) {
        Ok(mut url) if !password.is_empty() && url.username().is_empty() && url.password().is_none() => {
            // `set_password` encodes all but this.
            let _ = url.set_password(Some(&password.replace('%', "%25")));
            url.into()
        }
        _ => address.into(),
    }
}

pub async fn backend(sandbox: SandboxChoice, suite: Option<PathBuf>) -> Result<Arc<dyn Backend>> {
    // The binary holds the bundled suites, hidden tests and all.
    let conceal = suite.into_iter().chain(std::env::current_exe()).collect();
    // Docker needs no cache, so it is bubblewrap that says when there can be none.
    let cache = cache::folder("").unwrap_or_else(|_| cache::root());
    let settings = SandboxSettings { choice: sandbox, cache, conceal };
    flow_bench_worker::connect(&settings).await.map_err(Failure::input)
}

pub fn credentials(login: Login) -> Result<Credentials> {
    Credentials::find(|name| std::env::var(name).ok(), login).map_err(Failure::input)
}

pub fn refuse_shared_login(login: Login) -> Result<()> {
    match login {
        Login::Ignore => Ok(()),
        Login::Use => Err(Failure::input(SHARED_LOGIN_PROBLEM).hint(SHARED_LOGIN_HINT)),
    }
}

pub fn worker_info(name: String, slots: u32, backend: &dyn Backend) -> WorkerInfo {
    WorkerInfo {
        name,
        version: PRODUCT_VERSION.into(),
        slots,
        sandbox: backend.name().into(),
        draining: false,
    }
}
