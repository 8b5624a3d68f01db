//! What the owner's model is asked to give, and how that is read.

use flow_bench_protocol::stored::record::{OwnerAction, OwnerDecision};
use serde::Deserialize;
use serde_json::{Value, json};

use super::told::requirement_ids;

#[derive(Debug, Deserialize)]
pub struct OwnerReply {
    #[serde(flatten)]
    pub decision: OwnerDecision,
    /// The requirements that the request itself states.
    #[serde(default)]
    pub stated: Vec<String>,
}

/// The CLI checks recorded replies against this too, and those of earlier releases have no `stated`.
pub fn schema() -> Value {
    let ids = |description: &str| json!({ "type": "array", "items": { "type": "string" }, "description": description });
    json!({
        "type": "object",
        "properties": {
            "action": {
                "type": "string",
                "enum": ["correct", "choose", "approve", "answer", "continue", "done"],
            },
            "reply": { "type": "string" },
            "told": ids("The requirements that this reply reveals."),
            "stated": ids("The requirements that `request` already states. Always give this list."),
        },
        "required": ["action", "reply", "told"],
        "additionalProperties": false,
    })
}

impl OwnerReply {
    /// `None` if it cannot be used.
    pub fn read(structured: Option<Value>, brief: &str) -> Option<Self> {
        let mut structured = structured?;
        // A correction is an answer. The model has a word for it so that an approval never needs to tell.
        let action = structured.get_mut("action")?;
        if action == "correct" {
            *action = json!(OwnerAction::Answer);
        }
        let mut reply: Self = serde_json::from_value(structured).ok()?;
        let decision = &mut reply.decision;
        decision.reply = decision.reply.trim().into();
        if decision.action == OwnerAction::Done {
            decision.reply.clear();
        } else if decision.reply.is_empty() {
            return None;
        }
        let may_reveal = matches!(decision.action, OwnerAction::Answer | OwnerAction::Choose);
        let listed = requirement_ids(brief);
        decision.told.retain(|id| may_reveal && listed.contains(id));
        Some(reply)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(action: &str, reply: &str) -> Option<OwnerDecision> {
        let structured = json!({"action": action, "reply": reply, "told": ["R1", "R9"]});
        OwnerReply::read(Some(structured), "- R1: x").map(|reply| reply.decision)
    }

    #[test]
    fn an_empty_answer_is_unusable_and_nothing_is_sent_when_the_step_is_done() {
        assert_eq!(read("answer", " "), None);
        assert_eq!(read("done", "Thanks.").unwrap().reply, "");
    }

    #[test]
    fn an_approval_tells_nothing_whatever_the_model_lists_and_no_reply_tells_an_invented_requirement() {
        for action in ["answer", "choose", "correct"] {
            assert_eq!(read(action, "Cents.").unwrap().told, ["R1"], "{action}");
        }
        for action in ["approve", "continue", "done"] {
            assert!(read(action, "Fine.").unwrap().told.is_empty(), "{action}");
        }
    }
}
