//! What `inspect` says beside the stages.

use schemars::JsonSchema;
use serde::Serialize;

use crate::stored::usage::{Tokens, Usage, Usd};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    LostCaches,
    UnusedSkills,
    Sessions,
    Model,
    Skill,
    ToolResults,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Finding {
    pub subject: Subject,
    /// Part of the total. One request can be in several findings, so they do not add up.
    pub usd: Usd,
    /// Whether `usd` bought nothing, as against work that may have been worth it.
    pub is_waste: bool,
    pub title: String,
    pub evidence: String,
    /// The ids of the sessions that it is about.
    pub sessions: Vec<String>,
    pub action: String,
    /// What would test it. PACK stands for the pack's folder or URL.
    pub command: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum By {
    Session,
    Project,
    Day,
    Model,
}

/// One session, project, day or model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Part {
    pub name: String,
    pub requests: u64,
    #[serde(flatten)]
    pub tokens: Tokens,
    /// Of its requests that have a price. Null if none has.
    pub usd: Option<Usd>,
    /// The part of `usd` that lost caches added.
    pub lost_cache_usd: Usd,
    /// The most tokens that one of its requests carried.
    pub largest_prompt: u64,
}

impl Part {
    pub fn of(usage: Usage) -> Self {
        Self { tokens: usage.tokens, usd: usage.usd.filter(|usd| *usd != Usd::ZERO), ..Self::default() }
    }

    pub fn add(&mut self, other: &Self) {
        self.requests += other.requests;
        self.tokens += other.tokens;
        self.usd = [self.usd, other.usd].into_iter().flatten().reduce(|ours, theirs| ours + theirs);
        self.lost_cache_usd += other.lost_cache_usd;
        self.largest_prompt = self.largest_prompt.max(other.largest_prompt);
    }

    pub fn is_empty(&self) -> bool {
        self.requests == 0 && self.tokens.total() == 0 && self.usd.is_none()
    }
}

/// Without the folders or the cloud account that a model's name may begin with.
pub fn bare_model(name: &str) -> &str {
    name.rsplit(['/', '\\']).next().unwrap_or(name)
}
