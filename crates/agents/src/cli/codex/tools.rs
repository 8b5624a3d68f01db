//! Codex's tools, which differ with the model: newer ones call them from JavaScript.

use flow_bench_protocol::stored::ledger::ToolCall;
use flow_bench_wire::json::{items, text_of};
use serde_json::{Value, json};

use super::dialect::offers;
use crate::cli::conversation::{ModelRequest, Piece, call_of};
use crate::cli::deed::{Deed, WorkKind};
use crate::cli::tools::{ToolUse, call, quoted, write_command};

pub const SUBAGENT_TOOLS: [&str; 4] = [SPAWN, WAIT, OLDER_SPAWN, OLDER_WAIT];
pub const READERS: [&str; 4] = ["shell", "shell_command", "exec", "exec_command"];
const SPAWN: &str = "collaboration.spawn_agent";
const WAIT: &str = "collaboration.wait_agent";
const OLDER_SPAWN: &str = "multi_agent_v1.spawn_agent";
const OLDER_WAIT: &str = "multi_agent_v1.wait_agent";
/// A tool returns after this long at the latest, whether or not its work is done.
const LONGEST_WAIT_MS: u32 = 600_000;

pub fn deed(tool: &str, input: &Value) -> Deed {
    let text = |key| text_of(input, key);
    // A freeform tool's input is one text.
    let freeform = input.as_str().unwrap_or(text("input"));
    match tool.rsplit('.').next().unwrap_or(tool) {
        "exec_command" => Deed::shell(text("cmd")),
        "shell_command" => Deed::shell(text("command")),
        "shell" => {
            Deed::shell(&items(&input["command"]).filter_map(Value::as_str).collect::<Vec<_>>().join(" "))
        }
        "exec" if freeform.contains("tools.update_plan(") => Deed::of(WorkKind::Track),
        // The commands are strings in a script.
        "exec" => Deed::shell(&freeform.replace("\\n", "\n")),
        "apply_patch" => Deed::patch(freeform),
        "update_plan" => Deed::of(WorkKind::Track),
        "spawn_agent" => Deed::delegate(text("task_name"), text("agent_type"), text("message")),
        _ => Deed::default(),
    }
}

/// A command's output follows a heading with its time and status.
pub fn printed_nothing(result: &str) -> bool {
    result.split_once("\nOutput:").map_or(result, |(_, output)| output).trim().is_empty()
}

pub fn tool_call(request: &ModelRequest, tool_use: ToolUse<'_>) -> ToolCall {
    match tool_use {
        ToolUse::Shell(command) => shell(request, command),
        ToolUse::Write { path, content } => shell(request, &write_command(path, content)),
        ToolUse::LoadSkill(name) => shell(request, &format!("cat {}", quoted(&skill_file(request, name)))),
        ToolUse::Delegate(prompt) => delegate(request, prompt),
    }
}

fn shell(request: &ModelRequest, command: &str) -> ToolCall {
    let arguments = json!({ "cmd": command, "yield_time_ms": LONGEST_WAIT_MS });
    if !request.has_tool("exec") {
        return call("exec_command", arguments);
    }
    let script = format!(
        "// @exec: {{\"yield_time_ms\": {LONGEST_WAIT_MS}}}\n\
         let ran = await tools.exec_command({arguments}); text(ran.output);\n\
         while (ran.session_id) {{ ran = await tools.write_stdin({{ session_id: ran.session_id }}); text(ran.output); }}"
    );
    call("exec", script.into())
}

/// Codex has no skill tool: the model reads the file that the list of skills names.
fn skill_file(request: &ModelRequest, name: &str) -> String {
    let listed = request.context().flat_map(offers).find(|offer| offer.name == name);
    listed.and_then(|offer| offer.file).unwrap_or_else(|| format!(".agents/skills/{name}/SKILL.md"))
}

fn delegate(request: &ModelRequest, prompt: &str) -> ToolCall {
    if request.has_tool(SPAWN) {
        call(SPAWN, json!({ "task_name": format!("look_{}", request.pieces.len()), "message": prompt }))
    } else {
        call(OLDER_SPAWN, json!({ "message": prompt }))
    }
}

pub fn wait_call(request: &ModelRequest) -> Option<ToolCall> {
    let last =
        request.pieces.iter().rposition(|piece| !matches!(piece, Piece::Context(_) | Piece::Said(_)))?;
    let Piece::Result(result) = &request.pieces[last] else { return None };
    match call_of(result, &request.pieces)?.name.as_str() {
        // A subagent that has already reported would be waited for in vain.
        SPAWN if last + 1 == request.pieces.len() => {
            Some(call(WAIT, json!({ "timeout_ms": LONGEST_WAIT_MS })))
        }
        OLDER_SPAWN => {
            let started: Value = serde_json::from_str(&result.text).ok()?;
            Some(call(OLDER_WAIT, json!({ "targets": [started["agent_id"]], "timeout_ms": LONGEST_WAIT_MS })))
        }
        "exec_command" | "write_stdin" => {
            let mut heading = result.text.lines().take_while(|line| *line != "Output:");
            let session: u64 = heading
                .find_map(|line| line.strip_prefix("Process running with session ID "))?
                .parse()
                .ok()?;
            Some(call("write_stdin", json!({ "session_id": session, "yield_time_ms": LONGEST_WAIT_MS })))
        }
        _ => None,
    }
}
