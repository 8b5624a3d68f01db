//! A response of the Chat Completions API.

use flow_bench_protocol::stored::ledger::Block;
use flow_bench_protocol::stored::prices::Billed;
use flow_bench_protocol::stored::usage::Tokens;
use serde_json::Value;

use super::chunks::DONE;
use super::request::tool_call;
use crate::error::ApiError;
use crate::json::{items, joined_text, text_of};
use crate::response::{Assembler, ModelResponse, StopReason};

/// Where a call has the text that comes in pieces.
const CALL_TEXTS: [&str; 2] = ["/function/arguments", "/custom/input"];

#[derive(Default)]
pub struct Completion {
    model: Option<String>,
    reasoning: String,
    text: String,
    has_refused: bool,
    calls: Vec<Value>,
    finish_reason: Option<String>,
    error: Option<ApiError>,
    tokens: Option<Tokens>,
    special_tier: bool,
    ended: bool,
}

impl Completion {
    /// `key` is where a choice has what the model said: `delta` in a chunk, and `message` in a document.
    fn read(&mut self, chunk: &Value, key: &str) {
        if let Some(model) = chunk["model"].as_str().filter(|model| !model.is_empty()) {
            self.model = Some(model.into());
        }
        // Groq calls its standard tier `on_demand`.
        self.special_tier |=
            !matches!(text_of(chunk, "service_tier"), "" | "default" | "auto" | "standard" | "on_demand");
        // vLLM can state the usage so far in every chunk.
        if chunk["usage"].is_object() {
            self.tokens = tokens(&chunk["usage"]);
        }
        let choice = &chunk["choices"][0];
        if let Some(error) = [&chunk["error"], &choice["error"]].into_iter().find(|error| !error.is_null()) {
            self.error.get_or_insert_with(|| ApiError::of(error));
        }
        if let Some(reason) = choice["finish_reason"].as_str().filter(|reason| !reason.is_empty()) {
            self.finish_reason = Some(reason.into());
        }
        let said = &choice[key];
        // Some servers send the same text under both names.
        let reasoning = ["reasoning_content", "reasoning"].map(|name| text_of(said, name));
        self.reasoning += reasoning.into_iter().find(|text| !text.is_empty()).unwrap_or_default();
        self.text += &joined_text(&said["content"]);
        self.has_refused |= !text_of(said, "refusal").is_empty();
        items(&said["tool_calls"]).for_each(|piece| self.add_to_a_call(piece));
    }

    /// A call's later pieces have its `index` and no other id. Gemini gives every call the same index.
    fn add_to_a_call(&mut self, piece: &Value) {
        let begun = self.calls.iter_mut().rfind(|call| call["index"] == piece["index"]);
        let Some(call) = begun.filter(|call| text_of(piece, "id").is_empty() || call["id"] == piece["id"])
        else {
            return self.calls.push(piece.clone());
        };
        for pointer in CALL_TEXTS {
            let Some(Value::String(more)) = piece.pointer(pointer) else { continue };
            let (holder, key) = pointer.rsplit_once('/').unwrap_or_default();
            if let Some(Value::Object(holder)) = call.pointer_mut(holder) {
                match holder.entry(key).or_insert(Value::Null) {
                    Value::String(text) => text.push_str(more),
                    nothing_yet => *nothing_yet = more.as_str().into(),
                }
            }
        }
    }

    fn stop_reason(&self) -> Option<StopReason> {
        if let Some(error) = &self.error {
            return Some(StopReason::Error(error.clone()));
        }
        // The usage comes after the reason, so a stream that has neither it nor its end was cut in between.
        if !self.ended && self.tokens.is_none() {
            return None;
        }
        Some(match self.finish_reason.as_deref()? {
            "length" => StopReason::MaxTokens,
            "content_filter" => StopReason::Refusal,
            // The second is DeepSeek's.
            reason @ ("error" | "insufficient_system_resource") => {
                StopReason::Error(ApiError::of(&reason.into()))
            }
            _ if self.has_refused => StopReason::Refusal,
            "stop" | "tool_calls" if !self.calls.is_empty() => StopReason::ToolUse,
            "stop" => StopReason::Ended,
            other => StopReason::Other(other.into()),
        })
    }
}

impl Assembler for Completion {
    fn event(&mut self, event: &Value) {
        self.ended |= event == DONE;
        self.read(event, "delta");
    }

    fn document(&mut self, document: &Value) {
        self.ended = true;
        self.read(document, "message");
    }

    fn has_ended(&self) -> bool {
        self.ended
    }

    fn finish(self: Box<Self>) -> ModelResponse {
        let stop = self.stop_reason();
        let mut blocks = Vec::new();
        if !self.reasoning.is_empty() {
            blocks.push(Block::Thinking { text: self.reasoning });
        }
        if !self.text.is_empty() {
            blocks.push(Block::Text { text: self.text });
        }
        blocks.extend(self.calls.iter().map(|call| Block::ToolCall(tool_call(call))));
        let special_tier = self.special_tier;
        ModelResponse {
            model: self.model,
            billed: self.tokens.map(|tokens| Billed { tokens, special_tier, ..Billed::default() }),
            complete: self.tokens.is_some() && self.finish_reason.is_some(),
            blocks,
            stop,
            ..ModelResponse::default()
        }
    }
}

/// Cached tokens are part of `prompt_tokens`. Counts that contradict that are unknown.
fn tokens(usage: &Value) -> Option<Tokens> {
    let first =
        |pointers: [&str; 2]| pointers.into_iter().find_map(|it| usage.pointer(it)?.as_u64()).unwrap_or(0);
    // The second names are DeepSeek's and LiteLLM's.
    let cache_read = first(["/prompt_tokens_details/cached_tokens", "/prompt_cache_hit_tokens"]);
    let cache_write = first(["/prompt_tokens_details/cache_write_tokens", "/cache_creation_input_tokens"]);
    let prompt = usage["prompt_tokens"].as_u64()?;
    // OpenAI counts reasoning in `completion_tokens`. xAI and Gemini count it only in the total.
    let beyond_the_prompt = usage["total_tokens"].as_u64().unwrap_or(0).saturating_sub(prompt);
    let output = usage["completion_tokens"].as_u64()?.max(beyond_the_prompt);
    Some(Tokens {
        input: prompt.checked_sub(cache_read)?.checked_sub(cache_write)?,
        output,
        cache_read,
        cache_write,
    })
}
