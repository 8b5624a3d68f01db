//! Hands jobs to the queue and takes their results back, through outages, refusals and interrupts.

mod handler;
mod outlook;
mod roster;
mod round;

use std::collections::HashMap;
use std::time::{Duration, Instant};

use bytes::Bytes;
use flow_bench_protocol::bundle::Bundle;
use flow_bench_protocol::digest::Digest;
use flow_bench_protocol::job::{Fault, JobReport, Progress};
use flow_bench_protocol::text::{count, json_line};
use flow_bench_queue::{Event, EventKind, Result as QueueResult};
use futures::future;

pub use self::handler::{Delivery, Handler, Next, job_name, unpack};
pub use self::outlook::Outlook;
use self::roster::Roster;
use self::round::{Course, Round};
use crate::failure::{Failure, Result};
use crate::progress::Board;
use crate::signals::Signals;
use crate::workforce::Workforce;

const LOOK_AROUND: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_millis(250);
/// A Redis that restarts from an old snapshot has the batch, but not its latest jobs.
const RESUPPLY: Duration = Duration::from_secs(60);
/// How long a batch that is stopping waits for a queue that does not answer.
const FAREWELL: Duration = Duration::from_secs(10);
/// Jobs sent together share one write to Redis's disk.
const JOBS_AT_ONCE: usize = 64;

pub struct Dispatcher {
    workforce: Workforce,
    batch: String,
    signals: Signals,
    blobs: HashMap<Digest, Bytes>,
    board: Board,
    roster: Roster,
    /// When the queue was last given the terms, the inputs and the jobs that are out.
    supplied: Option<Instant>,
    next_look: Instant,
    /// The queue may have results that are not on disk, so the batch must not be closed.
    holds_results: bool,
}

impl Dispatcher {
    pub fn new(workforce: Workforce, batch: &str, blobs: HashMap<Digest, Bytes>, signals: Signals) -> Self {
        Self {
            roster: Roster::new(workforce.local_sandbox.is_some()),
            workforce,
            batch: batch.into(),
            signals,
            blobs,
            board: Board::default(),
            supplied: None,
            next_look: Instant::now() + LOOK_AROUND,
            holds_results: false,
        }
    }

    pub fn local_sandbox(&self) -> Option<&'static str> {
        self.workforce.local_sandbox
    }

    /// Returns when every one of these jobs has ended, or the batch has stopped.
    pub async fn run(&mut self, ids: Vec<String>, handler: &mut dyn Handler) -> Result<()> {
        self.settle(Round::of(ids), handler).await
    }

    /// Waits for any job from before a restart, and leaves nothing behind in the queue.
    pub async fn close(&mut self, handler: &mut dyn Handler) {
        if self.is_detaching() || self.holds_results {
            return;
        }
        let _ = self.settle(Round::of_leftovers(self.after_a_failure()), handler).await;
        self.workforce.dismiss().await;
        let started = Instant::now();
        while !(self.is_detaching() || self.holds_results) {
            match self.leave(handler).await {
                Ok(()) => return,
                Err(error) if started.elapsed() > FAREWELL => {
                    return tracing::warn!("the batch stays in the queue until it is resumed: {error}");
                }
                Err(_) => tokio::time::sleep(RETRY).await,
            }
        }
    }

    async fn leave(&mut self, handler: &mut dyn Handler) -> QueueResult<()> {
        // A worker that lost its lease may have reported spend since the last job ended.
        while self.is_shared() {
            let mut round = Round::of_leftovers(Course::WindingDown);
            self.collect(&mut round, handler).await?;
            if self.holds_results {
                return Ok(());
            } else if round.handled.is_empty() {
                break;
            }
            self.workforce.queue.acknowledge(&self.batch, &round.handled).await?;
        }
        self.workforce.queue.close(&self.batch).await
    }

    /// Whether the queue and its workers outlive this process.
    fn is_shared(&self) -> bool {
        self.workforce.local_sandbox.is_none()
    }

    /// SIGTERM is how a coordinator is restarted, so the workers' runs go on without it.
    fn is_detaching(&self) -> bool {
        self.signals.terminate.is_cancelled() && self.is_shared()
    }

    /// What stops one worker of a cluster, or this coordinator, need not cost the others' runs.
    fn after_a_failure(&self) -> Course {
        if self.is_shared() { Course::WindingDown } else { Course::Cancelling }
    }

    async fn settle(&mut self, mut round: Round, handler: &mut dyn Handler) -> Result<()> {
        let mut unreachable_since = None;
        while !round.is_settled() {
            if self.is_detaching() {
                round.failure =
                    Some(Failure::interrupted().hint("the workers go on with the runs that are queued"));
                break;
            }
            if self.signals.any.is_cancelled() {
                (round.course, round.failure) = (Course::Cancelling, Some(Failure::interrupted()));
            }
            match self.step(&mut round, handler).await {
                Ok(()) if unreachable_since.take().is_some() => tracing::info!("the queue is back"),
                Ok(()) => {}
                Err(error) if !self.is_shared() || error.is_lasting() => {
                    round.failure = Some(Failure::incomplete(error));
                    break;
                }
                Err(error) => {
                    let since = *unreachable_since.get_or_insert_with(|| {
                        tracing::warn!("waiting for the queue: {error}");
                        Instant::now()
                    });
                    if round.course != Course::Running && since.elapsed() > FAREWELL {
                        tracing::warn!(
                            "the batch stays in the queue until it is resumed, and its workers may go on"
                        );
                        self.holds_results = true;
                        break;
                    }
                    tokio::time::sleep(RETRY).await;
                    (self.supplied, self.next_look) = (None, Instant::now());
                }
            }
            if self.holds_results && round.told != Course::Running {
                break;
            }
        }
        self.board = Board::default();
        round.failure.map_or(Ok(()), Err)
    }

    async fn step(&mut self, round: &mut Round, handler: &mut dyn Handler) -> QueueResult<()> {
        let (queue, batch) = (self.workforce.queue.clone(), self.batch.clone());
        // Before anything is enqueued: a job whose end is not yet acknowledged would be taken for a repeat.
        if !round.handled.is_empty() {
            queue.acknowledge(&batch, &round.handled).await?;
            round.handled.clear();
        }
        let time_to_look = Instant::now() >= self.next_look;
        if time_to_look {
            self.next_look = Instant::now() + LOOK_AROUND;
            self.look_around(round, handler).await?;
        }
        let mut enqueued = Ok(());
        if round.course == Course::Running {
            // A full queue refuses new jobs until its results are taken, so this must not end the step.
            enqueued = self.enqueue(round, handler).await;
        } else {
            round.waiting.clear();
            if time_to_look || round.told != round.course {
                let left = match round.course {
                    Course::Cancelling => queue.cancel(&batch).await?,
                    Course::Running | Course::WindingDown => queue.withdraw(&batch).await?,
                };
                if round.told == Course::Running && round.course == Course::WindingDown && !left.is_empty() {
                    tracing::info!(
                        "starting nothing more; {} under way may finish",
                        count(left.len(), "job")
                    );
                }
                (round.out, round.told) = (left.into_iter().collect(), round.course);
            }
        }
        if self.holds_results || (round.out.is_empty() && enqueued.is_ok()) {
            return enqueued;
        }
        self.collect(round, handler).await.and(enqueued)
    }

    async fn enqueue(&mut self, round: &mut Round, handler: &dyn Handler) -> QueueResult<()> {
        if self.supplied.is_none_or(|supplied| supplied.elapsed() > RESUPPLY) {
            let (queue, batch) = (&self.workforce.queue, &self.batch);
            queue.open(batch, handler.terms()).await?;
            for (digest, content) in &self.blobs {
                queue.put_blob(batch, digest, content.clone()).await?;
            }
            // The queue ignores those that it has.
            for ids in round.out.iter().cloned().collect::<Vec<_>>().chunks(JOBS_AT_ONCE) {
                self.send(ids, handler).await?;
            }
            self.supplied = Some(Instant::now());
        }
        loop {
            let room = self.workforce.window.saturating_sub(round.out.len()).min(JOBS_AT_ONCE);
            let ids: Vec<String> = round.waiting.iter().take(room).cloned().collect();
            if ids.is_empty() {
                return Ok(());
            }
            round.out.extend(self.send(&ids, handler).await?);
            round.waiting.drain(..ids.len());
        }
    }

    /// Returns those that the handler still has a job for.
    async fn send(&self, ids: &[String], handler: &dyn Handler) -> QueueResult<Vec<String>> {
        let jobs = ids.iter().filter_map(|id| Some((id, json_line(&handler.job(id)?))));
        let sending = jobs.map(|(id, job)| async move {
            self.workforce.queue.enqueue(&self.batch, id, job.into()).await.map(|()| id.clone())
        });
        // All are awaited, even after a failure, so that none can overtake its job's acknowledgement.
        future::join_all(sending).await.into_iter().collect()
    }

    async fn collect(&mut self, round: &mut Round, handler: &mut dyn Handler) -> QueueResult<()> {
        let mut outcome = Ok(());
        for event in self.workforce.queue.events(&self.batch).await? {
            match self.handle(&event, round, handler).await {
                Ok(Ok(())) => round.handled.push(event),
                Ok(Err(unkept)) => {
                    self.cannot_keep(round, unkept);
                    // A local queue cannot keep it either, and the handler has done what it could.
                    round.handled.extend((!self.is_shared()).then_some(event));
                }
                Err(error) => {
                    outcome = Err(error);
                    break;
                }
            }
        }
        if let Err(unkept) = handler.flush() {
            self.cannot_keep(round, unkept);
            if self.is_shared() {
                round.handled.clear();
            }
        }
        outcome
    }

    async fn handle(
        &mut self,
        event: &Event,
        round: &mut Round,
        handler: &mut dyn Handler,
    ) -> QueueResult<Result<()>> {
        let name = job_name(&event.job);
        let (report, artefacts) = match &event.kind {
            EventKind::Progress(payload) => {
                let Ok(progress) = serde_json::from_slice::<Progress>(payload) else { return Ok(Ok(())) };
                if round.out.contains(&event.job) {
                    self.board.update(name, &progress);
                    round.stopwatch.heard_from(&event.token);
                }
                return Ok(match progress {
                    Progress::Request(request) => handler.spent(event, *request),
                    Progress::Doing(_) | Progress::Journal(_) => Ok(()),
                });
            }
            EventKind::Dead { reason } => handler::lost(reason.clone()),
            EventKind::Committed => match self.fetch(event).await? {
                Some(result) => result,
                None => return Ok(Ok(())),
            },
        };
        self.board.remove(name);
        let is_ours = round.take(&event.job);
        let is_scored = matches!(&report, JobReport::Ran(run) if run.score.outcome.is_scored());
        round.stopwatch.stop(&event.token, is_scored);
        if let JobReport::Failed { reason, fault: Fault::Refused } = report {
            if is_ours {
                self.roster.refused(&event.worker, reason);
                round.waiting.push_back(event.job.clone());
                self.next_look = Instant::now();
            }
            return Ok(Ok(()));
        }
        self.roster.accepted(&event.worker);
        Ok(handler.finished(Delivery { event, report, artefacts }).map(|next| match next {
            Next::Done => round.ended += u64::from(is_ours),
            Next::Retry(id) if is_ours => round.waiting.push_front(id),
            // A run cannot be made again before the free checks have fixed its hidden tests; its own round will.
            Next::Retry(_) => {}
            Next::Stop(failure) => round.stop(self.after_a_failure(), failure),
        }))
    }

    /// `None` when the queue has lost the whole batch, whose jobs will then be sent again.
    async fn fetch(&self, event: &Event) -> QueueResult<Option<(JobReport, Bundle)>> {
        let (queue, batch) = (&self.workforce.queue, &self.batch);
        match queue.result(batch, event).await {
            Ok(packed) => Ok(Some(unpack(&packed))),
            Err(error) if error.is_lasting() => {
                Ok(queue.is_open(batch).await?.then(|| handler::lost(error.to_string())))
            }
            Err(error) => Err(error),
        }
    }

    /// Redis keeps the result for the next sitting, and those of the runs under way.
    fn cannot_keep(&mut self, round: &mut Round, failure: Failure) {
        self.holds_results |= self.is_shared();
        round.stop(self.after_a_failure(), failure);
    }

    async fn look_around(&mut self, round: &mut Round, handler: &dyn Handler) -> QueueResult<()> {
        let (queue, batch) = (&self.workforce.queue, &self.batch);
        if round.course == Course::Running {
            if !round.out.is_empty() && !queue.is_open(batch).await? {
                tracing::warn!(
                    "the queue has lost the batch; the runs that are not on disk are queued again"
                );
                (self.supplied, self.board) = (None, Board::default());
            }
            if let Err(failure) = self.roster.review(queue.workers().await?) {
                round.stop(self.after_a_failure(), failure);
            }
        }
        let outlook = round.outlook(handler.is_rehearsal(), self.workforce.window);
        queue.post_notice(batch, json_line(&outlook).into()).await
    }
}
