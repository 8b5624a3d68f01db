//! A config, as a batch locks it.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::stored::usage::Usd;

/// All of a config that can affect a result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Config {
    pub agent: AgentKind,
    pub model: String,
    /// The agent's API. Left out, it is Anthropic's for Claude Code, and OpenAI's Responses for any other CLI.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provider: Option<Api>,
    pub packs: Vec<String>,
    pub steps: Vec<Step>,
    pub owner: OwnerKind,
    pub owner_model: String,
    /// The API of a model owner. Left out, it is Anthropic's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner_provider: Option<Api>,
    /// The tools allowed without asking; null allows all.
    pub allowed_tools: Option<Vec<String>>,
    pub caps: Caps,
    pub cache_ttl: CacheTtl,
    pub web_tools: bool,
    /// Whether a CLI that by default lists only the names of skills lists their descriptions too.
    pub skill_descriptions: bool,
    /// Whether the repo keeps its own instructions, skills, hooks and settings for agents.
    #[serde(default = "yes", skip_serializing_if = "Clone::clone")]
    pub repo_instructions: bool,
    /// How hard the model is asked to think. Without it, the CLI decides.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
    /// The models that the CLI's own short names stand for, by the variable that says so.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub model_aliases: BTreeMap<String, String>,
    /// The config whose responses this one's runs share, for as long as their requests are the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fork: Option<String>,
}

fn yes() -> bool {
    true
}

impl Config {
    pub fn api(&self) -> Api {
        self.provider.unwrap_or(self.agent.unstated_api())
    }

    pub fn owners_api(&self) -> Api {
        self.owner_provider.unwrap_or(Api::Anthropic)
    }

    /// States each API only where it must, so that a config of an earlier release keeps its digest.
    pub fn with_apis(self, agents: Api, owners: Api) -> Self {
        Self {
            provider: Some(agents).filter(|api| *api != self.agent.unstated_api()),
            owner_provider: Some(owners).filter(|api| *api != Api::Anthropic),
            ..self
        }
    }

    /// The config's own model, and those of its steps.
    pub fn agents_models(&self) -> Vec<&str> {
        let of_steps = self.steps.iter().filter_map(|step| step.model.as_deref());
        [self.model.as_str()].into_iter().chain(of_steps).collect()
    }

    /// The models that it names and uses: the agent's, and its owner's.
    pub fn models(&self) -> Vec<&str> {
        let mut models = self.agents_models();
        if self.owner == OwnerKind::Model {
            models.push(&self.owner_model);
        }
        models
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    /// The slash command, as typed but for its slash, under the name that the packs have.
    pub command: Option<String>,
    /// What follows the command, or else the whole prompt.
    pub text: String,
    /// The step is optional, and no pack has its command.
    pub absent: bool,
    /// The one repetition that takes this step.
    pub only_rep: Option<u32>,
    /// Skills that the step is meant to load.
    pub expects: Vec<String>,
    /// In place of the config's, for this step's turns.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Only until its command has been looked for. A pack's installer may yet bring it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fallback: Option<Fallback>,
}

/// What becomes of a step when no pack has its command.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Fallback {
    /// Other names for the command, to try in order.
    pub names: Vec<String>,
    pub optional: bool,
}

impl Step {
    /// Takes the first name that the packs have. A required command that none has stays as it was written.
    pub fn settle(&mut self, packs_have: impl Fn(&str) -> bool) {
        let Some(Fallback { names, optional }) = self.fallback.take() else { return };
        match self.command.iter().cloned().chain(names).find(|name| packs_have(name)) {
            Some(name) => self.command = Some(name),
            None => self.absent = optional,
        }
    }

    pub fn applies_to(&self, rep: u32) -> bool {
        self.only_rep.is_none_or(|only| only == rep)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OwnerKind {
    /// A model that has read the brief.
    Model,
    /// A fixed reply to a question, three times at most.
    Canned,
    /// Each step is one turn.
    None,
}

/// Reaching any of these ends the run; null is no limit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Caps {
    pub driver_turns: Option<u32>,
    /// Model turns within one invocation of the CLI.
    pub max_turns: Option<u32>,
    pub wall_minutes: Option<f64>,
    pub usd: Option<Usd>,
    pub requests: Option<u32>,
    /// A CLI that is silent for this long, with nothing under way, has stalled.
    pub stall_minutes: f64,
}

impl Caps {
    /// The owner's spend is no part of `usd`, but has a bound of its own: a quarter of it, or a dollar.
    pub fn owner_usd(&self) -> Option<Usd> {
        self.usd.map(|usd| Usd::from_pico(usd.pico() / 4).max(Usd::from(1.0)))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum CacheTtl {
    #[default]
    #[serde(rename = "5m")]
    FiveMinutes,
    #[serde(rename = "1h")]
    OneHour,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum AgentKind {
    #[default]
    Claude,
    Codex,
    OpenCode,
    Copilot,
}

impl AgentKind {
    fn unstated_api(self) -> Api {
        match self {
            Self::Claude => Api::Anthropic,
            Self::Codex | Self::OpenCode | Self::Copilot => Api::OpenAi,
        }
    }
}

/// The API through which a model is reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum Api {
    /// Anthropic's Messages.
    #[serde(rename = "anthropic")]
    Anthropic,
    /// OpenAI's Responses.
    #[serde(rename = "openai")]
    OpenAi,
    /// Chat Completions, which OpenRouter, vLLM, Ollama and llama.cpp serve too.
    #[serde(rename = "openai-chat")]
    OpenAiChat,
}

impl fmt::Display for Api {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(match self {
            Self::Anthropic => "anthropic",
            Self::OpenAi => "openai",
            Self::OpenAiChat => "openai-chat",
        })
    }
}

impl fmt::Display for AgentKind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::OpenCode => "opencode",
            Self::Copilot => "copilot",
        })
    }
}

/// How a pack gets into a sandbox.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Install {
    /// Skills and hooks are wired into the work copy's own settings.
    #[default]
    Project,
    /// The CLI loads the pack as a plugin.
    Plugin,
    /// The `skills` installer copies the skills into the work copy.
    SkillsCli,
    /// The pack's own installer, `command`, runs in the work copy.
    Command,
}
