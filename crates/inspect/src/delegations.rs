//! Which call started each subagent.

use std::collections::HashMap;

use flow_bench_agents::cli::log::{LoggedCall, Millis};

use crate::request::StageTurn;

#[derive(Default)]
pub struct Delegations {
    calls: Vec<Delegation>,
    /// By the call's id, and by the subagent's own name.
    named: HashMap<String, usize>,
}

struct Delegation {
    place: StageTurn,
    at: Option<Millis>,
    has_started: bool,
    is_heard: bool,
    /// A typed command started it, and no call of the model's.
    is_typed: bool,
}

impl Delegations {
    pub fn called(&mut self, call: LoggedCall, place: StageTurn) {
        self.named.insert(call.id, self.calls.len());
        self.calls.push(Delegation {
            place,
            at: call.at,
            has_started: false,
            is_heard: false,
            is_typed: false,
        });
    }

    pub fn commanded(&mut self, at: Option<Millis>, place: StageTurn) {
        self.calls.push(Delegation { place, at, has_started: true, is_heard: false, is_typed: true });
    }

    pub fn started(&mut self, call: &str, subagent: String) {
        if let Some(&index) = self.named.get(call) {
            self.calls[index].has_started = true;
            self.named.insert(subagent, index);
        }
    }

    /// A subagent that no result names, such as one that was killed, is taken to come from the last call
    /// before it began.
    pub fn origin(&mut self, subagent: &str, began: Option<Millis>) -> Option<StageTurn> {
        let index = self.named.get(subagent).copied().or_else(|| self.last_before(began))?;
        if !subagent.is_empty() && !self.named.contains_key(subagent) {
            self.named.insert(subagent.into(), index);
        }
        self.calls[index].is_heard = true;
        Some(self.calls[index].place)
    }

    /// Of calls that were made together, each has a subagent of its own.
    fn last_before(&self, began: Option<Millis>) -> Option<usize> {
        let before =
            || self.calls.iter().enumerate().rev().filter(|(_, call)| began.is_none() || call.at <= began);
        let (last, Delegation { place, .. }) = before().next()?;
        let mut together = before().take_while(|(_, call)| call.place == *place);
        Some(together.find(|(_, call)| call.has_started && !call.is_heard).map_or(last, |(index, _)| index))
    }

    /// The typed commands whose subagent has no request in any file.
    pub fn unheard_commands(&self) -> impl Iterator<Item = StageTurn> {
        self.calls.iter().filter(|call| call.is_typed && !call.is_heard).map(|call| call.place)
    }

    /// The subagents that started and have no request in any file.
    pub fn unheard(&self) -> usize {
        self.calls.iter().filter(|call| call.has_started && !call.is_heard).count()
    }
}
