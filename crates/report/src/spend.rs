//! What a batch cost in all: failed attempts, smoke runs and the owner too.

use std::path::Path;

use flow_bench_protocol::ledger::Actor;
use flow_bench_protocol::usage::Usd;

use crate::roster::Roster;
use flow_bench_store::StoreError;
use flow_bench_store::log::{self, TornLine};

const ROUNDING_USD: f64 = 0.0001;

#[derive(Clone, Copy, Debug, Default)]
pub struct Spend {
    pub requests: u64,
    /// Over the requests that have a price.
    pub usd: Usd,
    pub owner_usd: Usd,
    pub unpriced_requests: u64,
    pub incomplete_requests: u64,
    /// The runs' own records add up to more than the log does, so it has lost lines.
    has_gaps: bool,
    pub torn: TornLine,
}

impl Spend {
    pub fn load(dir: &Path, roster: &Roster) -> Result<Self, StoreError> {
        let mut spend = Self::default();
        spend.torn = log::charges(dir, |charge| {
            // The free checks of a live batch use the scripted model, and cost nothing.
            if charge.rehearsal && !roster.batch.rehearsal {
                return;
            }
            spend.requests += 1;
            spend.incomplete_requests += u64::from(!charge.complete);
            match charge.usd {
                Some(usd) if charge.actor == Actor::Owner => {
                    spend.usd += usd;
                    spend.owner_usd += usd;
                }
                Some(usd) => spend.usd += usd,
                None => spend.unpriced_requests += 1,
            }
        })?;
        let usages = roster.runs.iter().flat_map(|run| [run.record.stages.total, run.record.stages.owner]);
        let recorded: Usd = usages.filter_map(|usage| usage.usd).sum();
        spend.has_gaps = recorded - spend.usd > Usd::from(ROUNDING_USD);
        Ok(spend)
    }

    /// `None` when no request was logged with a price.
    pub fn known(&self) -> Option<Usd> {
        (self.requests > self.unpriced_requests).then_some(self.usd)
    }

    pub fn is_lower_bound(&self) -> bool {
        self.unpriced_requests > 0 || self.incomplete_requests > 0 || self.torn.is_some() || self.has_gaps
    }
}
