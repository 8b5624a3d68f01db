//! Codex's `exec --json`.

use flow_bench_wire::json::{items, text_of};
use serde_json::Value;

use super::dialect::offers;
use crate::cli::stream::{Ending, Inventory, TurnOutput};

/// An `error` event or item is no failure: each retry and an unknown model's name bring one.
pub fn read_event(turn: &mut TurnOutput, event: &Value) {
    match text_of(event, "type") {
        "thread.started" => turn.session = event["thread_id"].as_str().map(Into::into),
        "turn.started" => turn.ending = None,
        "item.completed" if event["item"]["type"] == "agent_message" => {
            turn.said(text_of(&event["item"], "text"));
        }
        "turn.completed" => turn.ending = Some(Ending::Finished),
        "turn.failed" => turn.ending = Some(Ending::Failed(text_of(&event["error"], "message").into())),
        // `codex debug prompt-input` prints the input of a request.
        _ if event.is_array() => {
            let context =
                items(event).filter(|item| item["role"] != "user").flat_map(|item| items(&item["content"]));
            let offered = context.flat_map(|part| offers(text_of(part, "text")));
            turn.inventory = Some(Inventory::of_skills(offered.map(|offer| offer.name)));
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_failed_turn_is_a_failure() {
        let mut turn = TurnOutput::default();
        read_event(&mut turn, &json!({"type": "error", "message": "Reconnecting... 1/5"}));
        assert_eq!(turn.ending, None);
        read_event(&mut turn, &json!({"type": "turn.failed", "error": {"message": "Quota exceeded."}}));
        assert_eq!(turn.ending, Some(Ending::Failed("Quota exceeded.".into())));
    }
}
