//! What a worker sends back, and what that means for scheduling.

use flow_bench_base::bundle::Bundle;
use flow_bench_protocol::FORMAT_VERSION;
use flow_bench_protocol::job::{Fault, JobReport, REPORT_FILE, RunReport};
use flow_bench_protocol::stored::score::{Outcome, Score};
use flow_bench_protocol::stored::stages::Stages;
use flow_bench_protocol::stored::treatment::Treatment;

use super::scheduler::End;

#[derive(Clone)]
pub struct JobResult {
    pub report: JobReport,
    pub artefacts: Bundle,
}

impl JobResult {
    /// A result that cannot be read is the infrastructure's failure.
    pub fn unpack(packed: &[u8]) -> Self {
        Self::read(packed)
            .unwrap_or_else(|error| Self::lost(format!("the worker's result cannot be read: {error}")))
    }

    pub fn lost(reason: String) -> Self {
        Self {
            report: JobReport::Failed { reason, fault: Fault::Infrastructure },
            artefacts: Bundle::default(),
        }
    }

    fn read(packed: &[u8]) -> Result<Self, Box<dyn std::error::Error>> {
        let files = Bundle::unpack(packed)?;
        let report = serde_json::from_slice(files.get(REPORT_FILE).ok_or("it has no report")?)?;
        Ok(Self { report, artefacts: files.filter(|path| path != REPORT_FILE) })
    }

    pub fn end(&self) -> End {
        match &self.report {
            JobReport::Prepared(..) | JobReport::Graded(_) | JobReport::Solved(_) => End::Done,
            JobReport::Failed { reason, fault } => match fault {
                Fault::Input => End::BadInput(reason.clone()),
                Fault::Refused => End::Refused(reason.clone()),
                Fault::Outdated => End::Outdated,
                Fault::Infrastructure => End::Infrastructure(reason.clone()),
                Fault::Cancelled => End::Cancelled,
            },
            JobReport::Ran(run) => {
                let reason = run.score.reason.clone().unwrap_or_default();
                match (&run.halt, run.score.outcome) {
                    (Some(cause), _) => End::Halt(cause.clone()),
                    (None, Outcome::Completed | Outcome::Capped | Outcome::Failed | Outcome::Ungraded) => {
                        End::Done
                    }
                    (None, Outcome::Invalid) => End::Invalid(reason),
                    (None, Outcome::Infrastructure) => End::Infrastructure(reason),
                    (None, Outcome::Cancelled) => End::Cancelled,
                }
            }
        }
    }
}

/// A job that brought no report of a run still ended one. What it spent is in `spend.jsonl`.
pub fn run_report(report: JobReport, rehearsal: bool) -> RunReport {
    let (outcome, reason) = match report {
        JobReport::Ran(run) => return *run,
        JobReport::Failed { reason, fault: Fault::Cancelled } => (Outcome::Cancelled, reason),
        JobReport::Failed { reason, .. } => (Outcome::Infrastructure, reason),
        JobReport::Prepared(..) | JobReport::Graded(_) | JobReport::Solved(_) => {
            (Outcome::Infrastructure, "the worker did another kind of job".into())
        }
    };
    let mut stages = Stages { version: FORMAT_VERSION, rehearsal, ..Stages::default() };
    if outcome == Outcome::Infrastructure {
        stages.total.usd = None;
    }
    RunReport {
        score: Score { reason: Some(reason), ..Score::new(outcome, rehearsal) },
        stages,
        treatment: Treatment { version: FORMAT_VERSION, ..Treatment::default() },
        halt: None,
    }
}
