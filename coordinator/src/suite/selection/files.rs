//! A selection suite's YAML files as they are written: superpowers-bench's keys, and a few optional ones.

use std::collections::BTreeMap;

use flow_bench_protocol::stored::config::{AgentKind, Api};
use flow_bench_protocol::stored::environment::Resources;
use flow_bench_protocol::stored::prices::Price;
use indexmap::IndexMap;
use serde::Deserialize;

use crate::suite::settings::entries::{CapsEntry, PackEntry};

pub const CONDITIONS_FILE: &str = "conditions.yaml";
pub const TASKS_FILE: &str = "tasks.yaml";
pub const FINGERPRINTS_FILE: &str = "fingerprints.yaml";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ConditionsFile {
    pub conditions: IndexMap<String, ConditionEntry>,
    /// The one pack, which is called `superpowers`.
    pub pack: Option<PackEntry>,
    #[serde(default)]
    pub packs: IndexMap<String, PackEntry>,
    /// How many responses the model has for loading a trigger's skill.
    pub trigger_within: Option<u32>,
    /// Runs once in `/repo`, with network.
    pub setup: Option<String>,
    /// The most that a batch may spend, unless `--budget-usd` says otherwise.
    pub budget_usd: Option<f64>,
    #[serde(default)]
    pub caps: CapsEntry,
    #[serde(default)]
    pub prices: BTreeMap<String, Price>,
    #[serde(default)]
    pub resources: Resources,
}

/// Required keys are options, so that an error can name the entry that lacks one.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ConditionEntry {
    #[serde(rename = "name")]
    _name: Option<String>,
    pub agent: Option<AgentKind>,
    pub model: Option<String>,
    pub provider: Option<Api>,
    pub pack: Option<String>,
    #[serde(default)]
    pub triggered: bool,
    #[serde(default)]
    pub hook: bool,
    #[serde(default)]
    pub skill_descriptions: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TasksFile {
    pub tasks: IndexMap<String, TaskEntry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TaskEntry {
    #[serde(rename = "category")]
    _category: Option<String>,
    pub expected_skills: Option<Vec<String>>,
    #[serde(default)]
    pub allowed_skills: Vec<String>,
    pub skill: Option<String>,
    pub should_trigger: Option<bool>,
    pub prompt: Option<String>,
    pub trigger_hint: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FingerprintsFile {
    pub fingerprints: IndexMap<String, Vec<String>>,
}
