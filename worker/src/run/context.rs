//! What a run's driver and its gateways share.

use flow_bench_agents::attribution::Attributor;
use flow_bench_agents::registry::cli;
use flow_bench_protocol::job::{ModelSource, Run};
use flow_bench_protocol::ledger::Thread;
use flow_bench_queue::LeaseState;

use super::caps::CapCounter;
use super::clock::Clock;
use super::prompt_cache::PromptCache;
use super::recording::{Journal, Playback};
use super::stop::{Stop, StopSignal};
use super::traffic::Traffic;
use super::work::Checkpoints;
use crate::gateway::Meter;
use crate::link::{Link, OVER_BUDGET, STOPPED};

pub struct RunContext {
    pub link: Link,
    pub clock: Clock,
    pub stop: StopSignal,
    pub caps: CapCounter,
    pub meter: Meter,
    pub traffic: Traffic,
    pub checkpoints: Checkpoints,
    pub playback: Playback,
    /// Only a live run has one.
    pub journal: Option<Journal>,
    pub prompt_cache: PromptCache,
    /// A check of the treatment counts against no budget, not even a rehearsal's.
    has_budget: bool,
}

impl RunContext {
    pub fn new(run: &Run, attributor: Attributor, playback: Playback, link: &Link) -> Self {
        let profile = cli(run.config.agent).profile();
        let mut caps = run.config.caps;
        if profile.counts_turns {
            caps.max_turns = None;
        }
        let has_budget = run.model_source != ModelSource::TreatmentCheck;
        Self {
            link: link.clone(),
            clock: Clock::default(),
            stop: StopSignal::default(),
            caps: CapCounter::new(caps),
            meter: Meter::new(run.prices.clone(), has_budget.then(|| link.clone())),
            traffic: Traffic::new(attributor),
            checkpoints: Checkpoints::default(),
            playback,
            journal: (run.model_source == ModelSource::Live).then(|| Journal::new(link.clone())),
            prompt_cache: PromptCache::new(run.config.cache_ttl),
            has_budget,
        }
    }

    pub fn is_live(&self) -> bool {
        self.journal.is_some()
    }

    /// Stops the run if the agent may make no further request, of this thread or else of a new turn.
    pub fn check_caps(&self, thread: Option<&Thread>) {
        if let Some(cap) = self.caps.reached(thread) {
            self.stop.raise(Stop::Capped(cap));
        }
    }

    /// Stops the run if the batch may spend no more. All spend so far has reached the queue by then.
    pub async fn check_budget(&self) {
        if self.stop.is_raised() {
            return;
        }
        let reason = match self.link.lease_state().await {
            LeaseState::OverBudget if self.has_budget => OVER_BUDGET,
            LeaseState::Cancelled | LeaseState::Lost => STOPPED,
            LeaseState::Held | LeaseState::OverBudget => return,
        };
        self.stop.raise(Stop::Cancelled(reason.into()));
    }

    /// Completes when the run must end.
    pub async fn stopped(&self) {
        tokio::select! {
            biased;
            () = self.stop.raised() => {}
            () = self.link.stopped() => self.stop.raise(Stop::Cancelled(STOPPED.into())),
        }
    }
}
