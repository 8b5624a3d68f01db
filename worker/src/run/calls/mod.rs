//! A run's calls to the model. [`Calls`] is all that the turns can ask of them, and `call` has the life of one
//! request, in order.

mod call;
mod caps;
mod clock;
mod figures;
mod gate;
mod prompt_cache;
pub mod request_end;
mod stop;
#[cfg(test)]
pub mod tests;
mod traffic;
mod trigger;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use flow_bench_agents::bill::summary::Timeline;
use flow_bench_agents::cli::request::ModelRequest;
use flow_bench_protocol::job::fork::Parent;
use flow_bench_protocol::job::{ModelSource, Run};
use flow_bench_protocol::stored::ledger::{Actor, LedgerLine, Thread};
use flow_bench_protocol::stored::score::{Flag, FlagKind};
use flow_bench_protocol::stored::selection::Trigger;
use flow_bench_protocol::stored::stages::Stages;
use flow_bench_protocol::stored::usage::Usd;
use flow_bench_queue::LeaseState;

use super::work::{CheckpointReceiver, Checkpoints};
use crate::agent::LoadedPack;
use crate::gateway::Meter;
use crate::link::{Link, OVER_BUDGET, STOPPED};
use crate::recording::{Callers, Earlier, Journal, OnMiss, Recording};
use caps::CapCounter;
pub use clock::Clock;
pub use gate::RunGate;
use prompt_cache::PromptCache;
use request_end::RequestEnd;
pub use stop::Stop;
use stop::StopSignal;
use traffic::Traffic;
pub use traffic::TurnTraffic;

type Listener = Box<dyn Fn(&ModelRequest) + Send + Sync>;

pub struct Calls {
    link: Link,
    clock: Clock,
    stop: StopSignal,
    caps: CapCounter,
    trigger: Option<Trigger>,
    meter: Meter,
    traffic: Traffic,
    checkpoints: Checkpoints,
    recording: Recording,
    prompt_cache: PromptCache,
    /// Whether a provider answers, and not the scripted model or a replayed recording.
    is_live: bool,
    /// A check of the treatment counts against no budget, not even a rehearsal's.
    has_budget: bool,
    parent: Option<Parent>,
    listener: OnceLock<Listener>,
    has_run_every_step: AtomicBool,
}

/// What a run's calls leave behind.
pub struct Booked {
    pub ledger: Vec<LedgerLine>,
    pub stages: Stages,
    /// The text of `exchanges.jsonl`.
    pub exchanges: String,
    /// The text of `recording.jsonl`, unless it outgrew its limit.
    pub recording: Option<String>,
    pub flags: Vec<Flag>,
}

impl Calls {
    pub fn new(run: &Run, packs: &[LoadedPack], earlier: Earlier, link: &Link) -> Self {
        let callers = Callers::of(&run.config);
        let mut caps = run.config.caps;
        if callers.cli.profile().counts_turns {
            caps.max_turns = None;
        }
        let is_live = run.model_source == ModelSource::Live;
        let has_budget = run.model_source != ModelSource::TreatmentCheck;
        let is_replay = matches!(run.model_source, ModelSource::Replay { .. });
        let on_miss = if is_replay { OnMiss::MakeDo } else { OnMiss::GoLive };
        let journal =
            is_live.then(|| link.clone()).map(|link| Journal::new(move |entry| link.journal(entry)));
        Self {
            link: link.clone(),
            clock: Clock::default(),
            stop: StopSignal::default(),
            caps: CapCounter::new(caps),
            trigger: run.graders.selection.as_ref().and_then(|choice| choice.task.trigger.clone()),
            meter: Meter::new(run.prices.clone(), has_budget.then(|| link.clone())),
            traffic: Traffic::new(traffic::attributor(run, packs)),
            checkpoints: Checkpoints::default(),
            recording: Recording::new(callers, run.brief.as_deref(), earlier, on_miss, journal),
            prompt_cache: PromptCache::new(run.config.cache_ttl),
            is_live,
            has_budget,
            parent: run.parent.clone().filter(|_| !is_replay),
            listener: OnceLock::new(),
            has_run_every_step: AtomicBool::default(),
        }
    }

    /// `listener` gets each request that the recording answers.
    pub fn tell_of_recorded_requests(&self, listener: impl Fn(&ModelRequest) + Send + Sync + 'static) {
        self.listener.get_or_init(|| Box::new(listener));
    }

    pub fn begin_step(&self, command: Option<&str>) {
        self.traffic.begin_step(command);
    }

    /// Stops the run if its caps or the batch's budget allow no further turn.
    pub async fn check_before_a_turn(&self) {
        self.check_caps(None);
        if !self.recording.has_responses_left() {
            self.check_budget().await;
        }
    }

    /// The turn must look at the work for each checkpoint that it receives: a request is waiting for that.
    pub fn begin_turn(&self, turn: u32, prompt: &str) -> CheckpointReceiver {
        // The first word of a run also tells the coordinator that money may be in flight.
        self.link.doing(&self.stage());
        self.traffic.begin_turn(turn);
        self.caps.begin_turn();
        self.recording.begin_turn(turn, prompt);
        self.checkpoints.listen()
    }

    pub fn end_turn(&self) -> TurnTraffic {
        let traffic = self.traffic.end_turn();
        if !self.is_stopped() {
            self.recording.end_turn();
        }
        traffic
    }

    /// Every step is done.
    pub fn end_run(&self) {
        self.has_run_every_step.store(true, Ordering::Relaxed);
        self.recording.end_run();
    }

    /// `timeline` has what the turns know.
    pub fn finish(&self, mut timeline: Timeline) -> Booked {
        let ledger = self.traffic.with_final_stages(self.meter.ledger());
        timeline.prompts = self.traffic.take_prompts();
        timeline.subagents = self.traffic.subagents();
        timeline.rehearsal = !self.is_live;
        let is_resumed = self.is_live && self.recording.is_rebuilt();
        let mut stages = figures::stages(&ledger, timeline, &self.meter.prices, is_resumed);
        let is_done = self.has_run_every_step.load(Ordering::Relaxed);
        let fork = |parent| figures::fork(parent, &ledger, &stages, &self.recording, is_done);
        stages.fork = self.parent.as_ref().map(fork);
        let (exchanges, cut) = self.traffic.take_exchanges();
        let early = self.recording.went_live_early().into_iter();
        let flags = early.map(|detail| Flag { kind: FlagKind::WentLiveEarly, detail }).chain(cut).collect();
        Booked { ledger, stages, exchanges, recording: self.recording.text(), flags }
    }

    pub fn stop(&self, reason: Stop) {
        self.stop.raise(reason);
    }

    pub fn stop_reason(&self) -> Option<Stop> {
        self.stop.reason()
    }

    pub fn is_stopped(&self) -> bool {
        self.stop.is_raised()
    }

    /// Completes when the run must end.
    pub async fn stopped(&self) {
        tokio::select! {
            biased;
            () = self.stop.raised() => {}
            () = self.link.stopped() => self.stop(Stop::Cancelled(STOPPED.into())),
        }
    }

    pub fn clock(&self) -> &Clock {
        &self.clock
    }

    pub fn has_reached_seconds(&self, cap_s: f64) -> bool {
        self.clock.has_reached(cap_s, self.recording.has_responses_left())
    }

    /// The stage in force.
    pub fn stage(&self) -> String {
        self.traffic.stage()
    }

    pub fn agents_lines(&self, from_turn: u32) -> Vec<LedgerLine> {
        let mut ledger = self.meter.ledger();
        ledger.retain(|line| line.actor == Actor::Agent && line.turn >= from_turn);
        ledger
    }

    pub fn agents_usd(&self) -> Usd {
        self.caps.agent_usd()
    }

    /// Whether a model has answered the agent, live or from a recording.
    pub fn agent_has_acted(&self) -> bool {
        self.traffic.agent_has_acted()
    }

    pub fn owner_has_spent_its_allowance(&self) -> bool {
        self.caps.owner_has_spent_its_allowance()
    }

    pub fn owners_last_request(&self) -> Option<RequestEnd> {
        self.traffic.owners_last()
    }

    /// Whether an earlier attempt typed this prompt in that turn, and paid for responses to it.
    pub fn was_typed_before(&self, turn: u32, prompt: &str) -> bool {
        self.recording.has_prompt(turn, prompt)
    }

    /// The owner gave no usable reply, so the next attempt must ask it afresh.
    pub fn note_owner_failed(&self, turn: u32) {
        self.recording.forget_the_owners_tries(turn);
    }

    /// The provider will not take the history, so the next attempt must begin again.
    pub fn note_history_rejected(&self) {
        if self.is_live {
            self.recording.start_over();
        }
    }

    /// Returns whether the attempt before failed at the very same point.
    pub fn note_sandbox_failed(&self) -> bool {
        self.recording.note_sandbox_failure()
    }

    /// Stops the run if the agent may make no further request, of this thread or else of a new turn.
    fn check_caps(&self, thread: Option<&Thread>) {
        if let Some(cap) = self.caps.reached(thread) {
            self.stop(Stop::Capped(cap));
        }
    }

    /// Stops the run if this request shows whether the skill that it is about fires.
    fn check_trigger(&self, next: &LedgerLine) {
        if self.trigger.as_ref().is_some_and(|asked| trigger::is_decided(asked, &self.agents_lines(0), next))
        {
            self.stop(Stop::Decided(next.loads.clone()));
        }
    }

    /// Stops the run if the batch may spend no more. All spend so far has reached the queue by then.
    async fn check_budget(&self) {
        if self.is_stopped() {
            return;
        }
        let reason = match self.link.lease_state().await {
            LeaseState::OverBudget if self.has_budget => OVER_BUDGET,
            LeaseState::Cancelled | LeaseState::Lost => STOPPED,
            LeaseState::Held | LeaseState::OverBudget => return,
        };
        self.stop(Stop::Cancelled(reason.into()));
    }
}
