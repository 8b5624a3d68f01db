//! The names of the files in a run's folder. Workers write them, and the store and the reports read them.

pub const CONVERSATION_FILE: &str = "conversation.jsonl";
pub const EXCHANGES_FILE: &str = "exchanges.jsonl";
pub const LEDGER_FILE: &str = "ledger.jsonl";
pub const PATCH_FILE: &str = "diff.patch";
pub const SCORE_FILE: &str = "score.json";
pub const STAGES_FILE: &str = "stages.json";
pub const TREATMENT_FILE: &str = "treatment.json";
