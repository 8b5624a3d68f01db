//! The jobs, leases and events of one batch.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::time::Instant;

use bytes::Bytes;
use flow_bench_base::digest::Digest;
use flow_bench_protocol::stored::usage::Usd;
use uuid::Uuid;

use crate::{Budget, Event, EventKind, Lease, LeaseState, MAX_EVENTS, Timing};

#[derive(Default)]
pub struct Batch {
    pub blobs: HashMap<Digest, Bytes>,
    /// By the token that committed them.
    pub results: HashMap<String, Bytes>,
    budget: Budget,
    cancelled: bool,
    /// Waiting, leased or with an unacknowledged end.
    jobs: BTreeSet<String>,
    waiting: VecDeque<(String, Bytes)>,
    /// In the order enqueued.
    deliveries: Vec<Delivery>,
    events: VecDeque<Event>,
    reported: HashSet<(String, u64)>,
    committed: HashSet<String>,
}

struct Delivery {
    lease: Lease,
    renewed: Instant,
    number: u32,
}

impl Delivery {
    fn has_run_out(&self, timing: Timing) -> bool {
        self.renewed.elapsed() > timing.lease
    }
}

impl Batch {
    pub fn open(&mut self, budget: Budget) {
        self.budget = Budget { spent: budget.spent.max(self.budget.spent), ..budget };
        self.cancelled = false;
    }

    pub fn enqueue(&mut self, job: &str, payload: Bytes) {
        if self.jobs.insert(job.into()) {
            self.waiting.push_back((job.into(), payload));
        }
    }

    pub fn events(&mut self, timing: Timing) -> Vec<Event> {
        self.bury(timing);
        self.events.iter().take(MAX_EVENTS).cloned().collect()
    }

    pub fn acknowledge(&mut self, events: &[Event]) {
        let ids: HashSet<&str> = events.iter().map(|event| event.id.as_str()).collect();
        self.events.retain(|event| {
            let acknowledged = ids.contains(event.id.as_str());
            if acknowledged && !matches!(event.kind, EventKind::Progress(_)) {
                self.jobs.remove(&event.job);
                self.results.remove(&event.token);
            }
            !acknowledged
        });
    }

    pub fn cancel(&mut self, timing: Timing) -> Vec<String> {
        self.cancelled = true;
        self.withdraw(timing)
    }

    pub fn withdraw(&mut self, timing: Timing) -> Vec<String> {
        let abandoned = self.deliveries.extract_if(.., |delivery| delivery.has_run_out(timing));
        let waiting = self.waiting.drain(..).map(|(job, _)| job);
        for job in abandoned.map(|delivery| delivery.lease.job).chain(waiting) {
            self.jobs.remove(&job);
        }
        self.jobs.iter().cloned().collect()
    }

    pub fn claim(&mut self, batch: &str, worker: &str, timing: Timing) -> Option<Lease> {
        if self.cancelled {
            return None;
        }
        let deliver = |job, payload, number| {
            let token = Uuid::new_v4().to_string();
            let lease = Lease {
                batch: batch.into(),
                job,
                worker: worker.into(),
                token,
                payload,
                is_takeover: number > 1,
            };
            Delivery { lease, renewed: Instant::now(), number }
        };
        self.bury(timing);
        let abandoned = |old: &&mut Delivery| old.number < timing.deliveries && old.has_run_out(timing);
        if let Some(old) = self.deliveries.iter_mut().find(abandoned) {
            *old = deliver(old.lease.job.clone(), old.lease.payload.clone(), old.number + 1);
            return Some(old.lease.clone());
        }
        let (job, payload) = self.waiting.pop_front()?;
        let first = deliver(job, payload, 1);
        let lease = first.lease.clone();
        self.deliveries.push(first);
        Some(lease)
    }

    pub fn heartbeat(&mut self, lease: &Lease) -> LeaseState {
        let Some(held) = self.deliveries.iter_mut().find(|held| held.lease.token == lease.token) else {
            return LeaseState::Lost;
        };
        held.renewed = Instant::now();
        LeaseState::of_holder(self.budget, self.cancelled)
    }

    pub fn report(&mut self, lease: &Lease, seq: u64, progress: Bytes, cost: Usd) {
        if self.reported.insert((lease.token.clone(), seq)) {
            self.budget.spent += cost;
            self.emit(lease, EventKind::Progress(progress));
        }
    }

    pub fn commit(&mut self, lease: &Lease, result: Bytes) -> bool {
        if let Some(held) = self.deliveries.iter().position(|held| held.lease.token == lease.token) {
            self.deliveries.remove(held);
            self.results.insert(lease.token.clone(), result);
            self.committed.insert(lease.token.clone());
            self.emit(lease, EventKind::Committed);
        }
        self.committed.contains(&lease.token)
    }

    /// Ends the jobs whose last lease has run out.
    fn bury(&mut self, timing: Timing) {
        let is_dead = |last: &mut Delivery| last.number >= timing.deliveries && last.has_run_out(timing);
        for Delivery { lease, number, .. } in self.deliveries.extract_if(.., is_dead).collect::<Vec<_>>() {
            self.emit(&lease, EventKind::dead(number, &lease.worker));
        }
    }

    fn emit(&mut self, lease: &Lease, kind: EventKind) {
        let Lease { job, worker, token, .. } = lease.clone();
        self.events.push_back(Event { id: Uuid::new_v4().to_string(), job, worker, token, kind });
    }
}
