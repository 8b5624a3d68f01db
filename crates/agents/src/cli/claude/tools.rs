//! Claude Code's tools.

use flow_bench_protocol::job::pack::plain_name;
use flow_bench_protocol::stored::ledger::{ToolCall, ToolResult};
use flow_bench_wire::json::text_of;
use serde_json::{Value, json};

use crate::cli::deed::{Deed, WorkKind};
use crate::cli::tools::{CallStatus, Effect, ToolUse, call, title_of};

pub const SKILL: &str = "Skill";
pub const SUBAGENT_TOOLS: [&str; 2] = ["Agent", "Task"];
pub const READERS: [&str; 2] = ["Read", "Bash"];

pub fn requested_skill(call: &ToolCall) -> Option<&str> {
    if call.name == SKILL { skill_in(&call.input).map(plain_name) } else { None }
}

/// The skill in the input of the skill tool. Older releases call it a command.
pub fn skill_in(input: &Value) -> Option<&str> {
    input["skill"].as_str().or(input["command"].as_str())
}

pub fn deed(tool: &str, input: &Value) -> Deed {
    let text = |key| text_of(input, key);
    match tool {
        "Bash" => Deed::shell(text("command")),
        "Read" => Deed::read(text("file_path")),
        "Write" | "Edit" | "MultiEdit" => Deed::write(text("file_path")),
        "NotebookEdit" => Deed::of(WorkKind::Code),
        "TodoWrite" | "TaskCreate" | "TaskUpdate" => Deed::of(WorkKind::Track),
        _ if SUBAGENT_TOOLS.contains(&tool) => {
            Deed::delegate(text("description"), text("subagent_type"), text("prompt"))
        }
        _ => Deed::default(),
    }
}

pub fn effects(call: &ToolCall) -> Option<Vec<Effect>> {
    let text = |key| text_of(&call.input, key).to_owned();
    let effect = match call.name.as_str() {
        "Bash" => Effect::Run(text("command")),
        "Write" | "Edit" | "MultiEdit" => Effect::Write(text("file_path")),
        "NotebookEdit" => Effect::Write(text("notebook_path")),
        "BashOutput" | "TaskOutput" => Effect::Await,
        _ => return None,
    };
    Some(vec![effect])
}

pub fn status(result: &ToolResult) -> CallStatus {
    match result.is_error {
        true if result.text.starts_with("Exit code ") => CallStatus::Failed,
        true => CallStatus::Refused,
        false if result.text.contains(" background with ID") => CallStatus::Unknown,
        false => CallStatus::Succeeded,
    }
}

pub fn printed_nothing(result: &str) -> bool {
    matches!(result.trim(), "" | "(Bash completed with no output)")
}

pub fn tool_call(tool_use: ToolUse<'_>) -> ToolCall {
    match tool_use {
        ToolUse::Shell(command) => call("Bash", json!({ "command": command })),
        ToolUse::Write { path, content } => call("Write", json!({ "file_path": path, "content": content })),
        ToolUse::LoadSkill(name) => call(SKILL, json!({ "skill": name })),
        ToolUse::Delegate(prompt) => call(
            "Agent",
            json!({ "description": title_of(prompt), "prompt": prompt, "subagent_type": "general-purpose", "run_in_background": false }),
        ),
    }
}
