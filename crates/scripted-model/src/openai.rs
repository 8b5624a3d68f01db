//! A reply in the shapes of OpenAI's Responses API.

use flow_bench_protocol::ledger::Block;
use flow_bench_protocol::usage::Tokens;
use serde_json::{Value, json};

use crate::Reply;

/// Half of the output is said to be reasoning, so that counting it twice would show.
pub fn document(id: usize, model: &str, reply: &Reply, tokens: Tokens) -> Value {
    let items =
        reply.blocks.iter().enumerate().map(|(index, block)| item(&format!("{id:05}_{index}"), block));
    json!({
        "id": format!("resp_{id:05}"),
        "object": "response",
        "created_at": 0,
        "status": "completed",
        "model": model,
        "service_tier": "default",
        "output": items.collect::<Vec<_>>(),
        "usage": {
            "input_tokens": tokens.prompt(),
            "input_tokens_details": { "cached_tokens": tokens.cache_read, "cache_write_tokens": tokens.cache_write },
            "output_tokens": tokens.output,
            "output_tokens_details": { "reasoning_tokens": tokens.output / 2 },
            "total_tokens": tokens.total(),
        },
    })
}

/// The events that stream a [`document`].
pub fn events(response: &Value) -> Vec<Value> {
    let mut start = response.clone();
    (start["status"], start["output"], start["usage"]) = ("in_progress".into(), json!([]), Value::Null);
    let mut events = vec![json!({ "type": "response.created", "response": start })];
    for (index, whole) in response["output"].as_array().into_iter().flatten().enumerate() {
        let (key, empty, kind, delta) = match whole["type"].as_str() {
            Some("function_call") => ("arguments", json!(""), "function_call_arguments", &whole["arguments"]),
            Some("custom_tool_call") => ("input", json!(""), "custom_tool_call_input", &whole["input"]),
            Some("reasoning") => {
                ("summary", json!([]), "reasoning_summary_text", &whole["summary"][0]["text"])
            }
            _ => ("content", json!([]), "output_text", &whole["content"][0]["text"]),
        };
        let mut opening = whole.clone();
        opening[key] = empty;
        events.push(json!({ "type": "response.output_item.added", "output_index": index, "item": opening }));
        events.push(json!({
            "type": format!("response.{kind}.delta"),
            "output_index": index, "item_id": whole["id"], "content_index": 0, "summary_index": 0, "delta": delta,
        }));
        events.push(json!({ "type": "response.output_item.done", "output_index": index, "item": whole }));
    }
    events.push(json!({ "type": "response.completed", "response": response }));
    for (number, event) in events.iter_mut().enumerate() {
        event["sequence_number"] = number.into();
    }
    events
}

pub fn error_event() -> Value {
    let error = json!({ "code": "server_error", "message": "Overloaded" });
    json!({ "type": "response.failed", "sequence_number": 3, "response": { "status": "failed", "error": error } })
}

/// A call's name may be `namespace.name`, and a string as its input makes it free-form.
fn item(id: &str, block: &Block) -> Value {
    match block {
        Block::Text { text } => json!({
            "type": "message", "id": format!("msg_{id}"), "role": "assistant", "status": "completed",
            "content": [{ "type": "output_text", "text": text, "annotations": [] }],
        }),
        Block::Thinking { text } => json!({
            "type": "reasoning", "id": format!("rs_{id}"), "encrypted_content": "scripted",
            "summary": [{ "type": "summary_text", "text": text }],
        }),
        Block::ToolCall(call) => {
            let mut item = match &call.input {
                Value::String(input) => {
                    json!({ "type": "custom_tool_call", "id": format!("ctc_{id}"), "input": input })
                }
                input => {
                    json!({ "type": "function_call", "id": format!("fc_{id}"), "arguments": input.to_string() })
                }
            };
            (item["call_id"], item["status"]) = (json!(call.id), json!("completed"));
            match call.name.split_once('.') {
                Some((namespace, name)) => {
                    (item["namespace"], item["name"]) = (json!(namespace), json!(name))
                }
                None => item["name"] = json!(call.name),
            }
            item
        }
    }
}
