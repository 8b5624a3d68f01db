//! Decides what is submitted, retried and stopped. It does no I/O and reads no clock.

#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet, VecDeque};

use super::job_id::JobId;
use super::refusals::Refusals;
use super::streaks::{ALIKE, Streaks};
use crate::failure::Failure;
use crate::plan::limits::ATTEMPTS;

/// A run that has lost this many workers may be what kills them.
const LOST_WORKERS: u32 = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Queued {
    pub id: JobId,
    /// `None` for a free job.
    pub config: Option<String>,
    /// The name of a job that is planned with this one, and must end for good before it starts.
    pub after: Option<String>,
}

pub enum Event {
    /// These jobs are to be done, in this order.
    Planned(Vec<Queued>),
    /// The job may be from before a restart.
    Ended {
        id: JobId,
        worker: String,
        end: End,
    },
    /// The job's result is on disk already, so it was not sent.
    Skipped(JobId),
    /// The names of the workers that take jobs.
    Workers(Vec<String>),
    /// After [`Action::Stop`], the jobs that are still to end.
    QueueHolds(Vec<JobId>),
    /// None of this config's runs that are not yet submitted is wanted any more.
    StopConfig(String),
    Failed(Failure),
    Interrupted,
    /// Nothing more will be planned. What the queue has from before a restart is seen out.
    Closing,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum End {
    /// The job did what it was for. A run that its agent failed in has too.
    Done,
    Invalid(String),
    Infrastructure(String),
    Cancelled,
    /// The queue has given up on it.
    Dead,
    /// No other run would fare better.
    Halt(String),
    BadInput(String),
    /// This worker cannot take it, and another might.
    Refused(String),
    /// The job's worker died. The job needs what that worker had paid for, and then another.
    Outdated,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    Submit(JobId),
    /// Keep what the job that has just ended brought, as its result.
    KeepResult,
    /// Keep it as an attempt that another follows.
    KeepAttempt,
    /// Tell the queue.
    Stop(State),
}

/// A stop only ever escalates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Running,
    /// Nothing more starts, and what is being paid for may finish.
    Draining,
    Cancelling,
}

pub struct Scheduler {
    /// The most jobs that may be submitted and not ended.
    window: usize,
    /// What a failure leads to. In a cluster, one worker's need not cost the others' runs.
    after_failure: State,
    state: State,
    failure: Option<Failure>,
    waiting: VecDeque<Queued>,
    /// By the name of the job that they come after.
    held: HashMap<String, Vec<Queued>>,
    submitted: HashMap<JobId, Option<String>>,
    stopped_configs: HashSet<String>,
    /// By the job's name, like `lost_workers`.
    failed_attempts: HashMap<String, u32>,
    lost_workers: HashMap<String, u32>,
    refusals: Refusals,
    streaks: Streaks,
}

impl Scheduler {
    pub fn new(window: usize, after_failure: State) -> Self {
        Self {
            window,
            after_failure,
            state: State::Running,
            failure: None,
            waiting: VecDeque::new(),
            held: HashMap::new(),
            submitted: HashMap::new(),
            stopped_configs: HashSet::new(),
            failed_attempts: HashMap::new(),
            lost_workers: HashMap::new(),
            refusals: Refusals::default(),
            streaks: Streaks::default(),
        }
    }

    pub fn apply(&mut self, event: Event) -> Vec<Action> {
        let state_before = self.state;
        let mut actions = Vec::new();
        match event {
            Event::Planned(jobs) => {
                for mut job in jobs {
                    match job.after.take() {
                        Some(name) => self.held.entry(name).or_default().push(job),
                        None => self.waiting.push_back(job),
                    }
                }
            }
            Event::Ended { id, worker, end } => actions.extend(self.ended(id, &worker, end)),
            Event::Skipped(id) => {
                self.submitted.remove(&id);
                self.release_after(&id);
            }
            Event::Workers(workers) => self.check_refusals(&workers),
            Event::QueueHolds(ids) => self.submitted = ids.into_iter().map(|id| (id, None)).collect(),
            Event::StopConfig(config) => drop(self.stopped_configs.insert(config)),
            Event::Failed(failure) => self.stop(self.after_failure, failure),
            Event::Interrupted => {
                self.state = State::Cancelling;
                self.failure = Some(Failure::interrupted());
            }
            Event::Closing => self.state = self.state.max(self.after_failure),
        }
        if self.state == State::Running {
            self.fill_window(&mut actions);
        } else {
            self.waiting.clear();
            self.held.clear();
        }
        if self.state != state_before {
            actions.push(Action::Stop(self.state));
        }
        actions
    }

    pub fn state(&self) -> State {
        self.state
    }

    pub fn is_idle(&self) -> bool {
        self.waiting.is_empty() && self.submitted.is_empty()
    }

    pub fn waiting(&self) -> usize {
        self.waiting.len() + self.held.values().map(Vec::len).sum::<usize>()
    }

    pub fn submitted(&self) -> impl Iterator<Item = &JobId> {
        self.submitted.keys()
    }

    pub fn is_submitted(&self, id: &JobId) -> bool {
        self.submitted.contains_key(id)
    }

    /// Why it has stopped.
    pub fn failure(&self) -> Option<&Failure> {
        self.failure.as_ref()
    }

    fn ended(&mut self, id: JobId, worker: &str, end: End) -> Option<Action> {
        // A job from before a restart is not submitted again here: its run is planned once the checks have passed.
        let ours = self.take(&id);
        let config = ours.as_ref().and_then(|job| job.config.clone());
        if let Some(job) = &ours {
            match &end {
                End::Refused(reason) => self.refusals.refused(&job.config, worker, reason.clone()),
                _ => self.refusals.accepted(&job.config, worker),
            }
        }
        if !id.is_free() {
            self.watch_for_streak(config.as_deref().unwrap_or_default(), &end);
        }
        let retry = match end {
            End::Refused(_) => {
                self.waiting.extend(ours);
                return None;
            }
            End::Outdated if count(&mut self.lost_workers, &id) < LOST_WORKERS => {
                if let Some(job) = ours {
                    self.waiting.push_front(job);
                }
                return None;
            }
            End::Infrastructure(_) => true,
            // A free job that was cancelled may be left from a session that was interrupted.
            End::Cancelled => id.is_free(),
            End::Halt(cause) => {
                self.stop(self.after_failure, Failure::incomplete(cause));
                false
            }
            End::BadInput(cause) if !id.is_free() => {
                self.stop(self.after_failure, Failure::input(cause));
                false
            }
            End::Done | End::Invalid(_) | End::Dead | End::Outdated | End::BadInput(_) => false,
        };
        let is_wanted = self.state == State::Running && !self.is_stopped(&config);
        if !(retry && is_wanted && count(&mut self.failed_attempts, &id) < ATTEMPTS) {
            if ours.is_some() {
                self.release_after(&id);
            }
            return Some(Action::KeepResult);
        }
        if ours.is_some() {
            self.waiting.push_front(Queued { id: id.next_attempt(), config, after: None });
        }
        Some(Action::KeepAttempt)
    }

    fn watch_for_streak(&mut self, config: &str, end: &End) {
        match end {
            End::Done => self.streaks.went_well(config),
            End::Infrastructure(reason) | End::Invalid(reason) => {
                if self.streaks.went_wrong(config, reason) && !(self.is_idle() && self.held.is_empty()) {
                    let cause =
                        format!("{ALIKE} attempts in a row went wrong alike, so no more is spent: {reason}");
                    self.stop(State::Draining, Failure::incomplete(cause));
                }
            }
            End::Cancelled
            | End::Dead
            | End::Halt(_)
            | End::BadInput(_)
            | End::Refused(_)
            | End::Outdated => {}
        }
    }

    fn check_refusals(&mut self, workers: &[String]) {
        let is_pending = |config: &Option<String>| {
            let waiting = self.waiting.iter().map(|job| &job.config);
            self.submitted.values().chain(waiting).any(|other| other == config)
        };
        if self.state == State::Running
            && let Some(reasons) = self.refusals.by_all(workers, is_pending)
        {
            let cause = format!("no worker can run this batch\n{}", reasons.join("\n"));
            self.stop(self.after_failure, Failure::input(cause));
        }
    }

    fn fill_window(&mut self, actions: &mut Vec<Action>) {
        while self.submitted.len() < self.window
            && let Some(Queued { id, config, .. }) = self.waiting.pop_front()
        {
            if self.is_stopped(&config) {
                self.release_after(&id);
            } else {
                self.submitted.insert(id.clone(), config);
                actions.push(Action::Submit(id));
            }
        }
    }

    /// Forks go first: the provider may still have their parent's history cached, and a budget that runs out then
    /// leaves few parents without their forks.
    fn release_after(&mut self, id: &JobId) {
        for job in self.held.remove(&id.name()).into_iter().flatten().rev() {
            self.waiting.push_front(job);
        }
    }

    fn is_stopped(&self, config: &Option<String>) -> bool {
        config.as_ref().is_some_and(|config| self.stopped_configs.contains(config))
    }

    /// The first failure is the one that is told.
    fn stop(&mut self, state: State, failure: Failure) {
        self.state = self.state.max(state);
        self.failure.get_or_insert(failure);
    }

    fn take(&mut self, id: &JobId) -> Option<Queued> {
        if let Some((id, config)) = self.submitted.remove_entry(id) {
            return Some(Queued { id, config, after: None });
        }
        let place = self.waiting.iter().position(|job| job.id == *id)?;
        self.waiting.remove(place)
    }
}

/// Counts one more for this job, and returns how many that makes.
fn count(counts: &mut HashMap<String, u32>, id: &JobId) -> u32 {
    let count = counts.entry(id.name()).or_default();
    *count += 1;
    *count
}
