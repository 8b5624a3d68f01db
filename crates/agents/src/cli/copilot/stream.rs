//! Copilot CLI's `--output-format json`.

use flow_bench_wire::json::{items, text_of};
use serde_json::Value;

use crate::cli::hook_end::HookEnd;
use crate::cli::stream::{Ending, HookRun, Inventory, TurnOutput};

pub fn read_event(turn: &mut TurnOutput, event: &Value) {
    let data = &event["data"];
    match text_of(event, "type") {
        "hook.end" => turn.hooks.extend(hook_runs(data)),
        // A subagent's words and errors are its own.
        _ if event["agentId"].is_string() => {}
        "assistant.turn_start" => turn.ending = None,
        "assistant.message" => turn.said(text_of(data, "content")),
        "session.compaction_complete" => turn.compacted = true,
        "session.error" => turn.ending = Some(Ending::Failed(text_of(data, "message").into())),
        "result" => {
            turn.session = event["sessionId"].as_str().map(Into::into);
            if event["exitCode"] == 0 {
                turn.ending = Some(Ending::Finished);
            } else if turn.ending.is_none() {
                turn.ending = Some(Ending::Failed(format!("it ended with the code {}", event["exitCode"])));
            }
        }
        // `copilot skill list --json` prints a list of skills.
        _ if event.is_array() => {
            turn.inventory =
                Some(Inventory::of_skills(items(event).map(|skill| text_of(skill, "name").into())));
        }
        _ => {}
    }
}

/// One record has what all the hooks of an event said, and the error of one that failed.
fn hook_runs(data: &Value) -> Vec<HookRun> {
    let mut event = text_of(data, "hookType").to_owned();
    if let Some(first) = event.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    let text = Ok(text_of(&data["output"], "additionalContext").into());
    let mut runs = vec![HookRun { event: event.clone(), text, end: HookEnd::Succeeded }];
    if let Some(said) = data["error"]["message"].as_str() {
        let (status, stderr) = said.split_once("\nStderr: ").unwrap_or((said, ""));
        let code = status.rsplit_once("with code ").and_then(|(_, code)| code.trim().parse().ok());
        runs.push(HookRun { event, text: Err(said.into()), end: HookEnd::of(code, stderr) });
    }
    runs
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_turn_has_its_main_threads_last_words_its_error_and_its_hooks() {
        let error =
            "Error: Hook command failed with code 127\nStderr: /bin/bash: line 1: x: command not found\n";
        let hook = json!({"hookType": "sessionStart", "output": {"additionalContext": "Hi"}, "error": {"message": error}});
        let mut turn = TurnOutput::default();
        for event in [
            json!({"type": "assistant.message", "data": {"content": "Mine."}}),
            json!({"type": "assistant.message", "data": {"content": "A subagent's."}, "agentId": "a"}),
            json!({"type": "session.error", "data": {"message": "400 no"}}),
            json!({"type": "result", "sessionId": "s", "exitCode": 1}),
            json!({"type": "hook.end", "data": hook}),
        ] {
            read_event(&mut turn, &event);
        }
        assert_eq!((turn.message.as_str(), turn.ending), ("Mine.", Some(Ending::Failed("400 no".into()))));
        let ends: Vec<_> = turn.hooks.iter().map(|hook| (hook.event.as_str(), hook.end)).collect();
        assert_eq!(ends, [("SessionStart", HookEnd::Succeeded), ("SessionStart", HookEnd::CannotStart)]);
    }
}
