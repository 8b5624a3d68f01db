//! The commands that grade a task, as a batch locks them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Begins the `hidden` command of a suite that `init` made from a repo's own tests. They go where the commit
/// put them, so that relative imports and fixtures work.
pub const COPY_TESTS_INTO_REPO: &str = "cp -R /hidden/test_$TASK/. .";
/// The `hidden` command of a task that has checks and no hidden tests. Its runs can still break the repo's own.
pub const NO_HIDDEN_TESTS: &str = r#"echo '<testsuites/>' > "$JUNIT""#;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GradingCommands {
    /// Empty in a task that has no tests but the hidden ones.
    pub test: String,
    pub typecheck: Option<String>,
    pub hidden: String,
    /// For each command.
    pub timeout_minutes: f64,
    #[serde(default)]
    pub probes: Probes,
    /// The ids of hidden tests that do not count.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignored_tests: Vec<String>,
    /// Whether names such as `R1` and `probe` give a test a role, where the suite says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub roles: Option<bool>,
}

impl GradingCommands {
    pub fn own_tests(&self) -> Option<&str> {
        if self.test.is_empty() { None } else { Some(&self.test) }
    }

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
    /// The tests named `probe…`.
    #[default]
    Named,
    /// Also those that pass on the untouched upstream, or that it had and passed.
    Passing,
}
