//! The names of the files in a run's folder. Workers write them, and the store and the reports read them.

use flow_bench_base::bundle::Bundle;

pub const CONVERSATION_FILE: &str = "conversation.jsonl";
pub const EDITS_FILE: &str = "edits.jsonl";
pub const EXCHANGES_FILE: &str = "exchanges.jsonl";
pub const LEDGER_FILE: &str = "ledger.jsonl";
pub const PATCH_FILE: &str = "diff.patch";
pub const SCORE_FILE: &str = "score.json";
pub const STAGES_FILE: &str = "stages.json";
pub const TREATMENT_FILE: &str = "treatment.json";

/// What the CLI printed in all of a run's turns.
pub fn cli_output(files: &Bundle) -> String {
    let streams = files.iter().filter(|(path, _)| path.ends_with("/stream.jsonl"));
    streams.map(|(_, file)| String::from_utf8_lossy(&file.content).into_owned() + "\n").collect()
}
