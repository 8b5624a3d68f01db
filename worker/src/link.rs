//! A job's line to the queue. It rides out an outage: nothing that it is given to send is dropped.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use flow_bench_base::bundle::Bundle;
use flow_bench_base::digest::Digest;
use flow_bench_base::text::json_line;
use flow_bench_protocol::job::Progress;
use flow_bench_protocol::stored::judge::Judgement;
use flow_bench_protocol::stored::ledger::LedgerLine;
use flow_bench_protocol::stored::usage::Usd;
use flow_bench_queue::{Lease, LeaseState, Queue};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

pub const STOPPED: &str = "the batch was stopped";
pub const OVER_BUDGET: &str = "the batch reached its budget";

const RETRY: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub struct Link {
    queue: Arc<dyn Queue>,
    lease: Arc<Lease>,
    outbox: mpsc::UnboundedSender<Outgoing>,
    stop: CancellationToken,
}

enum Outgoing {
    Report(Progress, Usd),
    /// Answered once all before it is sent.
    Flush(oneshot::Sender<()>),
}

impl Link {
    pub(crate) fn new(queue: Arc<dyn Queue>, lease: Lease) -> Self {
        let (outbox, outgoing) = mpsc::unbounded_channel();
        let lease = Arc::new(lease);
        tokio::spawn(send_in_order(queue.clone(), lease.clone(), outgoing).in_current_span());
        Self { queue, lease, outbox, stop: CancellationToken::new() }
    }

    pub fn doing(&self, what: &str) {
        let _ = self.outbox.send(Outgoing::Report(Progress::Doing(what.into()), Usd::ZERO));
    }

    pub fn spent(&self, line: LedgerLine, charge: Usd) {
        let _ = self.outbox.send(Outgoing::Report(Progress::Request(Box::new(line)), charge));
    }

    /// Hands the coordinator an entry for the run's journal.
    pub fn journal(&self, entry: serde_json::Value) {
        let _ = self.outbox.send(Outgoing::Report(Progress::Journal(entry), Usd::ZERO));
    }

    pub fn batch(&self) -> &str {
        &self.lease.batch
    }

    pub fn judged(&self, judgement: Judgement) {
        let _ = self.outbox.send(Outgoing::Report(Progress::Judged(judgement), Usd::ZERO));
    }

    /// Whether another worker had this job before, and stopped answering.
    pub fn is_takeover(&self) -> bool {
        self.lease.is_takeover
    }

    /// Whether the job may go on, with all of its spend counted. Waits while the queue is away.
    pub async fn lease_state(&self) -> LeaseState {
        self.flush().await;
        let lease_state = persist(|| self.queue.heartbeat(&self.lease)).await.unwrap_or(LeaseState::Lost);
        if matches!(lease_state, LeaseState::Cancelled | LeaseState::Lost) {
            self.stop.cancel();
        }
        lease_state
    }

    /// Asks the queue whether the job is cancelled or has passed to another worker.
    pub(crate) async fn is_stopped(&self) -> bool {
        self.lease_state().await;
        self.stop.is_cancelled()
    }

    /// Completes when the job is cancelled or has passed to another worker.
    pub async fn stopped(&self) {
        self.stop.cancelled().await;
    }

    pub async fn blob(&self, digest: &Digest) -> Result<Bytes> {
        persist(|| self.queue.blob(&self.lease.batch, digest))
            .await
            .context("could not fetch one of the job's inputs")
    }

    pub(crate) async fn bundle(&self, digest: &Digest) -> Result<Bundle> {
        Ok(Bundle::decode(self.blob(digest).await?)?)
    }

    /// False when the job has passed to another worker.
    pub(crate) async fn commit(&self, result: Bytes) -> flow_bench_queue::Result<bool> {
        self.flush().await;
        persist(|| self.queue.commit(&self.lease, result.clone())).await
    }

    async fn flush(&self) {
        let (done, flushed) = oneshot::channel();
        let _ = self.outbox.send(Outgoing::Flush(done));
        let _ = flushed.await;
    }
}

#[cfg(test)]
impl Link {
    /// Of a job in a batch with this budget.
    pub(crate) async fn in_memory(limit: Option<Usd>) -> Self {
        let queue = Arc::new(flow_bench_queue::MemoryQueue::new(Default::default()));
        queue.open("batch", flow_bench_queue::Budget { limit, spent: Usd::ZERO }).await.unwrap();
        queue.enqueue("batch", "job", Bytes::new()).await.unwrap();
        let lease = queue.claim("worker").await.unwrap().unwrap();
        Self::new(queue, lease)
    }
}

async fn send_in_order(
    queue: Arc<dyn Queue>,
    lease: Arc<Lease>,
    mut outgoing: mpsc::UnboundedReceiver<Outgoing>,
) {
    let mut seq = 0;
    while let Some(next) = outgoing.recv().await {
        match next {
            Outgoing::Report(progress, cost) => {
                seq += 1;
                let progress = Bytes::from(json_line(&progress));
                if let Err(error) = persist(|| queue.report(&lease, seq, progress.clone(), cost)).await {
                    tracing::error!("the queue did not take a report: {error}");
                }
            }
            Outgoing::Flush(done) => drop(done.send(())),
        }
    }
}

/// Repeats a call for as long as repeating may help.
async fn persist<T, F: Future<Output = flow_bench_queue::Result<T>>>(
    call: impl Fn() -> F,
) -> flow_bench_queue::Result<T> {
    let mut warned = false;
    loop {
        match call().await {
            Ok(answer) => return Ok(answer),
            Err(error) if error.is_lasting() => return Err(error),
            Err(error) if !warned => {
                tracing::warn!("waiting for the queue: {error}");
                warned = true;
            }
            Err(_) => {}
        }
        tokio::time::sleep(RETRY).await;
    }
}
