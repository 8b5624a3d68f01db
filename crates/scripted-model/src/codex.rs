//! Codex's tools, which differ with the model: newer ones call them from JavaScript.

use flow_bench_agents::loads::call_of;
use flow_bench_agents::offer::offers;
use flow_bench_agents::request::{ModelRequest, Piece};
use serde_json::{Value, json};

use crate::Reply;

const SPAWN: &str = "collaboration.spawn_agent";
const WAIT: &str = "collaboration.wait_agent";
const OLDER_SPAWN: &str = "multi_agent_v1.spawn_agent";
const OLDER_WAIT: &str = "multi_agent_v1.wait_agent";
/// A tool returns after this long at the latest, whether or not its work is done.
const PATIENCE_MS: u32 = 600_000;

pub fn shell(request: &ModelRequest, command: &str) -> Reply {
    let arguments = json!({ "cmd": command, "yield_time_ms": PATIENCE_MS });
    if !has_tool(request, "exec") {
        return Reply::call("exec_command", arguments);
    }
    let script = format!(
        "// @exec: {{\"yield_time_ms\": {PATIENCE_MS}}}\n\
         let ran = await tools.exec_command({arguments}); text(ran.output);\n\
         while (ran.session_id) {{ ran = await tools.write_stdin({{ session_id: ran.session_id }}); text(ran.output); }}"
    );
    Reply::call("exec", script.into())
}

/// Codex has no skill tool: the model reads the file that the list of skills names.
pub fn skill_file(request: &ModelRequest, name: &str) -> String {
    let listed = offers(&request.pieces).into_iter().find(|offer| offer.name == name);
    listed.and_then(|offer| offer.file).unwrap_or_else(|| format!(".agents/skills/{name}/SKILL.md"))
}

pub fn delegate(request: &ModelRequest, prompt: &str) -> Reply {
    if has_tool(request, SPAWN) {
        Reply::call(
            SPAWN,
            json!({ "task_name": format!("look_{}", request.pieces.len()), "message": prompt }),
        )
    } else {
        Reply::call(OLDER_SPAWN, json!({ "message": prompt }))
    }
}

/// The call that waits for a subagent or a command that the last call left running.
pub fn wait(request: &ModelRequest) -> Option<Reply> {
    let last = request.pieces.iter().rposition(|piece| !matches!(piece, Piece::Context(_)))?;
    let Piece::Result(result) = &request.pieces[last] else { return None };
    match call_of(result, &request.pieces)?.name.as_str() {
        // A subagent that has already reported would be waited for in vain.
        SPAWN if last + 1 == request.pieces.len() => {
            Some(Reply::call(WAIT, json!({ "timeout_ms": PATIENCE_MS })))
        }
        OLDER_SPAWN => {
            let started: Value = serde_json::from_str(&result.text).ok()?;
            Some(Reply::call(
                OLDER_WAIT,
                json!({ "targets": [started["agent_id"]], "timeout_ms": PATIENCE_MS }),
            ))
        }
        "exec_command" | "write_stdin" => {
            let mut heading = result.text.lines().take_while(|line| *line != "Output:");
            let session: u64 = heading
                .find_map(|line| line.strip_prefix("Process running with session ID "))?
                .parse()
                .ok()?;
            Some(Reply::call("write_stdin", json!({ "session_id": session, "yield_time_ms": PATIENCE_MS })))
        }
        _ => None,
    }
}

fn has_tool(request: &ModelRequest, name: &str) -> bool {
    request.tools.iter().any(|tool| tool == name)
}
