//! Gives out the recorded response to each request when its time has come.

mod queue;
mod state;
#[cfg(test)]
mod tests;

use std::time::Duration;

use flow_bench_agents::Cli;
use flow_bench_protocol::digest::Digest;
use flow_bench_protocol::ledger::Actor;
use tokio::sync::watch;

use super::call::{Asked, Question, RecordedCall};
use super::entry::Recording;
use state::{Claim, State};
pub use state::{Kept, Purpose};

pub struct Playback {
    state: watch::Sender<State>,
    had_a_recording: bool,
}

impl Playback {
    pub fn new(purpose: Purpose, agent: &dyn Cli, recording: Recording) -> Self {
        let had_a_recording = !recording.calls.is_empty();
        let state = State::new(purpose, agent, recording);
        Self { state: watch::Sender::new(state), had_a_recording }
    }

    pub fn had_a_recording(&self) -> bool {
        self.had_a_recording
    }

    /// Whether recorded responses are left.
    pub fn is_under_way(&self) -> bool {
        !self.state.borrow().queue.is_empty()
    }

    /// Whether the recording's responses in that turn were given to that prompt.
    pub fn has_recorded(&self, turn: u32, prompt: &str) -> bool {
        let prompt = Some(Digest::of(prompt));
        let state = self.state.borrow();
        state.queue.unclaimed().any(|call| call.line.turn == turn && call.question.prompt == prompt)
    }

    pub fn kept(&self) -> Vec<Kept> {
        self.state.borrow().kept.clone()
    }

    /// Why this attempt, or an earlier one, went live before its recording ended.
    pub fn misfits(&self) -> Vec<String> {
        self.state.borrow().misfits.clone()
    }

    /// Whether the sandbox failed after the recording's last tool call, and that call is the next.
    pub fn nears_a_sandbox_failure(&self) -> bool {
        let state = self.state.borrow();
        let calls_a_tool =
            |call: &&RecordedCall| call.line.actor == Actor::Agent && !call.line.tool_calls.is_empty();
        state.ends_in_sandbox_failure && state.queue.unclaimed().filter(calls_a_tool).count() == 1
    }

    /// Whether the run has come just as far as when the sandbox failed before.
    pub fn is_at_a_sandbox_failure(&self) -> bool {
        let state = self.state.borrow();
        state.ends_in_sandbox_failure && !state.is_live && state.queue.is_empty() && !state.kept.is_empty()
    }

    pub fn begin_turn(&self, turn: u32, prompt: &str) {
        self.change(|state| {
            state.pass(|line| line.turn < turn, "the owner was not asked as before");
            state.turn = turn;
            state.prompt = prompt.into();
            state.queue.keep_order(true);
        });
    }

    pub fn end_turn(&self) {
        self.change(|state| {
            let turn = state.turn;
            state.pass(
                |line| line.turn == turn && line.actor == Actor::Agent,
                "the CLI ended its turn sooner",
            );
            state.queue.keep_order(false);
        });
    }

    pub fn end_run(&self) {
        self.change(|state| state.pass(|_| true, "the run ended sooner"));
    }

    /// `None` means that the provider must be asked, unless the caller has hung up.
    pub async fn answer(&self, asked: &Asked<'_>) -> Option<RecordedCall> {
        match self.change(|state| state.claim(asked)) {
            Claim::Call(id) => {
                if !self.wait_until(|state| state.queue.is_due(&id)).await {
                    self.change(|state| state.queue.keep_order(false));
                }
                let pause = self.state.borrow().queue.pause_before(&id);
                if pause > Duration::ZERO {
                    tokio::time::sleep(pause).await;
                }
                self.change(|state| state.take(&id))
            }
            Claim::PastTheEnd if self.state.borrow().purpose == Purpose::Replay => {
                Some(self.state.borrow().filler(asked.line))
            }
            Claim::PastTheEnd => {
                // All that is recorded came before this request's answer.
                tokio::select! {
                    _ = self.wait_until(|state| state.queue.is_empty()) => {}
                    () = asked.hung_up.cancelled() => return None,
                }
                self.change(|state| {
                    state.pass(|_| true, "a recorded request did not come again");
                    state.is_live = true;
                });
                None
            }
        }
    }

    /// What to record of a request that goes to the provider, with all that earlier tries of it brought.
    pub fn question(&self, asked: &Asked<'_>) -> Question {
        if asked.line.actor == Actor::Owner {
            return Question { thread: asked.line.thread.clone(), ..Question::default() };
        }
        self.change(|state| state.question(asked))
    }

    /// Puts a live call into the names of the recording, which it is about to join.
    pub fn note_answered(&self, call: &mut RecordedCall) {
        self.change(|state| state.note_answered(call));
    }

    /// False if nothing has happened for longer than the recording can explain.
    async fn wait_until(&self, holds: impl Fn(&State) -> bool) -> bool {
        let mut changes = self.state.subscribe();
        loop {
            let timeout = {
                let state = changes.borrow_and_update();
                if holds(&state) {
                    return true;
                }
                state.queue.timeout()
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
