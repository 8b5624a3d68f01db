//! One invocation's work on a batch: its checks and runs, until it leaves the queue.

mod opening;

use std::collections::HashSet;

use flow_bench_protocol::batch::{Batch, PlannedRun};
use flow_bench_protocol::digest::Digest;
use flow_bench_protocol::job::{Config, Job, JobReport, Platform};
use flow_bench_protocol::record::SMOKE_TAG;
use flow_bench_protocol::text::{count, printable};
use flow_bench_protocol::{PRODUCT_VERSION, REHEARSAL_NOTICE};

use super::collector::{Answer, Collector, Desk};
use crate::batch::{BatchFolder, RunStore, SMOKE_FOLDER, plan};
use crate::checks::memo::{self, Reuse};
use crate::checks::{Finding, smoke};
use crate::dispatch::Dispatcher;
use crate::failure::{Failure, Result};
use crate::inputs::Inputs;
use crate::signals::Signals;
use crate::terminal;
pub use opening::Opening;

pub struct Sitting {
    pub inputs: Inputs,
    pub folder: BatchFolder,
    pub batch: Batch,
    pub store: RunStore,
    dispatcher: Dispatcher,
    signals: Signals,
    desk: Desk,
    /// Which credentials a live run will use.
    accounts: Vec<String>,
    asks_first: bool,
}

impl Sitting {
    pub fn lock_platform(&mut self, platform: Platform) -> Result<()> {
        self.inputs.platform = Some(platform.clone());
        self.batch.lock.platform = Some(platform);
        self.folder.save(&self.batch)
    }

    /// The answers to free jobs, in their order.
    pub async fn ask(&mut self, jobs: Vec<Job>, reuse: Reuse) -> Result<Vec<Answer>> {
        let mut ids = Vec::new();
        for job in &jobs {
            match memo::recall(job).filter(|_| reuse == Reuse::Earlier) {
                Some(report) => drop(
                    self.desk
                        .answers
                        .insert(job.name.clone(), Answer { report, artefacts: Default::default() }),
                ),
                None => {
                    ids.push(format!("{}#{}", job.name, Digest::of_json(job).short()));
                    self.desk.checks.extend(ids.last().map(|id| (id.clone(), job.clone())));
                }
            }
        }
        let (dispatcher, mut collector) = self.parts();
        dispatcher.run(ids, &mut collector).await?;
        let answer = |job: &Job| {
            let answer = self
                .desk
                .answers
                .remove(&job.name)
                .ok_or_else(|| Failure::incomplete(format!("{} brought no answer", job.name)))?;
            memo::remember(job, &answer.report);
            Ok(answer)
        };
        jobs.iter().map(answer).collect()
    }

    pub fn log(&self, findings: &[Finding]) -> Result<()> {
        let notice = if self.batch.rehearsal { format!("{REHEARSAL_NOTICE}\n") } else { String::new() };
        let lines: String = findings.iter().map(|finding| format!("{finding}\n")).collect();
        let heading = format!(
            "# {:.0} flow-bench {PRODUCT_VERSION}, suite {}",
            jiff::Timestamp::now(),
            self.batch.suite
        );
        self.folder.log_validation(&printable(&format!("{heading}\n{notice}{lines}\n")))
    }

    /// Adds runs to the batch, and returns those of them that still have to run, in their order.
    pub fn plan(&mut self, mut runs: Vec<PlannedRun>) -> Result<Vec<PlannedRun>> {
        plan::interleave(&mut runs, self.batch.seed);
        if self.is_smoke() {
            return Ok(runs);
        }
        let identity = |run: &PlannedRun| (run.config.clone(), run.task.clone(), run.rep);
        let known: HashSet<_> = self.batch.runs.iter().map(identity).collect();
        self.batch.runs.extend(runs.iter().filter(|run| !known.contains(&identity(run))).cloned());
        self.folder.save(&self.batch)?;
        // By the batch's names, since a suite that has gained a task names its runs differently.
        let wanted: HashSet<_> = runs.iter().map(identity).collect();
        let is_missing = |run: &&PlannedRun| {
            wanted.contains(&identity(run))
                && !self.store.outcome(&run.name).is_some_and(|outcome| outcome.is_final())
        };
        Ok(self.batch.runs.iter().filter(is_missing).cloned().collect())
    }

    pub async fn run(&mut self, runs: Vec<PlannedRun>) -> Result<()> {
        self.execute(runs, self.is_smoke()).await
    }

    /// A validation's smoke runs, judged.
    pub async fn smoke(&mut self) -> Result<Vec<Finding>> {
        let runs = smoke::plan(&self.inputs);
        self.desk.is_validating = true;
        let ran = self.execute(runs.clone(), true).await;
        self.desk.is_validating = false;
        ran?;
        let assess = |run: &PlannedRun| match self.desk.answers.remove(&smoke_key(run))?.report {
            JobReport::Ran(report) => {
                Some(smoke::assess(&run.config, &self.inputs.configs[&run.config], &report))
            }
            _ => None,
        };
        Ok(runs.iter().filter_map(assess).collect())
    }

    pub fn is_smoke(&self) -> bool {
        self.desk.tag.as_deref() == Some(SMOKE_TAG)
    }

    pub async fn close(&mut self) {
        let (dispatcher, mut collector) = self.parts();
        dispatcher.close(&mut collector).await;
    }

    async fn execute(&mut self, runs: Vec<PlannedRun>, as_smoke: bool) -> Result<()> {
        let left = self.batch.budget_usd.map(|budget| budget - self.store.spent());
        if let Some(budget) = self.batch.budget_usd.filter(|budget| self.store.spent() >= *budget) {
            return Err(Failure::incomplete(format!(
                "the batch has spent {} of its budget of {budget}",
                self.store.spent()
            )));
        }
        let configs: Vec<(&str, &Config)> =
            runs.iter().map(|run| (run.config.as_str(), &self.inputs.configs[&run.config])).collect();
        if !self.batch.rehearsal {
            terminal::tell(&plan::describe(&configs, left));
            self.accounts.iter().for_each(|account| terminal::tell(&format!("Credential: {account}")));
            if self.asks_first {
                self.signals.unless_stopped(terminal::confirm("Spend it?")).await?;
            }
        }
        let sandbox = self
            .dispatcher
            .local_sandbox()
            .map_or("on the workers".into(), |sandbox| format!("in {sandbox}"));
        let kind = if as_smoke { "smoke run" } else { "run" };
        terminal::tell(&format!(
            "Starting {} {sandbox}, into {}",
            count(runs.len(), kind),
            self.folder.path.display()
        ));
        self.desk.tally = (0, runs.len());
        let mut ids = Vec::new();
        for run in runs {
            let key = if as_smoke { smoke_key(&run) } else { run.name.clone() };
            // One from before a restart may have ended during the free checks.
            if as_smoke || !self.store.outcome(&key).is_some_and(|outcome| outcome.is_final()) {
                ids.push(format!("{key}#{}", self.store.attempts(&key) + 1));
                self.desk.runs.insert(key, run);
            }
        }
        let (dispatcher, mut collector) = self.parts();
        dispatcher.run(ids, &mut collector).await
    }

    fn parts(&mut self) -> (&mut Dispatcher, Collector<'_>) {
        let Self { inputs, batch, store, desk, dispatcher, .. } = self;
        (dispatcher, Collector { inputs, batch, store, desk })
    }
}

fn smoke_key(run: &PlannedRun) -> String {
    format!("{SMOKE_FOLDER}/{}", run.name)
}
