//! One invocation's work on a batch, until it leaves the queue.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use flow_bench_base::text::count;
use flow_bench_protocol::job::JobReport;
use flow_bench_protocol::job::grading::HIDDEN_LOG;
use flow_bench_protocol::stored::batch::{Batch, PlannedRun};
use flow_bench_protocol::stored::environment::{Language, Platform, Versions};
use flow_bench_protocol::stored::record::{RunRecord, SMOKE_TAG};
use flow_bench_protocol::stored::run_files::PATCH_FILE;
use flow_bench_protocol::stored::score::Outcome;
use flow_bench_protocol::stored::usage::Usd;
use flow_bench_store::{Attempt, BatchFolder, Judgements, RunKey, RunStore};

use super::backlog::Backlog;
use super::batch_queue::BatchQueue;
use super::dispatcher::{Dispatcher, Round};
use super::draft::refuse_if_any;
use super::job_id::JobId;
use super::job_result::JobResult;
use super::pool::WorkerPool;
use super::recorder::{self, Recorder};
use super::scheduler::{Event, Queued};
use super::signals::Signals;
use crate::failure::{Failure, Result};
use crate::plan::judging::{self, Judges};
use crate::plan::{Choice, JobMaker, Mode, Plan, Prepared, Submission, differences, forks, order, waves};
use crate::suite::Suite;
use crate::suite::packs::Refresh;

/// Stored patches that are graded between two writes to the batch.
const GRADED_AT_ONCE: usize = 32;

pub struct Session {
    pub plan: Arc<Plan>,
    pub folder: BatchFolder,
    pub batch: Batch,
    pub signals: Signals,
    /// Which credentials a live run will use, where this process has them.
    pub accounts: Vec<String>,
    pub prepared: Prepared,
    pub pool: WorkerPool,
    store: RunStore,
    recorder: Recorder,
    queue: BatchQueue,
    backlog: Backlog,
}

impl Session {
    pub fn begin(
        plan: Plan,
        folder: BatchFolder,
        batch: Batch,
        pool: WorkerPool,
        tag: Option<String>,
    ) -> Result<Self> {
        folder.save(&batch)?;
        let signals = Signals::listen()?;
        let mut store = RunStore::open(&folder.path, &batch)?;
        let mut recorder = Recorder::new(&batch, tag, pool.is_shared());
        recorder.recover(&mut store, &batch)?;
        Ok(Self {
            queue: BatchQueue::new(pool.queue.clone(), &batch, plan.blobs()),
            backlog: Backlog::new(pool.window, pool.is_shared(), Instant::now()),
            plan: Arc::new(plan),
            accounts: Vec::new(),
            prepared: Prepared { giveaways: judging::giveaways(&batch.lock), ..Prepared::default() },
            folder,
            batch,
            signals,
            pool,
            store,
            recorder,
        })
    }

    pub fn store(&self) -> &RunStore {
        &self.store
    }

    pub fn judgements(&mut self) -> &mut Judgements {
        &mut self.store.judgements
    }

    pub fn judges(&self) -> Judges<'_> {
        self.prepared.judges(&self.plan, &self.store, self.batch.rehearsal)
    }

    /// Lets a batch that has adopted another's runs spend this much beyond them. No job has been sent yet.
    pub fn allow(&mut self, more: Usd) -> Result<()> {
        self.batch.budget_usd = Some(self.store.spent() + more);
        self.queue.budget = self.batch.budget_usd;
        Ok(self.folder.save(&self.batch)?)
    }

    /// Where a run of this session is kept.
    pub fn key(&self, run: &PlannedRun) -> RunKey {
        RunKey { name: run.name.clone(), is_smoke: self.is_smoke() }
    }

    pub fn outcome(&self, run: &PlannedRun) -> Option<Outcome> {
        self.store().outcome(&self.key(run))
    }

    /// A regrade keeps the platform that its agents ran on. A later release may resume on its own image.
    pub fn lock_platform(&mut self, platform: Platform) -> Result<()> {
        let locked = self.batch.lock.platform.get_or_insert(platform.clone());
        if self.prepared.platform.is_none()
            && self.batch.derived.is_none()
            && !locked.differences(&platform).is_empty()
        {
            let others = locked.differences(&Platform { image: locked.image.clone(), ..platform.clone() });
            if !others.is_empty() {
                let problem = format!("the worker is not what the batch is locked to: {}", others.join("; "));
                return Err(Failure::input(problem).hint("use such a worker, or another --out"));
            }
            tracing::warn!(
                "this batch began in another sandbox: {}",
                locked.differences(&platform).join("; ")
            );
            self.batch.resumed_on = Some(platform.clone());
        }
        self.prepared.platform = Some(platform);
        Ok(self.folder.save(&self.batch)?)
    }

    /// A replay or a regrade may have another toolchain than its batch, and keeps the versions that the agents had.
    pub fn lock_toolchain(&mut self, task: &str, versions: Versions) {
        if self.batch.derived.is_none() {
            self.batch.lock.toolchains.entry(task.into()).or_insert(versions.clone());
        } else if let Some(then) = self.batch.lock.toolchains.get(task) {
            for difference in Language::differences(then, &versions) {
                tracing::warn!(task, "this is not what the batch ran on: {difference}");
            }
        }
        self.prepared.toolchains.insert(task.into(), versions);
    }

    /// Adds runs to the batch, and returns them as the batch has them, in its order.
    pub fn add_runs(&mut self, mut runs: Vec<PlannedRun>, until_decided: bool) -> Result<Vec<PlannedRun>> {
        if self.is_smoke() {
            order::interleave(&mut runs, self.batch.seed);
            return Ok(runs);
        }
        // On a copy, so that a refusal leaves the batch as it was.
        let mut batch = self.batch.clone();
        let runs = waves::add_runs(&mut batch, Some(self.store()), runs, until_decided)?;
        self.folder.save(&batch)?;
        self.batch = batch;
        Ok(runs)
    }

    /// The results of jobs that pay no agent, in their order.
    pub async fn run_free(&mut self, jobs: Vec<Submission>) -> Result<Vec<JobResult>> {
        self.dispatcher(Mode::Whole).run_free(jobs).await
    }

    /// Takes each run to its end. One that was interrupted is given its journal, and goes on from there.
    pub async fn run(&mut self, runs: &[PlannedRun], mode: Mode<'_>) -> Result<()> {
        let names: HashSet<&String> = runs.iter().map(|run| &run.name).collect();
        let mut queued = Vec::new();
        for run in runs {
            let key = if matches!(mode, Mode::Smoke) { RunKey::smoke(&run.name) } else { self.key(run) };
            let id = JobId::Run { key: key.clone(), attempt: self.store.attempts(&key) + 1 };
            let parent = forks::parent_of(&self.batch, run).filter(|_| matches!(mode, Mode::Whole));
            let after = parent
                .filter(|parent| names.contains(&parent.name))
                .map(|parent| self.key(parent).to_string());
            queued.push(Queued { id, config: Some(run.config.clone()), after });
            self.recorder.expect(key, run.clone());
        }
        if self.pool.is_shared() {
            self.folder.set_queued_runs(true)?;
        }
        self.dispatcher(mode).run(queued).await
    }

    /// Plans afresh for a suite that has gained configs or packs. What the batch has locked must be as it was.
    pub fn add_configs(&mut self, mut suite: Suite, choice: &Choice) -> Result<()> {
        suite.phases.clone_from(&self.batch.phases);
        let plan = Plan::new(suite, choice, Some(&self.batch.lock), Refresh::IfMissing)?;
        refuse_if_any(differences::between(&self.batch.lock, &plan.lock(), self.store.models()), None)?;
        forks::require_parents(&plan, &self.batch, &self.store)?;
        differences::extend(&mut self.batch.lock, plan.lock());
        self.queue = BatchQueue::new(self.pool.queue.clone(), &self.batch, plan.blobs());
        self.backlog.supplied = None;
        self.plan = Arc::new(plan);
        Ok(self.folder.save(&self.batch)?)
    }

    /// None of this config's runs is started from now on.
    pub fn stop_config(&mut self, config: &str) {
        self.backlog.apply(Event::StopConfig(config.into()));
    }

    /// Takes over another batch's run. One that awaits its grade counts once [`Self::grade`] has had it.
    pub fn adopt(&mut self, attempt: &Attempt) -> Result<()> {
        let key = RunKey::counted(&attempt.run.name);
        self.store.add_ledger(&key, &key.name, &attempt.artefacts, true)?;
        self.store.keep_files(&key, attempt)?;
        if attempt.report.score.outcome != Outcome::Ungraded {
            self.store.log_result(&key, &attempt.record(&self.batch.lock))?;
        }
        Ok(())
    }

    /// Grades the stored patches of runs that await their grade. Only a judge costs anything.
    pub async fn grade(&mut self, records: &[RunRecord]) -> Result<()> {
        for records in records.chunks(GRADED_AT_ONCE) {
            let jobs = records.iter().map(|record| self.grading_job(record)).collect::<Result<_>>()?;
            for (record, result) in records.iter().zip(self.run_free(jobs).await?) {
                let mut record = record.clone();
                match result.report {
                    JobReport::Graded(graded) => record.score.set_grade(*graded),
                    JobReport::Failed { reason, .. } => {
                        record.score.reason = Some(format!("grading failed: {reason}"))
                    }
                    JobReport::Prepared(..) | JobReport::Ran(_) | JobReport::Solved(_) => {}
                }
                record.outcome = record.score.outcome;
                if let (Outcome::Ungraded, Some(reason)) = (record.outcome, &record.score.reason) {
                    tracing::warn!(run = record.name, "{reason}");
                }
                let logs =
                    result.artefacts.filter(|path| path != HIDDEN_LOG || self.plan.suite.keep_hidden_output);
                self.store.keep_grade(&record, &logs)?;
            }
            recorder::sync(&mut self.store)?;
        }
        Ok(())
    }

    /// Leaves the queue. If `ended` is a failure, it learns what could not be kept.
    pub async fn close<T>(&mut self, ended: Result<T>) -> Result<T> {
        if self.dispatcher(Mode::Whole).close().await && self.pool.is_shared() {
            let _ = self.folder.set_queued_runs(false);
        }
        let Recorder { lost_runs, lost_requests, .. } = &self.recorder;
        if lost_runs.is_empty() {
            return ended;
        }
        let loss = format!(
            "the cache has no room either, so the result of {} is lost. A resume makes it again, and pays for what \
             its journal lacks; spend.jsonl lacks {}",
            lost_runs.join(", "),
            count(*lost_requests, "request")
        );
        ended.map_err(|failure| failure.hint(loss))
    }

    fn dispatcher<'a>(&'a mut self, mode: Mode<'a>) -> Dispatcher<'a> {
        let Self { plan, batch, prepared, backlog, pool, queue, recorder, store, signals, .. } = self;
        let maker = JobMaker { plan, prepared, batch, mode };
        Dispatcher { backlog, pool, queue, recorder, store, signals, maker, round: Round::default() }
    }

    fn is_smoke(&self) -> bool {
        self.recorder.tag.as_deref() == Some(SMOKE_TAG)
    }

    fn grading_job(&self, record: &RunRecord) -> Result<Submission> {
        let files = flow_bench_store::read_run_files(&self.folder.path, &record.name, &[PATCH_FILE])?;
        Ok(self.plan.regrading_job(record, &self.prepared.oracles, &self.judges(), &files))
    }
}
