//! What a check has found.

use std::fmt;

use flow_bench_base::text::{count, printable};
use flow_bench_protocol::{PRODUCT_VERSION, REHEARSAL_NOTICE};
use serde::Serialize;

use crate::engine::Session;
use crate::failure::{Failure, Result};

const NAMES_SHOWN: usize = 8;

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub status: Status,
    /// The task or config that it is about.
    pub subject: String,
    pub detail: String,
    /// What the batch's log says in place of `detail`.
    #[serde(skip)]
    publishable: Option<String>,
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
    pub(super) fn new(status: Status, subject: &str, detail: impl Into<String>) -> Self {
        Self { status, subject: subject.into(), detail: detail.into(), publishable: None }
    }

    /// Adds lines that may quote the hidden tests. They are shown, and never written into the batch.
    pub(super) fn with_hidden_output(mut self, output: &str) -> Self {
        self.publishable.get_or_insert_with(|| self.detail.clone());
        self.detail = format!("{}\n{output}", self.detail);
        self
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

/// The first few, and how many more there are.
pub(super) fn some_of(names: &[impl AsRef<str>]) -> String {
    let shown: Vec<&str> = names.iter().take(NAMES_SHOWN).map(AsRef::as_ref).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Appends to the batch's `validation.log`.
pub fn log(session: &Session, findings: &[Finding]) -> Result<()> {
    let now = jiff::Timestamp::now();
    let mut text = format!("# {now:.0} flow-bench {PRODUCT_VERSION}, suite {}\n", session.batch.suite);
    if session.batch.rehearsal {
        text += &format!("{REHEARSAL_NOTICE}\n");
    }
    for finding in findings {
        let detail = finding.publishable.as_ref().unwrap_or(&finding.detail);
        text += &format!("{}\n", Finding::new(finding.status, &finding.subject, detail));
    }
    Ok(session.folder.log_validation(&printable(&format!("{text}\n")))?)
}

/// `consequence` says what a failure has prevented.
pub fn conclude(findings: &[Finding], tasks: &[String], consequence: &str) -> Result<()> {
    let failed: Vec<&Finding> = findings.iter().filter(|finding| finding.status == Status::Fail).collect();
    if failed.is_empty() {
        return Ok(());
    }
    let list: Vec<String> = failed.iter().map(ToString::to_string).collect();
    let failure =
        Failure::check(format!("{} failed{consequence}\n{}", count(failed.len(), "check"), list.join("\n")));
    let is_unsound = |task: &&str| failed.iter().any(|finding| finding.subject == *task);
    let unsound: Vec<&str> = tasks.iter().map(String::as_str).filter(is_unsound).collect();
    if unsound.is_empty() || unsound.len() == tasks.len() {
        return Err(failure);
    }
    Err(failure.hint(format!("to go on with the other tasks, add --skip-task {}", unsound.join(","))))
}
