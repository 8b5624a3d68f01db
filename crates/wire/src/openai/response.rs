//! A response of the Responses API.

use flow_bench_protocol::stored::ledger::Block;
use flow_bench_protocol::stored::prices::Billed;
use flow_bench_protocol::stored::usage::Tokens;
use serde_json::Value;

use super::request::tool_call;
use crate::error::ApiError;
use crate::json::{items, joined_text, text_of};
use crate::response::{Assembler, ModelResponse, StopReason};

#[derive(Default)]
pub struct Response {
    response: ModelResponse,
    web_searches: u64,
    has_refused: bool,
    ended: bool,
}

impl Response {
    fn add(&mut self, item: &Value) {
        let blocks = &mut self.response.blocks;
        match text_of(item, "type") {
            "message" => {
                self.has_refused |= items(&item["content"]).any(|part| part["type"] == "refusal");
                blocks.push(Block::Text { text: joined_text(&item["content"]) });
            }
            "reasoning" => blocks.push(Block::Thinking { text: joined_text(&item["summary"]) }),
            "function_call" | "custom_tool_call" => blocks.push(Block::ToolCall(tool_call(item))),
            // Opening a page that a search found is free.
            "web_search_call" if matches!(text_of(&item["action"], "type"), "search" | "") => {
                self.web_searches += 1;
            }
            _ => {}
        }
    }

    /// `status` is `completed`, `incomplete` or `failed`.
    fn end(&mut self, response: &Value, status: &str) {
        self.ended = true;
        // A stream's last event repeats the items that it has sent, or leaves them out.
        if self.response.blocks.is_empty() && self.web_searches == 0 {
            for item in items(&response["output"]) {
                self.add(item);
            }
        }
        if let Some(model) = response["model"].as_str() {
            self.response.model = Some(model.into());
        }
        self.response.billed = tokens(&response["usage"]).map(|tokens| Billed {
            tokens,
            web_searches: self.web_searches,
            special_tier: !matches!(text_of(response, "service_tier"), "" | "default" | "auto"),
            ..Billed::default()
        });
        self.response.complete = self.response.billed.is_some();
        // The first error says the most.
        if self.response.stop.is_none() {
            self.response.stop = Some(self.stop_reason(response, status));
        }
    }

    fn stop_reason(&self, response: &Value, status: &str) -> StopReason {
        if status == "failed" || response["error"].is_object() {
            return StopReason::Error(ApiError::of(&response["error"]));
        }
        let calls_a_tool = self.response.blocks.iter().any(|block| matches!(block, Block::ToolCall(_)));
        match text_of(&response["incomplete_details"], "reason") {
            "max_output_tokens" | "max_tokens" => StopReason::MaxTokens,
            "content_filter" => StopReason::Refusal,
            "" if status == "incomplete" => StopReason::Other(status.into()),
            "" if self.has_refused => StopReason::Refusal,
            "" if calls_a_tool => StopReason::ToolUse,
            "" => StopReason::Ended,
            other => StopReason::Other(other.into()),
        }
    }
}

impl Assembler for Response {
    fn event(&mut self, event: &Value) {
        match text_of(event, "type") {
            "response.created" => self.response.model = event["response"]["model"].as_str().map(Into::into),
            "response.output_item.done" => self.add(&event["item"]),
            "response.completed" => self.end(&event["response"], "completed"),
            "response.incomplete" => self.end(&event["response"], "incomplete"),
            "response.failed" => self.end(&event["response"], "failed"),
            // `response.failed` may still follow, with the usage.
            "error" => self.response.stop = Some(StopReason::Error(ApiError::of(ApiError::in_event(event)))),
            _ => {}
        }
    }

    fn document(&mut self, response: &Value) {
        self.end(response, text_of(response, "status"));
    }

    fn has_ended(&self) -> bool {
        self.ended
    }

    fn finish(self: Box<Self>) -> ModelResponse {
        self.response
    }
}

/// Cached tokens are part of `input_tokens`, and reasoning is part of `output_tokens`. Counts that
/// contradict that are unknown.
fn tokens(usage: &Value) -> Option<Tokens> {
    let cached = |key: &str| usage["input_tokens_details"][key].as_u64().unwrap_or(0);
    let (cache_read, cache_write) = (cached("cached_tokens"), cached("cache_write_tokens"));
    let input = usage["input_tokens"].as_u64()?.checked_sub(cache_read)?.checked_sub(cache_write)?;
    Some(Tokens { input, output: usage["output_tokens"].as_u64()?, cache_read, cache_write })
}
