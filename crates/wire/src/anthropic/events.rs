//! A whole message as the events that would stream it.

use serde_json::{Value, json};

use crate::json::items;

pub fn events(message: &Value) -> Vec<Value> {
    let Some(fields) = message.as_object() else { return Vec::new() };
    let mut start = fields.clone();
    start.insert("content".into(), json!([]));
    start.insert("stop_reason".into(), Value::Null);
    if let Some(output) = start.get_mut("usage").and_then(|usage| usage.get_mut("output_tokens")) {
        *output = 1.into();
    }
    let mut events = vec![json!({ "type": "message_start", "message": start })];
    for (index, whole) in items(&message["content"]).enumerate() {
        let (opening, deltas) = split(whole);
        events.push(json!({ "type": "content_block_start", "index": index, "content_block": opening }));
        for delta in deltas {
            events.push(json!({ "type": "content_block_delta", "index": index, "delta": delta }));
        }
        events.push(json!({ "type": "content_block_stop", "index": index }));
    }
    events.push(json!({
        "type": "message_delta",
        "delta": { "stop_reason": message["stop_reason"], "stop_sequence": message["stop_sequence"] },
        "usage": { "output_tokens": message["usage"]["output_tokens"] },
    }));
    events.push(json!({ "type": "message_stop" }));
    events
}

/// A block of any other kind, such as redacted thinking, is whole from its start.
fn split(whole: &Value) -> (Value, Vec<Value>) {
    let mut opening = whole.clone();
    let deltas = match whole["type"].as_str() {
        Some("text") => {
            opening["text"] = json!("");
            vec![json!({ "type": "text_delta", "text": whole["text"] })]
        }
        Some("thinking") => {
            opening["thinking"] = json!("");
            opening["signature"] = json!("");
            vec![
                json!({ "type": "thinking_delta", "thinking": whole["thinking"] }),
                json!({ "type": "signature_delta", "signature": whole["signature"] }),
            ]
        }
        Some("tool_use" | "server_tool_use") => {
            opening["input"] = json!({});
            vec![json!({ "type": "input_json_delta", "partial_json": whole["input"].to_string() })]
        }
        _ => Vec::new(),
    };
    (opening, deltas)
}
