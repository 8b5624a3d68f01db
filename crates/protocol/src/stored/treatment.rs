//! `treatment.json`: the proof that a run got its packs and nothing else, and how they got on.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Treatment {
    pub version: u32,
    /// Why the run is invalid; empty when it got its treatment.
    pub problems: Vec<String>,
    /// The same, without the turn in which each was found.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub problem_texts: Vec<String>,
    /// The steps' commands that none of the config's packs has, without their slash.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unknown_commands: Vec<String>,
    /// The skills on offer beyond the CLI's own.
    pub offered: Vec<String>,
    pub hooks: Vec<HookProof>,
    pub commands: Vec<CommandProof>,
    pub permission_denials: u32,
    /// The names that the model asked the skill tool for in vain.
    pub failed_skill_calls: Vec<String>,
    pub collisions: Vec<Collision>,
    pub shared_hook_events: Vec<SharedHookEvent>,
    pub takeovers: Vec<Takeover>,
    /// Absent from runs of flow-bench 0.1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instructions: Option<Instructions>,
    /// What each pack brought beside its skills.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub packs: Vec<PackProof>,
    /// The model and the effort with which the main conversation began its turns, each pair once.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub asked_for: Vec<AskedFor>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PackProof {
    pub name: String,
    /// The subagents that the CLI offered.
    pub subagents: Vec<String>,
    /// The MCP servers that were given to the CLI.
    pub servers: Vec<String>,
    /// Only in the free check: each of its hooks and servers, run once by itself.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub trials: Vec<Trial>,
    /// Only in the free check: the programs that its skills call, and the sandbox lacks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub missing_programs: Vec<String>,
    /// The same, where only one skill of many calls them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub missing_for_one_skill: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Trial {
    /// Such as `Stop hook` or `MCP server db`.
    pub what: String,
    /// The error of one that started and then failed.
    pub error: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AskedFor {
    pub model: String,
    /// Null for a model that takes none.
    pub effort: Option<String>,
}

/// What became of the repo's own instructions for agents. Files are named by their paths in the repo.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Instructions {
    /// The instruction files whose text was in a request, a pack's among them.
    pub reached: Vec<String>,
    /// Taken out, since the config has `repo_instructions: false`.
    pub removed: Vec<String>,
    /// The repo's files that installing the packs replaced or changed.
    pub replaced: Vec<String>,
    /// The skills, commands, plugins and servers that the repo itself gave the CLI.
    pub offered: Vec<String>,
    /// What each of the repo's own hooks that failed said.
    pub failed_hooks: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HookProof {
    pub event: String,
    /// How the text begins.
    pub excerpt: String,
    pub chars: u64,
    /// Whether it was in a request.
    pub delivered: bool,
}

/// What a step's slash command turned into on the wire.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CommandProof {
    pub command: String,
    /// The pack whose file reached the model; null for one of the CLI's own commands.
    pub pack: Option<String>,
    /// That file, within the pack.
    pub file: Option<String>,
}

/// A name that more than one source offers. A source is a pack's name, or `cli`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Collision {
    pub name: String,
    pub sources: Vec<String>,
    /// The source whose text the name loaded; null if the run never used the name.
    pub winner: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SharedHookEvent {
    pub event: String,
    pub packs: Vec<String>,
}

/// A skill of one pack that loaded during a step led by another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Takeover {
    pub step: u32,
    /// The step's command, or else the first skill that it loaded.
    pub led_by: String,
    pub led_by_pack: String,
    pub skill: String,
    pub pack: String,
}
