//! The itemised bill: what each piece of context cost.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::stored::usage::Usd;

/// All the context from one source, charged for every request that carried it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Item {
    pub kind: ItemKind,
    /// The skill, the tool, or the stage that started the subagents. Other kinds have fixed names.
    pub name: String,
    /// Null when the total is.
    pub usd: Option<Usd>,
    /// The part of `usd` that later requests paid to carry it along.
    pub reread_usd: Option<Usd>,
    /// The item's size, counted once for each time that it entered a conversation.
    pub tokens: u64,
    /// How often the skill loaded, or how many subagents started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub times: Option<u32>,
    /// The provider counts only whole prompts. What one gained over the last is split by size in bytes.
    pub estimated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ItemKind {
    /// The CLI's own prompt, reminders and tool definitions.
    Cli,
    /// The list of skills on offer.
    SkillList,
    /// Files such as AGENTS.md.
    Instructions,
    /// What hooks and plugins added, apart from the body of a skill.
    Hook,
    /// A skill's or a command's body, its other files, and what its scripts printed.
    Skill,
    /// What was typed to the agent.
    Prompt,
    /// A tool's results.
    Tool,
    /// The model's own output: as it was generated, and as later requests read it back.
    Output,
    /// What a subagent starts with: its prompt, its tools, its task and any history that it inherits.
    Subagent,
    /// Summarising a history, and carrying the summary.
    Compaction,
    /// Other calls that the CLI made for itself, such as for a title.
    Side,
    /// What is in the total and could not be traced to a source.
    Unattributed,
}
