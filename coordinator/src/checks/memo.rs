//! Remembers the results of free checks. A job names all of its inputs, so its digest is the key.

use flow_bench_base::bundle::Bundle;
use flow_bench_base::digest::Digest;
use flow_bench_base::text::json_line;
use flow_bench_protocol::job::{Job, JobReport};
use flow_bench_protocol::stored::score::{CheckStatus, Outcome};
use flow_bench_store::folder;

use crate::cache;
use crate::engine::{JobResult, Session};
use crate::failure::Result;
use crate::plan::Submission;

const FOLDER: &str = "checks";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reuse {
    Earlier,
    Never,
}

/// The results of free jobs, in their order. One that was remembered has no artefacts.
pub async fn results(session: &mut Session, jobs: &[Submission], reuse: Reuse) -> Result<Vec<JobResult>> {
    let recalled: Vec<Option<JobReport>> = match reuse {
        Reuse::Earlier => jobs.iter().map(|submission| recall(session, &submission.job)).collect(),
        Reuse::Never => vec![None; jobs.len()],
    };
    let unknown = jobs.iter().zip(&recalled).filter(|(_, report)| report.is_none());
    let mut fresh = session.run_free(unknown.map(|(job, _)| job.clone()).collect()).await?.into_iter();
    let mut results = Vec::new();
    for (submission, recalled) in jobs.iter().zip(recalled) {
        if let Some(report) = recalled {
            results.push(JobResult { report, artefacts: Bundle::default() });
        } else if let Some(result) = fresh.next() {
            remember(session, &submission.job, &result.report);
            results.push(result);
        }
    }
    Ok(results)
}

/// After a check has failed, the next try must really run it.
pub fn forget(session: &Session, job: &Job) {
    if let Some(name) = file_name(session, job) {
        let _ = folder::remove(&cache::root().join(FOLDER), &name);
    }
}

fn recall(session: &Session, job: &Job) -> Option<JobReport> {
    let path = cache::root().join(FOLDER).join(file_name(session, job)?);
    serde_json::from_slice(&std::fs::read(path).ok()?).ok()
}

/// What may have been bad luck is not remembered.
fn remember(session: &Session, job: &Job, report: &JobReport) {
    let is_settled = match report {
        JobReport::Graded(graded) => {
            graded.grade.requirements.iter().all(|check| check.status != CheckStatus::TimedOut)
        }
        JobReport::Ran(run) => run.score.outcome == Outcome::Completed,
        JobReport::Prepared(_) | JobReport::Solved(_) | JobReport::Failed { .. } => false,
    };
    if is_settled
        && let Some(name) = file_name(session, job)
        && let Ok(checks) = cache::folder(FOLDER)
    {
        let _ = folder::replace(&checks, &name, &json_line(report));
    }
}

/// The shared pack varies with the other tasks, and the environment names all that this one takes from it.
fn file_name(session: &Session, job: &Job) -> Option<String> {
    let job = Job { objects: None, ..job.clone() };
    let key = Digest::of_json(&(job, &session.prepared.platform, cache::this_build()?));
    Some(format!("{key}.json"))
}
