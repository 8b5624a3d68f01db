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
    findings.extend(graders::check(sitting, reuse).await?);
    findings.extend(treatments::check(sitting, reuse).await?);
    Ok(findings)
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
