//! The entries of a run's journal, and the recording that they add up to.
//!
//! An attempt writes nothing while it rebuilds, so one that dies then leaves the journal as it was. Before
//! its first new call it lists the earlier calls that it has kept.

use std::collections::HashMap;

use flow_bench_agents::registry::{OWNER, cli};
use flow_bench_protocol::FORMAT_VERSION;
use flow_bench_protocol::job::AgentKind;
use flow_bench_protocol::ledger::{Actor, Exchange, LedgerLine};
use flow_bench_protocol::recording::JournalLine;
use serde::{Deserialize, Serialize};

use super::call::RecordedCall;

#[derive(Serialize, Deserialize)]
pub struct NumberedEntry {
    /// Tells two like entries of one attempt from one that was delivered twice.
    pub number: u32,
    pub entry: Entry,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    /// The run so far is these calls, and goes on with those that this attempt writes next.
    Keep {
        calls: Vec<String>,
        misfits: Vec<String>,
    },
    Call(Box<RecordedCall>),
    SandboxFailed,
}

#[derive(Default)]
pub struct Recording {
    pub calls: Vec<RecordedCall>,
    /// Why earlier attempts went live before their recordings ended.
    pub misfits: Vec<String>,
    pub ends_in_sandbox_failure: bool,
}

impl Recording {
    /// A worker that has lost its lease may still be writing, so only the latest attempt's calls count.
    pub fn of_journal(journal: &[u8]) -> Self {
        let mut recording = Self::default();
        let mut calls: HashMap<String, RecordedCall> = HashMap::new();
        let mut kept = Vec::new();
        let mut latest_lease = None;
        for line in journal.split(|byte| *byte == b'\n') {
            let Ok(JournalLine { lease, entry }) = serde_json::from_slice(line) else { continue };
            let Ok(NumberedEntry { entry, .. }) = serde_json::from_value(entry) else { continue };
            let is_latest = latest_lease.as_ref() == Some(&lease);
            match entry {
                Entry::Keep { calls, misfits } => {
                    latest_lease = Some(lease);
                    kept = calls;
                    recording.misfits = misfits;
                    recording.ends_in_sandbox_failure = false;
                }
                Entry::Call(call) => {
                    if is_latest {
                        kept.push(call.id.clone());
                    }
                    calls.insert(call.id.clone(), *call);
                }
                Entry::SandboxFailed => recording.ends_in_sandbox_failure |= is_latest,
            }
        }
        recording.calls = kept.iter().filter_map(|id| calls.remove(id)).collect();
        recording
    }
}

/// For whoever watches a run that is under way: the requests and responses in its journal.
pub fn answered_so_far(journal: &[u8], agent: AgentKind) -> Vec<(LedgerLine, Exchange)> {
    let read = |call: RecordedCall| {
        let agent = if call.line.actor == Actor::Owner { OWNER } else { agent };
        let response = cli(agent).profile().provider.read_response(&call.body).blocks;
        let exchange = Exchange {
            version: FORMAT_VERSION,
            seq: call.line.seq,
            results: call.question.results,
            response,
        };
        (call.line, exchange)
    };
    Recording::of_journal(journal).calls.into_iter().map(read).collect()
}

#[cfg(test)]
mod tests {
    use flow_bench_protocol::text::json_line;

    use super::*;

    fn keep(calls: &[&str]) -> Entry {
        Entry::Keep { calls: calls.iter().map(|id| id.to_string()).collect(), misfits: Vec::new() }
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
            let recording = Recording::of_journal((lines.concat() + "{\"lease\":\"sec").as_bytes());
            let ids: Vec<String> = recording.calls.into_iter().map(|call| call.id).collect();
            (ids.join(" "), recording.ends_in_sandbox_failure)
        };
        assert_eq!(read(&lines[..4]), ("a b".into(), true));
        assert_eq!(read(&lines), ("a c".into(), false));
    }
}
