//! The checks that cost nothing, in their order.

use std::collections::BTreeSet;

use flow_bench_base::digest::Digest;
use flow_bench_protocol::job::grading::GRADING_RULES;
use flow_bench_protocol::job::{JobReport, Work};
use flow_bench_protocol::stored::batch::Derivation;
use flow_bench_protocol::stored::record::RunRecord;
use flow_bench_protocol::stored::score::Check;
use flow_bench_store::log;
use indexmap::IndexMap;

use super::finding::{Finding, Status};
use super::memo::Reuse;
use super::{changes, graders, packs, programs, selection, texts, toolchains, treatments};
use crate::engine::Session;
use crate::failure::{Failure, Result};
use crate::plan::Oracles;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// Only that the environments build.
    Environments,
    /// Enough to grade patches, where no config will meet a model that could be paid.
    Graders,
    All,
}

pub async fn free(session: &mut Session, scope: Scope, reuse: Reuse) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    if scope == Scope::All {
        findings = selection::check(&session.plan);
        if findings.iter().any(|finding| finding.status == Status::Fail) {
            return Ok(findings);
        }
        findings.extend(texts::check(&session.plan));
        findings.extend(packs::check(&session.plan));
        findings.extend(changes::check(&session.plan));
    }
    let prepared = prepare(session, scope).await?;
    toolchains::lock(session).await?;
    // A regrade starts no agent.
    if session.batch.derivation() != Some(Derivation::Regrade) {
        programs::set_up(session, &prepared).await?;
    }
    if scope == Scope::Environments {
        return Ok(findings);
    }
    let (about_graders, oracles) = graders::check(session, reuse).await?;
    findings.extend(about_graders);
    if scope == Scope::All {
        findings.extend(unlike_the_stored_runs(session, &oracles)?);
        let plan = session.plan.clone();
        let is_ready = |task: &&String| oracles.contains_key(*task);
        let task = plan.tasks.iter().find(is_ready).unwrap_or(&prepared);
        findings.extend(treatments::check(session, task, reuse).await?);
    }
    session.prepared.oracles = oracles;
    Ok(findings)
}

/// Locks the batch to what the workers are, and returns a task whose environment is ready. One is enough for
/// that: the others are built when a job needs them.
async fn prepare(session: &mut Session, scope: Scope) -> Result<String> {
    let plan = session.plan.clone();
    let mut distinct = IndexMap::new();
    for task in &plan.tasks {
        distinct.entry(Digest::of_json(plan.environment(task))).or_insert(task);
    }
    let tasks: Vec<&String> = distinct.into_values().collect();
    let (first, others) = tasks.split_at(if scope == Scope::Environments { tasks.len() } else { 1 });
    let mut ready = None;
    let mut problems = Vec::new();
    for group in [first, others] {
        if ready.is_some() || group.is_empty() {
            break;
        }
        let jobs = group.iter().map(|task| plan.job_in(task, "environment", Work::Prepare)).collect();
        for (task, result) in group.iter().zip(session.run_free(jobs).await?) {
            match result.report {
                JobReport::Prepared(platform, _) => {
                    session.lock_platform(platform)?;
                    ready.get_or_insert(*task);
                }
                JobReport::Failed { reason, .. } => problems.push((*task, reason)),
                _ => return Err(Failure::incomplete("the worker did not prepare the environment")),
            }
        }
    }
    match (ready, problems.first()) {
        (Some(task), problem) if problem.is_none() || scope != Scope::Environments => Ok(task.clone()),
        (_, Some((_, reason))) if tasks.len() == 1 => {
            Err(Failure::input(format!("cannot prepare the environment: {reason}")))
        }
        _ => {
            let (tasks, reasons): (Vec<&str>, Vec<String>) =
                problems.into_iter().map(|(task, reason)| (task.as_str(), reason)).unzip();
            let (tasks, reason) = (tasks.join(", "), reasons.into_iter().next().unwrap_or_default());
            Err(Failure::input(format!("cannot prepare the environment of {tasks}: {reason}")))
        }
    }
}

/// A test that seldom fails may be left out in one session and not in the next.
fn unlike_the_stored_runs(session: &Session, oracles: &Oracles) -> Result<Vec<Finding>> {
    let ids = |checks: &[Check]| {
        let tested = checks.iter().filter(|check| !check.tests.is_empty());
        tested.map(|check| check.id.clone()).collect::<BTreeSet<_>>()
    };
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
