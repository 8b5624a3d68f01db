//! `configs.json` as it is written. The doc comments become its JSON Schema.

use std::collections::BTreeMap;
use std::marker::PhantomData;

use flow_bench_protocol::stored::batch::WorthRule;
use flow_bench_protocol::stored::commands::Probes;
use flow_bench_protocol::stored::config::{AgentKind, Api, CacheTtl, OwnerKind};
use flow_bench_protocol::stored::environment::{Language, Resources};
use flow_bench_protocol::stored::prices::Price;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer};

use crate::suite::settings::entries::{CapsEntry, InstallEntry, PackEntry, StepEntry, given};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ConfigsFile {
    #[serde(rename = "$schema")]
    pub _schema: Option<String>,
    /// The format's version; 1 if left out.
    pub version: Option<u32>,
    pub agent: Option<AgentKind>,
    pub model: Option<String>,
    /// The API of every model that the suite names; that of each model's maker if left out.
    pub provider: Option<Api>,
    /// How hard the model is asked to think, in the CLI's own words, such as `high`.
    pub effort: Option<String>,
    /// `none` if left out.
    pub owner: Option<OwnerKind>,
    /// The owner's model; the suite's `model` if left out.
    pub owner_model: Option<String>,
    /// The model that judges checks in plain words; the suite's `model` if left out.
    pub judge_model: Option<String>,
    /// `"all"`, or the tools that are allowed.
    pub permissions: Option<TextOr<Vec<String>>>,
    #[serde(default)]
    pub caps: CapsEntry,
    /// The most that a batch may spend, unless `--budget-usd` says otherwise.
    pub budget_usd: Option<f64>,
    #[serde(default)]
    pub cache_ttl: CacheTtl,
    /// Lets the provider search and fetch the web, where the hidden tests may be found.
    #[serde(default)]
    pub web_tools: bool,
    /// The config that the others are compared with; the first without packs if left out.
    pub baseline: Option<String>,
    /// What a config must gain over the baseline, and may cost, to be worth it.
    pub worth: Option<WorthRule>,
    /// Keeps why each hidden test failed. That quotes the tests, so publishing the batch gives them away.
    #[serde(default)]
    pub keep_hidden_output: bool,
    /// Prices to add or replace, by model.
    #[serde(default)]
    pub prices: BTreeMap<String, Price>,
    /// The skills and commands of each phase.
    #[serde(default)]
    pub phases: IndexMap<String, Vec<String>>,
    #[serde(default)]
    pub resources: Resources,
    #[serde(default)]
    pub repo: RepoEntry,
    #[serde(default)]
    pub tasks: BTreeMap<String, TaskEntry>,
    #[serde(default)]
    pub packs: BTreeMap<String, PackEntry>,
    pub configs: IndexMap<String, ConfigEntry>,
}

/// What one task has in place of the suite's own.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskEntry {
    /// The commit of the upstream that it starts from.
    pub base: Option<String>,
    /// A git repo or plain files, relative to the suite.
    pub upstream: Option<String>,
    /// Each key replaces the suite's, and `null` removes it.
    #[serde(default)]
    pub repo: RepoEntry,
    pub resources: Option<Resources>,
}

/// Shell commands, run in `/repo`. Each task needs `test` and `hidden`, of the suite's or its own.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RepoEntry {
    /// The Docker image to build on. It needs glibc, bash, and git or apt.
    #[serde(deserialize_with = "given")]
    pub image: Option<Option<String>>,
    /// A Dockerfile for that image, relative to the suite. In a folder of its own, that folder is its context.
    #[serde(deserialize_with = "given")]
    pub dockerfile: Option<Option<String>>,
    /// For each language a range of versions such as `>=22.12`, or several with the best first. One that is left out
    /// follows the repo.
    #[serde(deserialize_with = "given")]
    pub toolchain: Option<Option<BTreeMap<Language, TextOr<Vec<String>>>>>,
    #[serde(deserialize_with = "given")]
    pub install: Option<Option<InstallEntry>>,
    /// Runs once for each base, after `install`, with network and the whole repo.
    #[serde(deserialize_with = "given")]
    pub setup: Option<Option<String>>,
    /// The repo's own tests; `null` if it has none.
    #[serde(deserialize_with = "given")]
    pub test: Option<Option<String>>,
    #[serde(deserialize_with = "given")]
    pub typecheck: Option<Option<String>>,
    /// Runs the tests under `/hidden` for `$TASK`, and writes JUnit XML to `$JUNIT`.
    pub hidden: Option<String>,
    /// The ids of hidden tests that do not count, such as those that need a network.
    #[serde(deserialize_with = "given")]
    pub ignored_tests: Option<Option<Vec<String>>>,
    /// The time limit of each grading command; 10 if left out.
    #[serde(deserialize_with = "given")]
    pub grading_minutes: Option<Option<f64>>,
    pub probes: Option<Probes>,
    /// Whether tests named `R1…` and `probe…` have those roles. True if left out, unless `init` took the
    /// tests from a commit.
    #[serde(deserialize_with = "given")]
    pub roles: Option<Option<bool>>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ConfigEntry {
    /// The config whose responses this one shares until its requests differ. What is left out here is that config's.
    pub fork: Option<String>,
    /// How often `matrix` runs it; once if left out.
    pub reps: Option<u32>,
    pub packs: Option<Vec<String>>,
    /// Only a fork may leave them out.
    pub steps: Option<Vec<TextOr<StepEntry>>>,
    pub agent: Option<AgentKind>,
    pub model: Option<String>,
    pub provider: Option<Api>,
    pub effort: Option<String>,
    pub owner: Option<OwnerKind>,
    pub permissions: Option<TextOr<Vec<String>>>,
    #[serde(default)]
    pub caps: CapsEntry,
    /// Has skills listed with their descriptions, in a CLI that by default lists only their names.
    pub skill_descriptions: Option<bool>,
    /// False takes the repo's own instructions, skills, hooks and settings for agents out of the work copy.
    pub repo_instructions: Option<bool>,
}

/// A string, or the longer form.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(untagged)]
pub enum TextOr<T> {
    Text(String),
    Full(T),
}

impl TextOr<Vec<String>> {
    pub fn list(&self) -> &[String] {
        match self {
            Self::Text(only) => std::slice::from_ref(only),
            Self::Full(all) => all,
        }
    }
}

/// By hand, because serde's `untagged` hides what is wrong inside the longer form.
impl<'de, T: Deserialize<'de>> Deserialize<'de> for TextOr<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Either<T> {
            type Value = TextOr<T>;

            fn expecting(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                out.write_str("a string, or the longer form")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
                Ok(TextOr::Text(text.into()))
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
                T::deserialize(MapAccessDeserializer::new(map)).map(TextOr::Full)
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
                T::deserialize(SeqAccessDeserializer::new(items)).map(TextOr::Full)
            }
        }

        deserializer.deserialize_any(Either(PhantomData))
    }
}
