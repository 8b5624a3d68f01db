//! What a suite holds, whichever kind it is.

use std::collections::BTreeSet;
use std::path::PathBuf;

use bytes::Bytes;
use flow_bench_base::bundle::Bundle;
use flow_bench_protocol::job::Question;
use flow_bench_protocol::job::rules::Rules;
use flow_bench_protocol::stored::batch::WorthRule;
use flow_bench_protocol::stored::commands::GradingCommands;
use flow_bench_protocol::stored::config::{AgentKind, Api, Config, OwnerKind};
use flow_bench_protocol::stored::environment::{BaseImage, Needs, Resources};
use flow_bench_protocol::stored::judge::JudgedCheck;
use flow_bench_protocol::stored::prices::PriceTable;
use flow_bench_protocol::stored::usage::Usd;
use flow_bench_worker::owners_cli;
use indexmap::IndexMap;
use serde::Serialize;

use flow_bench_protocol::stored::selection::{Condition, Expectation};

use super::location::Location;
use super::settings::entries::{InstallEntry, PackEntry, StepEntry};
use super::settings::yaml::YamlFile;
use crate::failure::Failure;

/// What a Docker sandbox is built on unless the suite names another.
pub const DEFAULT_IMAGE: &str = "node:20-bookworm-slim";

#[derive(Clone)]
pub struct Suite {
    pub location: Location,
    pub configs: IndexMap<String, SuiteConfig>,
    pub tasks: IndexMap<String, Task>,
    /// The tasks whose own files are at fault. They stop only a command that has chosen them.
    pub unreadable: IndexMap<String, Failure>,
    pub packs: IndexMap<String, PackEntry>,
    pub upstream: PathBuf,
    pub image: Option<Image>,
    pub keep_hidden_output: bool,
    /// The API of each task's `judge_model`.
    pub judge_api: Api,
    pub prices: PriceTable,
    pub phases: IndexMap<String, Vec<String>>,
    pub baseline: Option<String>,
    pub budget: Option<Usd>,
    pub worth: Option<WorthRule>,
    /// `None` in a flow suite.
    pub selection: Option<SelectionSuite>,
}

/// With a Dockerfile's build context.
pub type Image = (BaseImage, Bundle);

#[derive(Clone)]
pub struct SuiteConfig {
    pub reps: u32,
    /// The config's steps are filled in from `steps` once the packs are known.
    pub config: Config,
    pub steps: Vec<StepEntry>,
}

#[derive(Clone, Default)]
pub struct Task {
    pub prompt: String,
    pub brief: Option<String>,
    /// Empty in a task that has only checks, which may lack a reference too.
    pub hidden: Bundle,
    pub reference: Bytes,
    pub checks: Option<Checks>,
    pub variants: Vec<Variant>,
    pub rehearsal: RehearsalScript,
    pub repo: Repo,
    /// The task's files that are still marked to be edited, by their paths in the suite.
    pub unedited: Vec<String>,
    pub is_model_written: bool,
    /// A model has drafted its brief, and no solver has tried it yet.
    pub is_unaudited: bool,
}

/// The requirements of `checks/T.json`.
#[derive(Clone, Default, Serialize)]
pub struct Checks {
    pub judged: Vec<JudgedCheck>,
    pub rules: Rules,
    /// What the task's author expects of a good result.
    pub expected: Option<String>,
    /// Empty if nothing is judged.
    pub judge_model: String,
}

/// What a task is done in and graded by.
#[derive(Clone, Default)]
pub struct Repo {
    /// In place of the suite's, like `image`.
    pub upstream: Option<PathBuf>,
    pub image: Option<Image>,
    /// A revision of the upstream; otherwise it is taken as it is.
    pub base: Option<String>,
    /// Only the languages that the suite names.
    pub toolchain: Needs,
    pub install: Option<InstallEntry>,
    pub setup: Option<String>,
    pub resources: Resources,
    pub grading: Option<GradingCommands>,
}

/// A patch beside the reference, which tests the hidden tests.
#[derive(Clone)]
pub struct Variant {
    pub file: String,
    pub patch: Bytes,
    pub fails: Fails,
}

/// The requirements that a variant must fail.
#[derive(Clone)]
pub enum Fails {
    /// None for a second solution, and one for a flawed patch.
    Exactly(Vec<String>),
    AtLeastHalf,
}

#[derive(Clone, Default)]
pub struct RehearsalScript {
    pub questions: Vec<Question>,
    /// Repetitions take these patches in turn, in every config alike.
    pub work: Vec<Bytes>,
}

impl Task {
    /// The task's checks, if any of them needs the judge.
    pub fn for_the_judge(&self) -> Option<&Checks> {
        self.checks.as_ref().filter(|checks| !checks.judged.is_empty())
    }
}

impl SuiteConfig {
    /// The steps' commands have yet to be looked for in the packs.
    pub fn with_steps(&self) -> Config {
        Config { steps: self.steps.iter().map(StepEntry::step).collect(), ..self.config.clone() }
    }
}

impl Suite {
    /// How many runs at a time on one machine. A selection suite has superpowers-bench's number.
    pub fn default_parallel(&self) -> u32 {
        if self.selection.is_some() { 4 } else { 2 }
    }

    /// The CLIs that its sandboxes need, the owner's among them.
    pub fn agents(&self) -> BTreeSet<AgentKind> {
        let clis = |config: &Config| {
            let owners = owners_cli(config).filter(|_| config.owner == OwnerKind::Model);
            [Some(config.agent), owners].into_iter().flatten()
        };
        self.configs.values().flat_map(|entry| clis(&entry.config)).collect()
    }
}

/// What a selection suite has beyond configs and prompts.
#[derive(Clone)]
pub struct SelectionSuite {
    pub conditions: IndexMap<String, Condition>,
    pub tasks: IndexMap<String, Expectation>,
    pub hints: IndexMap<String, String>,
    pub fingerprints: IndexMap<String, Vec<String>>,
    /// For errors that are found only once the pack is known.
    pub tasks_file: YamlFile,
}
