//! Signs and encrypts thinking in make-believe, and notices when it comes back altered, as the real APIs do.

use flow_bench_protocol::digest::Digest;
use flow_bench_wire::json::{items, joined_text, text_of};
use serde_json::Value;

pub fn signature(thinking: &str) -> String {
    Digest::of(thinking).to_string()
}

pub fn encrypted(thinking: &str) -> String {
    let content = signature(thinking);
    format!("{content}.{}", signature(&content))
}

/// The signatures and encrypted contents in a request's history. The error says which kind was altered.
pub fn returned_in(body: &Value) -> Result<Vec<String>, &'static str> {
    let blocks = items(&body["messages"]).flat_map(|message| items(&message["content"]));
    let mut seals = Vec::new();
    for part in blocks.chain(items(&body["input"])) {
        let (seal, is_intact, complaint) = match text_of(part, "type") {
            "thinking" => {
                let seal = text_of(part, "signature");
                (
                    seal,
                    seal == signature(text_of(part, "thinking")),
                    "Invalid `signature` in `thinking` block",
                )
            }
            "redacted_thinking" => {
                let seal = text_of(part, "data");
                let is_intact =
                    seal.split_once('.').is_some_and(|(content, check)| check == signature(content));
                (seal, is_intact, "Invalid `data` in `redacted_thinking` block")
            }
            "reasoning" => {
                let seal = text_of(part, "encrypted_content");
                (
                    seal,
                    seal == encrypted(&joined_text(&part["summary"])),
                    "The encrypted content could not be verified",
                )
            }
            _ => continue,
        };
        if !is_intact {
            return Err(complaint);
        }
        seals.push(seal.into());
    }
    Ok(seals)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn thinking_must_come_back_as_it_was_given() {
        let in_a_message = |block: Value| returned_in(&json!({"messages": [{"content": [block]}]}));
        let thinking =
            |text| in_a_message(json!({"type": "thinking", "thinking": text, "signature": signature("a")}));
        let redacted = |data: String| in_a_message(json!({"type": "redacted_thinking", "data": data}));
        let reasoning = |content: String| {
            returned_in(
                &json!({"input": [{"type": "reasoning", "summary": [{"text": "a"}], "encrypted_content": content}]}),
            )
        };
        for intact in [thinking("a"), redacted(encrypted("a")), reasoning(encrypted("a"))] {
            assert_eq!(intact.unwrap().len(), 1);
        }
        for altered in [thinking("a "), redacted(encrypted("a") + "="), reasoning(encrypted("b"))] {
            assert!(altered.is_err());
        }
    }
}
