//! The queue between a coordinator and its workers.
//!
//! Internal to flow-bench: the Rust API may change in any release.
//!
//! Payloads are opaque here. A job is leased to one worker at a time, a lease lasts while heartbeats
//! arrive, and only the current lease can commit, so a job has one result however often it is delivered.
//! Every write may be repeated. Events are delivered until they are acknowledged.

mod content;
mod memory;
mod streams;

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use flow_bench_base::digest::Digest;
use flow_bench_protocol::stored::usage::Usd;
use serde::{Deserialize, Serialize};

pub use content::{MAX_BLOB_BYTES, MAX_RESULT_BYTES};
pub use memory::MemoryQueue;
pub use streams::{BatchOverview, LeasedJob, Notice, Overview, RedisQueue, redact};

/// The most events that one call of [`Queue::events`] returns.
pub const MAX_EVENTS: usize = 512;

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct QueueError {
    message: String,
    is_lasting: bool,
}

impl QueueError {
    /// Content is missing, damaged or too large, so repeating the call cannot help.
    pub fn is_lasting(&self) -> bool {
        self.is_lasting
    }

    fn passing(message: String) -> Self {
        Self { message, is_lasting: false }
    }

    fn lasting(message: String) -> Self {
        Self { message, is_lasting: true }
    }

    fn not_open(batch: &str) -> Self {
        Self::passing(format!("the queue has no batch {batch}"))
    }

    fn no_blob(digest: &Digest) -> Self {
        Self::lasting(format!("the queue has no input {digest}"))
    }

    fn no_result(event: &Event) -> Self {
        Self::lasting(format!("the queue has no result of {}", event.job))
    }
}

pub type Result<T> = std::result::Result<T, QueueError>;

/// Every process that shares a queue needs the same `lease` and `deliveries`.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// A lease without a heartbeat for this long passes to the next worker that asks.
    pub lease: Duration,
    /// How long `claim` and `events` wait when there is nothing to return.
    pub poll: Duration,
    /// A job whose lease has run out this many times is dead.
    pub deliveries: u32,
}

impl Default for Timing {
    fn default() -> Self {
        Self { lease: Duration::from_secs(15), poll: Duration::from_secs(1), deliveries: 3 }
    }
}

/// Opening a batch again replaces it and lifts a cancellation.
#[derive(Clone, Copy, Debug, Default)]
pub struct Budget {
    pub limit: Option<Usd>,
    /// What the batch folder has on record. The queue keeps the larger of this and its own count.
    pub spent: Usd,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lease {
    pub batch: String,
    pub job: String,
    pub worker: String,
    /// Unique to this delivery.
    pub token: String,
    pub payload: Bytes,
    /// An earlier lease of the job ran out.
    pub is_takeover: bool,
}

/// Whether a worker may go on with a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LeaseState {
    Held,
    /// The batch has spent its budget: make no further request.
    OverBudget,
    /// Stop, and commit what there is.
    Cancelled,
    /// Another worker has the job, or it is settled. Stop: a commit would be refused.
    Lost,
}

impl LeaseState {
    fn of_holder(budget: Budget, cancelled: bool) -> Self {
        if cancelled {
            Self::Cancelled
        } else if budget.limit.is_some_and(|limit| budget.spent >= limit) {
            Self::OverBudget
        } else {
            Self::Held
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// For [`Queue::acknowledge`].
    pub id: String,
    pub job: String,
    pub worker: String,
    pub token: String,
    pub kind: EventKind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EventKind {
    Progress(Bytes),
    /// Fetch it with [`Queue::result`].
    Committed,
    /// The job will not be delivered again.
    Dead {
        reason: String,
    },
}

impl EventKind {
    fn dead(deliveries: u32, last_worker: &str) -> Self {
        let times = if deliveries == 1 { "once".into() } else { format!("{deliveries} times") };
        Self::Dead { reason: format!("its worker stopped answering {times}; the last was {last_worker}") }
    }
}

/// What a worker says about itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkerInfo {
    pub name: String,
    pub version: String,
    pub slots: u32,
    pub sandbox: String,
    /// The worker is finishing its jobs and takes no more.
    pub draining: bool,
}

#[async_trait]
pub trait Queue: Send + Sync {
    // The coordinator's side.

    async fn open(&self, batch: &str, budget: Budget) -> Result<()>;

    /// False when the queue has lost the batch, which must then be opened and filled again.
    async fn is_open(&self, batch: &str) -> Result<bool>;

    /// Refuses content that has another digest or exceeds [`MAX_BLOB_BYTES`]. A blob is stored once.
    async fn put_blob(&self, batch: &str, digest: &Digest, content: Bytes) -> Result<()>;

    /// Does nothing if the batch already has this job, waiting, leased or with an unacknowledged end.
    async fn enqueue(&self, batch: &str, job: &str, payload: Bytes) -> Result<()>;

    /// The oldest events that are not yet acknowledged, in order and at most [`MAX_EVENTS`]. A job
    /// whose last lease has run out dies here, so that its end needs no worker.
    async fn events(&self, batch: &str) -> Result<Vec<Event>>;

    async fn result(&self, batch: &str, event: &Event) -> Result<Bytes>;

    /// Forgets events, and the jobs and results that they end. Call it once they are on disk.
    async fn acknowledge(&self, batch: &str, events: &[Event]) -> Result<()>;

    /// Drops the jobs that no live lease holds, and lets the others run. Returns the jobs that are still
    /// to end with an event; call it again to drop those whose worker has died.
    async fn withdraw(&self, batch: &str) -> Result<Vec<String>>;

    /// Like [`Queue::withdraw`], and also tells the holders of the other jobs to stop.
    async fn cancel(&self, batch: &str) -> Result<Vec<String>>;

    /// Removes every trace of the batch. Its leases are lost.
    async fn close(&self, batch: &str) -> Result<()>;

    /// Leaves word for whoever looks at the queue from another process.
    async fn post_notice(&self, _batch: &str, _notice: Bytes) -> Result<()> {
        Ok(())
    }

    /// The workers that have announced themselves within a lease's time.
    async fn workers(&self) -> Result<Vec<WorkerInfo>>;

    // The worker's side.

    async fn announce(&self, worker: &WorkerInfo) -> Result<()>;

    async fn retire(&self, worker: &str) -> Result<()>;

    /// The next job of a batch's, in the order enqueued. Await it to the end: a dropped call may have
    /// taken a job, which then waits for its lease to run out. Batches take turns.
    async fn claim(&self, worker: &str) -> Result<Option<Lease>>;

    async fn blob(&self, batch: &str, digest: &Digest) -> Result<Bytes>;

    /// Renews the lease.
    async fn heartbeat(&self, lease: &Lease) -> Result<LeaseState>;

    /// Sends an event and adds `cost` to the batch's spend, once for each `seq` of a lease. The money is
    /// spent whoever holds the job, so a lost lease may report too.
    async fn report(&self, lease: &Lease, seq: u64, progress: Bytes, cost: Usd) -> Result<()>;

    /// False when the lease was lost. Repeating a commit that succeeded succeeds. A result over
    /// [`MAX_RESULT_BYTES`] is an error, and leaves the lease as it was.
    async fn commit(&self, lease: &Lease, result: Bytes) -> Result<bool>;
}

/// Gives rustls its cryptography. Every client that may speak TLS needs this first.
pub fn install_tls_provider() {
    // Installing fails only if a provider is already installed.
    #[allow(deprecated, reason = "ring lacks post-quantum algorithms, but needs no aws-lc build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}
