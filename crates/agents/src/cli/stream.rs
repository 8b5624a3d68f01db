//! What a CLI prints during one turn, read into one shape. The driver takes no usage from here: every CLI
//! omits or garbles some of it. Where no gateway was, [`crate::cli::log`] reads what there is.

use std::collections::{BTreeMap, BTreeSet};

use flow_bench_protocol::stored::usage::Usd;
use serde_json::Value;

use crate::cli::hook_end::HookEnd;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TurnOutput {
    pub session: Option<String>,
    /// What the CLI said it has; `None` if it did not say.
    pub inventory: Option<Inventory>,
    pub hooks: Vec<HookRun>,
    /// The agent's closing message.
    pub message: String,
    pub structured: Option<Value>,
    /// `None` until the CLI says how the turn ended, and again when it takes up more work.
    pub ending: Option<Ending>,
    /// The CLI's own figure for the session so far.
    pub session_usd: Option<Usd>,
    /// The tool calls that were not permitted.
    pub denied: BTreeSet<String>,
    pub compacted: bool,
    /// After a refusal, the CLI went on with another model than it was given.
    pub changed_model: bool,
    /// Background tasks by id.
    pub tasks: BTreeMap<String, BackgroundTask>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Inventory {
    pub skills: BTreeSet<String>,
    pub commands: BTreeSet<String>,
    /// Plugins and MCP servers.
    pub extensions: BTreeSet<String>,
    pub subagents: BTreeSet<String>,
    /// The MCP servers among `extensions` that did not connect.
    pub failed_servers: BTreeSet<String>,
    /// What it could not load of its plugins.
    pub plugin_errors: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HookRun {
    pub event: String,
    /// The text that it meant the model to have; `Err` holds what a failed hook said.
    pub text: Result<String, String>,
    pub end: HookEnd,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Finished,
    MaxTurns,
    Failed(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BackgroundTask {
    pub description: String,
    pub is_subagent: bool,
    pub state: TaskState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskState {
    Running,
    /// The task ended by itself, or the agent stopped it.
    Ended,
    Killed,
}

impl Inventory {
    pub(crate) fn of_skills(names: impl Iterator<Item = String>) -> Self {
        Self { skills: names.collect(), ..Self::default() }
    }
}

impl TurnOutput {
    pub(crate) fn said(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.message = text.into();
        }
    }

    /// Whether the turn is over, so that a CLI that is still alive has nothing left to do.
    pub fn is_settled(&self) -> bool {
        self.ending.is_some() && self.tasks.values().all(|task| task.state != TaskState::Running)
    }
}
