//! Checks the hidden tests: the reference passes, the untouched repo does not, and each variant scores
//! as its name says.

mod assess;

use bytes::Bytes;
use flow_bench_protocol::job::grading::{Grading, Oracle};
use futures::future::{join, join_all};

use super::finding::{Finding, Status};
use super::memo::Reuse;
use super::prover::{self, Prover};
use crate::engine::Session;
use crate::failure::Result;
use crate::plan::Oracles;
use crate::suite::exam;
use assess::Assessment;

pub async fn check(session: &mut Session, reuse: Reuse) -> Result<(Vec<Finding>, Oracles)> {
    let plan = session.plan.clone();
    let tasks: Vec<Grading> = plan.tasks.iter().filter_map(|task| plan.grading(task, None)).collect();
    let proofs = prover::prove(session, Some(reuse), &tasks, prove).await?;
    let mut findings = Vec::new();
    for id in &plan.tasks {
        if plan.suite.tasks[id].checks.is_some() && plan.suite.tasks[id].hidden.is_empty() {
            findings.push(Finding::new(
                Status::Note,
                id,
                "it has no hidden tests, so its checks give its score",
            ));
        }
    }
    let mut oracles = Oracles::new();
    for (grading, (found, oracle)) in tasks.iter().zip(proofs) {
        findings.extend(found);
        oracles.extend(oracle.map(|oracle| (grading.task.clone(), oracle)));
    }
    Ok((findings, oracles))
}

/// A sound reference gives its task an oracle, and the untouched upstream completes it.
async fn prove(prover: Prover, grading: &Grading) -> (Vec<Finding>, Option<Oracle>) {
    let task = &prover.plan.suite.tasks[&grading.task];
    let mut oracle = None;
    let label = if task.reference.is_empty() { "upstream".into() } else { format!("{}.patch", grading.task) };
    let reference = assess(&prover, &label, grading.clone(), task.reference.clone(), |graded| {
        oracle = Some(Oracle::new(&graded.trial.graded));
        graded.of_reference()
    })
    .await;
    let Some(mut oracle) = oracle.filter(|_| reference.status != Status::Fail) else {
        return (vec![reference], None);
    };

    let grading = Grading { oracle: Some(oracle.clone()), ..grading.clone() };
    let untouched = assess(&prover, "upstream", grading.clone(), Bytes::new(), |graded| {
        oracle.complete(&graded.trial.graded.grade, grading.commands.probes);
        oracle.note_what_works(&graded.trial.graded);
        graded.of_untouched(&oracle, grading.commands.runs_the_repos_tests())
    });
    let variants = task.variants.iter().filter(|_| !task.hidden.is_empty()).map(|variant| {
        let grading = Grading { hidden_only: true, ..grading.clone() };
        assess(&prover, &variant.file, grading, variant.patch.clone(), |graded| {
            graded.of_variant(&variant.fails, &exam::unmet_checks(task, &variant.fails))
        })
    });
    let (untouched, variants) = join(untouched, join_all(variants)).await;
    ([vec![reference, untouched], variants].concat(), Some(oracle))
}

/// Grades a patch. After a check has failed, the next try must really run it, so that grading is forgotten.
async fn assess(
    prover: &Prover,
    label: &str,
    grading: Grading,
    patch: Bytes,
    conclude: impl FnOnce(Assessment<'_>) -> Finding,
) -> Finding {
    let task = &grading.task.clone();
    let trial = match prover.grade(label, grading, patch).await {
        Ok(trial) => trial,
        Err(job) => {
            return Finding::new(Status::Fail, task, format!("{label} could not be graded: {}", job.reason));
        }
    };
    let has_hidden_tests = !prover.plan.suite.tasks[task].hidden.is_empty();
    let finding = conclude(Assessment { task, label, trial: &trial, has_hidden_tests });
    if finding.status == Status::Fail {
        trial.memo.forget();
    }
    finding
}
