//! A reply in the shapes of Anthropic's Messages API.

use flow_bench_protocol::ledger::Block;
use flow_bench_protocol::usage::Tokens;
use serde_json::{Value, json};

use crate::Reply;

pub fn document(id: usize, model: &str, reply: &Reply, tokens: Tokens) -> Value {
    json!({
        "id": format!("msg_{id:05}"),
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": reply.blocks.iter().map(block).collect::<Vec<_>>(),
        "stop_reason": if reply.calls_a_tool() { "tool_use" } else { "end_turn" },
        "stop_sequence": null,
        "usage": {
            "input_tokens": tokens.input,
            "output_tokens": tokens.output,
            "cache_read_input_tokens": tokens.cache_read,
            "cache_creation_input_tokens": tokens.cache_write,
            "cache_creation": { "ephemeral_5m_input_tokens": tokens.cache_write, "ephemeral_1h_input_tokens": 0 },
        },
    })
}

/// The events that stream a [`document`].
pub fn events(message: &Value) -> Vec<Value> {
    let mut start = message.clone();
    start["content"] = json!([]);
    start["stop_reason"] = Value::Null;
    start["usage"]["output_tokens"] = 1.into();
    let mut events = vec![json!({ "type": "message_start", "message": start })];
    for (index, whole) in message["content"].as_array().into_iter().flatten().enumerate() {
        let (key, empty, delta) = match whole["type"].as_str() {
            Some("tool_use") => (
                "input",
                json!({}),
                json!({ "type": "input_json_delta", "partial_json": whole["input"].to_string() }),
            ),
            Some("thinking") => {
                ("thinking", json!(""), json!({ "type": "thinking_delta", "thinking": whole["thinking"] }))
            }
            _ => ("text", json!(""), json!({ "type": "text_delta", "text": whole["text"] })),
        };
        let mut opening = whole.clone();
        opening[key] = empty;
        events.push(json!({ "type": "content_block_start", "index": index, "content_block": opening }));
        events.push(json!({ "type": "content_block_delta", "index": index, "delta": delta }));
        events.push(json!({ "type": "content_block_stop", "index": index }));
    }
    events.push(json!({
        "type": "message_delta",
        "delta": { "stop_reason": message["stop_reason"], "stop_sequence": null },
        "usage": { "output_tokens": message["usage"]["output_tokens"] },
    }));
    events.push(json!({ "type": "message_stop" }));
    events
}

pub fn error_event() -> Value {
    json!({ "type": "error", "error": { "type": "overloaded_error", "message": "Overloaded" } })
}

fn block(block: &Block) -> Value {
    match block {
        Block::Text { text } => json!({ "type": "text", "text": text }),
        Block::Thinking { text } => {
            json!({ "type": "thinking", "thinking": text, "signature": "c2NyaXB0ZWQ=" })
        }
        Block::ToolCall(call) => {
            json!({ "type": "tool_use", "id": call.id, "name": call.name, "input": call.input })
        }
    }
}
