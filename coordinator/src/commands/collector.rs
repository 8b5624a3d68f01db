//! Makes a batch's jobs, and decides what becomes of each result.

use std::collections::HashMap;
use std::path::PathBuf;

use flow_bench_protocol::FORMAT_VERSION;
use flow_bench_protocol::batch::{Batch, PlannedRun};
use flow_bench_protocol::bundle::Bundle;
use flow_bench_protocol::job::{Fault, Job, JobReport, REPORT_FILE, RunReport, Work};
use flow_bench_protocol::ledger::LedgerLine;
use flow_bench_protocol::record::SMOKE_TAG;
use flow_bench_protocol::score::{Outcome, Score};
use flow_bench_protocol::stages::Stages;
use flow_bench_protocol::text::json_line;
use flow_bench_protocol::treatment::Treatment;
use flow_bench_protocol::usage::Usage;
use flow_bench_queue::{Budget, Event, EventKind};

use crate::batch::plan::ATTEMPTS;
use crate::batch::{Finished, RunStore, SMOKE_FOLDER};
use crate::checks::{JOB_PREFIX, smoke};
use crate::dispatch::{self, Delivery, Handler, Next, job_name};
use crate::failure::{Failure, Result};
use crate::inputs::Inputs;
use crate::{cache, files};

/// What a free check or a smoke run brought.
pub struct Answer {
    pub report: JobReport,
    pub artefacts: Bundle,
}

/// What a collector remembers between rounds of jobs.
#[derive(Default)]
pub struct Desk {
    /// Free checks, by id.
    pub checks: HashMap<String, Job>,
    /// Runs, by name; smoke runs by `smoke/` and their name.
    pub runs: HashMap<String, PlannedRun>,
    pub tag: Option<String>,
    /// Smoke runs are a validation's: shortened, and their reports kept.
    pub is_validating: bool,
    /// By the job's name.
    pub answers: HashMap<String, Answer>,
    /// How many runs this round has ended, and has.
    pub tally: (usize, usize),
    failures: HashMap<String, u32>,
}

pub struct Collector<'a> {
    pub inputs: &'a Inputs,
    pub batch: &'a Batch,
    pub store: &'a mut RunStore,
    pub desk: &'a mut Desk,
}

impl Handler for Collector<'_> {
    fn job(&self, id: &str) -> Option<Job> {
        let (key, attempt) = split(id);
        let Some(planned) = self.desk.runs.get(key) else { return self.desk.checks.get(id).cloned() };
        if attempt <= self.store.attempts(key) {
            // It ended while this coordinator was away.
            return None;
        }
        let mut run = self.inputs.run(planned, self.batch.rehearsal);
        if self.desk.is_validating {
            smoke::shorten(&mut run);
        }
        Some(self.inputs.job(key, Work::Run(Box::new(run))))
    }

    fn terms(&self) -> Budget {
        Budget { limit: self.batch.budget_usd, spent: self.store.spent() }
    }

    fn is_rehearsal(&self) -> bool {
        self.batch.rehearsal
    }

    fn spent(&mut self, event: &Event, request: LedgerLine) -> Result<()> {
        self.store.add_spend(job_name(&event.job), &event.token, request).map_err(cannot_write)
    }

    fn finished(&mut self, delivery: Delivery<'_>) -> Result<Next> {
        let (key, attempt) = split(&delivery.event.job);
        if key.starts_with(JOB_PREFIX) {
            return Ok(self.check_finished(delivery));
        }
        let Some(run) = self.desk.runs.get(key).filter(|_| attempt > self.store.attempts(key)).cloned()
        else {
            return Ok(Next::Done);
        };
        let Delivery { event, report, artefacts } = delivery;
        let fault = if let JobReport::Failed { fault, .. } = report { Some(fault) } else { None };
        let is_smoke = key.starts_with(&format!("{SMOKE_FOLDER}/"));
        let finished = Finished {
            run,
            tag: if is_smoke { Some(SMOKE_TAG.into()) } else { self.desk.tag.clone() },
            attempt,
            worker: event.worker.clone(),
            lease: event.token.clone(),
            report: as_run(report, self.store.is_rehearsal()),
            artefacts,
        };
        let RunReport { score, halt, .. } = &finished.report;
        let stop = match (halt, fault) {
            (Some(reason), _) => Some(Failure::incomplete(reason)),
            (None, Some(Fault::Input)) => Some(Failure::input(score.reason.as_deref().unwrap_or_default())),
            (None, _) => None,
        };
        // A dead letter has had its deliveries already.
        let may_retry =
            score.outcome == Outcome::Infrastructure && stop.is_none() && event.kind == EventKind::Committed;
        let retry = may_retry && self.may_try_again(key);
        let kept = if retry {
            self.store.keep_attempt(key, &finished)
        } else {
            self.store.keep_result(key, &finished)
        };
        kept.map_err(|error| self.rescue(event, &finished, error))?;
        if retry {
            tracing::warn!(run = key, "trying again: {}", score.reason.as_deref().unwrap_or_default());
            return Ok(Next::Retry(format!("{key}#{}", attempt + 1)));
        }
        self.announce(key, &finished.report);
        if self.desk.is_validating {
            self.desk.answers.insert(
                key.into(),
                Answer { report: JobReport::Ran(Box::new(finished.report)), artefacts: Bundle::default() },
            );
        }
        Ok(stop.map_or(Next::Done, Next::Stop))
    }

    fn flush(&mut self) -> Result<()> {
        self.store.sync().map_err(cannot_write)
    }
}

impl Collector<'_> {
    /// Takes in the results that an earlier sitting could not write to the batch's folder.
    pub fn take_rescued(&mut self) -> Result<()> {
        for entry in
            std::fs::read_dir(cache::root().join(self.rescue_folder())).into_iter().flatten().flatten()
        {
            let name = entry.file_name().to_string_lossy().replace('+', "/");
            let (Some((token, job)), Ok(packed)) = (name.split_once(' '), std::fs::read(entry.path())) else {
                continue;
            };
            let event = Event {
                id: String::new(),
                job: job.into(),
                worker: "rescued".into(),
                token: token.into(),
                kind: EventKind::Committed,
            };
            let (report, artefacts) = dispatch::unpack(&packed);
            self.finished(Delivery { event: &event, report, artefacts })?;
            let _ = std::fs::remove_file(entry.path());
        }
        Ok(())
    }

    /// The cache may be on another disk than the batch.
    fn rescue(&self, event: &Event, finished: &Finished, error: std::io::Error) -> Failure {
        let mut result = finished.artefacts.clone();
        let _ = result.add(REPORT_FILE, json_line(&JobReport::Ran(Box::new(finished.report.clone()))));
        if let Ok(folder) = cache::folder(self.rescue_folder()) {
            let _ = files::replace(
                &folder.join(format!("{} {}", event.token, event.job).replace('/', "+")),
                &result.pack(),
            );
        }
        cannot_write(error)
    }

    fn rescue_folder(&self) -> PathBuf {
        PathBuf::from("rescued").join(flow_bench_protocol::digest::Digest::of(&self.batch.id).short())
    }

    fn check_finished(&mut self, Delivery { event, report, artefacts }: Delivery<'_>) -> Next {
        // A cancelled check may be left from a sitting that was interrupted.
        let has_failed = match &report {
            JobReport::Failed { fault, .. } => matches!(fault, Fault::Infrastructure | Fault::Cancelled),
            JobReport::Ran(run) => !run.score.outcome.is_final(),
            JobReport::Prepared(_) | JobReport::Graded(_) => false,
        };
        if !self.desk.checks.contains_key(&event.job) {
            return Next::Done;
        }
        if has_failed && self.may_try_again(&event.job) {
            return Next::Retry(event.job.clone());
        }
        self.desk.answers.insert(job_name(&event.job).into(), Answer { report, artefacts });
        Next::Done
    }

    fn may_try_again(&mut self, key: &str) -> bool {
        let failures = self.desk.failures.entry(key.into()).or_default();
        *failures += 1;
        *failures < ATTEMPTS
    }

    fn announce(&mut self, name: &str, RunReport { score, stages, .. }: &RunReport) {
        let (ended, of) = &mut self.desk.tally;
        *ended += 1;
        let facts = [
            score.cap.map(|cap| format!("by {cap}")),
            score.grade.hidden.map(|hidden| format!("{}/{} hidden", hidden.passed, hidden.total)),
            Some(stages.total.usd.map_or("unpriced".into(), |usd| usd.to_string())),
            Some(format!("{:.0} s", stages.total.wall_s)),
            score.reason.clone(),
        ];
        let facts: Vec<String> = facts.into_iter().flatten().collect();
        let mark = if score.rehearsal { " (rehearsal)" } else { "" };
        tracing::info!(run = name, batch_spent = %self.store.spent(), "[{ended}/{}] {}{mark}: {}", (*of).max(*ended), score.outcome, facts.join(", "));
    }
}

fn split(id: &str) -> (&str, u32) {
    (job_name(id), id.rsplit('#').next().and_then(|attempt| attempt.parse().ok()).unwrap_or(0))
}

fn cannot_write(error: std::io::Error) -> Failure {
    Failure::incomplete(format!("cannot write to the batch's folder: {error}"))
        .hint("make room; the results so far are intact")
}

/// A job that brought no report of a run still ended one. What it spent is in `spend.jsonl`.
fn as_run(report: JobReport, rehearsal: bool) -> RunReport {
    let (outcome, reason) = match report {
        JobReport::Ran(run) => return *run,
        JobReport::Failed { reason, fault: Fault::Cancelled } => (Outcome::Cancelled, reason),
        JobReport::Failed { reason, .. } => (Outcome::Infrastructure, reason),
        JobReport::Prepared(_) | JobReport::Graded(_) => {
            (Outcome::Infrastructure, "the worker did another kind of job".into())
        }
    };
    let version = FORMAT_VERSION;
    let score = Score {
        version,
        rehearsal,
        outcome,
        cap: None,
        reason: Some(reason),
        pending: None,
        grade: Default::default(),
        work: None,
        owner: Default::default(),
        flags: Vec::new(),
    };
    let total = Usage { usd: (outcome == Outcome::Cancelled).then(Default::default), ..Usage::default() };
    RunReport {
        score,
        stages: Stages { version, rehearsal, total, ..Stages::default() },
        treatment: Treatment { version, ..Treatment::default() },
        halt: None,
    }
}
