//! What a batch cost in all: failed attempts, smoke runs and the owner too.

use std::path::Path;

use flow_bench_protocol::ledger::Actor;
use flow_bench_protocol::usage::Usd;

use crate::error::ReportError;
use crate::log::{self, TornLine};

#[derive(Clone, Copy, Debug, Default)]
pub struct Spend {
    pub requests: u64,
    /// Over the requests that have a price.
    pub usd: Usd,
    pub owner_usd: Usd,
    pub unpriced_requests: u64,
    pub incomplete_requests: u64,
    pub rehearsal: bool,
    pub torn: TornLine,
}

impl Spend {
    pub fn load(dir: &Path) -> Result<Self, ReportError> {
        let mut spend = Self::default();
        spend.torn = log::charges(dir, |charge| {
            spend.requests += 1;
            spend.incomplete_requests += u64::from(!charge.complete);
            spend.rehearsal |= charge.rehearsal;
            match charge.usd {
                Some(usd) if charge.actor == Actor::Owner => {
                    spend.usd += usd;
                    spend.owner_usd += usd;
                }
                Some(usd) => spend.usd += usd,
                None => spend.unpriced_requests += 1,
            }
        })?;
        Ok(spend)
    }

    /// `None` when no request was logged with a price.
    pub fn known(&self) -> Option<Usd> {
        (self.requests > self.unpriced_requests).then_some(self.usd)
    }

    pub fn is_lower_bound(&self) -> bool {
        self.unpriced_requests > 0 || self.incomplete_requests > 0 || self.torn.is_some()
    }
}
