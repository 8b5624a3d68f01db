//! Proves tasks sound, side by side. The proof of a task is a function that awaits one grading after another, and
//! the gradings that all proofs are waiting for go to the workers together.

use std::path::Path;
use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::task::Poll;

use bytes::Bytes;
use flow_bench_protocol::job::grading::{Graders, Grading};
use flow_bench_protocol::job::{Fault, JobReport};
use flow_bench_protocol::stored::batch::Batch;
use flow_bench_protocol::stored::environment::Resources;
use futures::future::join_all;
use tokio::sync::oneshot;

use super::memo::{self, Reuse};
use super::trial::Trial;
use crate::cache::Memo;
use crate::engine::pool::PoolOptions;
use crate::engine::{self, JobResult, Session};
use crate::failure::{Failure, Result};
use crate::plan::{Choice, Plan, Submission};
use crate::suite::{self, packs::Refresh};

/// Runs the free jobs of one task's proof.
pub struct Prover {
    pub plan: Arc<Plan>,
    /// Limits to use in place of the suite's.
    pub resources: Option<Resources>,
    waiting: mpsc::Sender<(Submission, oneshot::Sender<(JobResult, Memo)>)>,
}

/// A job that a worker could not do.
pub struct NotRun {
    pub reason: String,
    pub fault: Fault,
}

impl NotRun {
    pub fn another_job() -> Self {
        Self { reason: "the worker did another kind of job".into(), fault: Fault::Infrastructure }
    }
}

impl Prover {
    pub async fn run(&self, mut submission: Submission) -> Result<(JobResult, Memo), NotRun> {
        if let Some(resources) = self.resources {
            submission.job.environment.resources = resources;
        }
        let (reply, replied) = oneshot::channel();
        self.waiting.send((submission, reply)).expect("`prove` listens while it polls a proof");
        match replied.await.expect("`prove` answers every job before it polls again") {
            (JobResult { report: JobReport::Failed { reason, fault }, .. }, _) => {
                Err(NotRun { reason, fault })
            }
            done => Ok(done),
        }
    }

    pub async fn grade(&self, label: &str, grading: Grading, patch: Bytes) -> Result<Trial, NotRun> {
        let ignored = grading.commands.ignored_tests.clone();
        let task = grading.task.clone();
        let graders = Graders { tests: Some(grading), ..Graders::default() };
        let job = self.plan.grading_job(&format!("{task}:{label}"), &task, graders, patch);
        let (JobResult { report: JobReport::Graded(graded), artefacts: logs }, memo) = self.run(job).await?
        else {
            return Err(NotRun::another_job());
        };
        let mut trial = Trial { graded: *graded, logs, memo };
        trial.ignore_tests(&ignored);
        Ok(trial)
    }
}

/// Gives each task to `proof`, and returns the results in order. Without `reuse`, no grading is remembered.
pub async fn prove<T, R>(
    session: &mut Session,
    reuse: Option<Reuse>,
    tasks: impl IntoIterator<Item = T>,
    proof: impl AsyncFn(Prover, T) -> R,
) -> Result<Vec<R>> {
    let (sender, waiting) = mpsc::channel();
    let prover = || Prover { plan: session.plan.clone(), resources: None, waiting: sender.clone() };
    let mut proofs = pin!(join_all(tasks.into_iter().map(|task| proof(prover(), task))));
    loop {
        if let Poll::Ready(results) = futures::poll!(&mut proofs) {
            return Ok(results);
        }
        let (jobs, replies): (Vec<_>, Vec<_>) = waiting.try_iter().unzip();
        let results = match reuse {
            Some(reuse) => memo::results(session, &jobs, reuse).await?,
            None => session.run_free(jobs.clone()).await?,
        };
        for ((submission, reply), result) in jobs.iter().zip(replies).zip(results) {
            let _ = reply.send((result, memo::of(session, &submission.job)));
        }
    }
}

/// Proves tasks that are in no suite yet. `stage` writes them as one into the folder that it is given.
pub async fn prove_new<T, R>(
    stage: impl FnOnce(&[T], &Path) -> Result<()>,
    choice: &Choice,
    options: &PoolOptions,
    tasks: Vec<T>,
    proof: impl AsyncFn(Prover, T) -> R,
) -> Result<Vec<R>> {
    if tasks.is_empty() {
        return Ok(Vec::new());
    }
    let scratch = tempfile::tempdir()
        .map_err(|error| Failure::input(format!("cannot make a temporary folder: {error}")))?;
    let staged = scratch.path().join("suite");
    stage(&tasks, &staged)?;
    let plan = Plan::new(suite::load(Some(&staged.to_string_lossy()))?, choice, None, Refresh::IfMissing)?;
    let batch = Batch::new(uuid::Uuid::new_v4().simple().to_string(), "proof".into(), plan.lock());
    let mut session =
        engine::derive(plan, batch, Some(&scratch.path().join("batch")), "proof", options).await?;
    let proven = prove(&mut session, None, tasks, proof).await;
    session.close(proven).await
}
