//! Does one job of any kind.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use flow_bench_base::bundle::Bundle;
use flow_bench_protocol::job::grading::Graders;
use flow_bench_protocol::job::{Fault, Job, JobReport, ModelSource, Work};
use flow_bench_protocol::stored::environment::Language;
use flow_bench_queue::LeaseState;
use futures::FutureExt;

use crate::environment::{Environments, set_up_pack};
use crate::failure::{blame, fault_of};
use crate::gateway::Credentials;
use crate::grade::{Evidence, Findings, Panel};
use crate::link::{Link, OVER_BUDGET, STOPPED};
use crate::memory::Memory;
use crate::run::{Runner, solve};
use crate::sandbox::Backend;
use crate::serve::Executor;

const JUDGE_HANGS_UP: Duration = Duration::from_secs(4);

pub struct Worker {
    environments: Environments,
    runner: Runner,
    pub memory: Memory,
}

impl Worker {
    pub fn new(backend: Arc<dyn Backend>, credentials: Credentials, cache: PathBuf) -> Self {
        let memory = Memory::new(backend.memory_mb());
        Self { environments: Environments::new(backend, cache), runner: Runner::new(credentials), memory }
    }

    /// Waits until the sandboxes of finished jobs are gone.
    pub async fn settle(&self) {
        self.environments.settle().await;
    }

    async fn attempt(&self, job: Job, link: &Link, artefacts: &mut Bundle) -> Result<JobReport> {
        let resources = job.environment.resources;
        if job.is_paid_for() {
            self.memory.require(resources)?;
        }
        // Only work whose score somebody may publish waits for room.
        let is_a_trial = |graders: &Graders| graders.tests.as_ref().is_some_and(|it| it.trial_runs.is_some());
        let is_scored = matches!(&job.work, Work::Grade { graders, .. } if !is_a_trial(graders));
        let _reserved = if job.is_paid_for() || is_scored {
            Some(until_stopped(link, self.memory.reserve(resources)).await?)
        } else {
            None
        };
        let spends = matches!(&job.work, Work::Run(run) if run.model_source != ModelSource::TreatmentCheck);
        if spends && link.lease_state().await == LeaseState::OverBudget {
            return Err(blame(Fault::Cancelled, OVER_BUDGET));
        }
        let environment = match job.work {
            Work::Clean => until_stopped(link, self.environments.delete(&job, link)).await?,
            _ => until_stopped(link, self.environments.prepare(&job, link)).await?,
        };
        let mut differences =
            job.platform.map(|locked| locked.differences(&environment.platform)).unwrap_or_default();
        if job.work != Work::Clean {
            differences.extend(Language::differences(&job.toolchain, &environment.languages));
        }
        if !differences.is_empty() {
            return Err(blame(
                Fault::Refused,
                format!("the worker is not what the batch is locked to: {}", differences.join("; ")),
            ));
        }
        Ok(match job.work {
            Work::Prepare | Work::Clean => JobReport::Prepared(environment.platform, environment.languages),
            Work::SetUpPack(pack) => {
                *artefacts = until_stopped(link, set_up_pack(&environment, &pack, link)).await?;
                JobReport::Prepared(environment.platform, environment.languages)
            }
            Work::Grade { patch, files, graders } => {
                let files =
                    if let Some(files) = files { link.bundle(&files).await? } else { Bundle::default() };
                let run = Evidence { patch: link.blob(&patch).await?, files };
                let mut found = Findings::default();
                let grade = async {
                    Panel::start(&environment, &graders, &self.runner.judging, link)
                        .await?
                        .grade(&run, &mut found)
                        .await
                };
                // The judge hangs up by itself, and must still book what it had under way.
                let patience = if graders.judge.is_some() { JUDGE_HANGS_UP } else { Duration::ZERO };
                let graded = tokio::select! {
                    graded = grade => graded,
                    () = link.stopped().then(|()| tokio::time::sleep(patience)) => Err(blame(Fault::Cancelled, STOPPED)),
                };
                *artefacts = found.files;
                JobReport::Graded(graded.map(|()| found.graded.into())?)
            }
            Work::Solve(solution) => {
                let files = link.bundle(&solution.files).await?;
                JobReport::Solved(
                    until_stopped(link, solve(&environment, &solution, &files, artefacts)).await?,
                )
            }
            Work::Run(run) => {
                JobReport::Ran(Box::new(self.runner.run(&run, &environment, link, artefacts).await?))
            }
        })
    }
}

#[async_trait]
impl Executor for Worker {
    async fn execute(&self, job: Job, link: &Link, artefacts: &mut Bundle) -> JobReport {
        tracing::debug!("started");
        self.attempt(job, link, artefacts).await.unwrap_or_else(|error| {
            tracing::debug!("failed: {error:#}");
            JobReport::Failed { reason: format!("{error:#}"), fault: fault_of(&error) }
        })
    }

    async fn sweep(&self) {
        self.environments.sweep().await;
    }
}

/// For work that costs nothing, and so can simply be dropped.
async fn until_stopped<T>(link: &Link, work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::select! {
        done = work => done,
        () = link.stopped() => Err(blame(Fault::Cancelled, STOPPED)),
    }
}
