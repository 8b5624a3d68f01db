//! The numbers that stand beside a run's score.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Each is 0 or 1 in a run, unless it says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    /// The agent's tests fail without its change.
    TestsFailBefore,
    /// The share of the faults planted in its changed lines that its tests catch.
    MutantsKilled,
    /// The run's changed source lines, as a multiple of the reference's.
    Footprint,
    /// The agent added a dependency.
    AddedDependency,
    /// The agent ran a failing test before it changed any source.
    TestFirst,
    /// The agent ran the tests after its last edit.
    Verified,
    /// The agent changed source in a phase before the build.
    CodedEarly,
    /// A review changed the work.
    ReviewChanged,
}

impl Measure {
    pub const ALL: [Self; 8] = [
        Self::TestsFailBefore,
        Self::MutantsKilled,
        Self::Footprint,
        Self::AddedDependency,
        Self::TestFirst,
        Self::Verified,
        Self::CodedEarly,
        Self::ReviewChanged,
    ];

    /// The measure's key in `score.json`.
    pub fn name(self) -> &'static str {
        match self {
            Self::TestsFailBefore => "tests_fail_before",
            Self::MutantsKilled => "mutants_killed",
            Self::Footprint => "footprint",
            Self::AddedDependency => "added_dependency",
            Self::TestFirst => "test_first",
            Self::Verified => "verified",
            Self::CodedEarly => "coded_early",
            Self::ReviewChanged => "review_changed",
        }
    }

    /// Whether a rule and a verdict count a fall as the gain.
    pub fn is_better_lower(self) -> bool {
        matches!(self, Self::Footprint | Self::AddedDependency | Self::CodedEarly)
    }
}
