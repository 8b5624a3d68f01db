//! The queue, and who is behind it: a worker in this process, or those that serve a Redis.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use flow_bench_protocol::PRODUCT_VERSION;
use flow_bench_queue::{MemoryQueue, Queue, RedisQueue, Timing, WorkerInfo};
use flow_bench_worker::{Backend, Credentials, Login, SandboxSettings, Worker, serve};
use tokio_util::sync::CancellationToken;

use crate::cache;
use crate::cli::{Sandbox, WorkArgs};
use crate::failure::{Failure, Result};
use crate::suite::Suite;

const DEFAULT_PARALLEL: u32 = 2;
/// Jobs kept in a shared queue at once: more than any cluster has slots, and few enough to take little memory.
const QUEUED_JOBS: usize = 1024;
/// How soon an idle process notices a signal.
const POLL: Duration = Duration::from_millis(400);
/// Keeps the password out of command lines, which every user of a machine can read.
const PASSWORD_VARIABLE: &str = "FLOW_BENCH_REDIS_PASSWORD";
pub const SHARED_LOGIN: &str =
    "workers cannot share the login in ~/.claude: each renewal would log the others out";
pub const LONG_LIVED_TOKEN: &str =
    "give each worker ANTHROPIC_API_KEY, or CLAUDE_CODE_OAUTH_TOKEN from `claude setup-token`";

pub struct Workforce {
    pub queue: Arc<dyn Queue>,
    /// The most jobs that may be out at once.
    pub window: usize,
    /// `None` when the workers are elsewhere, and outlive this process.
    pub local_sandbox: Option<&'static str>,
    local_worker: Option<Arc<Worker>>,
}

impl Workforce {
    pub async fn hire(args: &WorkArgs, suite: &Suite, credentials: Credentials) -> Result<Self> {
        if let Some(url) = &args.redis {
            let window = args.parallel.map_or(QUEUED_JOBS, |parallel| parallel as usize);
            return Ok(Self {
                queue: Arc::new(redis(url).await?),
                window,
                local_sandbox: None,
                local_worker: None,
            });
        }
        let backend = backend(args.sandbox, Some(suite.location.folder.clone())).await?;
        // A local worker cannot die alone, and a suspended laptop must not lose its leases.
        let queue: Arc<dyn Queue> = Arc::new(MemoryQueue::new(Timing {
            lease: Duration::from_secs(365 * 86_400),
            ..Timing::default()
        }));
        let slots = args.parallel.unwrap_or(DEFAULT_PARALLEL);
        let (sandbox, info) = (backend.name(), worker_info("local".into(), slots, &*backend));
        let worker = Arc::new(Worker::new(backend, credentials));
        tokio::spawn(serve(queue.clone(), worker.clone(), info, CancellationToken::new()));
        Ok(Self { queue, window: slots as usize, local_sandbox: Some(sandbox), local_worker: Some(worker) })
    }

    /// Waits until this process's own sandboxes are gone.
    pub async fn dismiss(&self) {
        if let Some(worker) = &self.local_worker {
            worker.settle().await;
        }
    }
}

pub async fn redis(url: &str) -> Result<RedisQueue> {
    let password = std::env::var(PASSWORD_VARIABLE).unwrap_or_default();
    RedisQueue::connect(&with_password(url, &password), Timing { poll: POLL, ..Timing::default() })
        .await
        .map_err(Failure::input)
}

/// A password in the URL itself wins.
fn with_password(url: &str, password: &str) -> String {
    match url.split_once("://") {
        Some((scheme, rest)) if !password.is_empty() && !rest.contains('@') => {
            let encoded: String = password.bytes().map(|byte| format!("%{byte:02X}")).collect();
            format!("{scheme}://:{encoded}@{rest}")
        }
        _ => url.into(),
    }
}

pub async fn backend(sandbox: Sandbox, suite: Option<PathBuf>) -> Result<Arc<dyn Backend>> {
    // The binary holds the bundled suites, hidden tests and all.
    let conceal = suite.into_iter().chain(std::env::current_exe()).collect();
    let settings = SandboxSettings { choice: sandbox.into(), cache: cache::root(), conceal };
    flow_bench_worker::connect(&settings).await.map_err(Failure::input)
}

pub fn credentials(claude_login: bool) -> Result<Credentials> {
    let login = if claude_login { Login::Use } else { Login::Ignore };
    Credentials::find(|name| std::env::var(name).ok(), login).map_err(Failure::input)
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
