//! OpenCode's tools.

use flow_bench_protocol::job::pack::plain_name;
use flow_bench_protocol::stored::ledger::{ToolCall, ToolResult};
use flow_bench_wire::json::text_of;
use serde_json::{Value, json};

use crate::cli::deed::{Deed, WorkKind};
use crate::cli::tools::{CallStatus, Effect, ToolUse, call, patched_paths, title_of, write_command};

pub const SKILL: &str = "skill";
pub const SUBAGENT: &str = "task";
pub const SUBAGENT_TOOLS: [&str; 1] = [SUBAGENT];
pub const READERS: [&str; 2] = ["read", "bash"];

pub fn requested_skill(call: &ToolCall) -> Option<&str> {
    if call.name == SKILL { call.input["name"].as_str().map(plain_name) } else { None }
}

pub fn deed(tool: &str, input: &Value) -> Deed {
    let text = |key| text_of(input, key);
    match tool {
        "bash" => Deed::shell(text("command")),
        "read" => Deed::read(text("filePath")),
        "write" | "edit" | "multiedit" => Deed::write(text("filePath")),
        "apply_patch" | "patch" => Deed::patch(text("patchText")),
        "todowrite" => Deed::of(WorkKind::Track),
        SUBAGENT => Deed::delegate(text("description"), text("subagent_type"), text("prompt")),
        _ => Deed::default(),
    }
}

pub fn effects(call: &ToolCall) -> Option<Vec<Effect>> {
    let text = |key| text_of(&call.input, key);
    Some(match call.name.as_str() {
        "bash" => vec![Effect::Run(text("command").into())],
        "write" | "edit" | "multiedit" => vec![Effect::Write(call.input["filePath"].as_str()?.into())],
        "apply_patch" | "patch" => {
            patched_paths(call.input["patchText"].as_str()?).map(Effect::Write).collect()
        }
        _ => return None,
    })
}

/// OpenCode does not tell the model a command's exit status.
pub fn status(result: &ToolResult) -> CallStatus {
    let refusals =
        ["The user rejected permission", "The user has specified a rule", "apply_patch verification failed"];
    let is_refused =
        refusals.iter().any(|refusal| result.text.trim_start_matches("Error: ").starts_with(refusal));
    if is_refused { CallStatus::Refused } else { CallStatus::Unknown }
}

pub fn printed_nothing(result: &str) -> bool {
    matches!(result.trim(), "" | "(no output)")
}

pub fn tool_call(tool_use: ToolUse<'_>) -> ToolCall {
    match tool_use {
        ToolUse::Shell(command) => call("bash", json!({ "command": command })),
        ToolUse::Write { path, content } => tool_call(ToolUse::Shell(&write_command(path, content))),
        ToolUse::LoadSkill(name) => call(SKILL, json!({ "name": name })),
        ToolUse::Delegate(prompt) => call(
            SUBAGENT,
            json!({ "description": title_of(prompt), "prompt": prompt, "subagent_type": "general" }),
        ),
    }
}
