//! The queue of a local batch: the coordinator and its one worker share a process.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use async_trait::async_trait;
use bytes::Bytes;
use flow_bench_protocol::digest::Digest;
use flow_bench_protocol::usage::Usd;
use tokio::sync::watch;

use crate::{Event, EventKind, Lease, Queue, QueueError, Result, Standing, Terms, Timing, WorkerInfo};

pub struct MemoryQueue {
    timing: Timing,
    state: Mutex<State>,
    changed: watch::Sender<()>,
}

#[derive(Default)]
struct State {
    batches: BTreeMap<String, BatchState>,
    workers: BTreeMap<String, (WorkerInfo, Instant)>,
}

#[derive(Default)]
struct BatchState {
    terms: Terms,
    cancelled: bool,
    blobs: HashMap<Digest, Bytes>,
    jobs: HashMap<String, JobState>,
    waiting: VecDeque<String>,
    events: VecDeque<Event>,
    reported: HashSet<(String, u64)>,
    committed: HashSet<String>,
}

enum JobState {
    Waiting(Bytes),
    Leased { lease: Lease, renewed: Instant, deliveries: u32 },
    Ended(Bytes),
}

impl MemoryQueue {
    pub fn new(timing: Timing) -> Self {
        Self { timing, state: Mutex::default(), changed: watch::Sender::new(()) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes a batch and wakes whoever waits. `None` if there is no such batch.
    fn change<T>(&self, batch: &str, change: impl FnOnce(&mut BatchState) -> T) -> Option<T> {
        let outcome = self.state().batches.get_mut(batch).map(change);
        self.changed.send_replace(());
        outcome
    }

    async fn poll<T>(&self, look: impl Fn(&mut State) -> Option<T>) -> Option<T> {
        let mut changes = self.changed.subscribe();
        let found = async {
            loop {
                if let Some(found) = look(&mut self.state()) {
                    return Some(found);
                }
                changes.changed().await.ok()?;
            }
        };
        tokio::time::timeout(self.timing.poll, found).await.ok().flatten()
    }
}

impl BatchState {
    fn emit(&mut self, lease: &Lease, kind: EventKind) {
        let Lease { job, worker, token, .. } = lease.clone();
        self.events.push_back(Event { id: uuid::Uuid::new_v4().to_string(), job, worker, token, kind });
    }

    fn holds(&self, lease: &Lease) -> bool {
        matches!(self.jobs.get(&lease.job), Some(JobState::Leased { lease: held, .. }) if held.token == lease.token)
    }

    fn claim(&mut self, batch: &str, worker: &str, timing: Timing) -> Option<Lease> {
        let (job, payload, deliveries) = self.abandoned(timing).or_else(|| {
            let job = self.waiting.pop_front()?;
            let JobState::Waiting(payload) = self.jobs.remove(&job)? else { return None };
            Some((job, payload, 0))
        })?;
        let token = uuid::Uuid::new_v4().to_string();
        let lease = Lease { batch: batch.into(), job: job.clone(), worker: worker.into(), token, payload };
        let leased =
            JobState::Leased { lease: lease.clone(), renewed: Instant::now(), deliveries: deliveries + 1 };
        self.jobs.insert(job, leased);
        Some(lease)
    }

    /// A job whose lease ran out and that may be delivered again. Those that may not, die here.
    fn abandoned(&mut self, timing: Timing) -> Option<(String, Bytes, u32)> {
        loop {
            let (lease, deliveries) = self.jobs.values().find_map(|job| match job {
                JobState::Leased { lease, renewed, deliveries } if renewed.elapsed() > timing.lease => {
                    Some((lease.clone(), *deliveries))
                }
                _ => None,
            })?;
            if deliveries < timing.deliveries {
                return Some((lease.job, lease.payload, deliveries));
            }
            let reason =
                format!("its worker stopped answering {deliveries} times; the last was {}", lease.worker);
            self.emit(&lease, EventKind::Dead { reason });
            self.jobs.insert(lease.job, JobState::Ended(Bytes::new()));
        }
    }
}

fn not_open(batch: &str) -> QueueError {
    QueueError(format!("the queue has no batch {batch}"))
}

#[async_trait]
impl Queue for MemoryQueue {
    async fn open(&self, batch: &str, terms: Terms) -> Result<()> {
        let mut state = self.state();
        let batch = state.batches.entry(batch.into()).or_default();
        batch.terms = Terms { spent: terms.spent.max(batch.terms.spent), ..terms };
        batch.cancelled = false;
        Ok(())
    }

    async fn is_open(&self, batch: &str) -> Result<bool> {
        Ok(self.state().batches.contains_key(batch))
    }

    async fn put_blob(&self, batch: &str, digest: &Digest, content: Bytes) -> Result<()> {
        let put = self.change(batch, |state| drop(state.blobs.insert(digest.clone(), content)));
        put.ok_or_else(|| not_open(batch))
    }

    async fn enqueue(&self, batch: &str, job: &str, payload: Bytes) -> Result<()> {
        let enqueued = self.change(batch, |state| {
            if !state.jobs.contains_key(job) {
                state.jobs.insert(job.into(), JobState::Waiting(payload));
                state.waiting.push_back(job.into());
            }
        });
        enqueued.ok_or_else(|| not_open(batch))
    }

    async fn events(&self, batch: &str) -> Result<Vec<Event>> {
        let pending = |state: &mut State| {
            let events = &state.batches.get(batch)?.events;
            (!events.is_empty()).then(|| events.iter().cloned().collect())
        };
        Ok(self.poll(pending).await.unwrap_or_default())
    }

    async fn result(&self, batch: &str, event: &Event) -> Result<Bytes> {
        match self.state().batches.get(batch).and_then(|state| state.jobs.get(&event.job)) {
            Some(JobState::Ended(result)) => Ok(result.clone()),
            _ => Err(QueueError(format!("the queue has no result of {}", event.job))),
        }
    }

    async fn acknowledge(&self, batch: &str, events: &[Event]) -> Result<()> {
        let ids: HashSet<&str> = events.iter().map(|event| event.id.as_str()).collect();
        self.change(batch, |BatchState { events, jobs, .. }| {
            events.retain(|event| {
                let acknowledged = ids.contains(event.id.as_str());
                if acknowledged && !matches!(event.kind, EventKind::Progress(_)) {
                    jobs.remove(&event.job);
                }
                !acknowledged
            });
        });
        Ok(())
    }

    async fn cancel(&self, batch: &str) -> Result<Vec<String>> {
        let left = self.change(batch, |state| {
            state.cancelled = true;
            state.waiting.clear();
            state.jobs.retain(|_, job| match job {
                JobState::Waiting(_) => false,
                JobState::Leased { renewed, .. } => renewed.elapsed() <= self.timing.lease,
                JobState::Ended(_) => true,
            });
            state.jobs.keys().cloned().collect()
        });
        Ok(left.unwrap_or_default())
    }

    async fn close(&self, batch: &str) -> Result<()> {
        self.state().batches.remove(batch);
        Ok(())
    }

    async fn workers(&self) -> Result<Vec<WorkerInfo>> {
        let state = self.state();
        let alive = state.workers.values().filter(|(_, seen)| seen.elapsed() <= self.timing.lease);
        Ok(alive.map(|(worker, _)| worker.clone()).collect())
    }

    async fn announce(&self, worker: &WorkerInfo) -> Result<()> {
        self.state().workers.insert(worker.name.clone(), (worker.clone(), Instant::now()));
        Ok(())
    }

    async fn retire(&self, worker: &str) -> Result<()> {
        self.state().workers.remove(worker);
        Ok(())
    }

    async fn claim(&self, worker: &str) -> Result<Option<Lease>> {
        let claim = |state: &mut State| {
            let mut open = state.batches.iter_mut().filter(|(_, batch)| !batch.cancelled);
            open.find_map(|(id, batch)| batch.claim(id, worker, self.timing))
        };
        Ok(self.poll(claim).await)
    }

    async fn blob(&self, batch: &str, digest: &Digest) -> Result<Bytes> {
        let blob = self.state().batches.get(batch).and_then(|state| state.blobs.get(digest).cloned());
        blob.ok_or_else(|| QueueError(format!("the queue has no input {digest}")))
    }

    async fn heartbeat(&self, lease: &Lease) -> Result<Standing> {
        let mut state = self.state();
        let Some(batch) = state.batches.get_mut(&lease.batch).filter(|batch| batch.holds(lease)) else {
            return Ok(Standing::Lost);
        };
        if let Some(JobState::Leased { renewed, .. }) = batch.jobs.get_mut(&lease.job) {
            *renewed = Instant::now();
        }
        Ok(if batch.cancelled {
            Standing::Cancelled
        } else if batch.terms.budget.is_some_and(|budget| batch.terms.spent >= budget) {
            Standing::OverBudget
        } else {
            Standing::Held
        })
    }

    async fn report(&self, lease: &Lease, seq: u64, progress: Bytes, cost: Usd) -> Result<()> {
        self.change(&lease.batch, |state| {
            if state.reported.insert((lease.token.clone(), seq)) {
                state.terms.spent += cost;
                state.emit(lease, EventKind::Progress(progress));
            }
        });
        Ok(())
    }

    async fn commit(&self, lease: &Lease, result: Bytes) -> Result<bool> {
        let committed = self.change(&lease.batch, |state| {
            if state.holds(lease) {
                state.jobs.insert(lease.job.clone(), JobState::Ended(result));
                state.committed.insert(lease.token.clone());
                state.emit(lease, EventKind::Committed);
            }
            state.committed.contains(&lease.token)
        });
        Ok(committed.unwrap_or(false))
    }
}
