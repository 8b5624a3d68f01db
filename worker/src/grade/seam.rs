//! What a grader is given, and what it gives back. The agent's figures are closed before any grader starts, and
//! nothing here leads to them or to its caps.

use anyhow::Result;
use async_trait::async_trait;
use bytes::Bytes;
use flow_bench_base::bundle::Bundle;
use flow_bench_base::digest::Digest;
use flow_bench_protocol::stored::ledger::{LedgerLine, SpendOnly};
use flow_bench_protocol::stored::score::{Check, CheckStatus, Graded, Tally};
use flow_bench_protocol::stored::usage::Usd;

use crate::link::Link;

/// The log of spend knows a request by its lease and `seq`, and a run's own requests count from 1.
const FIRST_SEQ: u32 = 1 << 31;

#[async_trait]
pub trait Grader: Send + Sync {
    fn name(&self) -> &'static str;
    /// Of all that decides its results, apart from the work.
    fn digest(&self) -> Digest;
    /// Whether an error leaves the run ungraded. Any other grader's error is noted beside the score.
    fn gives_the_score(&self) -> bool;
    async fn grade(&self, run: &Evidence, found: &mut Findings) -> Result<()>;
}

/// Only what a batch stores, so that a regrade finds what the first grading did.
#[derive(Default)]
pub struct Evidence {
    pub patch: Bytes,
    /// The run's files. A patch that no run made has none.
    pub files: Bundle,
}

/// What the graders have found so far. Each adds requirements, measures, flags and files.
#[derive(Default)]
pub struct Findings {
    pub graded: Graded,
    pub files: Bundle,
    pub(super) costs: Vec<Option<Usd>>,
}

impl Findings {
    /// Books a grader's request as the batch's spend. `charge` is what the budget counts.
    pub fn book(&mut self, link: &Link, line: LedgerLine, charge: Usd) -> LedgerLine {
        let seq = FIRST_SEQ + self.costs.len() as u32;
        let line = LedgerLine { seq, spend_only: Some(SpendOnly::Grader), ..line };
        self.costs.push(line.usd);
        link.spent(line.clone(), charge);
        line
    }
}

pub fn tally(requirements: &[Check]) -> Tally {
    let passed = requirements.iter().filter(|check| check.status == CheckStatus::Passed).count();
    Tally { passed: passed as u32, total: requirements.len() as u32 }
}
