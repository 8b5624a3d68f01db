//! Checks the hidden tests: the reference passes, the untouched repo does not, and each variant scores
//! as its name says.

use bytes::Bytes;
use flow_bench_protocol::grading::{Grading, Oracle, Probes};
use flow_bench_protocol::job::JobReport;
use flow_bench_protocol::score::{Check, CheckStatus, Grade, Graded};

use super::finding::{Finding, Status};
use super::memo::{self, Reuse};
use crate::engine::{JobResult, Session};
use crate::failure::Result;
use crate::plan::{Oracles, Plan, Submission};

const LOG_LINES_SHOWN: usize = 25;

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
    /// Exactly these requirements fail.
    Failing(Vec<String>),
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
            let expect = Expect::Failing(variant.fails.iter().cloned().collect());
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
    let answers = memo::results(session, &jobs, reuse).await?;
    let mut findings = Vec::new();
    for (trial, answer) in trials.iter().zip(answers) {
        let finding = match &answer.report {
            JobReport::Graded(Graded { grade, .. }) => {
                let grade = &with_probes_found(&session.plan, trial, grade);
                let finding = assess(trial, grade, &answer);
                note_oracle(oracles, trial, grade, finding.status);
                finding
            }
            JobReport::Failed { reason, .. } => Finding::new(
                Status::Fail,
                &trial.task,
                format!("{} could not be graded: {reason}", trial.label),
            ),
            _ => Finding::new(Status::Fail, &trial.task, format!("{} was not graded", trial.label)),
        };
        if finding.status == Status::Fail {
            memo::forget(session, &trial.job.job);
        }
        findings.push(finding);
    }
    Ok(findings)
}

/// Where the suite says so, a test that passes before the change is a probe and no requirement.
fn with_probes_found(plan: &Plan, trial: &Trial, grade: &Grade) -> Grade {
    let mut grade = grade.clone();
    let by_passing = plan.suite.grading.as_ref().is_some_and(|grading| grading.probes == Probes::Passing);
    if by_passing && matches!(trial.expect, Expect::Untouched) {
        grade.probes.extend(grade.requirements.extract_if(.., |check| check.status == CheckStatus::Passed));
    }
    grade
}

fn note_oracle(oracles: &mut Oracles, trial: &Trial, grade: &Grade, status: Status) {
    match (&trial.expect, oracles.get_mut(&trial.task)) {
        (Expect::Reference, _) if status == Status::Pass => {
            let oracle = Oracle { requirements: grade.requirements.clone(), probes: grade.probes.clone() };
            oracles.insert(trial.task.clone(), oracle);
        }
        (Expect::Untouched, Some(oracle)) => {
            *oracle = Oracle { requirements: grade.requirements.clone(), probes: grade.probes.clone() };
        }
        _ => {}
    }
}

fn assess(trial: &Trial, grade: &Grade, answer: &JobResult) -> Finding {
    let (label, total) = (&trial.label, grade.requirements.len());
    let not_passed = |checks: &[Check]| {
        checks.iter().filter(|check| check.status != CheckStatus::Passed).cloned().collect::<Vec<_>>()
    };
    let (failing, bugs) = (not_passed(&grade.requirements), not_passed(&grade.probes));
    let ids: Vec<String> = failing.iter().map(|check| check.id.clone()).collect();
    let score = format!("passes {} of {total} requirements", total - failing.len());
    let with_log = |problem: String, log: &str| {
        let text = without_colour(&answer.artefacts.text(log).unwrap_or_default());
        let lines: Vec<&str> = text.lines().filter(|line| !line.trim().is_empty()).collect();
        let tail = lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].join(
            "
",
        );
        Finding::new(Status::Fail, &trial.task, problem).with_hidden_output(&tail)
    };
    let suite = if grade.suite == Some(true) { "green" } else { "red" };
    match &trial.expect {
        Expect::Reference if total == 0 => {
            with_log(format!("with {label}, `repo.hidden` wrote no requirement test to $JUNIT"), "hidden.log")
        }
        Expect::Reference if !failing.is_empty() || !bugs.is_empty() => {
            let named = |check: &Check| {
                if check.tests == [check.id.clone()] {
                    check.id.clone()
                } else {
                    format!("{} ({})", check.id, check.tests.join("; "))
                }
            };
            with_log(
                format!(
                    "{label} fails {}",
                    failing.iter().chain(&bugs).map(named).collect::<Vec<_>>().join(", ")
                ),
                "hidden.log",
            )
        }
        Expect::Reference | Expect::Untouched if grade.suite != Some(true) => {
            let log = if answer.artefacts.get("original-tests.log").is_some() {
                "original-tests.log"
            } else {
                "test.log"
            };
            with_log(format!("{label} leaves the repo's tests {suite}"), log)
        }
        Expect::Reference if grade.typecheck == Some(false) => {
            with_log(format!("{label} fails the type check"), "typecheck.log")
        }
        Expect::Reference => Finding::new(
            Status::Pass,
            &trial.task,
            format!("{label} passes every hidden test, and the repo's tests are {suite}"),
        ),
        Expect::Untouched if failing.is_empty() => Finding::new(
            Status::Fail,
            &trial.task,
            "the untouched upstream already passes every hidden test, so no run can do better",
        ),
        Expect::Untouched => {
            let tripped: Vec<&str> = bugs
                .iter()
                .filter(|probe| probe.status == CheckStatus::Failed)
                .map(|probe| probe.id.as_str())
                .collect();
            let but = if tripped.is_empty() {
                String::new()
            } else {
                format!(", but it trips {}, so doing nothing ships a bug", tripped.join(", "))
            };
            let probes = flow_bench_protocol::text::count(grade.probes.len(), "bug probe");
            let status =
                if failing.len() == total && tripped.is_empty() { Status::Pass } else { Status::Warn };
            Finding::new(
                status,
                &trial.task,
                format!("the untouched upstream {score}, its tests are {suite}, and it has {probes}{but}"),
            )
        }
        Expect::Failing(expected) => {
            let list = |ids: &[String]| if ids.is_empty() { "nothing".into() } else { ids.join(", ") };
            let but = if ids == *expected {
                String::new()
            } else {
                format!(", but should fail {}", list(expected))
            };
            Finding::new(
                if ids == *expected { Status::Pass } else { Status::Fail },
                &trial.task,
                format!("{label} {score} and fails {}{but}", list(&ids)),
            )
        }
    }
}

/// Some test runners colour their output whatever they are told.
fn without_colour(log: &str) -> String {
    let mut parts = log.split("\u{1b}[");
    let first = parts.next();
    let rest = parts.map(|part| {
        part.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').strip_prefix('m').unwrap_or(part)
    });
    first.into_iter().chain(rest).collect()
}
