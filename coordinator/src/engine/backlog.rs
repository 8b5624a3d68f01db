//! What the dispatcher owes the queue, and what it must do again after an outage. No I/O, and no clock.

use std::collections::{HashSet, VecDeque};
use std::time::{Duration, Instant};

use flow_bench_queue::Event as QueueEvent;

use super::job_id::JobId;
use super::scheduler::{Action, Event, Scheduler, State};
use crate::failure::Failure;

const BETWEEN_POLLS: Duration = Duration::from_secs(1);
/// A Redis that restarts from an old snapshot has the batch, but not its latest jobs.
const RESUPPLY: Duration = Duration::from_secs(60);
/// How long a batch that is stopping waits for a queue that does not answer.
pub const LAST_WAIT: Duration = Duration::from_secs(10);

pub struct Backlog {
    pub scheduler: Scheduler,
    /// Submitted by the scheduler, and not yet taken by the queue.
    pub unsent: VecDeque<JobId>,
    /// Events that are on disk, and that the queue still has.
    pub unacknowledged: Vec<QueueEvent>,
    /// The scheduler has stopped, and the queue has yet to hear of it.
    pub must_send_stop: bool,
    /// The queue may have results that are not on disk, so the batch must not be closed.
    pub queue_holds_results: bool,
    /// When the queue was last given the budget, the inputs and the jobs that are out.
    pub supplied: Option<Instant>,
    /// The jobs that have reported since then. The queue has those, and their journals have grown.
    pub heard_from: HashSet<JobId>,
    /// When the workers and the batch's place in the queue were last asked for.
    pub polled: Option<Instant>,
    pub unreachable_since: Option<Instant>,
    /// The queue and its workers outlive this process.
    is_shared: bool,
}

impl Backlog {
    pub fn new(window: usize, is_shared: bool, now: Instant) -> Self {
        Self {
            scheduler: Scheduler::new(window, if is_shared { State::Draining } else { State::Cancelling }),
            unsent: VecDeque::new(),
            unacknowledged: Vec::new(),
            must_send_stop: false,
            queue_holds_results: false,
            supplied: None,
            heard_from: HashSet::new(),
            polled: Some(now),
            unreachable_since: None,
            is_shared,
        }
    }

    /// Returns what is to be done with the job's result, if the event is a job's end.
    pub fn apply(&mut self, event: Event) -> Option<Action> {
        let mut about_the_result = None;
        for action in self.scheduler.apply(event) {
            match action {
                Action::Submit(id) => self.unsent.push_back(id),
                Action::Stop(_) => self.must_send_stop = true,
                Action::KeepResult | Action::KeepAttempt => about_the_result = Some(action),
            }
        }
        about_the_result
    }

    pub fn is_running(&self) -> bool {
        self.scheduler.state() == State::Running
    }

    pub fn has_work(&self) -> bool {
        let is_waiting = !self.scheduler.is_idle() || !self.unacknowledged.is_empty();
        self.must_send_stop || (is_waiting && !self.queue_holds_results)
    }

    pub fn needs_poll(&self, now: Instant) -> bool {
        self.polled.is_none_or(|polled| now - polled >= BETWEEN_POLLS)
    }

    pub fn needs_supply(&self, now: Instant) -> bool {
        self.supplied.is_none_or(|supplied| self.is_shared && now - supplied > RESUPPLY)
    }

    /// The queue has the budget and the inputs again. The jobs that it may have lost are to be sent again too.
    pub fn resupply(&mut self, now: Instant) {
        let mut left_alone = std::mem::take(&mut self.heard_from);
        if self.supplied.is_none() {
            left_alone.clear();
        }
        left_alone.extend(self.unsent.iter().cloned());
        for id in self.scheduler.submitted().filter(|id| !left_alone.contains(id)) {
            self.unsent.push_front(id.clone());
        }
        self.supplied = Some(now);
    }

    /// The queue did not answer. False if it is not worth asking again.
    pub fn waits_out_outage(&mut self, now: Instant) -> bool {
        let since = *self.unreachable_since.get_or_insert(now);
        if !self.is_running() && now - since > LAST_WAIT {
            self.queue_holds_results = true;
            return false;
        }
        self.supplied = None;
        self.polled = None;
        true
    }

    /// A shared queue keeps an event that could not be written. A local one cannot, and must go on to the others.
    pub fn handled(&mut self, event: QueueEvent, written: Result<(), Failure>) {
        if written.is_ok() || !self.is_shared {
            self.unacknowledged.push(event);
        }
        if let Err(failure) = written {
            self.cannot_write(failure);
        }
    }

    /// What was handled since the last acknowledgement may not be on disk.
    pub fn not_synced(&mut self, failure: Failure) {
        if self.is_shared {
            self.unacknowledged.clear();
        }
        self.cannot_write(failure);
    }

    fn cannot_write(&mut self, failure: Failure) {
        self.queue_holds_results |= self.is_shared;
        self.apply(Event::Failed(failure));
    }
}

#[cfg(test)]
mod tests {
    use flow_bench_queue::EventKind;

    use super::super::scheduler::Queued;
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn id(name: &str) -> JobId {
        JobId::parse(&format!("{name}#1")).unwrap()
    }

    /// The queue has taken the jobs `a` and `b`.
    fn under_way(is_shared: bool, now: Instant) -> Backlog {
        let mut backlog = Backlog::new(2, is_shared, now);
        backlog.apply(Event::Planned(
            ["a", "b"].map(|name| Queued { id: id(name), config: None, after: None }).into(),
        ));
        backlog.resupply(now);
        assert_eq!(std::mem::take(&mut backlog.unsent), [id("a"), id("b")]);
        backlog
    }

    #[test]
    fn a_silent_job_is_sent_again_after_a_minute_and_every_job_after_an_outage() {
        let now = Instant::now();
        let mut backlog = under_way(true, now);
        backlog.heard_from.insert(id("a"));
        assert!(!backlog.needs_supply(now + 59 * SECOND) && backlog.needs_supply(now + 61 * SECOND));
        assert!(!under_way(false, now).needs_supply(now + 61 * SECOND));
        backlog.resupply(now);
        assert_eq!(backlog.unsent, [id("b")]);

        backlog.heard_from.insert(id("a"));
        assert!(backlog.waits_out_outage(now) && backlog.needs_supply(now) && backlog.needs_poll(now));
        backlog.resupply(now);
        assert_eq!(backlog.unsent, [id("a"), id("b")]);
    }

    #[test]
    fn only_a_batch_that_is_stopping_gives_up_on_its_queue() {
        let now = Instant::now();
        let mut backlog = under_way(true, now);
        assert!(backlog.waits_out_outage(now) && backlog.waits_out_outage(now + 3600 * SECOND));
        backlog.apply(Event::Interrupted);
        assert!(backlog.waits_out_outage(now + 9 * SECOND) && !backlog.queue_holds_results);
        assert!(!backlog.waits_out_outage(now + 11 * SECOND) && backlog.queue_holds_results);
    }

    #[test]
    fn what_is_not_on_disk_stays_in_a_shared_queue_which_is_still_told_to_stop() {
        let (id, job, worker, token) = Default::default();
        let event = QueueEvent { id, job, worker, token, kind: EventKind::Committed };
        for (is_shared, after_write, after_sync) in [(true, 1, 0), (false, 2, 2)] {
            let mut backlog = under_way(is_shared, Instant::now());
            backlog.handled(event.clone(), Ok(()));
            backlog.handled(event.clone(), Err(Failure::incomplete("full")));
            assert_eq!(backlog.unacknowledged.len(), after_write);
            backlog.not_synced(Failure::incomplete("full"));
            assert_eq!(backlog.unacknowledged.len(), after_sync);
            assert!(backlog.must_send_stop && backlog.has_work());
            backlog.must_send_stop = false;
            assert_eq!(backlog.has_work(), !is_shared);
        }
    }
}
