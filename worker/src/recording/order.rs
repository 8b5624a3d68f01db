//! The recorded calls that are still to come, in the order in which things happened.
//!
//! What a CLI asks depends on which of its subagents has finished by then. So a response is held back until
//! all that came before its end has happened again.

use std::collections::HashMap;
use std::time::Duration;

use flow_bench_protocol::stored::ledger::{Actor, Block, Thread};

use super::call::RecordedCall;
use super::callers::Callers;

/// Beyond twice the time that its tools took, how long a recorded request may take to come again.
const GRACE_S: f64 = 30.0;
/// Long enough for a CLI to act on one conversation's response before it has another's.
const LONGEST_PAUSE_S: f64 = 0.5;

pub struct Order {
    calls: Vec<Pending>,
    keeps_order: bool,
    /// The latest end of a call that was given out.
    reached_s: f64,
    last_due_s: f64,
}

struct Pending {
    call: RecordedCall,
    due_s: f64,
    /// How long its conversation was at work before it asked.
    lead_s: f64,
    is_claimed: bool,
}

impl Order {
    pub fn new(callers: Callers, recorded: Vec<RecordedCall>) -> Self {
        let mut previous: HashMap<Thread, (f64, f64)> = HashMap::new();
        let mut latest_end_s = 0.0;
        let mut calls = Vec::new();
        for call in recorded {
            let (due_before, end_before) =
                previous.get(&call.key.thread).copied().unwrap_or((0.0, latest_end_s));
            // A subagent may begin while the response that starts it is still being streamed.
            let due_s =
                due_before.max(if starts_a_subagent(callers, &call) { call.line.at_s } else { call.end_s });
            let lead_s = (call.line.at_s - end_before).max(0.0);
            previous.insert(call.key.thread.clone(), (due_s, call.end_s));
            latest_end_s = call.end_s;
            calls.push(Pending { call, due_s, lead_s, is_claimed: false });
        }
        let phase = |pending: &Pending| (pending.call.line.turn, pending.call.line.actor == Actor::Owner);
        calls.sort_by(|left, right| phase(left).cmp(&phase(right)).then(left.due_s.total_cmp(&right.due_s)));
        Self { calls, keeps_order: true, reached_s: 0.0, last_due_s: 0.0 }
    }

    pub fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }

    /// The calls whose request has yet to come.
    pub fn unclaimed(&self) -> impl Iterator<Item = &RecordedCall> {
        self.calls.iter().filter(|pending| !pending.is_claimed).map(|pending| &pending.call)
    }

    pub fn keep_order(&mut self, keeps_order: bool) {
        self.keeps_order = keeps_order;
    }

    pub fn claim(&mut self, id: &str) {
        if let Some(index) = self.position(id) {
            self.calls[index].is_claimed = true;
        }
    }

    /// A claimed call stays.
    pub fn discard(&mut self, is_unwanted: impl Fn(&RecordedCall) -> bool) {
        self.calls.retain(|pending| pending.is_claimed || !is_unwanted(&pending.call));
    }

    pub fn is_due(&self, id: &str) -> bool {
        let Some(index) = self.position(id) else { return true };
        let this = &self.calls[index];
        let comes_first = |(other_index, other): (usize, &Pending)| {
            let (line, other_line) = (&this.call.line, &other.call.line);
            let is_beside_it = (other_line.actor, other_line.turn) == (line.actor, line.turn)
                && other.call.key.thread != this.call.key.thread;
            is_beside_it && (other_index < index || (!other.is_claimed && other_line.at_s < this.due_s))
        };
        !self.keeps_order || !self.calls.iter().enumerate().any(comes_first)
    }

    /// For a call that was under way when the one before it ended.
    pub fn pause_before(&self, id: &str) -> Duration {
        match self.position(id).map(|index| &self.calls[index]) {
            Some(this) if this.call.line.at_s < self.last_due_s => {
                Duration::from_secs_f64((this.due_s - self.last_due_s).clamp(0.0, LONGEST_PAUSE_S))
            }
            _ => Duration::ZERO,
        }
    }

    /// How long the next request may take to come.
    pub fn timeout(&self) -> Duration {
        let unclaimed = self.calls.iter().filter(|pending| !pending.is_claimed);
        let next = unclaimed.min_by(|left, right| left.call.line.at_s.total_cmp(&right.call.line.at_s));
        let lead_s = next.map_or(0.0, |pending| pending.lead_s);
        Duration::try_from_secs_f64(GRACE_S + 2.0 * lead_s).unwrap_or(Duration::MAX)
    }

    /// The call's `end_s` becomes the time that the run has reached with it.
    pub fn take(&mut self, id: &str) -> Option<RecordedCall> {
        let Pending { mut call, due_s, .. } = self.calls.remove(self.position(id)?);
        self.last_due_s = due_s;
        self.reached_s = self.reached_s.max(call.end_s);
        call.end_s = self.reached_s;
        Some(call)
    }

    fn position(&self, id: &str) -> Option<usize> {
        self.calls.iter().position(|pending| pending.call.id == id)
    }
}

fn starts_a_subagent(callers: Callers, call: &RecordedCall) -> bool {
    if call.line.actor == Actor::Owner || call.line.tool_calls.is_empty() {
        return false;
    }
    let blocks = callers.agents.read_response(&call.body).blocks;
    blocks
        .iter()
        .any(|block| matches!(block, Block::ToolCall(call) if (callers.cli.delegated_prompt)(call).is_some()))
}
