//! What `inspect` found.

use std::collections::BTreeMap;

use flow_bench_base::text::count;
use flow_bench_protocol::stored::inspection::{By, Finding, Part};
use flow_bench_protocol::stored::stages::Stages;
use schemars::JsonSchema;
use serde::Serialize;

use crate::counts::Counts;
use crate::lost_caches::{Cause, Losses};

/// What to change, `stages.json`, and how far to trust it.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Inspection {
    /// At most five.
    #[serde(default)]
    pub findings: Vec<Finding>,
    #[serde(flatten)]
    pub stages: Stages,
    #[serde(default)]
    pub lost_caches: BTreeMap<Cause, Losses>,
    /// What `parts` are, if the bill is split.
    pub by: Option<By>,
    #[serde(default)]
    pub parts: Vec<Part>,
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
