//! What `status` needs and only the coordinator knows.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Notice {
    pub rehearsal: bool,
    /// The jobs at hand are the free checks that come before the runs.
    pub checking: bool,
    pub stopping: bool,
    pub ended: u64,
    /// Jobs that are not yet in the queue.
    pub held_back: u64,
    /// The most jobs that are in the queue at once.
    pub window: u64,
    /// Of the runs that were scored.
    pub mean_run: Option<Duration>,
}

/// Times runs from their first report to their end.
#[derive(Default)]
pub struct Stopwatch {
    /// By the lease's token.
    started: HashMap<String, Instant>,
    total: Duration,
    runs: u32,
}

impl Stopwatch {
    pub fn heard_from(&mut self, token: &str) {
        self.started.entry(token.into()).or_insert_with(Instant::now);
    }

    pub fn stop(&mut self, token: &str, counts: bool) {
        if let Some(started) = self.started.remove(token)
            && counts
        {
            self.total += started.elapsed();
            self.runs += 1;
        }
    }

    pub fn mean(&self) -> Option<Duration> {
        self.total.checked_div(self.runs)
    }
}
