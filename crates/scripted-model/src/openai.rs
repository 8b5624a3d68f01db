//! A reply in the shapes of OpenAI's Responses API.

use flow_bench_protocol::stored::ledger::{Block, CutShort};
use flow_bench_protocol::stored::usage::Tokens;
use serde_json::{Value, json};

use crate::reply::Reply;
use crate::seal;

/// Half of the output is said to be reasoning, so that counting it twice would show.
pub fn document(id: usize, model: &str, reply: &Reply, tokens: Tokens) -> Value {
    let items =
        reply.blocks.iter().enumerate().map(|(index, block)| item(&format!("{id:05}_{index}"), block));
    let (status, incomplete_details, error) = match reply.cut_short {
        None => ("completed", Value::Null, Value::Null),
        Some(CutShort::MaxTokens) => ("incomplete", json!({ "reason": "max_output_tokens" }), Value::Null),
        Some(CutShort::Refusal | CutShort::Rejected) => {
            ("incomplete", json!({ "reason": "content_filter" }), Value::Null)
        }
        Some(CutShort::ContextOverflow) => {
            let message = "Your input exceeds the context window of this model.";
            ("failed", Value::Null, json!({ "code": "context_length_exceeded", "message": message }))
        }
    };
    json!({
        "id": format!("resp_{id:05}"),
        "object": "response",
        "created_at": 0,
        "status": status,
        "incomplete_details": incomplete_details,
        "error": error,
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

pub fn error(code: &str, message: &str) -> Value {
    json!({ "error": { "type": "invalid_request_error", "code": code, "message": message, "param": null } })
}

pub fn error_event(code: &str, message: &str, sequence_number: usize) -> Value {
    let response = json!({ "status": "failed", "error": { "code": code, "message": message } });
    json!({ "type": "response.failed", "sequence_number": sequence_number, "response": response })
}

/// A call's name may be `namespace.name`, and a string as its input makes it free-form.
fn item(id: &str, block: &Block) -> Value {
    match block {
        Block::Text { text } => json!({
            "type": "message", "id": format!("msg_{id}"), "role": "assistant", "status": "completed",
            "content": [{ "type": "output_text", "text": text, "annotations": [] }],
        }),
        Block::Thinking { text } => json!({
            "type": "reasoning", "id": format!("rs_{id}"), "encrypted_content": seal::encrypted(text),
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
            item["call_id"] = json!(call.id);
            item["status"] = json!("completed");
            match call.name.split_once('.') {
                Some((namespace, name)) => {
                    item["namespace"] = json!(namespace);
                    item["name"] = json!(name);
                }
                None => item["name"] = json!(call.name),
            }
            item
        }
    }
}
