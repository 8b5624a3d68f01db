//! Codex's tools, which differ with the model: newer ones call them from JavaScript.

use flow_bench_protocol::stored::ledger::{ToolCall, ToolResult};
use flow_bench_wire::json::{items, text_of};
use serde_json::{Value, json};

use super::dialect::offers;
use crate::cli::conversation::{ModelRequest, Piece, call_of};
use crate::cli::deed::{Deed, WorkKind};
use crate::cli::tools::{CallStatus, Effect, ToolUse, call, patched_paths, quoted, write_command};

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

pub fn effects(call: &ToolCall) -> Option<Vec<Effect>> {
    let text = |key| text_of(&call.input, key);
    let freeform = call.input.as_str().or(call.input["input"].as_str());
    Some(match call.name.rsplit('.').next()? {
        "exec_command" => vec![Effect::Run(text("cmd").into())],
        "shell_command" => vec![Effect::Run(text("command").into())],
        "shell" => {
            let words: Vec<String> =
                items(&call.input["command"]).filter_map(Value::as_str).map(quoted).collect();
            vec![Effect::Run(words.join(" "))]
        }
        "exec" => effects_of_script(freeform?),
        "apply_patch" => patched_paths(freeform?).map(Effect::Write).collect(),
        "write_stdin" | "wait" => vec![Effect::Await],
        _ => return None,
    })
}

/// The script is not run, so only a command that stands in it as a string is known.
fn effects_of_script(script: &str) -> Vec<Effect> {
    let mut effects = Vec::new();
    for (at, _) in script.match_indices("tools.") {
        let Some((tool, arguments)) = script[at + "tools.".len()..].split_once('(') else { break };
        match tool {
            "exec_command" | "shell_command" => {
                let after_the_key = ["cmd", "command"].iter().find_map(|key| arguments.split_once(key));
                let value = after_the_key
                    .and_then(|(_, rest)| rest.trim_start_matches(['"', '\'']).strip_prefix(':'));
                effects.push(value.and_then(string_literal).map_or(Effect::Unknown, Effect::Run));
            }
            "apply_patch" => effects.extend(patched_paths(script).map(Effect::Write)),
            _ => {}
        }
    }
    if effects.is_empty() && script.contains("tools.write_stdin(") { vec![Effect::Await] } else { effects }
}

/// The value of the JavaScript string that the code begins with.
fn string_literal(code: &str) -> Option<String> {
    let mut chars = code.trim_start().chars();
    let quote = chars.next().filter(|first| "\"'`".contains(*first))?;
    let mut value = String::new();
    loop {
        value.push(match chars.next()? {
            '\\' => match chars.next()? {
                'n' => '\n',
                't' => '\t',
                escaped => escaped,
            },
            end if end == quote => return Some(value),
            plain => plain,
        });
    }
}

pub fn status(result: &ToolResult) -> CallStatus {
    let mut heading = result.text.lines().take_while(|line| *line != "Output:");
    match heading
        .find_map(|line| line.strip_prefix("Process exited with code ").or(line.strip_prefix("Exit code: ")))
    {
        Some("0") => CallStatus::Succeeded,
        Some(_) => CallStatus::Failed,
        None if result.text.starts_with("apply_patch verification failed") => CallStatus::Refused,
        None => CallStatus::Unknown,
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
