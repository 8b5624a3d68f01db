//! Claude Code's `--output-format stream-json`.

use std::collections::BTreeSet;

use flow_bench_wire::json::{items, joined_text, text_of};
use serde_json::Value;

use super::tools;
use crate::cli::hook_end::HookEnd;
use crate::cli::stream::{BackgroundTask, Ending, HookRun, Inventory, TaskState, TurnOutput};

/// The skill of each call of the skill tool in `output`, as the call spells it.
pub fn skill_calls(output: &str) -> Vec<String> {
    let events = output.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let mut skills = Vec::new();
    for event in events.filter(|event| event["type"] == "assistant") {
        let blocks = items(&event["message"]["content"]);
        let calls = blocks.filter(|block| block["type"] == "tool_use" && block["name"] == tools::SKILL);
        skills.extend(calls.filter_map(|call| tools::skill_in(&call["input"])).map(String::from));
    }
    skills
}

/// Unknown events are ignored: new ones appear with most releases.
pub fn read_event(turn: &mut TurnOutput, event: &Value) {
    match (text_of(event, "type"), text_of(event, "subtype")) {
        ("system", "init") => {
            turn.session = event["session_id"].as_str().map(Into::into);
            turn.inventory.get_or_insert_with(|| inventory(event));
            turn.ending = None;
        }
        ("system", "hook_response") => turn.hooks.push(hook_run(event)),
        ("system", "model_refusal_fallback") => turn.changed_model = true,
        ("system", "compact_boundary") => turn.compacted = true,
        ("system", "permission_denied") => {
            turn.denied.insert(text_of(event, "tool_use_id").into());
        }
        ("system", "task_started") => {
            let is_subagent = event["task_type"] != "local_bash";
            let task = BackgroundTask {
                description: text_of(event, "description").into(),
                is_subagent,
                state: TaskState::Running,
            };
            turn.tasks.insert(text_of(event, "task_id").into(), task);
        }
        ("system", "task_updated") => {
            update_task(turn, text_of(event, "task_id"), text_of(&event["patch"], "status"))
        }
        ("system", "task_notification") => {
            update_task(turn, text_of(event, "task_id"), text_of(event, "status"))
        }
        ("assistant", _) => assistant(turn, event),
        ("result", _) => result(turn, event),
        _ => {}
    }
}

fn inventory(init: &Value) -> Inventory {
    let names = |key: &str| -> BTreeSet<String> {
        items(&init[key]).filter_map(Value::as_str).map(Into::into).collect()
    };
    let extensions = items(&init["plugins"])
        .filter(|plugin| plugin["path"] != "builtin")
        .chain(items(&init["mcp_servers"]));
    let has_failed = |server: &&Value| !matches!(text_of(server, "status"), "connected" | "pending");
    let failed_servers = items(&init["mcp_servers"]).filter(has_failed);
    Inventory {
        subagents: names("agents"),
        failed_servers: failed_servers.map(|server| text_of(server, "name").into()).collect(),
        plugin_errors: items(&init["plugin_errors"]).map(|error| text_of(error, "message").into()).collect(),
        skills: names("skills"),
        commands: names("slash_commands"),
        extensions: extensions.map(|extension| text_of(extension, "name").into()).collect(),
    }
}

fn hook_run(event: &Value) -> HookRun {
    let stdout = text_of(event, "stdout").trim();
    let text = match serde_json::from_str::<Value>(stdout) {
        _ if event["outcome"] != "success" => Err(text_of(event, "output").trim().into()),
        // The last two shapes are other hosts'. The CLI drops them without a word, which must be noticed.
        Ok(json) if json.is_object() => {
            let shapes = [
                &json["hookSpecificOutput"]["additionalContext"],
                &json["additionalContext"],
                &json["additional_context"],
            ];
            Ok(shapes.into_iter().find_map(Value::as_str).unwrap_or_default().trim().into())
        }
        _ => Ok(stdout.into()),
    };
    let end = match text {
        Ok(_) => HookEnd::Succeeded,
        Err(_) => {
            HookEnd::of(event["exit_code"].as_i64().filter(|code| *code != 0), text_of(event, "stderr"))
        }
    };
    HookRun { event: text_of(event, "hook_event").into(), text, end }
}

fn update_task(turn: &mut TurnOutput, id: &str, status: &str) {
    if let Some(task) = turn.tasks.get_mut(id).filter(|task| task.state == TaskState::Running) {
        task.state = match status {
            "completed" | "failed" => TaskState::Ended,
            "stopped" | "killed" => TaskState::Killed,
            _ => TaskState::Running,
        };
    }
}

fn assistant(turn: &mut TurnOutput, event: &Value) {
    let content = &event["message"]["content"];
    for stop in items(content).filter(|block| block["name"] == "TaskStop") {
        let id = ["task_id", "shell_id"].into_iter().find_map(|key| stop["input"][key].as_str());
        update_task(turn, id.unwrap_or_default(), "completed");
    }
    let text = joined_text(content);
    if event["parent_tool_use_id"].is_null() && event["error"].is_null() && !text.trim().is_empty() {
        turn.message = text;
    }
}

fn result(turn: &mut TurnOutput, event: &Value) {
    let text = text_of(event, "result");
    turn.session_usd = event["total_cost_usd"].as_f64().map(Into::into);
    turn.denied
        .extend(items(&event["permission_denials"]).map(|denial| text_of(denial, "tool_use_id").into()));
    turn.structured = event.get("structured_output").cloned();
    // An API failure has the subtype `success`; only `is_error` tells.
    turn.ending = Some(match text_of(event, "subtype") {
        "error_max_turns" => Ending::MaxTurns,
        "success" if event["is_error"] != true => Ending::Finished,
        subtype => {
            let said = items(&event["errors"]).filter_map(Value::as_str).chain([text, subtype]);
            Ending::Failed(said.into_iter().find(|said| !said.is_empty()).unwrap_or_default().into())
        }
    });
    if turn.ending == Some(Ending::Finished) && !text.trim().is_empty() {
        turn.message = text.into();
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(events: &[Value]) -> TurnOutput {
        let mut turn = TurnOutput::default();
        events.iter().for_each(|event| read_event(&mut turn, event));
        turn
    }

    fn says(text: &str) -> Value {
        json!({"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}})
    }

    #[test]
    fn an_empty_result_leaves_the_assistants_question() {
        let limit = json!({"type": "rate_limit_event", "rate_limit_info": {"status": "allowed", "overageStatus": "rejected"}});
        let turn =
            read(&[says("Cents?"), limit, json!({"type": "result", "subtype": "success", "result": ""})]);
        assert_eq!((turn.message.as_str(), turn.ending), ("Cents?", Some(Ending::Finished)));
    }

    #[test]
    fn a_failure_labelled_success_is_a_failure_and_no_message() {
        let mut error = says("API Error: 429");
        error["error"] = "rate_limit".into();
        let result =
            json!({"type": "result", "subtype": "success", "is_error": true, "result": "API Error: 429"});
        let turn = read(&[error, result]);
        assert_eq!((turn.message.as_str(), turn.ending), ("", Some(Ending::Failed("API Error: 429".into()))));
    }

    #[test]
    fn a_task_that_the_agent_stopped_was_not_killed() {
        let start = |id| json!({"type": "system", "subtype": "task_started", "task_id": id});
        let stopped = |id| json!({"type": "system", "subtype": "task_notification", "task_id": id, "status": "stopped"});
        let stop = json!({"type": "assistant", "message": {"content": [{"name": "TaskStop", "input": {"task_id": "a"}}]}});
        let turn = read(&[start("a"), start("b"), stop, stopped("a"), stopped("b")]);
        assert_eq!((turn.tasks["a"].state, turn.tasks["b"].state), (TaskState::Ended, TaskState::Killed));
    }
}
