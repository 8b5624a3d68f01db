//! A response of the Messages API.

use flow_bench_protocol::stored::ledger::{Block, ToolCall};
use serde_json::Value;

use super::request::tool_call;
use super::usage::StatedUsage;
use crate::error::ApiError;
use crate::json::{items, text_of};
use crate::response::{Assembler, ModelResponse, StopReason};

/// The categories of refusal that cost nothing before any output. No field says so.
const FREE_REFUSALS: [&str; 4] = ["", "cyber", "cryptanalysis", "general_harms"];

#[derive(Default)]
pub struct Message {
    response: ModelResponse,
    usage: StatedUsage,
    /// The block being streamed, and its text or JSON so far.
    open: Option<(Value, String)>,
    is_free_refusal: bool,
    ended: bool,
}

impl Message {
    fn begin(&mut self, message: &Value) {
        self.response.model = message["model"].as_str().map(Into::into);
        self.usage.update(&message["usage"]);
    }

    fn stopped(&mut self, ending: &Value) {
        let Some(reason) = ending["stop_reason"].as_str() else { return };
        self.response.stop = Some(match reason {
            "end_turn" | "stop_sequence" => StopReason::Ended,
            "tool_use" => StopReason::ToolUse,
            "max_tokens" => StopReason::MaxTokens,
            "refusal" => StopReason::Refusal,
            "model_context_window_exceeded" => StopReason::ContextWindowExceeded,
            other => StopReason::Other(other.into()),
        });
        self.is_free_refusal = reason == "refusal"
            && FREE_REFUSALS.contains(&text_of(&ending["stop_details"], "category"))
            && self.response.blocks.is_empty()
            && self.open.is_none();
    }

    fn failed(&mut self, event: &Value) {
        self.response.stop = Some(StopReason::Error(ApiError::of(ApiError::in_event(event))));
        self.ended = true;
    }

    fn close_block(&mut self, block: &Value, streamed: &str) {
        let block = match text_of(block, "type") {
            "text" => Block::Text { text: [text_of(block, "text"), streamed].concat() },
            "thinking" => Block::Thinking { text: [text_of(block, "thinking"), streamed].concat() },
            "tool_use" => {
                let call = tool_call(block);
                let input = serde_json::from_str(streamed).unwrap_or(call.input);
                Block::ToolCall(ToolCall { input, ..call })
            }
            _ => return,
        };
        self.response.blocks.push(block);
    }
}

impl Assembler for Message {
    fn event(&mut self, event: &Value) {
        match text_of(event, "type") {
            "message_start" => self.begin(&event["message"]),
            "content_block_start" => self.open = Some((event["content_block"].clone(), String::new())),
            "content_block_delta" => {
                if let Some((_, streamed)) = &mut self.open {
                    streamed.extend(
                        ["text", "thinking", "partial_json"].map(|key| text_of(&event["delta"], key)),
                    );
                }
            }
            "content_block_stop" => {
                if let Some((block, streamed)) = self.open.take() {
                    self.close_block(&block, &streamed);
                }
            }
            "message_delta" => {
                self.usage.update(&event["usage"]);
                self.stopped(&event["delta"]);
                self.response.complete = event["usage"]["output_tokens"].is_u64();
            }
            "message_stop" => self.ended = true,
            "error" => self.failed(event),
            _ => {}
        }
    }

    fn document(&mut self, message: &Value) {
        if message["type"] == "error" {
            return self.failed(message);
        }
        self.begin(message);
        for block in items(&message["content"]) {
            self.close_block(block, "");
        }
        self.stopped(message);
        self.response.complete = message["usage"]["output_tokens"].is_u64();
    }

    fn has_ended(&self) -> bool {
        self.ended
    }

    fn finish(self: Box<Self>) -> ModelResponse {
        let (mut billed, mut iterations) = self.usage.total();
        if self.is_free_refusal {
            match iterations.last_mut() {
                Some(last) => last.billed.waived = true,
                None => billed.iter_mut().for_each(|billed| billed.waived = true),
            }
        }
        ModelResponse { billed, iterations, ..self.response }
    }
}
