//! A reply in the shapes of Anthropic's Messages API.

use flow_bench_protocol::stored::ledger::{Block, CutShort};
use flow_bench_protocol::stored::usage::Tokens;
use serde_json::{Value, json};

use crate::reply::Reply;
use crate::seal;

pub fn document(id: usize, model: &str, reply: &Reply, tokens: Tokens) -> Value {
    let mut content: Vec<Value> = reply.blocks.iter().map(block).collect();
    if let Some(thinking) = &reply.redacted_thinking {
        content.insert(0, json!({ "type": "redacted_thinking", "data": seal::encrypted(thinking) }));
    }
    let stop_reason = match reply.cut_short {
        Some(CutShort::MaxTokens) => "max_tokens",
        Some(CutShort::Refusal | CutShort::Rejected) => "refusal",
        Some(CutShort::ContextOverflow) => "model_context_window_exceeded",
        None if reply.calls_a_tool() => "tool_use",
        None => "end_turn",
    };
    json!({
        "id": format!("msg_{id:05}"),
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": content,
        "stop_reason": stop_reason,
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

pub fn error(code: &str, message: &str) -> Value {
    json!({ "type": "error", "error": { "type": code, "message": message } })
}

/// Moves a response's writes to the one-hour cache.
pub fn cache_for_an_hour(document: &mut Value) {
    let usage = &mut document["usage"];
    usage["cache_creation"] = json!({ "ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": usage["cache_creation_input_tokens"] });
}

fn block(block: &Block) -> Value {
    match block {
        Block::Text { text } => json!({ "type": "text", "text": text }),
        Block::Thinking { text } => {
            json!({ "type": "thinking", "thinking": text, "signature": seal::signature(text) })
        }
        Block::ToolCall(call) => {
            json!({ "type": "tool_use", "id": call.id, "name": call.name, "input": call.input })
        }
    }
}
