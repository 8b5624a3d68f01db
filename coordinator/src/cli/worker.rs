//! `worker`.

use std::sync::Arc;

use async_trait::async_trait;
use flow_bench_base::bundle::Bundle;
use flow_bench_protocol::job::{Job, JobReport};
use flow_bench_wire::Provider;
use flow_bench_worker::{Executor, Link, Login, Worker, serve};

use super::args::WorkerArgs;
use crate::engine::{Signals, pool};
use crate::failure::Result;

pub async fn run(args: WorkerArgs) -> Result<()> {
    let credentials = pool::credentials(Login::Ignore)?;
    let backend = pool::backend(args.sandbox.into(), None).await?;
    let queue = pool::redis(&args.redis).await?;
    let signals = Signals::listen()?;

    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let name = format!("{host}-{}", &uuid::Uuid::new_v4().simple().to_string()[..6]);
    let mut accounts: Vec<String> =
        Provider::ALL.into_iter().filter_map(|provider| credentials.describe(provider).ok()).collect();
    accounts.dedup();
    let accounts =
        if accounts.is_empty() { "none, so it can only rehearse".into() } else { accounts.join("; ") };
    let (redis, sandbox) = (flow_bench_queue::redact(&args.redis), backend.describe());
    tracing::info!(
        worker = name,
        slots = args.slots,
        "serving {redis} with {sandbox}; credential: {accounts}"
    );

    let info = pool::worker_info(name, args.slots, &*backend);
    let worker = Arc::new(Logged(Worker::new(backend, credentials, crate::cache::for_worker())));
    serve(Arc::new(queue), worker.clone(), info, signals.any).await;
    worker.0.settle().await;
    tracing::info!("drained");
    Ok(())
}

/// A worker on its own has no coordinator beside it to say what it does.
struct Logged(Worker);

#[async_trait]
impl Executor for Logged {
    async fn execute(&self, job: Job, link: &Link, artefacts: &mut Bundle) -> JobReport {
        tracing::info!("started");
        let report = self.0.execute(job, link, artefacts).await;
        match &report {
            JobReport::Ran(run) => tracing::info!("ended: {}", run.score.outcome),
            JobReport::Failed { reason, .. } => tracing::warn!("not done: {reason}"),
            JobReport::Prepared(..) | JobReport::Graded(_) | JobReport::Solved(_) => tracing::info!("ended"),
        }
        report
    }

    async fn sweep(&self) {
        self.0.sweep().await;
    }
}
