//! Locks the version of each language that the workers give each task.

use flow_bench_protocol::job::{JobReport, Work};

use crate::engine::Session;
use crate::failure::{Failure, Result};

/// A task whose environment does not build is left to the checks of its grading, which name each such task. Those
/// may be remembered, though, for a task that the batch has locked.
pub async fn lock(session: &mut Session) -> Result<()> {
    let plan = session.plan.clone();
    let has_needs = |task: &&String| plan.environment(task).needs().next().is_some();
    let tasks: Vec<&String> = plan.tasks.iter().filter(has_needs).collect();
    if tasks.is_empty() {
        return Ok(());
    }
    let jobs = tasks.iter().map(|task| plan.job_in(task, &format!("{task}:toolchain"), Work::Prepare));
    for (task, result) in tasks.iter().zip(session.run_free(jobs.collect()).await?) {
        match result.report {
            JobReport::Prepared(_, versions) => session.lock_toolchain(task, versions),
            JobReport::Failed { reason, .. } if session.prepared.toolchains.contains_key(*task) => {
                return Err(Failure::input(format!("cannot prepare the environment of {task}: {reason}")));
            }
            _ => {}
        }
    }
    Ok(session.folder.save(&session.batch)?)
}
