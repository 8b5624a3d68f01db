//! Plants faults in each mined task's reference, to show how weak its hidden tests are.

use flow_bench_protocol::job::JobReport;
use flow_bench_protocol::job::grading::{Graders, STRENGTH};

use super::finding::{Finding, Status};
use super::memo::{self, Reuse};
use crate::engine::Session;
use crate::failure::Result;

/// The other checks have run, and given each sound task its oracle.
pub async fn check(session: &mut Session) -> Result<Vec<Finding>> {
    let (mut tasks, mut jobs) = (Vec::new(), Vec::new());
    for id in &session.plan.tasks {
        let tests = session.plan.grading(id, session.prepared.oracles.get(id));
        if let Some(tests) = tests.filter(|it| it.oracle.is_some() && it.commands.runs_the_repos_tests()) {
            let graders = Graders { tests: Some(tests), strength: true, ..Graders::default() };
            let reference = session.plan.suite.tasks[id].reference.clone();
            jobs.push(session.plan.grading_job(&format!("{id}:faults"), id, graders, reference));
            tasks.push(id.clone());
        }
    }
    let results = memo::results(session, &jobs, Reuse::Earlier).await?;
    let finding = |id: &String, report: JobReport| {
        let share = match report {
            JobReport::Graded(graded) => (*graded.grade.measures.get(STRENGTH)?)?,
            JobReport::Failed { reason, .. } => {
                return Some(Finding::new(Status::Warn, id, format!("no fault could be planted: {reason}")));
            }
            _ => return None,
        };
        let caught =
            format!("its hidden tests catch {:.0}% of the faults planted in its reference", 100.0 * share);
        Some(if share < 0.5 {
            Finding::new(Status::Warn, id, format!("{caught}, so wrong work may pass them"))
        } else {
            Finding::new(Status::Pass, id, caught)
        })
    };
    Ok(tasks.iter().zip(results).filter_map(|(id, result)| finding(id, result.report)).collect())
}
