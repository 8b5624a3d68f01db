//! What `inspect` found.

use flow_bench_base::text::count;
use flow_bench_protocol::stored::stages::Stages;
use schemars::JsonSchema;
use serde::Serialize;

use crate::counts::Counts;

/// `stages.json`, and how far to trust it.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Inspection {
    #[serde(flatten)]
    pub stages: Stages,
    /// The skills that a session listed for the model, and that none loaded. Only some logs have that list.
    #[serde(default)]
    pub never_loaded: Vec<String>,
    /// The work used more than the transcripts show. `caveats` says why.
    pub lower_bound: bool,
    pub counts: Counts,
}

impl Inspection {
    /// What was read, as a heading for its stages.
    pub fn sources(&self) -> String {
        let formats: Vec<_> =
            self.counts.transcripts.iter().map(|(format, n)| format!("{n} {format}")).collect();
        format!(
            "{} in {} ({})",
            count(self.counts.sessions, "session"),
            count(self.counts.files, "file"),
            formats.join(", "),
        )
    }
}
