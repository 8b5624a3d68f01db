//! How a patch is to be graded.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::score::Check;

/// Raised whenever the same patch and tests could get another score.
pub const GRADING_RULES: u32 = 2;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grading {
    /// The value of `$TASK`.
    pub task: String,
    /// The bundle that is mounted at `/hidden`.
    pub hidden_files: Digest,
    pub commands: GradingCommands,
    /// Absent while the reference patch is graded, since that run fixes the list.
    pub oracle: Option<Oracle>,
    /// Leaves out the repo's own tests and its type check.
    pub hidden_only: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GradingCommands {
    pub test: String,
    pub typecheck: Option<String>,
    pub hidden: String,
    /// For each command.
    pub timeout_minutes: f64,
    #[serde(default)]
    pub probes: Probes,
}

/// Which hidden tests are bug probes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Probes {
    /// Those named `probe…`.
    #[default]
    Named,
    /// Also those that pass on the untouched upstream.
    Passing,
}

/// The hidden tests that count.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Oracle {
    pub requirements: Vec<Check>,
    /// With the status that each has on the untouched upstream.
    pub probes: Vec<Check>,
}
