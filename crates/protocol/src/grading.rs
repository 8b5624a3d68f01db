//! How a patch is to be graded.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::score::{Check, Reference};

/// Raised whenever the same patch and tests could get another score.
pub const GRADING_RULES: u32 = 2;

/// Begins the `hidden` command of a suite that `init` made from a repo's own tests. They go where the commit
/// put them, so that relative imports and fixtures work.
pub const COPY_TESTS_INTO_REPO: &str = "cp -R /hidden/test_$TASK/. .";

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
    /// Whether names such as `R1` and `probe` give a test a role, where the suite says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub roles: Option<bool>,
}

impl GradingCommands {
    /// Whether the hidden tests are the repo's own, as `init` takes them from a commit.
    pub fn runs_the_repos_tests(&self) -> bool {
        self.probes == Probes::Passing && self.hidden.contains(COPY_TESTS_INTO_REPO)
    }

    /// Whoever named a repo's own tests meant no role by it.
    pub fn names_have_roles(&self) -> bool {
        self.roles.unwrap_or(!self.runs_the_repos_tests())
    }
}

/// Which hidden tests are bug probes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Probes {
    /// Those named `probe…`.
    #[default]
    Named,
    /// Also those that pass on the untouched upstream, or that it had and passed.
    Passing,
}

/// The hidden tests that count.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Oracle {
    pub requirements: Vec<Check>,
    /// With the status that each has on the untouched upstream.
    pub probes: Vec<Check>,
    pub reference: Reference,
}
