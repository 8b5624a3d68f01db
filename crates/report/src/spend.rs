//! What a batch cost in all: failed attempts, smoke runs and the owner too.

use std::collections::HashMap;
use std::path::Path;

use flow_bench_protocol::ledger::Actor;
use flow_bench_protocol::record::{LeaseLine, RunRecord};
use flow_bench_protocol::usage::Usd;
use flow_bench_store::StoreError;
use flow_bench_store::log::{self, TornLine};

use crate::dataset::Dataset;

const ROUNDING_USD: f64 = 0.0001;

#[derive(Clone, Debug, Default)]
pub struct Spend {
    pub requests: u64,
    /// Over the requests that have a price.
    pub usd: Usd,
    pub owner_usd: Usd,
    pub unpriced_requests: u64,
    pub incomplete_requests: u64,
    /// The attempts that never reported their end. What they had in flight is in no log.
    pub open_leases: Vec<LeaseLine>,
    /// `None` when no run was resumed.
    pub breaks: Option<BreakCosts>,
    /// The runs' own records add up to more than the log does, so it has lost lines.
    has_gaps: bool,
    pub torn: TornLine,
}

/// What interruptions added to the cost of the runs that were resumed. It is in no run's figures.
#[derive(Clone, Copy, Debug, Default)]
pub struct BreakCosts {
    pub cold_cache_usd: Usd,
    /// Requests that an earlier attempt paid for, and that the finished run did not use.
    pub lost_usd: Usd,
}

impl Spend {
    pub fn load(dir: &Path, data: &Dataset) -> Result<Self, StoreError> {
        let mut spend = Self::default();
        spend.torn = log::charges(dir, |charge| {
            // The free checks of a live batch use the scripted model, and cost nothing.
            if charge.rehearsal && !data.batch.rehearsal {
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
        let recorded: Usd = data.runs.iter().map(|run| recorded_usd(&run.record)).sum();
        spend.has_gaps = recorded - spend.usd > Usd::from(ROUNDING_USD);
        spend.open_leases = log::read_open_leases(dir)?;
        spend.breaks = BreakCosts::load(dir, data)?;
        Ok(spend)
    }

    /// `None` when no request was logged with a price.
    pub fn known(&self) -> Option<Usd> {
        (self.requests > self.unpriced_requests).then_some(self.usd)
    }

    pub fn is_lower_bound(&self) -> bool {
        self.unpriced_requests > 0
            || self.incomplete_requests > 0
            || !self.open_leases.is_empty()
            || self.torn.is_some()
            || self.has_gaps
    }
}

impl BreakCosts {
    fn load(dir: &Path, data: &Dataset) -> Result<Option<Self>, StoreError> {
        let mut costs = Self::default();
        // By run: what the log has, less what the record accounts for.
        let mut unaccounted = HashMap::new();
        for run in &data.runs {
            let Some(resumed) = &run.record.stages.resumed else { continue };
            costs.cold_cache_usd += resumed.cold_cache_usd;
            let accounted = recorded_usd(&run.record) + resumed.cold_cache_usd;
            unaccounted.insert(run.record.name.as_str(), Usd::ZERO - accounted);
        }
        if unaccounted.is_empty() {
            return Ok(None);
        }
        log::read_spend(dir, |line| {
            if let Some(sum) = unaccounted.get_mut(line.run.as_str()) {
                *sum += line.request.usd.unwrap_or_default();
            }
        })?;
        costs.lost_usd = unaccounted.into_values().filter(|&usd| usd > Usd::from(ROUNDING_USD)).sum();
        Ok(Some(costs))
    }
}

/// The agent's cost and the owner's, as far as they are known.
fn recorded_usd(record: &RunRecord) -> Usd {
    record.stages.total.usd.unwrap_or_default() + record.stages.owner.usd.unwrap_or_default()
}
