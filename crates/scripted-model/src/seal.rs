//! Signs and encrypts thinking in make-believe, and notices when it comes back altered, as the real APIs do.
//!
//! Anthropic also binds a block to the system prompt, the tools and all messages before it.

use flow_bench_base::digest::Digest;
use flow_bench_wire::json::{items, joined_text, text_of};
use serde_json::{Value, json};

const BOUND_ELSEWHERE: &str =
    "Invalid `signature` in `thinking` block. The block is bound to a different conversation.";

pub fn signature(thinking: &str) -> String {
    Digest::of(thinking).to_string()
}

pub fn encrypted(thinking: &str) -> String {
    let content = signature(thinking);
    format!("{content}.{}", signature(&content))
}

/// Adds a digest of the request to each seal in a response of Anthropic's.
pub fn bind(response: &mut Value, request: &Value) {
    let Some(blocks) = response.get_mut("content").and_then(Value::as_array_mut) else { return };
    for block in blocks {
        if let Some(field) = seal_field(block) {
            let history = histories(request).pop().unwrap_or_default();
            block[field] = format!("{}~{history}", text_of(block, field)).into();
        }
    }
}

/// The signatures and encrypted contents in a request's history. The error says what was altered.
pub fn returned_in(body: &Value) -> Result<Vec<String>, String> {
    let mut seals = Vec::new();
    let mut before_each = None;
    for (index, message) in items(&body["messages"]).enumerate() {
        for (place, block) in items(&message["content"]).enumerate() {
            let Some(field) = seal_field(block) else { continue };
            let (seal, history) = text_of(block, field).split_once('~').unwrap_or_default();
            let is_intact = match field {
                "signature" => seal == signature(text_of(block, "thinking")),
                _ => seal.split_once('.').is_some_and(|(content, check)| check == signature(content)),
            };
            let at = format!("messages.{index}.content.{place}");
            if !is_intact {
                return Err(format!("{at}: Invalid `{field}` in `{}` block", text_of(block, "type")));
            }
            if before_each.get_or_insert_with(|| histories(body))[index] != history {
                return Err(format!("{at}: {BOUND_ELSEWHERE}"));
            }
            seals.push(seal.into());
        }
    }
    for item in items(&body["input"]).filter(|item| item["type"] == "reasoning") {
        let seal = text_of(item, "encrypted_content");
        if seal != encrypted(&joined_text(&item["summary"])) {
            return Err("The encrypted content could not be verified".into());
        }
        seals.push(seal.into());
    }
    Ok(seals)
}

fn seal_field(block: &Value) -> Option<&'static str> {
    match text_of(block, "type") {
        "thinking" => Some("signature"),
        "redacted_thinking" => Some("data"),
        _ => None,
    }
}

/// A digest of what comes before each message, and last one of the whole request. A deferred tool is no part
/// of it, and neither is the line that Claude Code sends for billing.
fn histories(body: &Value) -> Vec<String> {
    let mut system = blocks(&body["system"]);
    system.retain(|block| !text_of(block, "text").starts_with("x-anthropic-billing-header:"));
    let mut tools = blocks(&body["tools"]);
    tools.retain(|tool| tool["defer_loading"] != true);
    let mut history = signature(&json!([system, tools]).to_string());
    let mut histories = vec![history.clone()];
    for message in items(&body["messages"]) {
        history = signature(&json!([history, message["role"], blocks(&message["content"])]).to_string());
        histories.push(history.clone());
    }
    histories
}

/// Content as the model reads it. Cache breakpoints may move, old thinking may be dropped, and a string
/// stands for one block of text.
fn blocks(content: &Value) -> Vec<Value> {
    if let Some(text) = content.as_str() {
        return blocks(&json!([{ "type": "text", "text": text }]));
    }
    let read = |block: &Value| {
        let mut block = block.clone();
        if let Some(fields) = block.as_object_mut() {
            fields.remove("cache_control");
            if let Some(Value::String(text)) = fields.get_mut("text") {
                *text = text.trim().into();
            }
        }
        block.sort_all_objects();
        block
    };
    items(content).filter(|block| seal_field(block).is_none()).map(read).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A request, then the answer that was signed for it, and a new question.
    fn carried_on() -> Value {
        let mut body = json!({
            "system": [{"type": "text", "text": "Be brief."}],
            "tools": [{"name": "Bash"}],
            "messages": [{"role": "user", "content": [{"type": "text", "text": "3 ms", "cache_control": {}}]}],
        });
        let mut answer = json!({"role": "assistant", "content": [
            {"type": "thinking", "thinking": "a", "signature": signature("a")},
            {"type": "redacted_thinking", "data": encrypted("a")},
        ]});
        bind(&mut answer, &body);
        body["messages"]
            .as_array_mut()
            .unwrap()
            .extend([answer, json!({"role": "user", "content": "More."})]);
        body
    }

    fn changed(pointer: &str, value: Value) -> Result<Vec<String>, String> {
        let mut body = carried_on();
        *body.pointer_mut(pointer).unwrap() = value;
        returned_in(&body)
    }

    #[test]
    fn thinking_must_come_back_as_it_was_given() {
        assert!(changed("/messages/1/content/0/thinking", json!("a ")).unwrap_err().contains("`signature`"));
        assert!(changed("/messages/1/content/1/data", json!("a.b~c")).unwrap_err().contains("`data`"));
        let reasoning = |content: String| {
            let item = json!({"type": "reasoning", "summary": [{"text": "a"}], "encrypted_content": content});
            returned_in(&json!({"input": [item]}))
        };
        assert_eq!((reasoning(encrypted("a")).unwrap().len(), reasoning(encrypted("b")).is_err()), (1, true));
    }

    #[test]
    fn thinking_is_bound_to_all_that_came_before_it_and_to_nothing_after() {
        for (pointer, value) in [
            ("/messages/0/content", json!("3 ms")),
            ("/messages/2/content", json!("Something else.")),
            ("/tools", json!([{"name": "Bash"}, {"name": "Late", "defer_loading": true}])),
        ] {
            assert_eq!(changed(pointer, value).unwrap().len(), 2, "{pointer}");
        }
        for (pointer, value) in [
            ("/messages/0/content", json!("4 ms")),
            ("/system/0/text", json!("Be long.")),
            ("/tools", json!([])),
        ] {
            assert!(changed(pointer, value).unwrap_err().contains("different conversation"), "{pointer}");
        }
    }
}
