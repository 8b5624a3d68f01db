//! Keeps each response of a live run as it arrives, for the run's next attempt.

use std::sync::{Mutex, MutexGuard, PoisonError};

use flow_bench_protocol::ledger::Actor;
use flow_bench_protocol::limits::BUNDLE_BYTES;
use flow_bench_protocol::text::json_line;
use serde_json::json;

use super::call::RecordedCall;
use super::entry::{Entry, NumberedEntry};
use super::playback::{Kept, Playback};
use crate::link::Link;

pub struct Journal(Mutex<State>);

struct State {
    link: Link,
    /// The calls that make up the run; `None` until this attempt has written anything.
    kept: Option<Vec<Kept>>,
    entries: u32,
    bytes: usize,
}

impl Journal {
    pub fn new(link: Link) -> Self {
        Self(Mutex::new(State { link, kept: None, entries: 0, bytes: 0 }))
    }

    /// Past the size limit, what follows would have to be bought again.
    pub fn record(&self, mut call: RecordedCall, playback: &Playback) {
        playback.note_answered(&mut call);
        let mut state = self.state();
        state.bytes += json_line(&call).len();
        if state.bytes <= BUNDLE_BYTES {
            state.kept(playback).push(Kept::of(&call));
            state.write(Entry::Call(Box::new(call)));
        }
    }

    /// So that the next attempt asks the owner afresh.
    pub fn forget_the_owners_tries(&self, turn: u32, playback: &Playback) {
        if playback.is_under_way() {
            return;
        }
        let mut state = self.state();
        let mut kept = state.kept(playback).clone();
        kept.retain(|call| call.actor != Actor::Owner || call.turn != turn);
        state.keep(kept, playback.misfits());
    }

    /// For a history that the provider will not take.
    pub fn start_over(&self, playback: &Playback) {
        if playback.had_a_recording() {
            let mut misfits = playback.misfits();
            misfits.push("the provider did not accept the rebuilt history, so the run began again".into());
            self.state().keep(Vec::new(), misfits);
        }
    }

    /// Returns whether the attempt before failed at the very same point.
    pub fn record_sandbox_failure(&self, playback: &Playback) -> bool {
        if playback.is_under_way() {
            return false;
        }
        let mut state = self.state();
        state.kept(playback);
        state.write(Entry::SandboxFailed);
        playback.is_at_a_sandbox_failure()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn kept(&mut self, playback: &Playback) -> &mut Vec<Kept> {
        if self.kept.is_none() {
            self.keep(playback.kept(), playback.misfits());
        }
        self.kept.get_or_insert_default()
    }

    fn keep(&mut self, kept: Vec<Kept>, misfits: Vec<String>) {
        self.write(Entry::Keep { calls: kept.iter().map(|call| call.id.clone()).collect(), misfits });
        self.kept = Some(kept);
    }

    fn write(&mut self, entry: Entry) {
        self.entries += 1;
        self.link.journal(json!(NumberedEntry { number: self.entries, entry }));
    }
}
