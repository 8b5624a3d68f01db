//! Remembers the results of free checks. A job names all of its inputs, so its digest is the key.

use flow_bench_base::bundle::Bundle;
use flow_bench_protocol::job::{Job, JobReport};
use flow_bench_protocol::stored::score::{CheckStatus, Outcome};

use crate::cache::Memo;
use crate::engine::{JobResult, Session};
use crate::failure::Result;
use crate::plan::Submission;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reuse {
    Earlier,
    Never,
}

/// The results of free jobs, in their order. One that was remembered has no artefacts.
pub async fn results(session: &mut Session, jobs: &[Submission], reuse: Reuse) -> Result<Vec<JobResult>> {
    let recalled: Vec<Option<JobReport>> = match reuse {
        Reuse::Earlier => jobs.iter().map(|submission| of(session, &submission.job).recall()).collect(),
        Reuse::Never => vec![None; jobs.len()],
    };
    let unknown = jobs.iter().zip(&recalled).filter(|(_, report)| report.is_none());
    let mut fresh = session.run_free(unknown.map(|(job, _)| job.clone()).collect()).await?.into_iter();
    let mut results = Vec::new();
    for (submission, recalled) in jobs.iter().zip(recalled) {
        if let Some(report) = recalled {
            results.push(JobResult { report, artefacts: Bundle::default() });
        } else if let Some(result) = fresh.next() {
            if is_settled(&result.report) {
                of(session, &submission.job).remember(&result.report);
            }
            results.push(result);
        }
    }
    Ok(results)
}

/// The shared pack varies with the other tasks, and the environment names all that this one takes from it.
pub fn of(session: &Session, job: &Job) -> Memo {
    let toolchain = session.prepared.toolchains.get(&job.task);
    Memo::new("checks", &(Job { objects: None, ..job.clone() }, &session.prepared.platform, toolchain))
}

/// What may have been bad luck is not remembered.
fn is_settled(report: &JobReport) -> bool {
    match report {
        JobReport::Graded(graded) => {
            graded.grade.requirements.iter().all(|check| check.status != CheckStatus::TimedOut)
        }
        JobReport::Ran(run) => run.score.outcome == Outcome::Completed,
        JobReport::Prepared(..) | JobReport::Solved(_) | JobReport::Failed { .. } => false,
    }
}
