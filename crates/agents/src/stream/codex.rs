//! Codex's `exec --json`.

use serde_json::{Value, json};

use super::{Ending, Inventory, TurnOutput};
use crate::wire::{Provider, text_of};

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
            let request =
                Provider::OpenAi.read_request(|_| None, json!({ "input": event }).to_string().as_bytes());
            turn.inventory = request.ok().map(|request| Inventory::offered_in(&request));
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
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
