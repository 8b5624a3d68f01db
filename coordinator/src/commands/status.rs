//! `status`.

use std::fmt::Write;

use flow_bench_protocol::job::Progress;
use flow_bench_protocol::text::{count, json_document};
use flow_bench_protocol::usage::Usd;
use flow_bench_queue::{BatchOverview, WorkerInfo};
use serde::Serialize;

use crate::cli::StatusArgs;
use crate::dispatch::job_name;
use crate::failure::{Failure, Result};
use crate::{terminal, workforce};

#[derive(Serialize)]
struct Status {
    workers: Vec<WorkerInfo>,
    batches: Vec<BatchStatus>,
}

#[derive(Serialize)]
struct BatchStatus {
    id: String,
    stopping: bool,
    spent_usd: Usd,
    budget_usd: Option<Usd>,
    ended: u64,
    waiting: u64,
    running: Vec<RunStatus>,
    /// Null until a job has ended.
    seconds_left: Option<u64>,
}

#[derive(Serialize)]
struct RunStatus {
    name: String,
    worker: String,
    stage: String,
    seconds: u64,
}

pub async fn run(args: StatusArgs) -> Result<()> {
    let overview = workforce::redis(&args.redis).await?.overview().await.map_err(Failure::input)?;
    let slots = overview.workers.iter().filter(|worker| !worker.draining).map(|worker| worker.slots).sum();
    let status = Status {
        batches: overview.batches.into_iter().map(|batch| batch_status(batch, slots)).collect(),
        workers: overview.workers,
    };
    terminal::print(&if args.json { json_document(&status) } else { text(&status) });
    Ok(())
}

fn batch_status(batch: BatchOverview, slots: u32) -> BatchStatus {
    let run = |job: &flow_bench_queue::LeasedJob| {
        let stage = match job.progress.as_ref().and_then(|payload| serde_json::from_slice(payload).ok()) {
            Some(Progress::Doing(doing)) => doing,
            Some(Progress::Request(request)) => request.stage,
            None => "starting".into(),
        };
        RunStatus {
            name: job_name(&job.job).into(),
            worker: job.worker.clone(),
            stage,
            seconds: job.leased_for.as_secs(),
        }
    };
    let running: Vec<RunStatus> = batch.leased.iter().map(run).collect();
    let seconds_left = batch.mean_duration.filter(|_| slots > 0).map(|mean| {
        let rests = running.iter().map(|run| mean.as_secs().saturating_sub(run.seconds));
        let shared = (rests.clone().sum::<u64>() + mean.as_secs() * batch.waiting) / u64::from(slots);
        shared.max(rests.max().unwrap_or(0))
    });
    let BatchOverview { id, cancelled, spent, budget, ended, waiting, .. } = batch;
    BatchStatus {
        id,
        stopping: cancelled,
        spent_usd: spent,
        budget_usd: budget,
        ended,
        waiting,
        running,
        seconds_left,
    }
}

fn text(status: &Status) -> String {
    let mut out = format!("{}\n", count(status.workers.len(), "worker"));
    for WorkerInfo { name, version, slots, sandbox, draining } in &status.workers {
        let busy =
            status.batches.iter().flat_map(|batch| &batch.running).filter(|run| run.worker == *name).count();
        let draining = if *draining { ", draining" } else { "" };
        let _ = writeln!(
            out,
            "  {name:<28} {busy} of {slots} slots busy, {sandbox}, flow-bench {version}{draining}"
        );
    }
    if status.batches.is_empty() {
        out += "No batch is open.\n";
    }
    for batch in &status.batches {
        let budget = batch.budget_usd.map(|budget| format!(" of {budget}")).unwrap_or_default();
        let left = match batch.seconds_left {
            _ if batch.stopping => "stopping".into(),
            Some(seconds) => format!("about {} left", duration(seconds)),
            None => "time left not yet known".into(),
        };
        let (ended, running, waiting) = (batch.ended, batch.running.len(), batch.waiting);
        let _ = writeln!(
            out,
            "batch {}: {ended} ended, {running} running, {waiting} waiting; {}{budget} spent; {left}",
            batch.id, batch.spent_usd
        );
        for RunStatus { name, worker, stage, seconds } in &batch.running {
            let _ = writeln!(out, "  {name:<28} {stage:<32} {:>7}  {worker}", duration(*seconds));
        }
    }
    out
}

fn duration(seconds: u64) -> String {
    if seconds < 120 { format!("{seconds} s") } else { format!("{} min", seconds / 60) }
}
