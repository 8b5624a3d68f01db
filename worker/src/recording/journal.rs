//! Sends each response to the coordinator as it arrives, so that the run's next attempt has it.
//!
//! An attempt writes nothing while it rebuilds, so one that dies then leaves the journal as it was. Before its
//! first new call it lists the earlier calls that it has kept, and a fork writes those that it has shared.

use std::collections::HashMap;

use flow_bench_protocol::job::fork::Changes;
use flow_bench_protocol::stored::ledger::{Actor, LedgerLine};
use flow_bench_protocol::stored::recording::JournalLine;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::call::RecordedCall;

#[derive(Serialize, Deserialize)]
struct NumberedEntry {
    /// Tells two like entries of one attempt from one that was delivered twice.
    number: u32,
    entry: Entry,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    /// The run so far is these calls, and goes on with those that this attempt writes next.
    Keep {
        calls: Vec<String>,
        #[serde(alias = "misfits")]
        went_live_early: Vec<String>,
    },
    Call(Box<RecordedCall>),
    SandboxFailed,
}

pub struct Journal {
    send: Box<dyn Fn(Value) + Send + Sync>,
    entries: u32,
}

impl Journal {
    pub fn new(send: impl Fn(Value) + Send + Sync + 'static) -> Self {
        Self { send: Box::new(send), entries: 0 }
    }

    pub fn is_begun(&self) -> bool {
        self.entries > 0
    }

    pub fn write(&mut self, entry: Entry) {
        self.entries += 1;
        (self.send)(json!(NumberedEntry { number: self.entries, entry }));
    }
}

/// What a run can be rebuilt from.
#[derive(Default)]
pub struct Earlier {
    pub calls: Vec<RecordedCall>,
    /// Calls that an attempt dropped. A later call's request may be a patch of theirs.
    pub dropped: Vec<RecordedCall>,
    /// Why earlier attempts went live before their recordings ended.
    pub went_live_early: Vec<String>,
    pub ends_in_sandbox_failure: bool,
    /// Only in a fork.
    pub changes: Option<Changes>,
}

impl Earlier {
    /// Adds the calls of a fork's parent that the fork may yet share: those of the turns after its journal's last,
    /// unless it has already left its parent, or been refused its history.
    pub fn offer(&mut self, parents: Vec<RecordedCall>, changes: &Changes) {
        self.changes = Some(changes.clone());
        let has_left = self.calls.iter().any(|call| call.line.actor == Actor::Agent && !call.line.shared);
        if changes.from_the_start || has_left || !self.went_live_early.is_empty() {
            return;
        }
        let last_turn = self.calls.iter().map(|call| call.line.turn).max();
        for call in parents.into_iter().filter(|call| Some(call.line.turn) > last_turn) {
            // What the provider did to the parent is no part of the fork.
            let Some(own) = call.line.own() else { continue };
            let line = LedgerLine { shared: true, rebuilt: false, waited_s: 0.0, ..own };
            self.calls.push(RecordedCall { line, parting: None, is_offered: true, ..call });
        }
    }

    /// A worker that has lost its lease may still be writing, so only the latest attempt's calls count.
    pub fn of_journal(journal: &[u8]) -> Self {
        let mut earlier = Self::default();
        let mut calls: HashMap<String, RecordedCall> = HashMap::new();
        let mut kept = Vec::new();
        let mut latest_lease = None;
        for line in journal.split(|byte| *byte == b'\n') {
            let Ok(JournalLine { lease, entry }) = serde_json::from_slice(line) else { continue };
            let Ok(NumberedEntry { entry, .. }) = serde_json::from_value(entry) else { continue };
            let is_latest = latest_lease.as_ref() == Some(&lease);
            match entry {
                Entry::Keep { calls, went_live_early } => {
                    latest_lease = Some(lease);
                    kept = calls;
                    earlier.went_live_early = went_live_early;
                    earlier.ends_in_sandbox_failure = false;
                }
                Entry::Call(call) => {
                    if is_latest {
                        kept.push(call.id.clone());
                    }
                    calls.insert(call.id.clone(), *call);
                }
                Entry::SandboxFailed => earlier.ends_in_sandbox_failure |= is_latest,
            }
        }
        earlier.calls = kept.iter().filter_map(|id| calls.remove(id)).collect();
        earlier.dropped = calls.into_values().collect();
        earlier
    }
}

#[cfg(test)]
mod tests {
    use flow_bench_base::text::json_line;

    use super::*;

    fn keep(calls: &[&str]) -> Entry {
        Entry::Keep { calls: calls.iter().map(|id| id.to_string()).collect(), went_live_early: Vec::new() }
    }

    fn call(id: &str) -> Entry {
        let call = RecordedCall::new(Default::default(), Default::default(), 0.0, Default::default());
        Entry::Call(Box::new(RecordedCall { id: id.into(), ..call }))
    }

    #[test]
    fn the_latest_attempt_says_what_is_kept_and_a_torn_line_or_a_lost_lease_adds_nothing() {
        let entries = [
            ("first", keep(&[])),
            ("first", call("a")),
            ("first", call("b")),
            ("first", Entry::SandboxFailed),
            ("second", keep(&["a"])),
            ("first", call("late")),
            ("first", Entry::SandboxFailed),
            ("second", call("c")),
        ];
        let lines = entries.map(|(lease, entry)| {
            let entry = serde_json::to_value(NumberedEntry { number: 0, entry }).unwrap();
            json_line(&JournalLine { lease: lease.into(), entry })
        });
        let read = |lines: &[String]| {
            let recording = Earlier::of_journal((lines.concat() + "{\"lease\":\"sec").as_bytes());
            let ids: Vec<String> = recording.calls.into_iter().map(|call| call.id).collect();
            (ids.join(" "), recording.ends_in_sandbox_failure)
        };
        assert_eq!(read(&lines[..4]), ("a b".into(), true));
        assert_eq!(read(&lines), ("a c".into(), false));
    }
}
