//! One run's ledger, and the decision whether it may spend more.

use std::sync::{Mutex, MutexGuard, PoisonError};

use flow_bench_agents::attribution::{Attribution, Attributor};
use flow_bench_agents::request::{ModelRequest, Piece};
use flow_bench_agents::stream::Inventory;
use flow_bench_protocol::FORMAT_VERSION;
use flow_bench_protocol::job::{Caps, ModelSource, Run};
use flow_bench_protocol::ledger::{Actor, Block, Exchange, LedgerLine, Thread, ToolResult};
use flow_bench_protocol::limits::TRANSCRIPT_BYTES;
use flow_bench_protocol::prices::PriceTable;
use flow_bench_protocol::score::Cap;
use flow_bench_protocol::text::json_line;
use flow_bench_protocol::usage::Usd;
use flow_bench_queue::LeaseState;
use flow_bench_wire::ModelResponse;
use tokio::sync::{mpsc, oneshot, watch};

use super::clock::Clock;
use crate::agent::agent;
use crate::link::{Link, OVER_BUDGET, STOPPED};

/// Why a run ends before its last step, from the mildest reason to the gravest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    Capped(Cap),
    Infrastructure(String),
    Invalid(String),
    Cancelled(String),
    /// No other run would fare better.
    Halt(String),
}

impl Stop {
    pub fn cancelled() -> Self {
        Self::Cancelled(STOPPED.into())
    }
}

/// The main thread has left this stage. Its next request waits until the sender is dropped.
pub type StageEnd = (String, oneshot::Sender<()>);

pub struct Meter {
    pub clock: Clock,
    link: Link,
    prices: PriceTable,
    caps: Caps,
    /// `caps.max_turns`, unless the CLI sees to that.
    max_turns: Option<u32>,
    is_live: bool,
    /// A probe's requests count against no budget, not even a rehearsal's.
    is_free: bool,
    state: Mutex<State>,
    stop: watch::Sender<Option<Stop>>,
}

struct State {
    attributor: Attributor,
    turn: u32,
    requests: u32,
    in_flight: u32,
    last_active_s: f64,
    main_stage: Option<String>,
    stage_ends: Option<mpsc::UnboundedSender<StageEnd>>,
    traffic: TurnTraffic,
    readings: Readings,
}

/// What a turn's requests showed, beside their ledger lines.
#[derive(Debug, Default)]
pub struct TurnTraffic {
    /// What the CLI and its hooks put into the turn's first main request, and into its last.
    pub first_context: Option<Vec<String>>,
    pub last_context: Vec<String>,
    /// The skills that its first main request listed for the model.
    pub offered: Option<Inventory>,
    pub failed_skill_calls: Vec<String>,
    /// Why the gateway turned requests away.
    pub refused: Vec<String>,
    pub exchanges: Vec<Exchange>,
}

#[derive(Clone, Debug, Default)]
pub struct Readings {
    pub ledger: Vec<LedgerLine>,
    /// `exchanges.jsonl`.
    pub exchanges: String,
}

/// A request that was let through and is not yet in the ledger.
pub struct Ticket {
    pub line: LedgerLine,
    results: Vec<ToolResult>,
}

impl Meter {
    pub fn new(run: &Run, attributor: Attributor, link: Link) -> Self {
        let state = State {
            attributor,
            turn: 0,
            requests: 0,
            in_flight: 0,
            last_active_s: 0.0,
            main_stage: None,
            stage_ends: None,
            traffic: TurnTraffic::default(),
            readings: Readings::default(),
        };
        Self {
            clock: Clock::default(),
            link,
            prices: run.prices.clone(),
            caps: run.config.caps,
            max_turns: run.config.caps.max_turns.filter(|_| !agent(run.config.agent).counts_turns()),
            is_live: run.model_source == ModelSource::Live,
            is_free: run.model_source == ModelSource::TreatmentCheck,
            state: Mutex::new(state),
            stop: watch::Sender::new(None),
        }
    }

    pub fn begin_step(&self, command: Option<&str>) {
        self.state().attributor.rule.begin_step(command);
    }

    pub fn begin_turn(&self, turn: u32) -> mpsc::UnboundedReceiver<StageEnd> {
        let (sender, stage_ends) = mpsc::unbounded_channel();
        let mut state = self.state();
        (state.turn, state.main_stage, state.stage_ends) = (turn, None, Some(sender));
        stage_ends
    }

    pub fn take_traffic(&self) -> TurnTraffic {
        std::mem::take(&mut self.state().traffic)
    }

    pub fn stage(&self) -> String {
        self.state().attributor.rule.current().into()
    }

    /// When the last request ended, on the run's clock; `None` while one is under way.
    pub fn idle_since(&self) -> Option<f64> {
        let state = self.state();
        (state.in_flight == 0).then_some(state.last_active_s)
    }

    /// In order of `seq`.
    pub fn ledger(&self) -> Vec<LedgerLine> {
        let mut ledger = self.state().readings.ledger.clone();
        ledger.sort_by_key(|line| line.seq);
        ledger
    }

    pub fn take_exchanges(&self) -> String {
        std::mem::take(&mut self.state().readings.exchanges)
    }

    pub fn spent(&self, actor: Actor) -> Usd {
        let state = self.state();
        state
            .readings
            .ledger
            .iter()
            .filter(|line| line.actor == actor)
            .map(|line| self.prices.charge(line))
            .sum()
    }

    /// The first reason stands, unless a later one concerns the whole batch.
    pub fn stop(&self, reason: Stop) {
        self.stop.send_modify(|stop| {
            if stop.is_none() || matches!(reason, Stop::Halt(_)) {
                *stop = Some(reason);
            }
        });
    }

    pub fn stop_reason(&self) -> Option<Stop> {
        self.stop.borrow().clone()
    }

    pub async fn stopped(&self) {
        let mut stops = self.stop.subscribe();
        tokio::select! {
            () = async { drop(stops.wait_for(Option::is_some).await) } => {}
            () = self.link.stopped() => self.stop(Stop::cancelled()),
        }
    }

    /// Whether `actor` may make another request. If not, the run is stopped.
    pub async fn admit(&self, actor: Actor) -> bool {
        let lease_state = {
            let _waiting = self.clock.pause();
            self.link.lease_state().await
        };
        let allowance = if actor == Actor::Agent { self.caps.usd } else { self.caps.owner_usd() };
        let requests = self.state().readings.ledger.iter().filter(|line| line.actor == Actor::Agent).count();
        if allowance.is_some_and(|cap| self.spent(actor) >= cap) {
            self.stop(Stop::Capped(Cap::Usd));
        } else if actor == Actor::Agent && self.caps.requests.is_some_and(|cap| requests >= cap as usize) {
            self.stop(Stop::Capped(Cap::Requests));
        } else {
            match lease_state {
                LeaseState::Held => {}
                LeaseState::OverBudget if self.is_free => {}
                LeaseState::OverBudget => self.stop(Stop::Cancelled(OVER_BUDGET.into())),
                LeaseState::Cancelled | LeaseState::Lost => self.stop(Stop::cancelled()),
            }
        }
        self.stop_reason().is_none()
    }

    /// As [`Self::admit`], for a request that has come.
    pub async fn admit_request(&self, actor: Actor, thread: &Thread) -> bool {
        if let Some(cap) = self.max_turns.filter(|_| actor == Actor::Agent && *thread == Thread::Main)
            && self.state().model_turns() >= cap as usize
        {
            self.stop(Stop::Capped(Cap::MaxTurns));
        }
        self.admit(actor).await
    }

    pub fn note_refusal(&self, reason: &str) {
        let refused = &mut self.state().traffic.refused;
        if refused.len() < 10 {
            refused.push(reason.into());
        }
    }

    pub async fn open(&self, actor: Actor, request: ModelRequest, request_bytes: usize) -> Ticket {
        let (found, stage_ended, seq, turn) = {
            let mut state = self.state();
            let (found, stage_ended) = match actor {
                Actor::Agent => state.attribute(&request, &self.link),
                Actor::Owner => (
                    Attribution { stage: state.attributor.rule.current().into(), ..Attribution::default() },
                    None,
                ),
            };
            state.requests += 1;
            state.in_flight += 1;
            (found, stage_ended, state.requests, state.turn)
        };
        let line = LedgerLine {
            version: FORMAT_VERSION,
            seq,
            actor,
            turn,
            thread: request.thread,
            stage: found.stage,
            model: request.model,
            at_s: self.clock.seconds(),
            request_bytes: request_bytes as u64,
            loads: found.loads,
            rehearsal: !self.is_live,
            ..LedgerLine::default()
        };
        if let Some(noted) = stage_ended {
            let _waiting = self.clock.pause();
            let _ = noted.await;
        }
        Ticket { line, results: found.results }
    }

    /// `response` is `None` when the provider served nothing.
    pub fn close(&self, ticket: Ticket, response: Option<ModelResponse>) {
        let Ticket { mut line, results } = ticket;
        line.usd = Some(Usd::ZERO);
        let mut blocks = Vec::new();
        if let Some(response) = response {
            // A proxy may answer under a name of its own, which no price table knows.
            let answered = response.model.filter(|model| self.prices.price(model).is_some());
            line.model = answered.unwrap_or(line.model);
            line.billed = response.billed.unwrap_or_default();
            line.complete = response.complete;
            line.usd = response.billed.and_then(|billed| self.prices.cost(&line.model, &billed));
            blocks = response.blocks;
        }
        line.tool_calls = blocks
            .iter()
            .filter_map(
                |block| if let Block::ToolCall(call) = block { Some(call.name.clone()) } else { None },
            )
            .collect();
        if !self.is_free {
            self.link.spent(line.clone(), self.prices.charge(&line));
        }

        let mut state = self.state();
        state.in_flight -= 1;
        state.last_active_s = self.clock.seconds();
        state.attributor.response(&line.stage, &blocks);
        let exchange = Exchange { version: FORMAT_VERSION, seq: line.seq, results, response: blocks };
        if state.readings.exchanges.len() < TRANSCRIPT_BYTES {
            state.readings.exchanges += &json_line(&exchange);
            if line.actor == Actor::Agent {
                state.traffic.exchanges.push(exchange);
            }
        }
        state.readings.ledger.push(line);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    /// How often the model has answered the main thread in this turn. A failed try does not count.
    fn model_turns(&self) -> usize {
        let is_answer = |line: &&LedgerLine| {
            (line.actor, line.turn, &line.thread) == (Actor::Agent, self.turn, &Thread::Main)
                && line.complete
                && line.status == Some(200)
        };
        self.readings.ledger.iter().filter(is_answer).count()
    }

    fn attribute(
        &mut self,
        request: &ModelRequest,
        link: &Link,
    ) -> (Attribution, Option<oneshot::Receiver<()>>) {
        let mut found = self.attributor.request(request);
        self.traffic.failed_skill_calls.append(&mut found.failed_skill_calls);
        if request.thread != Thread::Main {
            return (found, None);
        }
        let context = request
            .pieces
            .iter()
            .filter_map(|piece| if let Piece::Context(text) = piece { Some(text.clone()) } else { None });
        self.traffic.last_context = context.collect();
        self.traffic.first_context.get_or_insert_with(|| self.traffic.last_context.clone());
        self.traffic.offered.get_or_insert_with(|| Inventory::offered_in(request));

        let before = self.main_stage.replace(found.stage.clone());
        if before.as_ref() == Some(&found.stage) {
            return (found, None);
        }
        link.doing(&found.stage);
        let noted = before.zip(self.stage_ends.as_ref()).and_then(|(ended, listener)| {
            let (note, noted) = oneshot::channel();
            listener.send((ended, note)).ok().map(|()| noted)
        });
        (found, noted)
    }
}
