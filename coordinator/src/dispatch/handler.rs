//! What a dispatcher asks of whoever knows the jobs.

use flow_bench_protocol::bundle::Bundle;
use flow_bench_protocol::job::{Fault, Job, JobReport, REPORT_FILE};
use flow_bench_protocol::ledger::LedgerLine;
use flow_bench_queue::{Budget, Event};

use crate::failure::{Failure, Result};

/// A job's id is its name, `#` and a number, and is the same after a restart.
pub fn job_name(id: &str) -> &str {
    id.split('#').next().unwrap_or(id)
}

/// A job's result, with who brought it.
pub struct Delivery<'a> {
    pub event: &'a Event,
    pub report: JobReport,
    pub artefacts: Bundle,
}

pub enum Next {
    Done,
    /// Run the job with this id as well.
    Retry(String),
    /// Start nothing more.
    Stop(Failure),
}

/// Knows what the jobs are, and keeps what they bring. It also hears of jobs from before a restart.
pub trait Handler {
    fn job(&self, id: &str) -> Option<Job>;
    fn terms(&self) -> Budget;
    fn is_rehearsal(&self) -> bool;
    fn spent(&mut self, event: &Event, request: LedgerLine) -> Result<()>;
    /// An error means that the result could not be kept, so it must stay in the queue.
    fn finished(&mut self, delivery: Delivery<'_>) -> Result<Next>;
    /// Called before events are acknowledged.
    fn flush(&mut self) -> Result<()>;
}

/// A result that cannot be read is the infrastructure's failure.
pub fn unpack(packed: &[u8]) -> (JobReport, Bundle) {
    let read = || -> std::result::Result<_, Box<dyn std::error::Error>> {
        let files = Bundle::unpack(packed)?;
        Ok((
            serde_json::from_slice(files.get(REPORT_FILE).ok_or("it has no report")?)?,
            files.filter(|path| path != REPORT_FILE),
        ))
    };
    read().unwrap_or_else(|error| lost(format!("the worker's result cannot be read: {error}")))
}

pub fn lost(reason: String) -> (JobReport, Bundle) {
    (JobReport::Failed { reason, fault: Fault::Infrastructure }, Bundle::default())
}
