//! Checks of a suite, before any money is spent on it.

mod graders;
pub mod memo;
mod selection;
pub mod smoke;
mod treatments;

use std::fmt;

use flow_bench_protocol::job::{JobReport, Work};
use flow_bench_protocol::text::count;
use serde::Serialize;

use crate::commands::Sitting;
use crate::failure::{Failure, Result};
use crate::inputs::Inputs;
use crate::suite::init::EDIT_ME;

/// Begins the name of every job that is a free check. No run's name can begin so.
pub const JOB_PREFIX: &str = "check:";

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub status: Status,
    /// The task or config that it is about.
    pub subject: String,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Pass,
    Note,
    Warn,
    Fail,
}

impl Finding {
    fn new(status: Status, subject: &str, detail: impl Into<String>) -> Self {
        Self { status, subject: subject.into(), detail: detail.into() }
    }

    fn verdict(holds: bool, subject: &str, detail: impl Into<String>) -> Self {
        Self::new(if holds { Status::Pass } else { Status::Fail }, subject, detail)
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = match self.status {
            Status::Pass => "ok",
            Status::Note => "note",
            Status::Warn => "WARN",
            Status::Fail => "FAIL",
        };
        write!(out, "{label:<5} {}: {}", self.subject, self.detail.replace('\n', "\n      "))
    }
}

/// Has a worker build the environment, and locks the batch to what that worker is.
pub async fn prepare(sitting: &mut Sitting) -> Result<()> {
    let job = sitting.inputs.job(&format!("{JOB_PREFIX}environment"), Work::Prepare);
    match sitting.ask(vec![job], memo::Reuse::Never).await?.pop().map(|answer| answer.report) {
        Some(JobReport::Prepared(platform)) => sitting.lock_platform(platform),
        Some(JobReport::Failed { reason, .. }) => {
            Err(Failure::input(format!("cannot prepare the environment: {reason}")))
        }
        _ => Err(Failure::incomplete("the worker did not prepare the environment")),
    }
}

/// Every check that costs nothing. They also fix each task's list of hidden tests.
pub async fn free(sitting: &mut Sitting, reuse: memo::Reuse) -> Result<Vec<Finding>> {
    let mut findings = selection::check(&sitting.inputs);
    if findings.iter().any(|finding| finding.status == Status::Fail) {
        return Ok(findings);
    }
    prepare(sitting).await?;
    findings.extend(unedited(&sitting.inputs));
    findings.extend(graders::check(sitting, reuse).await?);
    findings.extend(treatments::check(sitting, reuse).await?);
    Ok(findings)
}

/// Enough to grade patches, where no config will meet a model that could be paid.
pub async fn graders_only(sitting: &mut Sitting) -> Result<Vec<Finding>> {
    prepare(sitting).await?;
    graders::check(sitting, memo::Reuse::Earlier).await
}

/// `consequence` says what a failure has prevented.
pub fn conclude(findings: &[Finding], consequence: &str) -> Result<()> {
    let failed: Vec<String> =
        findings.iter().filter(|finding| finding.status == Status::Fail).map(Finding::to_string).collect();
    if failed.is_empty() {
        return Ok(());
    }
    Err(Failure::check(format!(
        "{} failed{consequence}\n{}",
        count(failed.len(), "check"),
        failed.join("\n")
    )))
}

fn unedited(inputs: &Inputs) -> impl Iterator<Item = Finding> {
    let is_marked = |id: &&String| {
        let task = &inputs.suite.tasks[*id];
        task.prompt.contains(EDIT_ME) || task.brief.as_ref().is_some_and(|brief| brief.contains(EDIT_ME))
    };
    let detail = format!("its task or brief still says {EDIT_ME}, and agents would be sent it as it is");
    inputs.tasks.iter().filter(is_marked).map(move |id| Finding::new(Status::Warn, id, &detail))
}
