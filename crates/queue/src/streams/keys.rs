//! Where things are in Redis.
//!
//! A batch has a fixed set of keys, so closing it needs no search. Its id comes last in their names, so
//! that no id can spell another batch's key.
//!
//! | Key | Type | Holds |
//! |---|---|---|
//! | `batches` | sorted set | The open batches, by when each last gave a job |
//! | `bell` | stream | One entry, replaced when there is new work; idle workers wait on it |
//! | `workers` | hash | Each worker's announcement |
//! | `state:<batch>` | hash | Budget, spend and the notice; it exists while the batch is open |
//! | `queue:<batch>` | stream | Waiting and leased jobs, read through one consumer group |
//! | `jobs:<batch>` | hash | Each job's entry in `queue`, or that it has ended |
//! | `leases:<batch>` | hash | Each current lease, by token |
//! | `progress:<batch>` | hash | Each current lease's latest report |
//! | `events:<batch>` | stream | Unacknowledged events |
//! | `receipts:<batch>` | set | The reports and commits taken, so that a repeat changes nothing |
//! | `contents:<batch>` | hash | Blobs and results, in chunks |

pub const BELL: &str = "flow-bench:bell";

/// In the order that `lua/shared/base.lua` expects.
const SHARED: [&str; 3] = ["flow-bench:batches", BELL, "flow-bench:workers"];
const PER_BATCH: [&str; 8] =
    ["state", "queue", "jobs", "leases", "progress", "events", "receipts", "contents"];

pub fn state(batch: &str) -> String {
    key("state", batch)
}

pub fn events(batch: &str) -> String {
    key("events", batch)
}

pub fn contents(batch: &str) -> String {
    key("contents", batch)
}

/// The `KEYS` of a script that works on these batches.
pub fn for_script(batches: &[impl AsRef<str>]) -> Vec<String> {
    let own = batches.iter().flat_map(|batch| PER_BATCH.map(|part| key(part, batch.as_ref())));
    SHARED.map(String::from).into_iter().chain(own).collect()
}

fn key(part: &str, batch: &str) -> String {
    format!("flow-bench:{part}:{batch}")
}
