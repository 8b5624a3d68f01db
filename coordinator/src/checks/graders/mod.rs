//! Checks the hidden tests: the reference passes, the untouched repo does not, and each variant scores
//! as its name says.

mod assess;

use bytes::Bytes;
use flow_bench_protocol::job::JobReport;
use flow_bench_protocol::job::grading::{Grading, Oracle};
use flow_bench_protocol::stored::score::Graded;

use super::finding::{Finding, Status};
use super::memo::{self, Reuse};
use crate::engine::Session;
use crate::failure::Result;
use crate::plan::{Oracles, Plan, Submission};
use crate::suite::Fails;
use assess::Assessment;

/// A patch to grade, and what its grade must be.
struct Trial {
    task: String,
    label: String,
    job: Submission,
    expect: Expect,
}

enum Expect {
    Reference,
    Untouched,
    Failing(Fails),
}

pub async fn check(session: &mut Session, reuse: Reuse) -> Result<(Vec<Finding>, Oracles)> {
    let plan = session.plan.clone();
    let mut oracles = Oracles::new();
    let mut references = Vec::new();
    for task in &plan.tasks {
        let patch = plan.suite.tasks[task].reference.clone();
        references.extend(trial(&plan, &oracles, task, &format!("{task}.patch"), patch, Expect::Reference));
    }
    let mut findings = judge(session, &mut oracles, references, reuse).await?;

    let mut others = Vec::new();
    for task in plan.tasks.iter().filter(|task| oracles.contains_key(*task)) {
        others.extend(trial(&plan, &oracles, task, "upstream", Bytes::new(), Expect::Untouched));
        for variant in &plan.suite.tasks[task].variants {
            let expect = Expect::Failing(variant.fails.clone());
            others.extend(trial(&plan, &oracles, task, &variant.file, variant.patch.clone(), expect));
        }
    }
    findings.extend(judge(session, &mut oracles, others, reuse).await?);
    Ok((findings, oracles))
}

fn trial(
    plan: &Plan,
    oracles: &Oracles,
    task: &str,
    label: &str,
    patch: Bytes,
    expect: Expect,
) -> Option<Trial> {
    let hidden_only = matches!(expect, Expect::Failing(_));
    let grading = Grading { hidden_only, ..plan.grading(task, oracles.get(task))? };
    let job = plan.grading_job(&format!("{task}:{label}"), grading, patch);
    Some(Trial { task: task.into(), label: label.into(), job, expect })
}

async fn judge(
    session: &mut Session,
    oracles: &mut Oracles,
    trials: Vec<Trial>,
    reuse: Reuse,
) -> Result<Vec<Finding>> {
    let jobs: Vec<Submission> = trials.iter().map(|trial| trial.job.clone()).collect();
    let results = memo::results(session, &jobs, reuse).await?;
    let mut findings = Vec::new();
    for (trial, mut result) in trials.iter().zip(results) {
        if let JobReport::Graded(graded) = &mut result.report
            && let Some(commands) = &session.plan.suite.tasks[&trial.task].repo.grading
        {
            ignore_tests(graded, &commands.ignored_tests);
        }
        let failure =
            |problem: &str| Finding::new(Status::Fail, &trial.task, format!("{} {problem}", trial.label));
        let finding = match &result.report {
            JobReport::Graded(graded) => {
                let assessment =
                    Assessment { task: &trial.task, label: &trial.label, graded, logs: &result.artefacts };
                assess_and_note(&assessment, &trial.expect, &session.plan, oracles)
            }
            JobReport::Failed { reason, .. } => failure(&format!("could not be graded: {reason}")),
            _ => failure("was not graded"),
        };
        if finding.status == Status::Fail {
            memo::forget(session, &trial.job.job);
        }
        findings.push(finding);
    }
    Ok(findings)
}

/// They are then in no oracle, so no run is judged by them.
pub fn ignore_tests(graded: &mut Graded, ignored: &[String]) {
    graded.grade.requirements.retain(|check| !ignored.contains(&check.id));
    graded.grade.probes.retain(|check| !ignored.contains(&check.id));
    if let Some(reference) = &mut graded.reference {
        reference.unstable.retain(|name| !ignored.contains(name));
    }
}

/// A sound reference gives its task an oracle, and the untouched upstream completes it.
fn assess_and_note(
    assessment: &Assessment<'_>,
    expect: &Expect,
    plan: &Plan,
    oracles: &mut Oracles,
) -> Finding {
    match expect {
        Expect::Reference => {
            let finding = assessment.of_reference();
            if finding.status != Status::Fail {
                oracles.insert(assessment.task.into(), Oracle::new(assessment.graded));
            }
            finding
        }
        Expect::Untouched => {
            let probes = plan.suite.tasks[assessment.task]
                .repo
                .grading
                .as_ref()
                .map(|commands| commands.probes)
                .unwrap_or_default();
            let oracle = oracles.get_mut(assessment.task).expect("only a task with an oracle has this trial");
            oracle.complete(&assessment.graded.grade, probes);
            oracle.note_what_works(assessment.graded);
            assessment.of_untouched(oracle)
        }
        Expect::Failing(expected) => assessment.of_variant(expected),
    }
}
