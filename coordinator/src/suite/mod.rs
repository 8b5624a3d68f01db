//! A suite on disk, read and checked.

mod file;
mod flow;
mod flow_task;
pub mod json;
mod location;
pub mod upstream;

use std::collections::BTreeSet;
use std::path::PathBuf;

use bytes::Bytes;
use flow_bench_protocol::bundle::Bundle;
use flow_bench_protocol::job::{AgentKind, Config, GradingCommands, Question, Resources};
use flow_bench_protocol::prices::PriceTable;
use flow_bench_protocol::usage::Usd;
use indexmap::IndexMap;

pub use file::{PackEntry, StepEntry};
pub use location::Location;

use crate::failure::Result;

/// More would be a slip of the keyboard, and would take a long time to find out.
pub const MOST_REPEATS: u32 = 10_000;

pub struct Suite {
    pub location: Location,
    pub configs: IndexMap<String, SuiteConfig>,
    pub tasks: IndexMap<String, Task>,
    pub packs: IndexMap<String, PackEntry>,
    pub upstream: PathBuf,
    pub setup: Option<String>,
    pub resources: Resources,
    pub grading: Option<GradingCommands>,
    pub prices: PriceTable,
    pub phases: IndexMap<String, Vec<String>>,
    pub baseline: Option<String>,
    pub budget: Option<Usd>,
}

pub struct SuiteConfig {
    pub reps: u32,
    /// Its steps are filled in from `steps` once the packs are known.
    pub config: Config,
    pub steps: Vec<StepEntry>,
}

pub struct Task {
    pub prompt: String,
    pub brief: Option<String>,
    pub hidden: Bundle,
    pub reference: Bytes,
    pub variants: Vec<Variant>,
    pub rehearsal: RehearsalScript,
}

/// A patch beside the reference, which tests the hidden tests.
pub struct Variant {
    pub file: String,
    pub patch: Bytes,
    /// The one requirement that it must fail; `None` for a second solution, which must fail none.
    pub fails: Option<String>,
}

pub struct RehearsalScript {
    pub questions: Vec<Question>,
    /// Repetitions take these patches in turn, in every config alike.
    pub work: Vec<Bytes>,
}

impl Suite {
    /// `name` is what `--suite` was given.
    pub fn load(name: Option<&str>) -> Result<Self> {
        flow::load(Location::find(name)?)
    }

    /// The CLIs that its sandboxes need.
    pub fn agents(&self) -> BTreeSet<AgentKind> {
        self.configs.values().map(|entry| entry.config.agent).collect()
    }
}

/// Names become folders, image labels and keys.
pub fn name_problem(name: &str) -> Option<&'static str> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    let valid = name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.len() <= 80
        && name.chars().all(is_plain);
    (!valid)
        .then_some("a name is 1 to 80 letters, digits, `-`, `_` or `.`, and begins with a letter or digit")
}
