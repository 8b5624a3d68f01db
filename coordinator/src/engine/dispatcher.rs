//! Carries out the scheduler's actions on the queue, and brings it the queue's events, through outages.

use std::collections::{HashMap, HashSet, VecDeque};
use std::time::{Duration, Instant};

use flow_bench_base::text::count;
use flow_bench_protocol::job::{JobReport, Progress};
use flow_bench_queue::{Event as QueueEvent, EventKind, Result as QueueResult};
use flow_bench_store::RunStore;

use super::batch_queue::BatchQueue;
use super::job_id::JobId;
use super::job_result::JobResult;
use super::notice::{Notice, Stopwatch};
use super::pool::WorkerPool;
use super::progress::Board;
use super::recorder::{Recorder, Sender};
use super::scheduler::{Action, End, Event, Queued, Scheduler, State};
use super::signals::Signals;
use crate::failure::{Failure, Result};
use crate::plan::Submission;

const LOOK_AROUND: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_millis(250);
/// A Redis that restarts from an old snapshot has the batch, but not its latest jobs.
const RESUPPLY: Duration = Duration::from_secs(60);
/// How long a batch that is stopping waits for a queue that does not answer.
const LAST_WAIT: Duration = Duration::from_secs(10);
/// Jobs sent together share one write to Redis's disk.
const JOBS_AT_ONCE: usize = 64;

/// Makes a job at the moment that it is sent.
pub type MakeJob<'a> = &'a dyn Fn(&JobId, &RunStore) -> Result<Submission>;

pub struct Dispatcher {
    pub pool: WorkerPool,
    pub recorder: Recorder,
    queue: BatchQueue,
    signals: Signals,
    scheduler: Scheduler,
    board: Board,
    stopwatch: Stopwatch,
    /// Submitted by the scheduler, and not yet taken by the queue.
    unsent: VecDeque<JobId>,
    /// Handled, and not yet acknowledged.
    handled: Vec<QueueEvent>,
    /// The scheduler has stopped, and the queue has yet to hear of it.
    stop_is_untold: bool,
    free_results: HashMap<JobId, JobResult>,
    is_checking: bool,
    ended: u64,
    /// When the queue was last given the budget, the inputs and the jobs that are out.
    supplied: Option<Instant>,
    /// The jobs that have reported since then. The queue has those, and their journals have grown.
    heard_from: HashSet<JobId>,
    next_look: Instant,
    /// The queue may have results that are not on disk, so the batch must not be closed.
    holds_results: bool,
}

impl Dispatcher {
    pub fn new(pool: WorkerPool, recorder: Recorder, queue: BatchQueue, signals: Signals) -> Self {
        let after_failure = if pool.is_shared() { State::Draining } else { State::Cancelling };
        Self {
            scheduler: Scheduler::new(pool.window, after_failure),
            pool,
            recorder,
            queue,
            signals,
            board: Board::default(),
            stopwatch: Stopwatch::default(),
            unsent: VecDeque::new(),
            handled: Vec::new(),
            stop_is_untold: false,
            free_results: HashMap::new(),
            is_checking: false,
            ended: 0,
            supplied: None,
            heard_from: HashSet::new(),
            next_look: Instant::now() + LOOK_AROUND,
            holds_results: false,
        }
    }

    /// Returns when every one of these jobs has ended, with the results of the free ones, or when the batch has
    /// stopped.
    pub async fn run(&mut self, jobs: Vec<Queued>, make: MakeJob<'_>) -> Result<HashMap<JobId, JobResult>> {
        self.is_checking = jobs.iter().any(|job| job.id.is_free());
        self.ended = 0;
        self.stopwatch = Stopwatch::default();
        self.apply(Event::Planned(jobs));
        self.until_idle(make).await?;
        Ok(std::mem::take(&mut self.free_results))
    }

    pub fn stop_config(&mut self, config: &str) {
        self.apply(Event::StopConfig(config.into()));
    }

    /// Waits for any job from before a restart. True if nothing is left behind in the queue.
    pub async fn close(&mut self) -> bool {
        if self.must_stay_queued() {
            return false;
        }
        self.apply(Event::Closing);
        self.stop_is_untold = true;
        let _ = self.until_idle(&|_, _| Err(Failure::interrupted())).await;
        self.pool.wait_for_sandboxes().await;
        let started = Instant::now();
        while !self.must_stay_queued() {
            match self.leave().await {
                Ok(()) => return !self.holds_results,
                Err(error) if started.elapsed() > LAST_WAIT => {
                    tracing::warn!("the batch stays in the queue until it is resumed: {error}");
                    break;
                }
                Err(_) => tokio::time::sleep(RETRY).await,
            }
        }
        false
    }

    async fn leave(&mut self) -> QueueResult<()> {
        // A worker that lost its lease may have reported spend since the last job ended.
        while self.pool.is_shared() {
            self.collect().await?;
            if self.holds_results {
                return Ok(());
            }
            if self.handled.is_empty() {
                break;
            }
            self.acknowledge().await?;
        }
        self.queue.close().await
    }

    /// SIGTERM is how a coordinator is restarted, so the workers' runs go on without it.
    fn is_detaching(&self) -> bool {
        self.signals.terminate.is_cancelled() && self.pool.is_shared()
    }

    fn must_stay_queued(&self) -> bool {
        self.is_detaching() || self.holds_results
    }

    /// Returns the actions that are about a job's result.
    fn apply(&mut self, event: Event) -> Vec<Action> {
        let mut about_the_result = Vec::new();
        for action in self.scheduler.apply(event) {
            match action {
                Action::Submit(id) => self.unsent.push_back(id),
                Action::Stop(_) => self.stop_is_untold = true,
                Action::KeepResult | Action::KeepAttempt => about_the_result.push(action),
            }
        }
        about_the_result
    }

    async fn until_idle(&mut self, make: MakeJob<'_>) -> Result<()> {
        let ended = self.keep_stepping(make).await;
        self.board = Board::default();
        ended?;
        self.scheduler.failure().cloned().map_or(Ok(()), Err)
    }

    async fn keep_stepping(&mut self, make: MakeJob<'_>) -> Result<()> {
        let mut unreachable_since = None;
        while !self.scheduler.is_idle() || self.stop_is_untold || !self.handled.is_empty() {
            if self.is_detaching() {
                return Err(Failure::interrupted().hint("the workers go on with the runs that are queued"));
            }
            if self.signals.any.is_cancelled() {
                self.apply(Event::Interrupted);
            }
            match self.step(make).await {
                Ok(()) if unreachable_since.take().is_some() => tracing::info!("the queue is back"),
                Ok(()) => {}
                Err(error) if !self.pool.is_shared() || error.is_lasting() => {
                    return Err(Failure::incomplete(error));
                }
                Err(error) => {
                    let since = *unreachable_since.get_or_insert_with(|| {
                        tracing::warn!("waiting for the queue: {error}");
                        Instant::now()
                    });
                    if self.scheduler.state() != State::Running && since.elapsed() > LAST_WAIT {
                        tracing::warn!(
                            "the batch stays in the queue until it is resumed, and its workers may go on"
                        );
                        self.holds_results = true;
                        break;
                    }
                    tokio::time::sleep(RETRY).await;
                    self.supplied = None;
                    self.next_look = Instant::now();
                }
            }
            if self.holds_results && !self.stop_is_untold {
                break;
            }
        }
        Ok(())
    }

    async fn step(&mut self, make: MakeJob<'_>) -> QueueResult<()> {
        // Before anything is enqueued: a job whose end is not yet acknowledged would be taken for a repeat.
        self.acknowledge().await?;
        let is_time_to_look = Instant::now() >= self.next_look;
        if is_time_to_look {
            self.next_look = Instant::now() + LOOK_AROUND;
            self.look_around().await?;
        }
        let mut sent = Ok(());
        if self.scheduler.state() == State::Running {
            // A full queue refuses new jobs until its results are taken, so this must not end the step.
            sent = self.send(make).await;
        } else if self.stop_is_untold || is_time_to_look {
            self.tell_stop().await?;
        }
        if self.holds_results || (self.scheduler.is_idle() && sent.is_ok()) {
            return sent;
        }
        self.collect().await.and(sent)
    }

    async fn acknowledge(&mut self) -> QueueResult<()> {
        if !self.handled.is_empty() {
            self.queue.acknowledge(&self.handled).await?;
            self.handled.clear();
        }
        Ok(())
    }

    async fn look_around(&mut self) -> QueueResult<()> {
        if self.scheduler.state() == State::Running {
            if self.supplied.is_some() && !self.queue.is_open().await? {
                tracing::warn!(
                    "the queue has lost the batch; the runs that are not on disk are queued again"
                );
                self.supplied = None;
                self.board = Board::default();
            }
            let workers = self.pool.serving().await?;
            self.apply(Event::Workers(workers));
        }
        let notice = Notice {
            rehearsal: self.queue.rehearsal,
            checking: self.is_checking,
            stopping: self.scheduler.state() != State::Running,
            ended: self.ended,
            held_back: self.scheduler.waiting() as u64,
            window: self.pool.window as u64,
            mean_run: self.stopwatch.mean(),
        };
        self.queue.post(&notice).await
    }

    async fn tell_stop(&mut self) -> QueueResult<()> {
        let state = self.scheduler.state();
        let left = self.queue.stop(state).await?;
        if self.stop_is_untold && state == State::Draining && !left.is_empty() {
            tracing::info!("starting nothing more; {} under way may finish", count(left.len(), "job"));
        }
        self.stop_is_untold = false;
        self.apply(Event::QueueHolds(left));
        Ok(())
    }

    async fn send(&mut self, make: MakeJob<'_>) -> QueueResult<()> {
        if self.supplied.is_none_or(|supplied| self.pool.is_shared() && supplied.elapsed() > RESUPPLY) {
            self.supply().await?;
        }
        while !self.unsent.is_empty() && self.scheduler.state() == State::Running {
            let ids: Vec<JobId> = self.unsent.iter().take(JOBS_AT_ONCE).cloned().collect();
            let jobs = ids.iter().filter_map(|id| Some((id.clone(), self.make(id, make)?))).collect();
            self.queue.enqueue(jobs).await?;
            self.unsent.drain(..ids.len());
        }
        Ok(())
    }

    /// Gives the queue all that it may have lost. It ignores what it has.
    async fn supply(&mut self) -> QueueResult<()> {
        self.queue.open(self.recorder.store.spent()).await?;
        let mut left_alone = std::mem::take(&mut self.heard_from);
        if self.supplied.is_none() {
            left_alone.clear();
        }
        left_alone.extend(self.unsent.iter().cloned());
        let sent: Vec<JobId> =
            self.scheduler.submitted().filter(|id| !left_alone.contains(id)).cloned().collect();
        sent.into_iter().for_each(|id| self.unsent.push_front(id));
        self.supplied = Some(Instant::now());
        Ok(())
    }

    /// `None` for a job that is no longer wanted.
    fn make(&mut self, id: &JobId, make: MakeJob<'_>) -> Option<Submission> {
        if !self.scheduler.is_submitted(id) {
            return None;
        }
        if let JobId::Run { key, attempt } = id
            && !self.recorder.awaits(key, *attempt)
        {
            self.apply(Event::Skipped(id.clone()));
            return None;
        }
        match make(id, &self.recorder.store) {
            Ok(submission) => Some(submission),
            Err(failure) => {
                self.apply(Event::Failed(failure));
                None
            }
        }
    }

    async fn collect(&mut self) -> QueueResult<()> {
        let mut collected = Ok(());
        for event in self.queue.events().await? {
            match self.handle(&event).await {
                Ok(Ok(())) => self.handled.push(event),
                Ok(Err(unwritten)) => {
                    self.cannot_keep(unwritten);
                    // A local queue cannot keep it either, and the recorder has done what it could.
                    if !self.pool.is_shared() {
                        self.handled.push(event);
                    }
                }
                Err(error) => {
                    collected = Err(error);
                    break;
                }
            }
        }
        if let Err(unwritten) = self.recorder.sync() {
            self.cannot_keep(unwritten);
            if self.pool.is_shared() {
                self.handled.clear();
            }
        }
        collected
    }

    /// The inner error says that the event could not be written down.
    async fn handle(&mut self, event: &QueueEvent) -> QueueResult<Result<()>> {
        let Some(id) = JobId::parse(&event.job) else { return Ok(Ok(())) };
        let sender = Sender { id: &id, lease: &event.token, worker: &event.worker };
        Ok(match &event.kind {
            EventKind::Progress(payload) => match serde_json::from_slice(payload) {
                Ok(progress) => self.progressed(&sender, progress),
                Err(_) => Ok(()),
            },
            EventKind::Dead { reason } => self.job_ended(&sender, JobResult::lost(reason.clone()), End::Dead),
            EventKind::Committed => match self.queue.result(event).await? {
                Some(result) => {
                    let end = result.end();
                    self.job_ended(&sender, result, end).and_then(|()| self.recorder.end_lease(&sender))
                }
                None => Ok(()),
            },
        })
    }

    fn progressed(&mut self, sender: &Sender<'_>, progress: Progress) -> Result<()> {
        if self.scheduler.is_submitted(sender.id) {
            self.board.update(sender.id, &progress);
            self.stopwatch.heard_from(sender.lease);
            self.heard_from.insert(sender.id.clone());
        }
        self.recorder.progress(sender, progress)
    }

    fn job_ended(&mut self, sender: &Sender<'_>, result: JobResult, end: End) -> Result<()> {
        let is_scored = matches!(&result.report, JobReport::Ran(run) if run.score.outcome.is_scored());
        self.board.remove(sender.id);
        self.stopwatch.stop(sender.lease, is_scored);
        match &end {
            End::Refused(reason) => {
                self.pool.warn_once(format!("the worker {} refuses jobs: {reason}", sender.worker));
                self.next_look = Instant::now();
            }
            End::Outdated => tracing::warn!(run = sender.id.name(), "its worker stopped answering"),
            _ => {}
        }
        let is_ours = self.scheduler.is_submitted(sender.id);
        let event = Event::Ended { id: sender.id.clone(), worker: sender.worker.into(), end };
        let Some(action) = self.apply(event).pop() else { return Ok(()) };
        let is_retried = action == Action::KeepAttempt;
        self.ended += u64::from(is_ours && !is_retried);
        if !sender.id.is_free() {
            return self.recorder.keep(sender, result, is_retried);
        }
        self.free_results.insert(sender.id.clone(), result);
        Ok(())
    }

    /// Redis keeps the result for the next session, and those of the runs under way.
    fn cannot_keep(&mut self, failure: Failure) {
        self.holds_results |= self.pool.is_shared();
        self.apply(Event::Failed(failure));
    }
}
