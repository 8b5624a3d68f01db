//! A run's own time. It advances during turns, except while the run waits for something that is not its
//! doing: a rate limit, the queue, the harness.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

#[derive(Clone, Default)]
pub struct Clock(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    elapsed: Duration,
    running_since: Option<Instant>,
    in_turn: bool,
    pauses: u32,
}

/// The clock stands still until this is dropped.
pub struct Pause(Clock);

impl Clock {
    pub fn seconds(&self) -> f64 {
        self.change(|state| state.elapsed.as_secs_f64())
    }

    pub fn begin_turn(&self) {
        self.change(|state| state.in_turn = true);
    }

    /// Time since `at_s`, spent waiting for a CLI to go away, is taken back.
    pub fn end_turn(&self, at_s: f64) {
        self.change(|state| {
            state.in_turn = false;
            state.elapsed = state.elapsed.min(Duration::from_secs_f64(at_s));
        });
    }

    pub fn pause(&self) -> Pause {
        self.change(|state| state.pauses += 1);
        Pause(self.clone())
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let now = Instant::now();
        if let Some(since) = state.running_since {
            state.elapsed += now - since;
        }
        let outcome = change(&mut state);
        state.running_since = (state.in_turn && state.pauses == 0).then_some(now);
        outcome
    }
}

impl Drop for Pause {
    fn drop(&mut self) {
        self.0.change(|state| state.pauses -= 1);
    }
}
