//! `status`.

use std::fmt::Write;
use std::time::Duration;

use flow_bench_base::text::{clip, count, json_document};
use flow_bench_protocol::job::Progress;
use flow_bench_protocol::stored::usage::Usd;
use flow_bench_queue::{BatchOverview, LeasedJob, WorkerInfo};
use serde::Serialize;

use super::args::StatusArgs;
use super::terminal;
use crate::engine::{JobId, Notice, pool};
use crate::failure::{Failure, Result};

/// A coordinator posts its notice every second.
const COORDINATOR_SILENCE: Duration = Duration::from_secs(15);

#[derive(Serialize)]
struct Status {
    workers: Vec<WorkerInfo>,
    batches: Vec<BatchStatus>,
}

#[derive(Serialize)]
struct BatchStatus {
    id: String,
    phase: Phase,
    /// Null, like `ended`, until the coordinator has said.
    rehearsal: Option<bool>,
    spent_usd: Usd,
    budget_usd: Option<Usd>,
    /// In this phase, since the coordinator started.
    ended: Option<u64>,
    waiting: u64,
    running: Vec<RunStatus>,
    /// Null until a run has been scored.
    seconds_left: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Phase {
    Starting,
    Checking,
    Running,
    Stopping,
    Unattended,
}

#[derive(Serialize)]
struct RunStatus {
    name: String,
    worker: String,
    stage: String,
    seconds: u64,
}

pub async fn run(args: StatusArgs) -> Result<()> {
    let overview = pool::redis(&args.redis).await?.overview().await.map_err(Failure::input)?;
    let serving = overview.workers.iter().filter(|worker| !worker.draining);
    let slots: u64 = serving.map(|worker| u64::from(worker.slots)).sum();
    // Batches take turns, so each that has work gets an equal share.
    let busy = overview.batches.iter().filter(|batch| batch.waiting > 0 || !batch.leased.is_empty()).count();
    let share = slots.div_ceil(busy.max(1) as u64);
    let status = Status {
        batches: overview.batches.into_iter().map(|batch| batch_status(batch, share)).collect(),
        workers: overview.workers,
    };
    terminal::print(&if args.json { json_document(&status) } else { text(&status) })
}

fn batch_status(batch: BatchOverview, slots: u64) -> BatchStatus {
    let posted = batch.notice.as_ref();
    let notice = posted.and_then(|posted| serde_json::from_slice::<Notice>(&posted.content).ok());
    let phase = match notice {
        _ if posted.is_some_and(|posted| posted.age > COORDINATOR_SILENCE) => Phase::Unattended,
        _ if batch.cancelled => Phase::Stopping,
        None => Phase::Starting,
        Some(Notice { stopping: true, .. }) => Phase::Stopping,
        Some(Notice { checking: true, .. }) => Phase::Checking,
        Some(_) => Phase::Running,
    };
    let running: Vec<RunStatus> = batch.leased.iter().map(run_status).collect();
    let waiting = batch.waiting + notice.map_or(0, |notice| notice.held_back);
    let ages: Vec<u64> = running.iter().map(|run| run.seconds).collect();
    let seconds_left = match notice {
        Some(Notice { mean_run: Some(mean), window, .. }) if phase == Phase::Running => {
            seconds_left(mean, &ages, waiting, slots.min(window))
        }
        _ => None,
    };
    BatchStatus {
        id: batch.id,
        phase,
        rehearsal: notice.map(|notice| notice.rehearsal),
        spent_usd: batch.spent,
        budget_usd: batch.budget,
        ended: notice.map(|notice| notice.ended),
        waiting,
        running,
        seconds_left,
    }
}

fn run_status(job: &LeasedJob) -> RunStatus {
    let stage = match job.progress.as_ref().and_then(|payload| serde_json::from_slice(payload).ok()) {
        Some(Progress::Doing(doing)) => doing,
        Some(Progress::Request(request)) => request.stage,
        Some(Progress::Judged(_)) => "grading".into(),
        Some(Progress::Journal(_)) => "working".into(),
        None => "starting".into(),
    };
    RunStatus {
        name: JobId::parse(&job.job).map_or_else(|| job.job.clone(), |id| id.name()),
        worker: job.worker.clone(),
        stage,
        seconds: job.leased_for.as_secs(),
    }
}

/// The work that is left, shared among the slots, but never less than its longest piece.
fn seconds_left(mean: Duration, ages: &[u64], waiting: u64, slots: u64) -> Option<u64> {
    let mean = mean.as_secs_f64();
    let rests = ages.iter().map(|age| (mean - *age as f64).max(0.0));
    let longest = rests.clone().fold(if waiting > 0 { mean } else { 0.0 }, f64::max);
    let shared = (rests.sum::<f64>() + mean * waiting as f64) / slots as f64;
    (slots > 0).then(|| shared.max(longest).ceil() as u64)
}

fn text(status: &Status) -> String {
    let mut out = format!("{}\n", count(status.workers.len(), "worker"));
    for WorkerInfo { name, version, slots, sandbox, draining } in &status.workers {
        let busy =
            status.batches.iter().flat_map(|batch| &batch.running).filter(|run| run.worker == *name).count();
        let draining = if *draining { ", draining" } else { "" };
        let _ = writeln!(
            out,
            "  {name:<24} {busy} of {slots} slots busy, {sandbox}, flow-bench {version}{draining}"
        );
    }
    if status.batches.is_empty() {
        out += "No batch is open.\n";
    }
    for batch in &status.batches {
        let state = match (batch.phase, batch.seconds_left) {
            (Phase::Starting, _) => "starting".into(),
            (Phase::Checking, _) => "checking the suite, which is free".into(),
            (Phase::Running, Some(seconds)) => format!("about {} left", duration(seconds)),
            (Phase::Running, None) => "time left not yet known".into(),
            (Phase::Stopping, _) => "stopping".into(),
            (Phase::Unattended, _) => "no coordinator is heard from; results wait here for it".into(),
        };
        let mark = if batch.rehearsal == Some(true) { " (rehearsal)" } else { "" };
        let ended = batch.ended.map(|ended| format!("{ended} ended, ")).unwrap_or_default();
        let budget = batch.budget_usd.map(|budget| format!(" of {budget}")).unwrap_or_default();
        let (running, waiting) = (batch.running.len(), batch.waiting);
        let _ = writeln!(out, "\nbatch {}{mark}: {state}", batch.id);
        let _ =
            writeln!(out, "  {ended}{running} running, {waiting} waiting; {}{budget} spent", batch.spent_usd);
        for RunStatus { name, worker, stage, seconds } in &batch.running {
            let _ = writeln!(out, "  {name:<24} {:<28} {:>7}  {worker}", clip(stage, 27), duration(*seconds));
        }
    }
    out
}

fn duration(seconds: u64) -> String {
    if seconds < 120 { format!("{seconds} s") } else { format!("{} min", seconds / 60) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_left_is_shared_among_the_slots_but_a_run_is_not() {
        let minute = Duration::from_secs(60);
        assert_eq!(seconds_left(minute, &[30, 30], 4, 2), Some(150));
        assert_eq!(seconds_left(minute, &[10, 500], 0, 16), Some(50));
        assert_eq!(seconds_left(minute, &[], 1, 16), Some(60));
        assert_eq!(seconds_left(minute, &[], 1, 0), None);
    }
}
