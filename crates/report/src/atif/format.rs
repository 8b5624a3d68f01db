//! The part of ATIF that an export uses. Its validator rejects unknown keys, so whatever is flow-bench's own
//! goes under `extra`.

use flow_bench_protocol::stored::usage::Usd;
use serde::Serialize;
use serde_json::{Map, Value};

/// The version that Harbor's own adapters write.
pub const SCHEMA_VERSION: &str = "ATIF-v1.7";

#[derive(Serialize)]
pub(super) struct Trajectory {
    pub schema_version: &'static str,
    pub session_id: String,
    pub agent: Agent,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub notes: String,
    pub steps: Vec<Step>,
    pub final_metrics: FinalMetrics,
    pub extra: Value,
}

#[derive(Serialize)]
pub(super) struct Agent {
    pub name: &'static str,
    pub version: String,
    pub model_name: String,
    pub extra: Value,
}

#[derive(Default, Serialize)]
pub(super) struct Step {
    /// From 1, without a gap.
    pub step_id: usize,
    pub source: Source,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model_name: Option<String>,
    pub message: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reasoning_content: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observation: Option<Observation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metrics: Option<Metrics>,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub extra: Value,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Source {
    #[default]
    System,
    User,
    Agent,
}

#[derive(Serialize)]
pub(super) struct ToolCall {
    pub tool_call_id: String,
    pub function_name: String,
    pub arguments: Map<String, Value>,
}

#[derive(Default, Serialize)]
pub(super) struct Observation {
    pub results: Vec<ToolResult>,
}

#[derive(Serialize)]
pub(super) struct ToolResult {
    /// The id must name a call of the same step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_call_id: Option<String>,
    pub content: String,
    pub extra: Value,
}

#[derive(Serialize)]
pub(super) struct Metrics {
    /// Cache reads and writes included.
    pub prompt_tokens: u64,
    pub completion_tokens: u64,
    pub cached_tokens: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<Usd>,
    pub extra: Value,
}

#[derive(Serialize)]
pub(super) struct FinalMetrics {
    pub total_prompt_tokens: u64,
    pub total_completion_tokens: u64,
    pub total_cached_tokens: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total_cost_usd: Option<Usd>,
    pub total_steps: usize,
    pub extra: Value,
}
