//! The queue of a local batch: the coordinator and its one worker share a process.

mod batch;

use std::collections::BTreeMap;
use std::time::Instant;

use async_trait::async_trait;
use bytes::Bytes;
use flow_bench_base::digest::Digest;
use flow_bench_protocol::stored::usage::Usd;
use parking_lot::Mutex;
use tokio::sync::watch;

use self::batch::Batch;
use crate::{Budget, Event, Lease, LeaseState, Queue, QueueError, Result, Timing, WorkerInfo, content};

pub struct MemoryQueue {
    timing: Timing,
    state: Mutex<State>,
    changed: watch::Sender<()>,
}

#[derive(Default)]
struct State {
    batches: BTreeMap<String, Batch>,
    workers: BTreeMap<String, (WorkerInfo, Instant)>,
    /// The batch that gave the latest job.
    served: String,
}

impl MemoryQueue {
    pub fn new(timing: Timing) -> Self {
        Self { timing, state: Mutex::default(), changed: watch::Sender::new(()) }
    }

    /// Changes a batch and wakes whoever waits. `None` if there is no such batch.
    fn change<T>(&self, batch: &str, change: impl FnOnce(&mut Batch) -> T) -> Option<T> {
        let outcome = self.state.lock().batches.get_mut(batch).map(change);
        self.changed.send_replace(());
        outcome
    }

    async fn poll<T>(&self, look: impl Fn(&mut State) -> Option<T>) -> Option<T> {
        let mut changes = self.changed.subscribe();
        let found = async {
            loop {
                if let Some(found) = look(&mut self.state.lock()) {
                    return Some(found);
                }
                changes.changed().await.ok()?;
            }
        };
        tokio::time::timeout(self.timing.poll, found).await.ok().flatten()
    }
}

impl State {
    fn claim(&mut self, worker: &str, timing: Timing) -> Option<Lease> {
        let (earlier, later): (Vec<_>, Vec<_>) =
            self.batches.iter_mut().partition(|(id, _)| **id <= self.served);
        let lease =
            later.into_iter().chain(earlier).find_map(|(id, batch)| batch.claim(id, worker, timing))?;
        self.served.clone_from(&lease.batch);
        Some(lease)
    }
}

#[async_trait]
impl Queue for MemoryQueue {
    async fn open(&self, batch: &str, budget: Budget) -> Result<()> {
        self.state.lock().batches.entry(batch.into()).or_default().open(budget);
        self.changed.send_replace(());
        Ok(())
    }

    async fn is_open(&self, batch: &str) -> Result<bool> {
        Ok(self.state.lock().batches.contains_key(batch))
    }

    async fn put_blob(&self, batch: &str, digest: &Digest, content: Bytes) -> Result<()> {
        if self.state.lock().batches.get(batch).is_some_and(|state| state.blobs.contains_key(digest)) {
            return Ok(());
        }
        content::check_blob(digest, &content).await?;
        let put = self.change(batch, |state| drop(state.blobs.insert(digest.clone(), content)));
        put.ok_or_else(|| QueueError::not_open(batch))
    }

    async fn enqueue(&self, batch: &str, job: &str, payload: Bytes) -> Result<()> {
        self.change(batch, |state| state.enqueue(job, payload)).ok_or_else(|| QueueError::not_open(batch))
    }

    async fn events(&self, batch: &str) -> Result<Vec<Event>> {
        let pending = |state: &mut State| {
            Some(state.batches.get_mut(batch)?.events(self.timing)).filter(|events| !events.is_empty())
        };
        Ok(self.poll(pending).await.unwrap_or_default())
    }

    async fn result(&self, batch: &str, event: &Event) -> Result<Bytes> {
        let result =
            self.state.lock().batches.get(batch).and_then(|state| state.results.get(&event.token).cloned());
        result.ok_or_else(|| QueueError::no_result(event))
    }

    async fn acknowledge(&self, batch: &str, events: &[Event]) -> Result<()> {
        self.change(batch, |state| state.acknowledge(events));
        Ok(())
    }

    async fn withdraw(&self, batch: &str) -> Result<Vec<String>> {
        Ok(self.change(batch, |state| state.withdraw(self.timing)).unwrap_or_default())
    }

    async fn cancel(&self, batch: &str) -> Result<Vec<String>> {
        Ok(self.change(batch, |state| state.cancel(self.timing)).unwrap_or_default())
    }

    async fn close(&self, batch: &str) -> Result<()> {
        self.state.lock().batches.remove(batch);
        Ok(())
    }

    async fn workers(&self) -> Result<Vec<WorkerInfo>> {
        let state = self.state.lock();
        let alive = state.workers.values().filter(|(_, seen)| seen.elapsed() <= self.timing.lease);
        Ok(alive.map(|(worker, _)| worker.clone()).collect())
    }

    async fn announce(&self, worker: &WorkerInfo) -> Result<()> {
        self.state.lock().workers.insert(worker.name.clone(), (worker.clone(), Instant::now()));
        Ok(())
    }

    async fn retire(&self, worker: &str) -> Result<()> {
        self.state.lock().workers.remove(worker);
        Ok(())
    }

    async fn claim(&self, worker: &str) -> Result<Option<Lease>> {
        Ok(self.poll(|state| state.claim(worker, self.timing)).await)
    }

    async fn blob(&self, batch: &str, digest: &Digest) -> Result<Bytes> {
        let blob = self.state.lock().batches.get(batch).and_then(|state| state.blobs.get(digest).cloned());
        blob.ok_or_else(|| QueueError::no_blob(digest))
    }

    async fn heartbeat(&self, lease: &Lease) -> Result<LeaseState> {
        Ok(self
            .state
            .lock()
            .batches
            .get_mut(&lease.batch)
            .map_or(LeaseState::Lost, |state| state.heartbeat(lease)))
    }

    async fn report(&self, lease: &Lease, seq: u64, progress: Bytes, cost: Usd) -> Result<()> {
        self.change(&lease.batch, |state| state.report(lease, seq, progress, cost));
        Ok(())
    }

    async fn commit(&self, lease: &Lease, result: Bytes) -> Result<bool> {
        content::check_result(&result)?;
        Ok(self.change(&lease.batch, |state| state.commit(lease, result)).unwrap_or(false))
    }
}
