//! One invocation's work on a batch, until it leaves the queue.

use std::collections::HashMap;
use std::sync::Arc;

use flow_bench_base::digest::Digest;
use flow_bench_base::text::count;
use flow_bench_protocol::job::grading::HIDDEN_LOG;
use flow_bench_protocol::job::{JobReport, ModelSource, Work};
use flow_bench_protocol::stored::batch::{Batch, PlannedRun};
use flow_bench_protocol::stored::environment::Platform;
use flow_bench_protocol::stored::record::{RunRecord, SMOKE_TAG};
use flow_bench_protocol::stored::run_files::PATCH_FILE;
use flow_bench_protocol::stored::score::Outcome;
use flow_bench_store::{Attempt, BatchFolder, RunKey, RunStore};

use super::batch_queue::BatchQueue;
use super::dispatcher::Dispatcher;
use super::job_id::JobId;
use super::job_result::JobResult;
use super::pool::WorkerPool;
use super::recorder::Recorder;
use super::scheduler::Queued;
use super::signals::Signals;
use crate::failure::{Failure, Result};
use crate::plan::{Oracles, Plan, Programs, Submission, order, waves};

/// Stored patches that are graded between two writes to the batch.
const GRADED_AT_ONCE: usize = 32;

pub struct Session {
    pub plan: Arc<Plan>,
    pub folder: BatchFolder,
    pub batch: Batch,
    pub signals: Signals,
    /// Which credentials a live run will use, where this process has them.
    pub accounts: Vec<String>,
    /// What the workers must be. Known once one has prepared an environment, or from the batch's lock.
    pub platform: Option<Platform>,
    /// What the packs' `setup` commands made, for the runs that have those packs.
    pub programs: Programs,
    dispatcher: Dispatcher,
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
        let mut recorder = Recorder::new(RunStore::open(&folder.path, &batch)?, &batch, pool.is_shared());
        recorder.tag = tag;
        recorder.recover(&batch)?;
        let queue = BatchQueue::new(pool.queue.clone(), &batch, plan.blobs());
        Ok(Self {
            dispatcher: Dispatcher::new(pool, recorder, queue, signals.clone()),
            plan: Arc::new(plan),
            accounts: Vec::new(),
            platform: None,
            programs: Programs::default(),
            folder,
            batch,
            signals,
        })
    }

    pub fn store(&self) -> &RunStore {
        &self.dispatcher.recorder.store
    }

    /// `None` when the workers are elsewhere.
    pub fn local_sandbox(&self) -> Option<&'static str> {
        self.dispatcher.pool.local_sandbox
    }

    /// How many runs go at a time. Of workers elsewhere that is a guess.
    pub fn parallel(&self) -> usize {
        self.dispatcher.pool.parallel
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
        if self.platform.is_none() && self.batch.derived.is_none() && *locked != platform {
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
        self.platform = Some(platform);
        Ok(self.folder.save(&self.batch)?)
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

    /// The results of jobs that cost nothing, in their order.
    pub async fn run_free(&mut self, jobs: Vec<Submission>) -> Result<Vec<JobResult>> {
        let mut ids = Vec::new();
        let mut by_id = HashMap::new();
        for mut submission in jobs {
            submission.job.platform.clone_from(&self.platform);
            self.programs.add_to(&mut submission);
            let content = Digest::of_json(&submission.job).short().into();
            let id = JobId::Free { name: submission.job.name.clone(), content };
            submission.job.name = id.name();
            ids.push(id.clone());
            by_id.insert(id, submission);
        }
        let queued = ids.iter().map(|id| Queued { id: id.clone(), config: None }).collect();
        let results = self.dispatcher.run(queued, &|id, _| Ok(by_id[id].clone())).await?;
        let result_of = |id: &JobId| {
            results
                .get(id)
                .cloned()
                .ok_or_else(|| Failure::incomplete(format!("{} brought no answer", id.name())))
        };
        ids.iter().map(result_of).collect()
    }

    /// Takes each run to its end. One that was interrupted is given its journal, and goes on from there.
    pub async fn run(
        &mut self,
        runs: Vec<(RunKey, PlannedRun)>,
        make: &dyn Fn(&PlannedRun) -> Result<Submission>,
    ) -> Result<()> {
        let queue = |(key, run): &(RunKey, PlannedRun)| Queued {
            id: JobId::Run { key: key.clone(), attempt: self.store().attempts(key) + 1 },
            config: Some(run.config.clone()),
        };
        let queued = runs.iter().map(queue).collect();
        let by_name: HashMap<String, PlannedRun> =
            runs.iter().map(|(key, run)| (key.to_string(), run.clone())).collect();
        self.dispatcher.recorder.expect(runs);
        if self.dispatcher.pool.is_shared() {
            self.folder.set_queued_runs(true)?;
        }
        let (platform, programs) = (self.platform.clone(), self.programs.clone());
        let make = |id: &JobId, store: &RunStore| {
            let mut submission = make(&by_name[&id.name()])?;
            submission.job.name = id.name();
            submission.job.platform.clone_from(&platform);
            programs.add_to(&mut submission);
            if let (JobId::Run { key, .. }, Work::Run(run)) = (id, &mut submission.job.work)
                && run.model_source == ModelSource::Live
                && let Some(journal) = store.journal(key)?
            {
                run.journal = Some(Digest::of(&journal));
                submission.blobs.push(journal.into());
            }
            Ok(submission)
        };
        self.dispatcher.run(queued, &make).await.map(drop)
    }

    /// None of this config's runs is started from now on.
    pub fn stop_config(&mut self, config: &str) {
        self.dispatcher.stop_config(config);
    }

    /// Takes over another batch's run. One that awaits its grade counts once [`Self::grade`] has had it.
    pub fn adopt(&mut self, attempt: &Attempt) -> Result<()> {
        let key = RunKey::counted(&attempt.run.name);
        let store = &mut self.dispatcher.recorder.store;
        store.add_ledger(&key, &key.name, &attempt.artefacts, true)?;
        store.keep_files(&key, attempt)?;
        if attempt.report.score.outcome != Outcome::Ungraded {
            store.log_result(&key, &attempt.record(None))?;
        }
        Ok(())
    }

    /// Grades the stored patches of runs that await their grade, for free.
    pub async fn grade(&mut self, records: &[RunRecord], oracles: &Oracles) -> Result<()> {
        for records in records.chunks(GRADED_AT_ONCE) {
            let jobs =
                records.iter().map(|record| self.grading_job(record, oracles)).collect::<Result<_>>()?;
            for (record, result) in records.iter().zip(self.run_free(jobs).await?) {
                let mut record = record.clone();
                match result.report {
                    JobReport::Graded(graded) => record.score.set_grade(graded),
                    JobReport::Failed { reason, .. } => {
                        record.score.reason = Some(format!("grading failed: {reason}"))
                    }
                    JobReport::Prepared(_) | JobReport::Ran(_) | JobReport::Solved(_) => {}
                }
                record.outcome = record.score.outcome;
                if let (Outcome::Ungraded, Some(reason)) = (record.outcome, &record.score.reason) {
                    tracing::warn!(run = record.name, "{reason}");
                }
                let logs =
                    result.artefacts.filter(|path| path != HIDDEN_LOG || self.plan.suite.keep_hidden_output);
                self.dispatcher.recorder.store.keep_grade(&record, &logs)?;
            }
            self.dispatcher.recorder.sync()?;
        }
        Ok(())
    }

    /// Leaves the queue. If `ended` is a failure, it learns what could not be kept.
    pub async fn close<T>(&mut self, ended: Result<T>) -> Result<T> {
        if self.dispatcher.close().await && self.dispatcher.pool.is_shared() {
            let _ = self.folder.set_queued_runs(false);
        }
        let Recorder { lost_runs, lost_requests, .. } = &self.dispatcher.recorder;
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

    fn is_smoke(&self) -> bool {
        self.dispatcher.recorder.tag.as_deref() == Some(SMOKE_TAG)
    }

    fn grading_job(&self, record: &RunRecord, oracles: &Oracles) -> Result<Submission> {
        let files = flow_bench_store::read_run_files(&self.folder.path, &record.name, &[PATCH_FILE])?;
        let grading = self.plan.grading(&record.task, oracles.get(&record.task));
        let grading =
            grading.ok_or_else(|| Failure::input(format!("{} has no hidden tests", record.task)))?;
        Ok(self.plan.grading_job(&record.name, grading, files.get(PATCH_FILE).cloned().unwrap_or_default()))
    }
}
