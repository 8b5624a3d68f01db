//! Puts what workers report into the batch's folder.

use std::collections::HashMap;

use flow_bench_base::text::count;
use flow_bench_protocol::PRODUCT_VERSION;
use flow_bench_protocol::job::{Progress, RunReport};
use flow_bench_protocol::stored::batch::{Batch, PlannedRun};
use flow_bench_protocol::stored::ledger::SpendOnly;
use flow_bench_protocol::stored::record::SMOKE_TAG;
use flow_bench_protocol::stored::recording::JournalLine;
use flow_bench_protocol::stored::usage::Usd;
use flow_bench_store::{Attempt, Origin, RunKey, RunStore, StoreError};

use super::job_id::JobId;
use super::job_result::{JobResult, run_report};
use super::rescue::{self, Rescued};
use crate::failure::{Failure, Result};

/// Who reports on which job.
pub struct Sender<'a> {
    pub id: &'a JobId,
    pub lease: &'a str,
    pub worker: &'a str,
}

pub struct Recorder {
    /// For the runs that count.
    pub tag: Option<String>,
    /// Results that nothing could keep, and requests that are in no log.
    pub lost_runs: Vec<String>,
    pub lost_requests: usize,
    /// As the session began with it.
    batch: Batch,
    /// A shared queue holds what cannot be written until it can.
    queue_keeps_results: bool,
    runs: HashMap<RunKey, PlannedRun>,
    ended: usize,
    planned: usize,
}

impl Recorder {
    pub fn new(batch: &Batch, tag: Option<String>, queue_keeps_results: bool) -> Self {
        Self {
            tag,
            lost_runs: Vec::new(),
            lost_requests: 0,
            batch: batch.clone(),
            queue_keeps_results,
            runs: batch.runs.iter().map(|run| (RunKey::counted(&run.name), run.clone())).collect(),
            ended: 0,
            planned: 0,
        }
    }

    /// Brings the logs up to the runs' folders and the cache, so that nothing is bought twice.
    pub fn recover(&mut self, store: &mut RunStore, batch: &Batch) -> Result<()> {
        let mut restored = 0;
        for run in &batch.runs {
            if let Some(attempt) = store.unlogged(run)? {
                let record = attempt.record(&self.batch.lock);
                store.log_result(&RunKey::counted(&run.name), &record)?;
                restored += 1;
            }
        }
        if restored > 0 {
            tracing::warn!("results.jsonl lacked {}, now restored from runs/", count(restored, "run"));
        }
        for Rescued { id, lease, result, path } in rescue::waiting(&batch.name_in_queue()) {
            let sender = Sender { id: &id, lease: &lease, worker: "rescued" };
            if let JobId::Run { key, .. } = &id {
                // The run's requests count even if the batch no longer has the run.
                store.add_ledger(key, &lease, &result.artefacts, false)?;
            }
            self.keep(store, &sender, result, false)?;
            end_lease(store, &sender)?;
            let _ = std::fs::remove_file(path);
        }
        sync(store)
    }

    /// This run is about to be submitted.
    pub fn expect(&mut self, key: RunKey, run: PlannedRun) {
        self.runs.insert(key, run);
        self.planned += 1;
    }

    /// `None` for an attempt whose end is on disk, or that is of no run of this batch.
    pub fn awaited(&self, store: &RunStore, key: &RunKey, attempt: u32) -> Option<&PlannedRun> {
        self.runs.get(key).filter(|_| attempt > store.attempts(key))
    }

    pub fn progress(&mut self, store: &mut RunStore, sender: &Sender<'_>, progress: Progress) -> Result<()> {
        // A grader's spend and answers are the batch's, whatever job they are of.
        let progress = match progress {
            Progress::Judged(judgement) => return store.judgements.add(judgement).map_err(cannot_write),
            Progress::Request(request)
                if sender.id.is_free() && request.spend_only == Some(SpendOnly::Grader) =>
            {
                return store
                    .add_spend(&RunKey::counted(&sender.id.name()), sender.lease, &request)
                    .map_err(cannot_write);
            }
            other => other,
        };
        let JobId::Run { key, attempt } = sender.id else { return Ok(()) };
        let is_request = matches!(progress, Progress::Request(_));
        let is_awaited = self.awaited(store, key, *attempt).is_some();
        let mut written =
            if is_awaited { store.begin_lease(key, sender.lease, sender.worker) } else { Ok(()) };
        match progress {
            Progress::Request(request) => {
                written = store.add_spend(key, sender.lease, &request).and(written);
                if is_awaited {
                    written = written.and_then(|()| store.copy_spend(key, sender.lease, *request));
                }
            }
            Progress::Journal(entry) if is_awaited => {
                let line = JournalLine { lease: sender.lease.into(), entry };
                written = store.add_to_journal(key, &line).and(written);
            }
            Progress::Journal(_) | Progress::Doing(_) | Progress::Judged(_) => {}
        }
        if written.is_err() && is_request && !self.queue_keeps_results {
            self.lost_requests += 1;
        }
        written.map_err(cannot_write)
    }

    /// An error means that it could not be kept in the folder.
    pub fn keep(
        &mut self,
        store: &mut RunStore,
        sender: &Sender<'_>,
        result: JobResult,
        is_retried: bool,
    ) -> Result<()> {
        let JobId::Run { key, attempt } = sender.id else { return Ok(()) };
        let Some(run) = self.awaited(store, key, *attempt) else { return Ok(()) };
        let attempt = Attempt {
            run: run.clone(),
            origin: Origin {
                attempt: *attempt,
                worker: sender.worker.into(),
                lease: Some(sender.lease.into()),
                tag: if key.is_smoke { Some(SMOKE_TAG.into()) } else { self.tag.clone() },
                flow_bench: Some(PRODUCT_VERSION.into()),
                timestamp: jiff::Timestamp::now(),
            },
            report: run_report(result.report, self.batch.rehearsal),
            artefacts: result.artefacts,
        };
        let written = store.add_ledger(key, sender.lease, &attempt.artefacts, false).and_then(|()| {
            if is_retried {
                return store.keep_attempt(key, &attempt);
            }
            store.keep_files(key, &attempt)?;
            store.log_result(key, &attempt.record(&self.batch.lock))
        });
        if let Err(error) = written {
            if !self.queue_keeps_results
                && rescue::save(&self.batch.name_in_queue(), sender.id, &attempt).is_err()
            {
                self.lost_runs.push(key.to_string());
            }
            return Err(cannot_write(error));
        }
        if is_retried {
            let reason = attempt.report.score.reason.as_deref().unwrap_or_default();
            tracing::warn!(run = key.to_string(), "trying again: {reason}");
        } else {
            self.announce(key, &attempt.report, store.spent());
        }
        Ok(())
    }

    fn announce(&mut self, key: &RunKey, RunReport { score, stages, .. }: &RunReport, spent: Usd) {
        self.ended += 1;
        let facts = [
            score.cap.map(|cap| format!("by {cap}")),
            score.grade.hidden.map(|hidden| format!("{}/{} passed", hidden.passed, hidden.total)),
            score.breakage().map(|_| "broke what worked, so it scores 0".into()),
            Some(stages.total.usd.map_or("unpriced".into(), |usd| usd.to_string())),
            Some(format!("{:.0} s", stages.total.wall_s)),
            score.reason.clone(),
        ];
        let facts = facts.into_iter().flatten().collect::<Vec<_>>().join(", ");
        let mark = if score.rehearsal { " (rehearsal)" } else { "" };
        let position = format!("{}/{}", self.ended, self.planned.max(self.ended));
        tracing::info!(run = key.to_string(), batch_spent = %spent, "[{position}] {}{mark}: {facts}", score.outcome);
        if self.ended >= self.planned {
            self.ended = 0;
            self.planned = 0;
        }
    }
}

/// The worker has had its say, so nothing that it had in flight is unknown.
pub fn end_lease(store: &mut RunStore, sender: &Sender<'_>) -> Result<()> {
    let JobId::Run { key, .. } = sender.id else { return Ok(()) };
    store.end_lease(key, sender.lease, sender.worker).map_err(cannot_write)
}

/// Called before events are acknowledged.
pub fn sync(store: &mut RunStore) -> Result<()> {
    store.sync().map_err(cannot_write)
}

fn cannot_write(error: StoreError) -> Failure {
    Failure::incomplete(format!("cannot write to the batch's folder: {error}"))
}
