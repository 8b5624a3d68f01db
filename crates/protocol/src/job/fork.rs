//! What a run needs to share another run's responses.

use std::collections::{BTreeMap, BTreeSet};

use flow_bench_base::digest::Digest;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parent {
    /// The name of the parent's run.
    pub run: String,
    /// The blob of that run's `recording.jsonl`.
    pub recording: Digest,
    pub changes: Changes,
}

/// How a fork's packs and steps differ from its parent's. Requests are compared whatever this says: it decides
/// where a difference in times or in the order of lines may be the change, and whether the model met the change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Changes {
    /// The change is in force from the first request, as a description, a hook or the config's model is. No
    /// response is shared.
    pub from_the_start: bool,
    /// The first step that differs, from 1.
    pub from_step: Option<u32>,
    /// Whether the caps or the owner differ. The model never reads those, and yet they change a run's course.
    pub limits_or_owner: bool,
    /// Skills and commands whose own file differs, by plain name, with that file.
    pub skills: BTreeMap<String, String>,
    /// Files that differ, by their path in their pack, with the lines that were added, removed or moved, trimmed.
    pub files: BTreeMap<String, BTreeSet<String>>,
}
