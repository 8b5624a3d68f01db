//! What the gateway records about each model request, in the same shape for every provider.

mod bounds;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::bounds::{cost_bounds, own_cost_bounds, own_lines};
use crate::stored::prices::{Billed, Iteration};
use crate::stored::usage::{Usage, Usd};

/// One line of `ledger.jsonl`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LedgerLine {
    pub version: u32,
    /// Counts a run's requests from 1, in the order in which they began.
    pub seq: u32,
    pub actor: Actor,
    /// The turn that it belongs to; for the owner, the turn that it answers.
    pub turn: u32,
    pub thread: Thread,
    pub stage: String,
    /// The model that answered, or else the one asked for.
    pub model: String,
    /// How hard the request asked the model to think, if it said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
    /// The provider's HTTP status; null when it could not be reached, or did not answer.
    pub status: Option<u16>,
    #[serde(flatten)]
    pub billed: Billed,
    /// The parts of its usage, where the provider ran a model more than once for it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub iterations: Vec<Iteration>,
    pub usd: Option<Usd>,
    /// False when the response broke off before its final usage, or never came. The counts are then a lower
    /// bound.
    pub complete: bool,
    /// Why what was asked got no whole answer, if the provider did not fail.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cut_short: Option<CutShort>,
    /// When it began, on the run's clock, which stands still for the owner and for rate limits.
    pub at_s: f64,
    pub duration_s: f64,
    /// Time spent on rate limits, outages and failed tries before it was served.
    pub waited_s: f64,
    pub request_bytes: u64,
    /// Skills whose body this request brought to the model.
    pub loads: Vec<SkillLoad>,
    /// The tools that the response called.
    pub tool_calls: Vec<String>,
    pub rehearsal: bool,
    /// An earlier attempt paid for it, and its time and cost are those that were recorded then.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rebuilt: bool,
    /// The parent of this fork paid for it. It is part of the run's figures, and is no spend.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shared: bool,
    /// Why the request is spend and no part of the run's figures or caps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spend_only: Option<SpendOnly>,
    /// What the run's figures count, where a wait or a broken try changed what the cache held.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undisturbed: Option<Undisturbed>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SpendOnly {
    /// The provider broke the response off, or took the request and never answered.
    Broken,
    /// The gateway's own short request, which shows whether an unknown error is about the account.
    Probe,
    /// A grader made the request, after the run had ended.
    Grader,
}

/// What a request would have been billed had nothing held its run up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Undisturbed {
    #[serde(flatten)]
    pub billed: Billed,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub iterations: Vec<Iteration>,
    pub usd: Option<Usd>,
}

impl LedgerLine {
    /// The line as a run's figures and caps count it. `None` if it is only spend.
    pub fn own(&self) -> Option<Self> {
        if self.spend_only.is_some() {
            return None;
        }
        let mut own = self.clone();
        if let Some(Undisturbed { billed, iterations, usd }) = own.undisturbed.take() {
            own.billed = billed;
            own.iterations = iterations;
            own.usd = usd;
        }
        Some(own)
    }

    /// The request's tokens and cost. Time belongs to turns, since requests overlap.
    pub fn usage(&self) -> Usage {
        Usage { tokens: self.billed.tokens, usd: self.usd, wall_s: 0.0 }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Actor {
    #[default]
    Agent,
    Owner,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CutShort {
    ContextOverflow,
    MaxTokens,
    /// The model, or the provider's policy, refused.
    Refusal,
    /// The provider found fault with the request, or with the model that it named.
    Rejected,
}

/// The conversation that a request continues.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Thread {
    #[default]
    Main,
    Subagent(String),
    /// The CLI summarising a history that grew too long.
    Compaction,
    /// Any other call that the CLI makes for itself, such as a title.
    Side,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SkillLoad {
    /// Without slash or plugin prefix.
    pub name: String,
    /// Null for a skill that came with the CLI.
    pub pack: Option<String>,
    pub via: LoadRoute,
    /// What in the request shows it.
    pub evidence: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LoadRoute {
    /// The model called the CLI's skill tool.
    SkillTool,
    /// Another tool's result held the skill's text.
    FileRead,
    /// The CLI put it into the prompt, as it does for a typed command.
    Injection,
}

/// One line of `exchanges.jsonl`: what was new in a request, and the response.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Exchange {
    pub version: u32,
    /// The `seq` of its ledger line.
    pub seq: u32,
    /// The tool results that the request brought.
    pub results: Vec<ToolResult>,
    pub response: Vec<Block>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ToolResult {
    pub call_id: String,
    pub text: String,
    pub is_error: bool,
}

/// A part of a model's response.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Block {
    Text { text: String },
    Thinking { text: String },
    ToolCall(ToolCall),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    pub input: serde_json::Value,
}
