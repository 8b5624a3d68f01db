//! What a batch cost in all: failed attempts, smoke runs and the owner too.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use flow_bench_protocol::stored::ledger::{Actor, SpendOnly};
use flow_bench_protocol::stored::record::{LeaseLine, RunRecord};
use flow_bench_protocol::stored::stages::Stages;
use flow_bench_protocol::stored::usage::Usd;
use flow_bench_store::StoreError;
use flow_bench_store::log::{self, SeenRequests, TornLine};

use super::dataset::{Dataset, Run};

const ROUNDING_USD: f64 = 0.0001;

#[derive(Clone, Debug, Default)]
pub struct Spend {
    pub requests: u64,
    /// Over the requests that have a price.
    pub usd: Usd,
    pub owner_usd: Usd,
    /// What the judge cost, with its exam. It is in no config's figures.
    pub judge_usd: Usd,
    /// What forks took from their parents. It is in their figures, and no part of `usd`.
    pub shared_usd: Usd,
    /// Runs whose cost is in `usd` though their requests are in no log that was read, as with an import.
    pub unlogged_runs: u64,
    /// Such runs without a cost.
    pub unpriced_runs: u64,
    pub unpriced_requests: u64,
    pub incomplete_requests: u64,
    /// The attempts that never reported their end. What they had in flight is in no log.
    pub open_leases: Vec<LeaseLine>,
    /// `None` when no run was resumed, and the provider added nothing.
    pub breaks: Option<BreakCosts>,
    /// The runs' own records add up to more than the log does, so it has lost lines.
    has_gaps: bool,
    pub torn: TornLine,
}

/// What interruptions and the provider's failures added to the spend. It is in no run's figures.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct BreakCosts {
    /// Responses that the provider broke off, and what they cost as far as they stated their usage.
    pub broken_requests: u64,
    pub broken_usd: Usd,
    /// Caching a history again after an interruption, a wait or a fork.
    pub cold_cache_usd: Usd,
    /// Requests that an earlier attempt paid for, and that the finished run did not use.
    pub lost_usd: Usd,
}

/// What other copies of a batch have counted. Two that grew from one stored baseline both have its spend.
#[derive(Default)]
pub struct Counted {
    requests: SeenRequests,
    runs: HashSet<(String, String)>,
}

impl Spend {
    /// With `counted`, only what that lacks.
    pub fn load(dir: &Path, data: &Dataset, mut counted: Option<&mut Counted>) -> Result<Self, StoreError> {
        let mut spend = Self::default();
        let is_new = |run: &&Run| {
            counted
                .as_mut()
                .is_none_or(|it| it.runs.insert((run.record.name.clone(), run.record.timestamp.to_string())))
        };
        let runs: Vec<&Run> = data.runs.iter().filter(is_new).collect();
        if data.batch.imported.is_some() {
            runs.iter().for_each(|run| spend.add_unlogged(run));
            return Ok(spend);
        }
        spend.torn = log::charges(dir, |charge| {
            // The free checks of a live batch use the scripted model, and cost nothing.
            if (charge.rehearsal && !data.batch.rehearsal)
                || counted.as_mut().is_some_and(|it| !it.requests.is_new(&charge.lease, charge.seq))
            {
                return;
            }
            spend.requests += 1;
            spend.incomplete_requests += u64::from(!charge.complete);
            match charge.usd {
                Some(usd) if charge.spend_only == Some(SpendOnly::Grader) => {
                    spend.usd += usd;
                    spend.judge_usd += usd;
                }
                Some(usd) if charge.actor == Actor::Owner => {
                    spend.usd += usd;
                    spend.owner_usd += usd;
                }
                Some(usd) => spend.usd += usd,
                None => spend.unpriced_requests += 1,
            }
        })?;
        spend.shared_usd = runs.iter().map(|run| shared_usd(&run.record)).sum();
        let recorded: Usd = runs.iter().map(|run| recorded_usd(&run.record)).sum();
        spend.has_gaps = recorded + spend.judge_usd - spend.usd > Usd::from(ROUNDING_USD);
        spend.open_leases = log::read_open_leases(dir)?;
        spend.breaks = BreakCosts::load(dir, &runs)?;
        Ok(spend)
    }

    fn add_unlogged(&mut self, run: &Run) {
        self.usd += recorded_usd(&run.record);
        let shared = run.record.stages.fork.as_ref().map(|fork| fork.shared_owner_usd);
        self.owner_usd += run.record.stages.owner.usd.unwrap_or_default() - shared.unwrap_or_default();
        self.shared_usd += shared_usd(&run.record);
        match run.record.stages.total.usd {
            Some(_) => self.unlogged_runs += 1,
            None => self.unpriced_runs += 1,
        }
    }

    /// Adds the spend of another batch.
    pub fn add(&mut self, other: Self) {
        self.requests += other.requests;
        self.usd += other.usd;
        self.owner_usd += other.owner_usd;
        self.judge_usd += other.judge_usd;
        self.shared_usd += other.shared_usd;
        self.unlogged_runs += other.unlogged_runs;
        self.unpriced_runs += other.unpriced_runs;
        self.unpriced_requests += other.unpriced_requests;
        self.incomplete_requests += other.incomplete_requests;
        self.open_leases.extend(other.open_leases);
        if let Some(theirs) = other.breaks {
            let ours = self.breaks.get_or_insert_default();
            ours.broken_requests += theirs.broken_requests;
            ours.broken_usd += theirs.broken_usd;
            ours.cold_cache_usd += theirs.cold_cache_usd;
            ours.lost_usd += theirs.lost_usd;
        }
        self.has_gaps |= other.has_gaps;
        self.torn = self.torn.or(other.torn);
    }

    /// `None` when nothing has a price.
    pub fn known(&self) -> Option<Usd> {
        (self.requests > self.unpriced_requests || self.unlogged_runs > 0).then_some(self.usd)
    }

    pub fn is_lower_bound(&self) -> bool {
        self.unpriced_requests > 0
            || self.unpriced_runs > 0
            || self.incomplete_requests > 0
            || !self.open_leases.is_empty()
            || self.torn.is_some()
            || self.has_gaps
    }
}

impl BreakCosts {
    fn load(dir: &Path, runs: &[&Run]) -> Result<Option<Self>, StoreError> {
        let mut costs = Self::default();
        // By run: what the log has, less what the record accounts for.
        let mut unaccounted = HashMap::new();
        for run in runs {
            let Stages { provider, resumed, .. } = &run.record.stages;
            // Release 2 kept this only under `resumed`.
            let after_a_break = resumed.as_ref().map(|resumed| resumed.cold_cache_usd);
            let cold_cache_usd = provider.cold_cache_usd.max(after_a_break.unwrap_or_default());
            costs.broken_requests += u64::from(provider.broken_requests);
            costs.broken_usd += provider.broken_usd;
            costs.cold_cache_usd += cold_cache_usd;
            if resumed.is_some() {
                let accounted = recorded_usd(&run.record) + provider.broken_usd + cold_cache_usd;
                unaccounted.insert(run.record.name.as_str(), Usd::ZERO - accounted);
            }
        }
        if unaccounted.is_empty() {
            return Ok((costs != Self::default()).then_some(costs));
        }
        log::read_spend(dir, |line| {
            if let Some(sum) = unaccounted.get_mut(line.run.as_str())
                && line.request.spend_only != Some(SpendOnly::Grader)
            {
                *sum += line.request.usd.unwrap_or_default();
            }
        })?;
        costs.lost_usd = unaccounted.into_values().filter(|&usd| usd > Usd::from(ROUNDING_USD)).sum();
        Ok(Some(costs))
    }
}

/// What was bought for the agent and the owner, as far as it is known.
fn recorded_usd(record: &RunRecord) -> Usd {
    record.stages.total.usd.unwrap_or_default() + record.stages.owner.usd.unwrap_or_default()
        - shared_usd(record)
}

fn shared_usd(record: &RunRecord) -> Usd {
    record.stages.fork.as_ref().map_or(Usd::ZERO, |fork| fork.shared_usd + fork.shared_owner_usd)
}
