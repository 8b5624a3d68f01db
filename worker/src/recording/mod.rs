//! A run's recording: each request and its response. It is written as the run goes, and kept with the run.
//!
//! A run that has an earlier recording, its own interrupted attempt's or that of the run that it replays, is
//! rebuilt from it: the CLI gets the recorded responses, and its tools run again. Their results differ in times,
//! ids and order, so when the run goes live the provider is shown the recorded results, which are the history that
//! it signed. What must be the same is the state: the work tree, and whether each tool succeeded.
//!
//! A fork is offered its parent's calls in the same way, but gets each only if its whole request is the same.

mod call;
mod callers;
mod chance;
mod fork;
mod journal;
mod load;
mod names;
mod order;
mod playback;
mod requests;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use flow_bench_base::digest::Digest;
use flow_bench_base::limits::RECORDING_BYTES;
use flow_bench_base::text::json_line;
use flow_bench_protocol::stored::ledger::{Actor, LedgerLine};
use flow_bench_wire::ResponseBody;
use serde_json::Value;
use tokio::sync::watch;

use call::CallKey;
pub use call::{RecordedCall, document_of};
pub use callers::Callers;
use fork::ChangeWatch;
pub use fork::Parting;
use journal::Entry;
pub use journal::{Earlier, Journal};
pub use load::{answered_so_far, load};
use playback::{Claim, Playback};
pub use playback::{Incoming, OnMiss};
use requests::Requests;

pub struct Recording {
    state: watch::Sender<State>,
    is_rebuilt: bool,
}

struct State {
    playback: Playback,
    requests: Requests,
    /// The calls that make up the run so far.
    kept: Vec<KeptCall>,
    kept_bytes: usize,
    /// Only a live run has one.
    journal: Option<Journal>,
    ends_in_sandbox_failure: bool,
    /// Whether this attempt has had a response of the provider's to the agent.
    has_bought: bool,
}

struct KeptCall {
    id: String,
    actor: Actor,
    turn: u32,
    /// The call's line of `recording.jsonl`.
    text: String,
    /// A shared call costs nothing to get again, so it waits for the journal until something is bought.
    unjournaled: Option<Box<RecordedCall>>,
}

/// A request that the recording has no response to, in the wording that the provider is to get.
pub struct Outgoing {
    key: CallKey,
    body: Arc<Value>,
    is_reworded: bool,
}

impl Outgoing {
    /// `None` if the CLI's own bytes can be sent.
    pub fn reworded(&self) -> Option<&Value> {
        if self.is_reworded { Some(&self.body) } else { None }
    }
}

impl Recording {
    pub fn new(
        callers: Callers,
        brief: Option<&str>,
        mut earlier: Earlier,
        on_miss: OnMiss,
        journal: Option<Journal>,
    ) -> Self {
        let is_rebuilt = earlier.calls.iter().any(|call| !call.is_offered);
        let change = earlier.changes.map(ChangeWatch::new);
        let state = State {
            requests: Requests::new(brief, earlier.calls.iter_mut().chain(&mut earlier.dropped)),
            playback: Playback::new(callers, earlier.calls, earlier.went_live_early, on_miss, change),
            kept: Vec::new(),
            kept_bytes: 0,
            journal,
            ends_in_sandbox_failure: earlier.ends_in_sandbox_failure,
            has_bought: false,
        };
        Self { state: watch::Sender::new(state), is_rebuilt }
    }

    /// Whether the run began with responses of its own earlier attempts, or of the run that it replays.
    pub fn is_rebuilt(&self) -> bool {
        self.is_rebuilt
    }

    /// Whether an earlier attempt's responses that are left for that turn were given to that prompt.
    pub fn has_prompt(&self, turn: u32, prompt: &str) -> bool {
        let prompt = Some(Digest::of(prompt));
        let state = self.state.borrow();
        state
            .playback
            .order
            .unclaimed()
            .any(|call| !call.is_offered && call.line.turn == turn && call.key.prompt == prompt)
    }

    pub fn has_responses_left(&self) -> bool {
        !self.state.borrow().playback.order.is_empty()
    }

    /// Why this attempt, or an earlier one, went live before its recording ended.
    pub fn went_live_early(&self) -> Vec<String> {
        self.state.borrow().playback.went_live_early().to_vec()
    }

    /// Why a fork left its parent, unless the parent had no more calls.
    pub fn parting(&self) -> Option<Parting> {
        self.state.borrow().playback.parting.clone()
    }

    /// The edited files of which a fork's model has been shown a difference.
    pub fn files_met(&self, has_left_its_parent: bool) -> BTreeSet<String> {
        let Playback { change, parting, .. } = &self.state.borrow().playback;
        change.as_ref().map(|change| change.met(parting.as_ref(), has_left_its_parent)).unwrap_or_default()
    }

    /// The text of `recording.jsonl`, unless it has outgrown its limit.
    pub fn text(&self) -> Option<String> {
        let state = self.state.borrow();
        if state.kept_bytes > RECORDING_BYTES {
            return None;
        }
        Some(state.kept.iter().map(|call| call.text.as_str()).collect())
    }

    pub fn begin_turn(&self, turn: u32, prompt: &str) {
        self.change(|state| state.playback.begin_turn(turn, prompt));
    }

    pub fn end_turn(&self) {
        self.change(|state| state.playback.end_turn());
    }

    pub fn end_run(&self) {
        self.change(|state| state.playback.pass(|_| true, "the run ended sooner"));
    }

    /// The recorded response, once its time has come. `None` means that the provider must be asked, unless the
    /// CLI has hung up.
    pub async fn answer(&self, incoming: &Incoming<'_>) -> Option<RecordedCall> {
        match self.change(|state| state.claim(incoming)) {
            Claim::Call(call, _) => {
                if !self.wait_until(|playback| playback.order.is_due(&call.id)).await {
                    self.change(|state| state.playback.order.keep_order(false));
                }
                let pause = self.state.borrow().playback.order.pause_before(&call.id);
                if pause > Duration::ZERO {
                    tokio::time::sleep(pause).await;
                }
                self.change(|state| state.playback.take(&call.id))
            }
            Claim::Filler(call) => Some(call),
            Claim::OwnerMiss => None,
            Claim::Miss => {
                // All that is recorded came before this request's answer.
                tokio::select! {
                    biased;
                    _ = self.wait_until(|playback| playback.order.is_empty()) => {}
                    () = incoming.hung_up.cancelled() => return None,
                }
                self.change(|state| state.playback.go_live("a recorded request did not come again"));
                None
            }
        }
    }

    pub fn outgoing(&self, incoming: &Incoming<'_>) -> Outgoing {
        self.change(|state| {
            let body = state.playback.reworded(incoming);
            let is_reworded = body != *incoming.body;
            Outgoing { key: state.playback.key_of(incoming), body, is_reworded }
        })
    }

    /// Adds a response of the provider's.
    pub fn add(&self, outgoing: Outgoing, line: LedgerLine, end_s: f64, body: ResponseBody) {
        let mut call = RecordedCall::new(outgoing.key, line, end_s, body);
        self.change(|state| {
            state.playback.note_answered(&call);
            if call.line.actor == Actor::Agent && !std::mem::replace(&mut state.has_bought, true) {
                call.parting.clone_from(&state.playback.parting);
            }
            state.begin_journal();
            if state.keep(&mut call, Some(outgoing.body))
                && let Some(journal) = &mut state.journal
            {
                journal.write(Entry::Call(Box::new(call)));
            }
        });
    }

    /// The provider's response in the names that the sandbox has now. `None` if it needs no change.
    pub fn renamed(&self, body: &ResponseBody) -> Option<ResponseBody> {
        self.state.borrow().playback.renamed(body)
    }

    /// The next attempt will ask the owner afresh.
    pub fn forget_the_owners_tries(&self, turn: u32) {
        if self.state.borrow().playback.order.unclaimed().all(|call| call.is_offered) {
            self.change(|state| state.forget(|call| call.actor == Actor::Owner && call.turn == turn));
        }
    }

    /// For a rebuilt history that the provider will not take.
    pub fn start_over(&self) {
        if self.is_rebuilt || self.state.borrow().playback.change.is_some() {
            self.change(|state| {
                let why = "the provider did not accept the rebuilt history, so the run began again";
                state.playback.note_went_live_early(why.into());
                state.forget(|_| true);
            });
        }
    }

    /// Whether the sandbox failed after the recording's last tool call, and that call is the next.
    pub fn nears_a_sandbox_failure(&self) -> bool {
        let state = self.state.borrow();
        let calls_a_tool =
            |call: &&RecordedCall| call.line.actor == Actor::Agent && !call.line.tool_calls.is_empty();
        state.ends_in_sandbox_failure && state.playback.order.unclaimed().filter(calls_a_tool).count() == 1
    }

    /// Returns whether the attempt before failed at the very same point.
    pub fn note_sandbox_failure(&self) -> bool {
        if self.has_responses_left() {
            return false;
        }
        self.change(|state| {
            state.begin_journal();
            if let Some(journal) = &mut state.journal {
                journal.write(Entry::SandboxFailed);
            }
            state.ends_in_sandbox_failure && !state.playback.is_live() && !state.kept.is_empty()
        })
    }

    /// False if nothing has happened for longer than the recording can explain.
    async fn wait_until(&self, holds: impl Fn(&Playback) -> bool) -> bool {
        let mut changes = self.state.subscribe();
        loop {
            let timeout = {
                let state = changes.borrow_and_update();
                if holds(&state.playback) {
                    return true;
                }
                state.playback.order.timeout()
            };
            if tokio::time::timeout(timeout, changes.changed()).await.is_err() {
                return false;
            }
        }
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut outcome = None;
        self.state.send_modify(|state| outcome = Some(change(state)));
        outcome.expect("`send_modify` calls its closure")
    }
}

impl State {
    fn claim(&mut self, incoming: &Incoming<'_>) -> Claim {
        let mut claim = self.playback.claim(incoming, |call| self.requests.read(&call.id));
        if let Claim::Call(call, signed) = &mut claim {
            self.keep(call, signed.take());
        }
        claim
    }

    /// False once the recording has outgrown its limit. What follows would have to be bought again.
    fn keep(&mut self, call: &mut RecordedCall, request: Option<Arc<Value>>) -> bool {
        if call.line.actor == Actor::Agent {
            call.request = request.map(|request| self.requests.write(call, request));
        }
        let text = json_line(call);
        self.kept_bytes += text.len();
        if self.kept_bytes > RECORDING_BYTES {
            return false;
        }
        let unjournaled = (call.is_offered && self.journal.is_some()).then(|| Box::new(call.clone()));
        let LedgerLine { actor, turn, .. } = call.line;
        self.kept.push(KeptCall { id: call.id.clone(), actor, turn, text, unjournaled });
        true
    }

    fn begin_journal(&mut self) {
        let has_shared_since = self.kept.last().is_some_and(|call| call.unjournaled.is_some());
        if has_shared_since || self.journal.as_ref().is_some_and(|journal| !journal.is_begun()) {
            self.forget(|_| false);
        }
    }

    /// Drops these calls, and tells the journal which are left.
    fn forget(&mut self, is_unwanted: impl Fn(&KeptCall) -> bool) {
        self.kept.retain(|call| !is_unwanted(call));
        if let Some(journal) = &mut self.journal {
            for call in self.kept.iter_mut().filter_map(|call| call.unjournaled.take()) {
                journal.write(Entry::Call(call));
            }
            let calls = self.kept.iter().map(|call| call.id.clone()).collect();
            journal.write(Entry::Keep { calls, went_live_early: self.playback.went_live_early().to_vec() });
        }
    }
}
