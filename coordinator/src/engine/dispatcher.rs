//! Carries out the scheduler's actions on the queue, and brings it the queue's events, through outages.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use flow_bench_base::digest::Digest;
use flow_bench_base::text::count;
use flow_bench_protocol::job::{JobReport, Progress};
use flow_bench_queue::{Event as QueueEvent, EventKind, Result as QueueResult};
use flow_bench_store::RunStore;

use super::backlog::{Backlog, LAST_WAIT};
use super::batch_queue::BatchQueue;
use super::job_id::JobId;
use super::job_result::JobResult;
use super::notice::{Notice, Stopwatch};
use super::pool::WorkerPool;
use super::progress::Board;
use super::recorder::{self, Recorder, Sender};
use super::scheduler::{Action, End, Event, Queued, State};
use super::signals::Signals;
use crate::failure::{Failure, Result};
use crate::plan::{JobMaker, Mode, Submission};

const RETRY: Duration = Duration::from_millis(250);
/// Jobs sent together share one write to Redis's disk.
const JOBS_AT_ONCE: usize = 64;

/// Lives for one list of jobs, and borrows all that lasts longer from the session.
pub struct Dispatcher<'a> {
    pub backlog: &'a mut Backlog,
    pub pool: &'a mut WorkerPool,
    pub queue: &'a BatchQueue,
    pub recorder: &'a mut Recorder,
    pub store: &'a mut RunStore,
    pub signals: &'a Signals,
    pub maker: JobMaker<'a>,
    pub round: Round,
}

#[derive(Default)]
pub struct Round {
    free_jobs: HashMap<JobId, Submission>,
    free_results: HashMap<JobId, JobResult>,
    board: Board,
    stopwatch: Stopwatch,
    ended: u64,
}

impl Dispatcher<'_> {
    /// Returns when every one of these jobs has ended, or when the batch has stopped.
    pub async fn run(mut self, jobs: Vec<Queued>) -> Result<()> {
        self.backlog.apply(Event::Planned(jobs));
        self.until_idle().await
    }

    /// As [`Self::run`], for jobs that cost nothing.
    pub async fn run_free(mut self, jobs: Vec<Submission>) -> Result<Vec<JobResult>> {
        let mut queued = Vec::new();
        for submission in jobs {
            let mut submission = self.maker.prepared.complete(submission);
            let content = Digest::of_json(&submission.job).short().into();
            let id = JobId::Free { name: submission.job.name.clone(), content };
            submission.job.name = id.name();
            queued.push(Queued { id: id.clone(), config: None, after: None });
            self.round.free_jobs.insert(id, submission);
        }
        self.backlog.apply(Event::Planned(queued.clone()));
        self.until_idle().await?;
        let result_of = |Queued { id, .. }| {
            let result = self.round.free_results.get(&id).cloned();
            result.ok_or_else(|| Failure::incomplete(format!("{} brought no answer", id.name())))
        };
        queued.into_iter().map(result_of).collect()
    }

    /// Waits for any job from before a restart. True if nothing is left behind in the queue.
    pub async fn close(mut self) -> bool {
        if self.must_stay_queued() {
            return false;
        }
        self.backlog.apply(Event::Closing);
        self.backlog.must_send_stop = true;
        let _ = self.until_idle().await;
        self.pool.wait_for_sandboxes().await;
        let started = Instant::now();
        while !self.must_stay_queued() {
            match self.leave().await {
                Ok(()) => return !self.backlog.queue_holds_results,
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
            if self.backlog.queue_holds_results {
                return Ok(());
            }
            if self.backlog.unacknowledged.is_empty() {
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
        self.is_detaching() || self.backlog.queue_holds_results
    }

    async fn until_idle(&mut self) -> Result<()> {
        while self.backlog.has_work() {
            if self.is_detaching() {
                return Err(Failure::interrupted().hint("the workers go on with the runs that are queued"));
            }
            if self.signals.any.is_cancelled() {
                self.backlog.apply(Event::Interrupted);
            }
            match self.step().await {
                Ok(()) if self.backlog.unreachable_since.take().is_some() => {
                    tracing::info!("the queue is back")
                }
                Ok(()) => {}
                Err(error) if !self.pool.is_shared() || error.is_lasting() => {
                    return Err(Failure::incomplete(error));
                }
                Err(error) => {
                    if self.backlog.unreachable_since.is_none() {
                        tracing::warn!("waiting for the queue: {error}");
                    }
                    if !self.backlog.waits_out_outage(Instant::now()) {
                        tracing::warn!(
                            "the batch stays in the queue until it is resumed, and its workers may go on"
                        );
                        break;
                    }
                    tokio::time::sleep(RETRY).await;
                }
            }
        }
        self.backlog.scheduler.failure().cloned().map_or(Ok(()), Err)
    }

    async fn step(&mut self) -> QueueResult<()> {
        // Before anything is enqueued: a job whose end is not yet acknowledged would be taken for a repeat.
        self.acknowledge().await?;
        let is_time_to_poll = self.backlog.needs_poll(Instant::now());
        if is_time_to_poll {
            self.backlog.polled = Some(Instant::now());
            self.poll().await?;
        }
        let mut sent = Ok(());
        if self.backlog.is_running() {
            // A full queue refuses new jobs until its results are taken, so this must not end the step.
            sent = self.send().await;
        } else if self.backlog.must_send_stop || is_time_to_poll {
            self.send_stop().await?;
        }
        if self.backlog.queue_holds_results || (self.backlog.scheduler.is_idle() && sent.is_ok()) {
            return sent;
        }
        self.collect().await.and(sent)
    }

    async fn acknowledge(&mut self) -> QueueResult<()> {
        if !self.backlog.unacknowledged.is_empty() {
            self.queue.acknowledge(&self.backlog.unacknowledged).await?;
            self.backlog.unacknowledged.clear();
        }
        Ok(())
    }

    async fn poll(&mut self) -> QueueResult<()> {
        if self.backlog.is_running() {
            if self.backlog.supplied.is_some() && !self.queue.is_open().await? {
                tracing::warn!(
                    "the queue has lost the batch; the runs that are not on disk are queued again"
                );
                self.backlog.supplied = None;
                self.round.board = Board::default();
            }
            let workers = self.pool.serving().await?;
            self.backlog.apply(Event::Workers(workers));
        }
        let notice = Notice {
            rehearsal: self.queue.rehearsal,
            checking: !self.round.free_jobs.is_empty(),
            stopping: !self.backlog.is_running(),
            ended: self.round.ended,
            held_back: self.backlog.scheduler.waiting() as u64,
            window: self.pool.window as u64,
            mean_run: self.round.stopwatch.mean(),
        };
        self.queue.post(&notice).await
    }

    async fn send_stop(&mut self) -> QueueResult<()> {
        let state = self.backlog.scheduler.state();
        let left = self.queue.stop(state).await?;
        if self.backlog.must_send_stop && state == State::Draining && !left.is_empty() {
            tracing::info!("starting nothing more; {} under way may finish", count(left.len(), "job"));
        }
        self.backlog.must_send_stop = false;
        self.backlog.apply(Event::QueueHolds(left));
        Ok(())
    }

    async fn send(&mut self) -> QueueResult<()> {
        if self.backlog.needs_supply(Instant::now()) {
            self.queue.open(self.store.spent()).await?;
            self.backlog.resupply(Instant::now());
        }
        while !self.backlog.unsent.is_empty() && self.backlog.is_running() {
            let ids: Vec<JobId> = self.backlog.unsent.iter().take(JOBS_AT_ONCE).cloned().collect();
            let jobs = ids.iter().filter_map(|id| Some((id.clone(), self.make(id)?))).collect();
            self.queue.enqueue(jobs).await?;
            self.backlog.unsent.drain(..ids.len());
        }
        Ok(())
    }

    /// A run's job is made as it is sent, so that it has all that is on disk by then. `None` if it is not wanted.
    fn make(&mut self, id: &JobId) -> Option<Submission> {
        if !self.backlog.scheduler.is_submitted(id) {
            return None;
        }
        let JobId::Run { key, attempt } = id else { return self.round.free_jobs.get(id).cloned() };
        let Some(run) = self.recorder.awaited(self.store, key, *attempt) else {
            self.backlog.apply(Event::Skipped(id.clone()));
            return None;
        };
        match self.maker.run(key, run, self.store) {
            Ok(submission) => Some(submission),
            Err(failure) => {
                self.backlog.apply(Event::Failed(failure));
                None
            }
        }
    }

    async fn collect(&mut self) -> QueueResult<()> {
        let mut collected = Ok(());
        for event in self.queue.events().await? {
            match self.handle(&event).await {
                Ok(written) => self.backlog.handled(event, written),
                Err(error) => {
                    collected = Err(error);
                    break;
                }
            }
        }
        if let Err(unwritten) = recorder::sync(self.store) {
            self.backlog.not_synced(unwritten);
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
                    self.job_ended(&sender, result, end)
                        .and_then(|()| recorder::end_lease(self.store, &sender))
                }
                None => Ok(()),
            },
        })
    }

    fn progressed(&mut self, sender: &Sender<'_>, progress: Progress) -> Result<()> {
        if self.backlog.scheduler.is_submitted(sender.id) {
            self.round.board.update(sender.id, &progress);
            self.round.stopwatch.heard_from(sender.lease);
            self.backlog.heard_from.insert(sender.id.clone());
        }
        self.recorder.progress(self.store, sender, progress)
    }

    fn job_ended(&mut self, sender: &Sender<'_>, mut result: JobResult, end: End) -> Result<()> {
        // A replay has no parent, and must be paired as the run that it repeats was.
        if let (Mode::Replay(original), JobReport::Ran(run)) = (self.maker.mode, &mut result.report) {
            let recorded = original.runs.iter().find(|(run, _)| run.name == sender.id.name());
            run.stages.fork = recorded.and_then(|(_, record)| record.stages.fork.clone());
        }
        let is_scored = matches!(&result.report, JobReport::Ran(run) if run.score.outcome.is_scored());
        self.round.board.remove(sender.id);
        self.round.stopwatch.stop(sender.lease, is_scored);
        match &end {
            End::Refused(reason) => {
                self.pool.warn_once(format!("the worker {} refuses jobs: {reason}", sender.worker));
                self.backlog.polled = None;
            }
            End::Outdated => tracing::warn!(run = sender.id.name(), "its worker stopped answering"),
            _ => {}
        }
        let is_ours = self.backlog.scheduler.is_submitted(sender.id);
        let event = Event::Ended { id: sender.id.clone(), worker: sender.worker.into(), end };
        let Some(action) = self.backlog.apply(event) else { return Ok(()) };
        let is_retried = action == Action::KeepAttempt;
        self.round.ended += u64::from(is_ours && !is_retried);
        if !sender.id.is_free() {
            return self.recorder.keep(self.store, sender, result, is_retried);
        }
        self.round.free_results.insert(sender.id.clone(), result);
        Ok(())
    }
}
