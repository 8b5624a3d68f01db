//! The time that a session spent working.

use flow_bench_agents::cli::log::Millis;

use crate::request::LoggedRequest;

/// When no thread does anything for longer than this, the session was waiting for a person, or the machine slept.
pub const LONGEST_SILENCE_MINUTES: i64 = 30;
const LONGEST_SILENCE: Millis = LONGEST_SILENCE_MINUTES * 60_000;

#[derive(Default)]
pub struct WorkingTime {
    /// When the main thread was last set going, or answered.
    last: Option<Millis>,
    /// When anything else happened, such as a tool's result or a subagent's response.
    signs_of_work: Vec<Millis>,
    /// Waits for a response that may hold a pause. Subagents' files, which are read later, may show work in them.
    long_waits: Vec<LongWait>,
}

struct LongWait {
    request: usize,
    from: Millis,
    to: Millis,
}

#[derive(Default)]
pub struct Pauses {
    pub count: usize,
    pub seconds: f64,
}

impl WorkingTime {
    /// The main thread was set going. Some logs stamp a prompt earlier than the response before it.
    pub fn start(&mut self, at: Option<Millis>) {
        self.last = if at.is_some() { self.last.max(at) } else { None };
    }

    pub fn saw_work(&mut self, at: Millis) {
        self.signs_of_work.push(at);
    }

    /// The seconds since the main thread last moved. Those of a long wait are added by [`Self::settle`].
    pub fn answered(&mut self, request: usize, now: Millis) -> f64 {
        let since = self.last.unwrap_or(now).min(now);
        self.last = self.last.max(Some(now));
        if now.saturating_sub(since) > LONGEST_SILENCE {
            self.long_waits.push(LongWait { request, from: since, to: now });
            return 0.0;
        }
        seconds(since, now)
    }

    /// Gives each request the working part of its long waits, and returns what was left out.
    pub fn settle(&mut self, requests: &mut [LoggedRequest]) -> Pauses {
        let mut pauses = Pauses::default();
        if self.long_waits.is_empty() {
            return pauses;
        }
        self.signs_of_work.sort_unstable();
        for LongWait { request, mut from, to } in self.long_waits.drain(..) {
            let first = self.signs_of_work.partition_point(|at| *at <= from);
            let within = self.signs_of_work[first..].iter().copied().take_while(|at| *at < to);
            for next in within.chain([to]) {
                if next.saturating_sub(from) > LONGEST_SILENCE {
                    pauses.count += 1;
                    pauses.seconds += seconds(from, next);
                } else {
                    requests[request].wall_s += seconds(from, next);
                }
                from = next;
            }
        }
        pauses
    }
}

fn seconds(from: Millis, to: Millis) -> f64 {
    to.saturating_sub(from) as f64 / 1000.0
}
