//! Copilot CLI's tools.

use flow_bench_protocol::job::pack::plain_name;
use flow_bench_protocol::stored::ledger::{ToolCall, ToolResult};
use flow_bench_wire::json::text_of;
use serde_json::json;

use crate::cli::deed::{Deed, WorkKind};
use crate::cli::tools::{CallStatus, Effect, ToolUse, call, patched_paths, title_of, write_command};

const SKILL: &str = "skill";
const SUBAGENT: &str = "task";
pub const SUBAGENT_TOOLS: [&str; 2] = [SUBAGENT, "read_agent"];

pub fn requested_skill(call: &ToolCall) -> Option<&str> {
    if call.name == SKILL { call.input["skill"].as_str().map(plain_name) } else { None }
}

pub fn delegated_prompt(call: &ToolCall) -> Option<&str> {
    match call.name.as_str() {
        SUBAGENT => call.input["prompt"].as_str(),
        "write_agent" => call.input["message"].as_str(),
        _ => None,
    }
}

pub fn deed(call: &ToolCall) -> Deed {
    let text = |key| text_of(&call.input, key);
    match call.name.as_str() {
        "bash" => Deed::shell(text("command")),
        "view" => Deed::read(text("path")),
        "create" | "edit" => Deed::write(text("path")),
        "apply_patch" => Deed::patch(call.input.as_str().unwrap_or(text("input"))),
        // Its to-do list is a table.
        "sql" if text("query").contains("todo") => Deed::of(WorkKind::Track),
        SUBAGENT => Deed::delegate(text("description"), text("agent_type"), text("prompt")),
        _ => Deed::default(),
    }
}

pub fn effects(call: &ToolCall) -> Option<Vec<Effect>> {
    let text = |key: &str| call.input[key].as_str();
    Some(match call.name.as_str() {
        "bash" => vec![Effect::Run(text("command")?.into())],
        "read_bash" => vec![Effect::Await],
        "create" | "edit" => vec![Effect::Write(text("path")?.into())],
        "apply_patch" => patched_paths(call.input.as_str().or(text("input"))?).map(Effect::Write).collect(),
        _ => return None,
    })
}

/// What a finished command printed, and its exit code.
fn finished(result: &str) -> Option<(&str, &str)> {
    let (printed, note) = result.trim_end().strip_suffix('>')?.rsplit_once("<shellId: ")?;
    Some((printed, note.split_once(" completed with exit code ")?.1))
}

pub fn status(result: &ToolResult) -> CallStatus {
    match finished(&result.text) {
        Some((_, "0")) => CallStatus::Succeeded,
        Some(_) => CallStatus::Failed,
        None => CallStatus::Unknown,
    }
}

pub fn printed_nothing(result: &str) -> bool {
    finished(result).is_some_and(|(printed, _)| printed.trim().is_empty())
}

pub fn tool_call(tool_use: ToolUse<'_>) -> ToolCall {
    match tool_use {
        // Or a command would go on in the background after 30 seconds.
        ToolUse::Shell(command) => {
            call("bash", json!({ "command": command, "description": "A command", "initial_wait": 600 }))
        }
        ToolUse::Write { path, content } => tool_call(ToolUse::Shell(&write_command(path, content))),
        ToolUse::LoadSkill(name) => call(SKILL, json!({ "skill": name })),
        ToolUse::Delegate(prompt) => call(
            SUBAGENT,
            json!({ "name": "helper", "description": title_of(prompt), "prompt": prompt, "agent_type": "general-purpose" }),
        ),
    }
}
