//! Takes jobs from a queue and commits their results.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use flow_bench_base::bundle::Bundle;
use flow_bench_base::text::json_line;
use flow_bench_protocol::PRODUCT_VERSION;
use flow_bench_protocol::job::{Fault, Job, JobReport, REPORT_FILE};
use flow_bench_protocol::stored::run_files::{LEDGER_FILE, PATCH_FILE};
use flow_bench_queue::{Lease, Queue, WorkerInfo};
use futures::{FutureExt, future};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::link::Link;

/// Well inside a lease, and how soon a job hears that it is cancelled.
const HEARTBEAT: Duration = Duration::from_millis(500);
const ANNOUNCE: Duration = Duration::from_secs(1);
const SWEEP: Duration = Duration::from_secs(5);
/// A slot that refused a job stands back, so that a worker that can do it gets the next delivery. It
/// waits a random part of this, or two workers could keep drawing each other's jobs in step.
const AFTER_REFUSAL: Duration = Duration::from_secs(2);
const ESSENTIAL_FILES: [&str; 2] = [LEDGER_FILE, PATCH_FILE];

#[async_trait]
pub trait Executor: Send + Sync {
    /// Puts the job's files into `artefacts`.
    async fn execute(&self, job: Job, link: &Link, artefacts: &mut Bundle) -> JobReport;

    /// Removes what killed workers left behind.
    async fn sweep(&self) {}
}

/// Serves until `drain` is cancelled and the jobs under way are committed.
pub async fn serve(
    queue: Arc<dyn Queue>,
    executor: Arc<dyn Executor>,
    info: WorkerInfo,
    drain: CancellationToken,
) {
    let slots = (0..info.slots)
        .map(|_| tokio::spawn(slot(queue.clone(), executor.clone(), info.name.clone(), drain.clone())));
    let presence = async {
        let mut was_heard = true;
        loop {
            let heard = queue.announce(&WorkerInfo { draining: drain.is_cancelled(), ..info.clone() }).await;
            match &heard {
                Err(error) if was_heard => tracing::warn!("waiting for the queue: {error}"),
                Ok(()) if !was_heard => tracing::info!("the queue is back"),
                _ => {}
            }
            was_heard = heard.is_ok();
            tokio::time::sleep(ANNOUNCE).await;
        }
    };
    let sweeping = async {
        loop {
            let _ = tokio::time::timeout(SWEEP, executor.sweep()).await;
            tokio::time::sleep(SWEEP).await;
        }
    };
    tokio::select! {
        _ = future::join_all(slots) => {}
        () = presence => {}
        () = sweeping => {}
    }
    let _ = queue.retire(&info.name).await;
}

async fn slot(queue: Arc<dyn Queue>, executor: Arc<dyn Executor>, worker: String, drain: CancellationToken) {
    while !drain.is_cancelled() {
        match queue.claim(&worker).await {
            Ok(Some(lease)) => {
                let job = read_job(&lease.payload);
                let span = tracing::info_span!("job", run = job.as_ref().map_or(&lease.job, |job| &job.name));
                work(&queue, &*executor, lease, job).instrument(span).await;
            }
            Ok(None) => {}
            Err(error) => {
                tracing::debug!("waiting for the queue: {error}");
                tokio::time::sleep(HEARTBEAT).await;
            }
        }
    }
}

async fn work(queue: &Arc<dyn Queue>, executor: &dyn Executor, lease: Lease, job: Result<Job, String>) {
    let link = Link::new(queue.clone(), lease);
    let finish = async {
        let mut artefacts = Bundle::default();
        let report = match job {
            Ok(job) if link.is_takeover() && job.is_paid_for() => {
                JobReport::Failed { reason: "its workers keep dying".into(), fault: Fault::Outdated }
            }
            Ok(job) => AssertUnwindSafe(executor.execute(job, &link, &mut artefacts))
                .catch_unwind()
                .await
                .unwrap_or_else(|_| JobReport::Failed {
                    reason: "the worker hit a bug; see its log".into(),
                    fault: Fault::Infrastructure,
                }),
            Err(reason) => {
                tracing::warn!("refused: {reason}");
                JobReport::Failed { reason, fault: Fault::Refused }
            }
        };
        deliver(&link, &report, artefacts).await;
        matches!(report, JobReport::Failed { fault: Fault::Refused, .. })
    };
    let heartbeats = async {
        loop {
            tokio::time::sleep(HEARTBEAT).await;
            link.lease_state().await;
        }
    };
    let refused = tokio::select! {
        refused = finish => refused,
        () = heartbeats => false,
    };
    if refused {
        tokio::time::sleep(AFTER_REFUSAL.mul_f64(rand::random())).await;
    }
}

/// A run that is too large for the queue loses its transcripts, and keeps its score and its cost.
async fn deliver(link: &Link, report: &JobReport, artefacts: Bundle) {
    let essentials = artefacts.filter(|path| ESSENTIAL_FILES.contains(&path));
    let commit = async |mut files: Bundle| {
        files.add(REPORT_FILE, json_line(report))?;
        let packed = tokio::task::spawn_blocking(move || files.pack()).await?;
        anyhow::Ok(link.commit(packed).await?)
    };
    let mut committed = commit(artefacts).await;
    if let Err(error) = &committed {
        tracing::warn!("sending only the report and {}: {error}", ESSENTIAL_FILES.join(", "));
        committed = commit(essentials).await;
    }
    match committed {
        Ok(true) => {}
        Ok(false) => tracing::warn!("the job is no longer this worker's, so its result is dropped"),
        Err(error) => tracing::error!("the result cannot be sent: {error}"),
    }
}

/// The version is read first, since another version's jobs may have another shape.
fn read_job(payload: &[u8]) -> Result<Job, String> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        flow_bench: String,
    }
    let unreadable = |error| format!("the worker cannot read the job: {error}");
    let theirs = serde_json::from_slice::<Versioned>(payload).map_err(unreadable)?.flow_bench;
    if theirs != PRODUCT_VERSION {
        return Err(format!("the worker is flow-bench {PRODUCT_VERSION}, and the coordinator is {theirs}"));
    }
    serde_json::from_slice(payload).map_err(unreadable)
}
