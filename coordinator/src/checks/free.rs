//! The checks that cost nothing, in their order.

use std::collections::BTreeSet;

use flow_bench_protocol::digest::Digest;
use flow_bench_protocol::grading::GRADING_RULES;
use flow_bench_protocol::job::{JobReport, Work};
use flow_bench_protocol::record::RunRecord;
use flow_bench_protocol::score::Check;
use flow_bench_store::log;
use indexmap::IndexMap;

use super::finding::{Finding, Status};
use super::memo::Reuse;
use super::{graders, selection, treatments};
use crate::engine::Session;
use crate::failure::{Failure, Result};
use crate::plan::{Oracles, Plan};
use crate::suite::init::EDIT_ME;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// Only that the environments build.
    Environments,
    /// Enough to grade patches, where no config will meet a model that could be paid.
    Graders,
    All,
}

pub async fn free(session: &mut Session, scope: Scope, reuse: Reuse) -> Result<(Vec<Finding>, Oracles)> {
    let mut findings = Vec::new();
    if scope == Scope::All {
        findings = selection::check(&session.plan);
        if findings.iter().any(|finding| finding.status == Status::Fail) {
            return Ok((findings, Oracles::new()));
        }
        findings.extend(unedited(&session.plan));
    }
    prepare(session).await?;
    if scope == Scope::Environments {
        return Ok((findings, Oracles::new()));
    }
    let (about_graders, oracles) = graders::check(session, reuse).await?;
    findings.extend(about_graders);
    if scope == Scope::All {
        findings.extend(unlike_the_stored_runs(session, &oracles)?);
        findings.extend(treatments::check(session, reuse).await?);
    }
    Ok((findings, oracles))
}

/// Has workers build each environment, and locks the batch to what they are.
async fn prepare(session: &mut Session) -> Result<()> {
    let plan = &session.plan;
    let mut jobs = IndexMap::new();
    for task in &plan.tasks {
        let environment = Digest::of_json(plan.environment(task));
        jobs.entry(environment).or_insert_with(|| plan.job_in(task, "environment", Work::Prepare));
    }
    for result in session.run_free(jobs.into_values().collect()).await? {
        match result.report {
            JobReport::Prepared(platform) => session.lock_platform(platform)?,
            JobReport::Failed { reason, .. } => {
                return Err(Failure::input(format!("cannot prepare the environment: {reason}")));
            }
            _ => return Err(Failure::incomplete("the worker did not prepare the environment")),
        }
    }
    Ok(())
}

/// A test that seldom fails may be left out in one session and not in the next.
fn unlike_the_stored_runs(session: &Session, oracles: &Oracles) -> Result<Vec<Finding>> {
    let ids = |checks: &[Check]| checks.iter().map(|check| check.id.clone()).collect::<BTreeSet<_>>();
    let mut findings = IndexMap::new();
    for RunRecord { task, score, .. } in log::read_records(&session.folder.path)? {
        let (Some(oracle), Some(GRADING_RULES)) = (oracles.get(&task), score.grade.rules()) else { continue };
        let (now, then) = (ids(&oracle.requirements), ids(&score.grade.requirements));
        let differing: Vec<&str> = now.symmetric_difference(&then).map(String::as_str).collect();
        if !differing.is_empty() {
            let detail = format!(
                "the batch's runs had other requirements than the reference gives now: {}. If that test is flaky, \
                 `validate --offline` grades the reference afresh; then resume",
                differing.join(", ")
            );
            findings.insert(task.clone(), Finding::new(Status::Fail, &task, detail));
        }
    }
    Ok(findings.into_values().collect())
}

fn unedited(plan: &Plan) -> impl Iterator<Item = Finding> {
    let is_marked = |id: &&String| {
        let task = &plan.suite.tasks[*id];
        task.prompt.contains(EDIT_ME) || task.brief.as_ref().is_some_and(|brief| brief.contains(EDIT_ME))
    };
    let detail = format!("its task or brief still says {EDIT_ME}, and agents would be sent it as it is");
    plan.tasks.iter().filter(is_marked).map(move |id| Finding::new(Status::Warn, id, &detail))
}
