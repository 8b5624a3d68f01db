//! `stages.json`: where a run's tokens, money and time went.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::stored::bill::Item;
use crate::stored::usage::{Usage, Usd};

/// The stage of work done before any skill loaded.
pub const DIRECT: &str = "direct";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stages {
    pub version: u32,
    pub rehearsal: bool,
    /// The agent's usage. The stages sum to it, and so do the turns.
    pub total: Usage,
    /// In order of first use.
    pub stages: Vec<Stage>,
    /// What sending the CLI's own prompt and tools for the first time cost, by the stage that sent them. It is
    /// part of that stage's usage, and reports show it apart, since every config pays it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub start_up: BTreeMap<String, Usage>,
    pub turns: Vec<Turn>,
    /// The same cost by what it paid for, the dearest first. They sum to the total. A run of release 1 has none.
    #[serde(default)]
    pub items: Vec<Item>,
    /// In the order in which they started. Their usage is part of their stages'.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub subagents: Vec<Subagent>,
    /// The skills loaded, in order, without plugin prefix.
    pub skills: Vec<String>,
    /// The simulated owner's usage, which is no part of `total`.
    pub owner: Usage,
    /// Optional steps whose command this release of the pack lacks. They did not run.
    pub absent: Vec<String>,
    /// The agent's tokens and cost by model. `wall_s` is the time that the model took to answer.
    pub models: BTreeMap<String, Usage>,
    /// `total.usd` had the provider's cache been empty when the run began.
    pub usd_cold: Option<Usd>,
    /// What the CLI itself said that the run cost.
    pub cli_usd: Option<Usd>,
    /// The size of the first request's prompt, in tokens. Every later request carries it too.
    pub first_prompt_tokens: Option<u64>,
    pub cache_collapses: Vec<CacheCollapse>,
    /// Responses that broke off before their final usage. With any, the figures are a lower bound.
    pub incomplete_requests: u32,
    /// The most that the run can have cost, where `total.usd` is a lower bound and a limit is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usd_at_most: Option<Usd>,
    /// What the provider's failures added. It is spend, and no part of `total`.
    #[serde(default)]
    pub provider: ProviderSpend,
    /// Seconds spent waiting out rate limits and outages, which are in no `wall_s`.
    pub waited_s: f64,
    /// Only in a run that was interrupted and carried on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resumed: Option<Resumed>,
    /// Only in a run that was given its parent's responses.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fork: Option<Fork>,
    /// What a reader should know before trusting the figures, such as a mismatch with the CLI's total.
    pub caveats: Vec<String>,
}

impl Stages {
    /// A stage's usage without the start-up that it paid for.
    pub fn without_start_up(&self, stage: &Stage) -> Usage {
        let Some(start_up) = self.start_up.get(&stage.name) else { return stage.usage };
        Usage {
            tokens: stage.usage.tokens.beyond(start_up.tokens),
            usd: stage.usage.usd.map(|usd| usd - start_up.usd.unwrap_or_default()),
            wall_s: stage.usage.wall_s,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProviderSpend {
    /// Responses that the provider broke off.
    pub broken_requests: u32,
    /// What those responses cost, as far as they stated their usage.
    pub broken_usd: Usd,
    /// The cost of caching a history again after a wait for the provider outlasted the cache.
    pub cold_cache_usd: Usd,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Subagent {
    /// What the agent called the task when it started the subagent.
    pub description: String,
    pub model: String,
    pub stage: String,
    pub requests: u32,
    /// `wall_s` is the time that the model took to answer it.
    #[serde(flatten)]
    pub usage: Usage,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Resumed {
    /// Requests that were answered from an earlier attempt's responses, for free.
    pub rebuilt_requests: u32,
    /// What caching its history again cost. It is spend, and no part of `total`.
    pub cold_cache_usd: Usd,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Fork {
    /// The name of the parent's run.
    pub from: String,
    /// The agent's requests that got the parent's responses.
    pub shared_requests: u32,
    /// What those requests cost the parent. It is part of `total`, and no spend.
    pub shared_usd: Usd,
    /// The same for the owner's requests, as part of `owner`.
    pub shared_owner_usd: Usd,
    /// Whether the model was shown anything that differs between the two configs.
    pub met_change: bool,
    /// The files that differ between the two packs, and of which the model was shown no difference.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unmet_files: Vec<String>,
    /// Null if every response of the agent's was the parent's.
    pub left_parent: Option<Departure>,
}

/// The first request of a fork that its parent had not made.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Departure {
    /// The `seq` of its ledger line.
    pub seq: u32,
    pub turn: u32,
    pub stage: String,
    /// What differed, such as "the text of the skill `review`".
    pub difference: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stage {
    pub name: String,
    #[serde(flatten)]
    pub usage: Usage,
    #[serde(flatten)]
    pub activity: Activity,
}

/// One invocation of the CLI.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Turn {
    /// From 1, as in `turn-01/`.
    pub turn: u32,
    /// The config's step that it belongs to, from 1.
    pub step: u32,
    #[serde(flatten)]
    pub usage: Usage,
    #[serde(flatten)]
    pub activity: Activity,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Activity {
    pub requests: u32,
    pub tool_calls: u32,
    pub skills: Vec<String>,
    /// Files whose content changed, in any worktree.
    pub files: Vec<String>,
}

/// A request that had to cache again what its conversation had cached before.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CacheCollapse {
    pub seq: u32,
    pub turn: u32,
    pub lost_tokens: u64,
    /// What it cost over reading those tokens from the cache. It is part of the total.
    pub extra_usd: Option<Usd>,
}
