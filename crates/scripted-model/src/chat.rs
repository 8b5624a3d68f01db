//! A reply in the shapes of Chat Completions.

use flow_bench_protocol::stored::ledger::{Block, CutShort, ToolCall};
use flow_bench_protocol::stored::usage::Tokens;
use serde_json::{Value, json};

use crate::openai;
use crate::reply::Reply;

/// Half of the output is said to be reasoning, so that counting it twice would show.
pub fn document(id: usize, model: &str, reply: &Reply, tokens: Tokens) -> Value {
    let (mut words, mut reasoning, mut calls) = (String::new(), String::new(), Vec::new());
    for block in &reply.blocks {
        match block {
            Block::Text { text } => words += text,
            Block::Thinking { text } => reasoning += text,
            Block::ToolCall(call) => calls.push(tool_call(call)),
        }
    }
    let finish_reason = match reply.cut_short {
        None if calls.is_empty() => "stop",
        None => "tool_calls",
        Some(CutShort::MaxTokens) => "length",
        Some(CutShort::Refusal | CutShort::Rejected) => "content_filter",
        Some(CutShort::ContextOverflow) => {
            return openai::error(
                "context_length_exceeded",
                "This model's maximum context length is exceeded.",
            );
        }
    };
    let mut message =
        json!({ "role": "assistant", "content": Some(words).filter(|words| !words.is_empty()) });
    if !reasoning.is_empty() {
        message["reasoning_content"] = reasoning.into();
    }
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    json!({
        "id": format!("chatcmpl-{id:05}"),
        "object": "chat.completion",
        "created": 0,
        "model": model,
        "choices": [{ "index": 0, "message": message, "finish_reason": finish_reason }],
        "usage": {
            "prompt_tokens": tokens.prompt(),
            "prompt_tokens_details": { "cached_tokens": tokens.cache_read, "cache_write_tokens": tokens.cache_write },
            "completion_tokens": tokens.output,
            "completion_tokens_details": { "reasoning_tokens": tokens.output / 2 },
            "total_tokens": tokens.total(),
        },
    })
}

/// A string as its input makes a call free-form.
fn tool_call(ToolCall { id, name, input }: &ToolCall) -> Value {
    match input {
        Value::String(input) => {
            json!({ "id": id, "type": "custom", "custom": { "name": name, "input": input } })
        }
        input => {
            json!({ "id": id, "type": "function", "function": { "name": name, "arguments": input.to_string() } })
        }
    }
}
