//! The harness's own looks at the work, which show what really changed between two requests.

use std::collections::BTreeMap;

use flow_bench_base::bundle::Bundle;
use flow_bench_protocol::stored::run_files::{EDITS_FILE, STAGES_FILE};
use flow_bench_protocol::stored::stages::Stages;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One line of `edits.jsonl`.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Look {
    pub version: u32,
    pub turn: u32,
    /// The request that waited for this look. Null at the end of a turn.
    pub before_seq: Option<u32>,
    /// The files that changed since the last look, in any worktree or branch, each with its git blob. That is null
    /// for a file that is gone, or as the upstream has it again.
    pub files: BTreeMap<String, Option<String>>,
    /// The Rust files among them that differ from the upstream's only in their test module.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub only_inline_tests: Vec<String>,
}

/// A run of an earlier release has only the names of the files that each turn changed.
pub fn read(files: &Bundle) -> Vec<Look> {
    if files.get(EDITS_FILE).is_some() {
        return files.lines(EDITS_FILE);
    }
    let stages = files.get(STAGES_FILE).and_then(|json| serde_json::from_slice::<Stages>(json).ok());
    let looks = stages.unwrap_or_default().turns.into_iter().map(|turn| Look {
        version: 0,
        turn: turn.turn,
        before_seq: None,
        files: turn
            .activity
            .files
            .into_iter()
            .map(|path| (path, Some(format!("turn {}", turn.turn))))
            .collect(),
        only_inline_tests: Vec::new(),
    });
    looks.collect()
}
