//! Remembers the answers to free checks. A job names all of its inputs, so its digest is the key.

use std::path::PathBuf;

use flow_bench_protocol::digest::Digest;
use flow_bench_protocol::job::{Job, JobReport};
use flow_bench_protocol::score::{CheckStatus, Outcome};
use flow_bench_protocol::text::json_line;

use crate::{cache, files};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reuse {
    Earlier,
    Never,
}

pub fn recall(job: &Job) -> Option<JobReport> {
    serde_json::from_slice(&std::fs::read(path(job)?).ok()?).ok()
}

/// What may have been bad luck is not remembered.
pub fn remember(job: &Job, report: &JobReport) {
    let is_settled = match report {
        JobReport::Graded(graded) => {
            graded.grade.requirements.iter().all(|check| check.status != CheckStatus::TimedOut)
        }
        JobReport::Ran(run) => run.score.outcome == Outcome::Completed,
        JobReport::Prepared(_) | JobReport::Failed { .. } => false,
    };
    if let Some(path) = path(job).filter(|_| is_settled) {
        let _ = files::replace(&path, json_line(report).as_bytes());
    }
}

/// After a check has failed, the next try must really run it.
pub fn forget(job: &Job) {
    path(job).into_iter().for_each(|path| drop(std::fs::remove_file(path)));
}

/// Another build of flow-bench may judge differently, so the key includes this one's identity.
fn path(job: &Job) -> Option<PathBuf> {
    let binary = std::env::current_exe().and_then(std::fs::metadata).ok()?;
    let key = Digest::of_json(&(job, binary.len(), binary.modified().ok()?));
    Some(cache::folder("checks").ok()?.join(format!("{key}.json")))
}
