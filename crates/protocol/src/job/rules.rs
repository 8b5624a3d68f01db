//! A task's checks that need no model: on the run's text, its tool calls and its files.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rules {
    /// Each with the id of its requirement.
    pub rules: Vec<(String, Rule)>,
    /// Of the task's checks that do not weigh 1, judged ones too.
    pub weights: BTreeMap<String, f64>,
}

impl Rules {
    pub fn is_empty(&self) -> bool {
        self.rules.is_empty() && self.weights.is_empty()
    }
}

/// Patterns are JavaScript's regular expressions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
pub enum Rule {
    /// The pattern matches from `min` to `max` times.
    Regex {
        pattern: String,
        #[serde(default, skip_serializing_if = "String::is_empty")]
        flags: String,
        #[serde(default)]
        on: Text,
        #[serde(default = "once")]
        min: usize,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        max: Option<usize>,
    },
    /// The agent and its subagents made from `min` to `max` such calls.
    ToolUsed {
        call: CallPattern,
        #[serde(default = "once")]
        min: usize,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        max: Option<usize>,
    },
    /// Both calls were made, and the first `before` came before the first `after`.
    ToolOrder { before: CallPattern, after: CallPattern },
    /// The run created a file that the glob matches, or with `exists: false` none.
    FileExists {
        path: String,
        #[serde(default = "yes")]
        exists: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CallPattern {
    /// The CLI's own name for it.
    pub tool: String,
    /// A pattern for the call's input, as JSON.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input_match: Option<String>,
}

/// What a pattern is looked for in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Text {
    /// The agent's last message.
    #[default]
    Reply,
    /// That message, and the lines that the run added to files.
    Output,
    /// All that the CLI printed, which is JSON.
    Trace,
    /// The paths that the run created, one a line.
    NewFiles,
    /// This file, as the run left it.
    File(String),
}

fn once() -> usize {
    1
}

fn yes() -> bool {
    true
}
