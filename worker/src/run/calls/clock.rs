//! A run's own time. It advances during turns, except while all of the run's work waits for something that
//! is not its doing: a rate limit, an outage, the queue, the harness.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use flow_bench_protocol::stored::ledger::Thread;
use parking_lot::Mutex;
use tokio::time::Instant;

const BACKSTOP: f64 = 2.0;

#[derive(Clone, Default)]
pub struct Clock(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    elapsed: Duration,
    running_since: Option<Instant>,
    /// When the current turn began; `None` between turns.
    turn_began: Option<Duration>,
    requests: HashMap<u64, OpenRequest>,
    requests_begun: u64,
    last_request_ended: Duration,
    /// The conversations whose last response set a tool to work.
    running_tools: HashSet<Thread>,
}

struct OpenRequest {
    is_waiting: bool,
    /// How long its current try has been all that kept the clock running.
    alone: Duration,
}

/// One request, from when it comes to the gateway until this is dropped. It begins by waiting.
pub struct RequestTimer {
    clock: Clock,
    id: u64,
    thread: Thread,
    /// Whether other work was under way as it began.
    had_company: bool,
}

impl Clock {
    pub fn seconds(&self) -> f64 {
        self.change(|state| state.elapsed.as_secs_f64())
    }

    /// The clock may yet be set back: during a try that the provider may break, and between the responses of
    /// a run that is being rebuilt. Only a multiple of the cap ends the run then.
    pub fn has_reached(&self, cap_s: f64, is_rebuilding: bool) -> bool {
        self.change(|state| {
            let unsettled: Duration = state.requests.values().map(|request| request.alone).sum();
            let settled_s = state.elapsed.saturating_sub(unsettled).as_secs_f64();
            state.elapsed.as_secs_f64() >= cap_s * BACKSTOP || (settled_s >= cap_s && !is_rebuilding)
        })
    }

    pub fn begin_turn(&self) {
        self.change(|state| {
            state.turn_began = Some(state.elapsed);
            state.running_tools.clear();
        });
    }

    /// Time since `at_s`, spent waiting for a CLI to go away, is taken back.
    pub fn end_turn(&self, at_s: f64) {
        self.change(|state| {
            state.turn_began = None;
            state.elapsed = state.elapsed.min(seconds(at_s));
        });
    }

    /// For a run that is being rebuilt, whose time is that of its recording.
    pub fn set(&self, at_s: f64) {
        self.change(|state| {
            if let Some(turn_began) = state.turn_began {
                state.elapsed = seconds(at_s).max(turn_began);
            }
        });
    }

    pub fn begin_request(&self, thread: &Thread) -> RequestTimer {
        self.change(|state| {
            // A history is compacted once its tools have returned.
            state.running_tools.remove(if *thread == Thread::Compaction { &Thread::Main } else { thread });
            let had_company = !state.requests.is_empty() || !state.running_tools.is_empty();
            state.requests_begun += 1;
            let id = state.requests_begun;
            state.requests.insert(id, OpenRequest { is_waiting: true, alone: Duration::ZERO });
            RequestTimer { clock: self.clone(), id, thread: thread.clone(), had_company }
        })
    }

    /// For a subagent that ended without a last request.
    pub fn end_thread(&self, thread: &Thread) {
        self.change(|state| state.running_tools.remove(thread));
    }

    /// When the last request ended; `None` while one is under way.
    pub fn idle_since(&self) -> Option<f64> {
        self.change(|state| state.requests.is_empty().then_some(state.last_request_ended.as_secs_f64()))
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.0.lock();
        let now = Instant::now();
        if let Some(since) = state.running_since {
            state.advance(now - since);
        }
        let outcome = change(&mut state);
        state.running_since = state.is_running().then_some(now);
        outcome
    }
}

impl State {
    fn is_running(&self) -> bool {
        let all_work_waits = !self.requests.is_empty()
            && self.requests.values().all(|request| request.is_waiting)
            && self.running_tools.is_empty();
        self.turn_began.is_some() && !all_work_waits
    }

    fn advance(&mut self, time: Duration) {
        self.elapsed += time;
        let mut working = self.requests.values_mut().filter(|request| !request.is_waiting);
        if let (Some(only), None) = (working.next(), working.next())
            && self.running_tools.is_empty()
        {
            only.alone += time;
        }
    }
}

impl RequestTimer {
    /// The request has been sent, and the provider has not answered yet.
    pub fn work(&self) {
        self.clock.change(|state| {
            state.requests.insert(self.id, OpenRequest { is_waiting: false, alone: Duration::ZERO })
        });
    }

    /// The request's try has failed, so the time that the run spent on nothing else was waiting too.
    pub fn wait(&self) {
        self.clock.change(|state| {
            let waiting = OpenRequest { is_waiting: true, alone: Duration::ZERO };
            if let Some(failed) = state.requests.insert(self.id, waiting) {
                state.elapsed = state.elapsed.saturating_sub(failed.alone);
            }
        });
    }

    /// Whether nothing else has been under way since the request came.
    pub fn is_alone(&self) -> bool {
        !self.had_company && self.clock.change(|state| state.requests_begun == self.id)
    }

    /// The request's conversation is at work until its next request.
    pub fn end_in_tools(self) {
        self.clock.change(|state| state.running_tools.insert(self.thread.clone()));
    }
}

impl Drop for RequestTimer {
    fn drop(&mut self) {
        self.clock.change(|state| {
            state.requests.remove(&self.id);
            state.last_request_ended = state.elapsed;
        });
    }
}

fn seconds(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn pass(seconds: u64) {
        tokio::time::advance(Duration::from_secs(seconds)).await;
    }

    fn in_a_turn() -> Clock {
        let clock = Clock::default();
        clock.begin_turn();
        clock
    }

    fn sent(clock: &Clock, subagent: &str) -> RequestTimer {
        let request = clock.begin_request(&Thread::Subagent(subagent.into()));
        request.work();
        request
    }

    #[tokio::test(start_paused = true)]
    async fn it_stands_between_turns_and_gives_back_the_wait_for_a_cli_to_go() {
        let clock = in_a_turn();
        pass(15).await;
        clock.end_turn(10.0);
        pass(100).await;
        clock.begin_turn();
        pass(1).await;
        assert_eq!(clock.seconds(), 11.0);
    }

    #[tokio::test(start_paused = true)]
    async fn a_failed_try_and_the_wait_after_it_are_not_the_runs_time() {
        let clock = in_a_turn();
        pass(2).await;
        let request = sent(&clock, "a");
        pass(900).await;
        request.wait();
        pass(60).await;
        request.work();
        pass(5).await;
        drop(request);
        assert_eq!((clock.seconds(), clock.idle_since()), (7.0, Some(7.0)));
    }

    #[tokio::test(start_paused = true)]
    async fn a_try_reaches_the_cap_only_once_it_is_whole_or_has_taken_the_run_to_twice_the_cap() {
        let clock = in_a_turn();
        let request = sent(&clock, "a");
        pass(900).await;
        assert_eq!([600.0, 450.0].map(|cap_s| clock.has_reached(cap_s, false)), [false, true]);
        request.wait();
        request.work();
        pass(700).await;
        drop(request);
        assert_eq!([800.0, 600.0].map(|cap_s| clock.has_reached(cap_s, false)), [false, true]);
        assert!(!clock.has_reached(600.0, true));
    }

    #[tokio::test(start_paused = true)]
    async fn it_runs_while_one_subagent_waits_and_another_works() {
        let clock = in_a_turn();
        let (limited, busy) = (sent(&clock, "a"), sent(&clock, "b"));
        pass(1).await;
        limited.wait();
        pass(2).await;
        busy.end_in_tools();
        pass(20).await;
        let last = sent(&clock, "b");
        pass(3).await;
        drop(last);
        pass(100).await;
        assert_eq!((clock.seconds(), clock.idle_since()), (26.0, None));
    }

    #[tokio::test(start_paused = true)]
    async fn a_subagent_that_was_stopped_in_a_tool_is_not_at_work() {
        let clock = in_a_turn();
        sent(&clock, "a").end_in_tools();
        let waiting = clock.begin_request(&Thread::Main);
        pass(4).await;
        clock.end_thread(&Thread::Subagent("a".into()));
        pass(100).await;
        assert_eq!((clock.seconds(), waiting.is_alone()), (4.0, false));
    }
}
