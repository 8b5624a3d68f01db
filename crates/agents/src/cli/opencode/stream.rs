//! OpenCode's `run --format json`.

use flow_bench_wire::json::{items, text_of};
use serde_json::Value;

use crate::cli::stream::{Ending, Inventory, TurnOutput};

/// There is no closing event: a turn has ended if its last step did not ask for another.
pub fn read_event(turn: &mut TurnOutput, event: &Value) {
    let part = &event["part"];
    turn.session = turn.session.take().or_else(|| event["sessionID"].as_str().map(Into::into));
    match text_of(event, "type") {
        "step_start" => turn.ending = None,
        // The step before was a summary of the history, and no message.
        "text" if part["metadata"]["compaction_continue"] == true => {
            turn.compacted = true;
            turn.ending = None;
            turn.message.clear();
        }
        "text" if part["synthetic"] != true => turn.said(text_of(part, "text")),
        "step_finish" if turn.ending.is_none() => {
            turn.ending = match text_of(part, "reason") {
                "tool-calls" | "unknown" => None,
                "stop" | "length" => Some(Ending::Finished),
                reason => Some(Ending::Failed(format!("the model stopped for the reason `{reason}`"))),
            };
        }
        "error" => {
            let error = &event["error"];
            let said = error["data"]["message"].as_str().unwrap_or(text_of(error, "name"));
            turn.ending = Some(Ending::Failed(said.into()));
        }
        // `opencode debug skill` prints a list of skills.
        _ if event.is_array() => {
            turn.inventory =
                Some(Inventory::of_skills(items(event).map(|skill| text_of(skill, "name").into())));
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn ending(events: &[Value]) -> Option<Ending> {
        let mut turn = TurnOutput::default();
        events.iter().for_each(|event| read_event(&mut turn, event));
        turn.ending
    }

    #[test]
    fn only_a_last_step_that_stopped_finishes_a_turn() {
        let start = || json!({"type": "step_start"});
        let finish = |reason| json!({"type": "step_finish", "part": {"reason": reason}});
        let error = json!({"type": "error", "error": {"name": "APIError", "data": {"message": "No."}}});
        let summarised = json!({"type": "text", "part": {"metadata": {"compaction_continue": true}}});
        assert_eq!(ending(&[start(), finish("tool-calls"), start(), finish("stop")]), Some(Ending::Finished));
        assert_eq!(ending(&[start(), finish("tool-calls")]), None);
        assert_eq!(ending(&[start(), finish("stop"), summarised]), None);
        assert_eq!(ending(&[start(), error, finish("stop")]), Some(Ending::Failed("No.".into())));
    }
}
