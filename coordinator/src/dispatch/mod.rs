//! Hands jobs to the queue and takes their results back, through outages, refusals and interrupts.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::time::{Duration, Instant};

use bytes::Bytes;
use flow_bench_protocol::PRODUCT_VERSION;
use flow_bench_protocol::bundle::Bundle;
use flow_bench_protocol::digest::Digest;
use flow_bench_protocol::job::{Fault, Job, JobReport, Progress, REPORT_FILE};
use flow_bench_protocol::ledger::LedgerLine;
use flow_bench_protocol::text::json_line;
use flow_bench_queue::{Event, EventKind, QueueError, Terms};

use crate::failure::{Failure, Result};
use crate::progress::Board;
use crate::signals::Signals;
use crate::workforce::Workforce;

const LOOK_AROUND: Duration = Duration::from_secs(1);
/// How long a batch that is stopping waits for a queue that does not answer.
const FAREWELL: Duration = Duration::from_secs(10);

/// A job's id is its name, `#` and a number, and is the same after a restart.
pub fn job_name(id: &str) -> &str {
    id.split('#').next().unwrap_or(id)
}

/// A job's result, with who brought it.
pub struct Delivery<'a> {
    pub event: &'a Event,
    pub report: JobReport,
    pub artefacts: Bundle,
}

pub enum Next {
    Done,
    /// Run the job with this id as well.
    Retry(String),
    /// Keep what is under way, and start nothing more.
    Stop(Failure),
}

/// Knows what the jobs are, and keeps what they bring. It also hears of jobs from before a restart.
pub trait Handler {
    fn job(&self, id: &str) -> Option<Job>;
    fn terms(&self) -> Terms;
    fn spent(&mut self, event: &Event, request: LedgerLine) -> Result<()>;
    /// An error means that the result could not be kept, so it must stay in the queue.
    fn finished(&mut self, delivery: Delivery<'_>) -> Result<Next>;
    /// Called before events are acknowledged.
    fn flush(&mut self) -> Result<()>;
}

pub struct Dispatcher {
    workforce: Workforce,
    batch: String,
    signals: Signals,
    blobs: HashMap<Digest, Bytes>,
    board: Board,
    is_open: bool,
    /// Results that could not be kept are still in the queue, so the batch must not be closed.
    holds_results: bool,
    refusals: BTreeMap<String, String>,
    warnings: HashSet<String>,
    last_look: Instant,
}

/// One call of [`Dispatcher::run`].
#[derive(Default)]
struct Round {
    waiting: VecDeque<String>,
    out: HashSet<String>,
    stop: Option<Failure>,
    cancelled: bool,
    unreachable_since: Option<Instant>,
    /// Handled, but not yet acknowledged.
    handled: Vec<Event>,
}

impl Dispatcher {
    pub fn new(workforce: Workforce, batch: &str, blobs: HashMap<Digest, Bytes>, signals: Signals) -> Self {
        Self {
            workforce,
            batch: batch.into(),
            signals,
            blobs,
            board: Board::default(),
            is_open: false,
            holds_results: false,
            refusals: BTreeMap::new(),
            warnings: HashSet::new(),
            last_look: Instant::now(),
        }
    }

    pub fn local_sandbox(&self) -> Option<&'static str> {
        self.workforce.local_sandbox
    }

    /// Returns when every one of these jobs has ended, or the batch has stopped.
    pub async fn run(&mut self, ids: Vec<String>, handler: &mut dyn Handler) -> Result<()> {
        self.settle(Round { waiting: ids.into(), ..Round::default() }, handler).await
    }

    /// Waits for any job from before a restart, and leaves nothing behind in the queue.
    pub async fn close(&mut self, handler: &mut dyn Handler) {
        if self.is_detaching() || self.holds_results {
            return;
        }
        let farewell = async {
            let left = self.workforce.queue.cancel(&self.batch).await.ok()?;
            self.is_open = true;
            let _ = self
                .settle(
                    Round { out: left.into_iter().collect(), cancelled: true, ..Round::default() },
                    handler,
                )
                .await;
            Some(())
        };
        if farewell.await.is_some() && !self.holds_results {
            let _ = self.workforce.queue.close(&self.batch).await;
        }
    }

    /// SIGTERM is how a coordinator is restarted, so the workers' runs go on without it.
    fn is_detaching(&self) -> bool {
        self.signals.terminate.is_cancelled() && self.workforce.local_sandbox.is_none()
    }

    async fn settle(&mut self, mut round: Round, handler: &mut dyn Handler) -> Result<()> {
        while !(round.waiting.is_empty() && round.out.is_empty() && round.handled.is_empty()) {
            if self.is_detaching() {
                return Err(Failure::interrupted().hint("the workers go on with the runs that are queued"));
            }
            if self.signals.any.is_cancelled() {
                round.stop = Some(Failure::interrupted());
            }
            match self.step(&mut round, handler).await {
                Ok(()) => round.unreachable_since = None,
                Err(error) if self.workforce.local_sandbox.is_some() => {
                    return Err(Failure::incomplete(error));
                }
                Err(error) => {
                    if round.unreachable_since.is_none() {
                        tracing::warn!("waiting for the queue: {error}");
                    }
                    let since = *round.unreachable_since.get_or_insert_with(Instant::now);
                    if (round.stop.is_some() || round.cancelled) && since.elapsed() > FAREWELL {
                        self.holds_results = true;
                        break;
                    }
                    tokio::time::sleep(LOOK_AROUND / 4).await;
                }
            }
            if self.holds_results && round.cancelled && self.workforce.local_sandbox.is_none() {
                break;
            }
        }
        round.stop.map_or(Ok(()), Err)
    }

    async fn step(
        &mut self,
        round: &mut Round,
        handler: &mut dyn Handler,
    ) -> std::result::Result<(), QueueError> {
        let (queue, batch) = (self.workforce.queue.clone(), self.batch.clone());
        // Before anything is enqueued: a job whose end is not yet acknowledged would be taken for a repeat.
        if !round.handled.is_empty() {
            queue.acknowledge(&batch, &round.handled).await?;
            round.handled.clear();
        }
        let time_to_look = self.last_look.elapsed() >= LOOK_AROUND || round.unreachable_since.is_some();
        if time_to_look {
            self.last_look = Instant::now();
            self.look_around(round).await?;
        }
        let mut enqueued = Ok(());
        if round.stop.is_some() || round.cancelled {
            round.waiting.clear();
            if time_to_look || !round.cancelled {
                round.out = queue.cancel(&batch).await?.into_iter().collect();
                round.cancelled = true;
            }
        } else {
            // A full queue refuses new jobs until its results are taken, so this must not end the step.
            enqueued = self.enqueue(round, handler).await;
        }
        if round.out.is_empty() {
            return enqueued;
        }

        let mut outcome = Ok(());
        for event in queue.events(&batch).await? {
            match self.handle(&event, round, handler).await {
                Ok(Ok(())) => round.handled.push(event),
                Ok(Err(unkept)) => self.cannot_keep(round, event, unkept),
                Err(error) => {
                    outcome = Err(error);
                    break;
                }
            }
        }
        if let Err(unkept) = handler.flush() {
            round.stop.get_or_insert(unkept);
        }
        outcome.and(enqueued)
    }

    async fn enqueue(
        &mut self,
        round: &mut Round,
        handler: &dyn Handler,
    ) -> std::result::Result<(), QueueError> {
        let (queue, batch) = (&self.workforce.queue, &self.batch);
        if !self.is_open {
            queue.open(batch, handler.terms()).await?;
            for (digest, content) in &self.blobs {
                queue.put_blob(batch, digest, content.clone()).await?;
            }
            self.is_open = true;
        }
        while let Some(id) = round.waiting.front().filter(|_| round.out.len() < self.workforce.window) {
            if let Some(job) = handler.job(id) {
                queue.enqueue(batch, id, json_line(&job).into()).await?;
                round.out.insert(id.clone());
            }
            round.waiting.pop_front();
        }
        Ok(())
    }

    async fn handle(
        &mut self,
        event: &Event,
        round: &mut Round,
        handler: &mut dyn Handler,
    ) -> std::result::Result<Result<()>, QueueError> {
        let name = job_name(&event.job);
        let (report, artefacts) = match &event.kind {
            EventKind::Progress(payload) => {
                let Ok(progress) = serde_json::from_slice::<Progress>(payload) else { return Ok(Ok(())) };
                if round.out.contains(&event.job) {
                    self.board.update(name, &progress);
                }
                return Ok(if let Progress::Request(request) = progress {
                    handler.spent(event, *request)
                } else {
                    Ok(())
                });
            }
            EventKind::Dead { reason } => (
                JobReport::Failed { reason: reason.clone(), fault: Fault::Infrastructure },
                Bundle::default(),
            ),
            EventKind::Committed => unpack(&self.workforce.queue.result(&self.batch, event).await?),
        };
        self.board.remove(name);
        let was_ours = round.out.remove(&event.job);
        if let JobReport::Failed { reason, fault: Fault::Refused } = report {
            self.warn_once(format!("the worker {} refuses jobs: {reason}", event.worker));
            self.refusals.insert(event.worker.clone(), reason);
            round.waiting.extend(was_ours.then(|| event.job.clone()));
            self.last_look -= LOOK_AROUND;
            return Ok(Ok(()));
        }
        self.refusals.remove(&event.worker);
        Ok(handler.finished(Delivery { event, report, artefacts }).map(|next| match next {
            Next::Done => {}
            Next::Retry(id) => round.waiting.push_front(id),
            Next::Stop(failure) => drop(round.stop.get_or_insert(failure)),
        }))
    }

    /// Redis keeps the result for the next sitting. A local queue cannot, and the handler has done what it could.
    fn cannot_keep(&mut self, round: &mut Round, event: Event, failure: Failure) {
        match self.workforce.local_sandbox {
            Some(_) => round.handled.push(event),
            None => self.holds_results = true,
        }
        round.stop.get_or_insert(failure);
    }

    async fn look_around(&mut self, round: &mut Round) -> std::result::Result<(), QueueError> {
        if self.is_open && !self.workforce.queue.is_open(&self.batch).await? {
            tracing::warn!("the queue has lost the batch; the runs that are not on disk are queued again");
            self.is_open = false;
            self.board = Board::default();
            round.out.drain().for_each(|id| round.waiting.push_front(id));
        }
        let mut workers = self.workforce.queue.workers().await?;
        workers.retain(|worker| !worker.draining);
        for worker in workers.iter().filter(|worker| worker.version != PRODUCT_VERSION) {
            self.warn_once(format!(
                "the worker {} is flow-bench {}, and this is {PRODUCT_VERSION}",
                worker.name, worker.version
            ));
        }
        if workers.is_empty() && self.workforce.local_sandbox.is_none() {
            self.warn_once("no worker is serving this Redis; waiting for one (start it with `flow-bench worker --redis URL`)".into());
        }
        let reasons: Option<Vec<String>> = workers
            .iter()
            .map(|worker| Some(format!("{}: {}", worker.name, self.refusals.get(&worker.name)?)))
            .collect();
        if let Some(reasons) = reasons.filter(|reasons| !reasons.is_empty()) {
            round.stop.get_or_insert(Failure::input(format!(
                "no worker can run this batch\n{}",
                reasons.join("\n")
            )));
        }
        Ok(())
    }

    fn warn_once(&mut self, warning: String) {
        if self.workforce.local_sandbox.is_none() && self.warnings.insert(warning.clone()) {
            tracing::warn!("{warning}");
        }
    }
}

/// A result that cannot be read is the infrastructure's failure.
pub fn unpack(packed: &[u8]) -> (JobReport, Bundle) {
    let read = || -> std::result::Result<_, Box<dyn std::error::Error>> {
        let files = Bundle::unpack(packed)?;
        Ok((
            serde_json::from_slice(files.get(REPORT_FILE).ok_or("it has no report")?)?,
            files.filter(|path| path != REPORT_FILE),
        ))
    };
    read().unwrap_or_else(|error| {
        (
            JobReport::Failed {
                reason: format!("the worker's result cannot be read: {error}"),
                fault: Fault::Infrastructure,
            },
            Bundle::default(),
        )
    })
}
