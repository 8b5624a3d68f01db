//! Reads a response chunk by chunk.

use flow_bench_base::limits::MESSAGE_BYTES;
use serde_json::Value;

use crate::body::{ResponseBody, push_event};
use crate::chat::DONE;
use crate::json::text_of;
use crate::opening::Opening;
use crate::provider::Provider;
use crate::response::{Assembler, ModelResponse, StopReason};
use crate::sse::EventSplitter;

/// Reads a copy of a successful response as it passes.
pub struct ResponseReader {
    assembler: Box<dyn Assembler>,
    body: Body,
    events: Vec<Value>,
    bytes: usize,
    opening: Opening,
    announcement_end: Option<usize>,
}

enum Body {
    Events(EventSplitter),
    Document(Vec<u8>),
}

impl ResponseReader {
    pub fn new(provider: Provider, is_event_stream: bool) -> Self {
        let body =
            if is_event_stream { Body::Events(EventSplitter::default()) } else { Body::Document(Vec::new()) };
        let opening = if is_event_stream { Opening::Undecided } else { Opening::Begun };
        Self {
            assembler: provider.assembler(),
            body,
            events: Vec::new(),
            bytes: 0,
            opening,
            announcement_end: None,
        }
    }

    /// False once the response is over the size limit, when the rest is no longer read.
    pub fn feed(&mut self, mut chunk: &[u8]) -> bool {
        // Line by line until the first event, so that its end is known.
        while self.events.is_empty()
            && matches!(self.body, Body::Events(_))
            && let Some(newline) = chunk.iter().position(|byte| *byte == b'\n')
        {
            let (line, rest) = chunk.split_at(newline + 1);
            chunk = rest;
            self.read(line);
            let first = self.events.first().map(|event| text_of(event, "type"));
            if matches!(first, Some("message_start" | "response.created")) {
                self.announcement_end = Some(self.bytes);
            }
        }
        self.read(chunk)
    }

    /// How many bytes of a stream only announce the response, and hold nothing that the model said.
    pub fn announcement_end(&self) -> Option<usize> {
        self.announcement_end
    }

    fn read(&mut self, chunk: &[u8]) -> bool {
        self.bytes += chunk.len();
        if self.bytes > MESSAGE_BYTES {
            return false;
        }
        match &mut self.body {
            Body::Document(document) => document.extend_from_slice(chunk),
            Body::Events(splitter) => splitter.feed(chunk, |data| {
                let is_done = data.trim_ascii() == DONE.as_bytes();
                let event =
                    if is_done { DONE.into() } else { serde_json::from_slice(data).unwrap_or_default() };
                if self.opening == Opening::Undecided {
                    self.opening = Opening::after(&event);
                }
                self.assembler.event(&event);
                push_event(&mut self.events, event);
            }),
        }
        true
    }

    pub fn opening(&self) -> &Opening {
        &self.opening
    }

    /// Whether the stream's closing event has been read.
    pub fn has_ended(&self) -> bool {
        self.assembler.has_ended()
    }

    pub fn finish(mut self) -> ModelResponse {
        let body = match &self.body {
            Body::Events(_) => {
                // Some proxies leave out the blank line after the last event.
                self.feed(b"\n\n");
                ResponseBody::Events(self.events)
            }
            Body::Document(text) => {
                let document: Value = serde_json::from_slice(text).unwrap_or_default();
                if !document.is_null() {
                    self.assembler.document(&document);
                }
                ResponseBody::Document(document)
            }
        };
        let mut response = ModelResponse { body, ..self.assembler.finish() };
        // No answer is made of no tokens: a proxy that counts nothing writes zeros.
        if !response.blocks.is_empty() && response.billed.is_some_and(|billed| billed.tokens.total() == 0) {
            response.billed = None;
            response.complete = false;
        }
        match response.stop {
            Some(StopReason::Error(_)) => response.broken_off(),
            _ => response,
        }
    }
}
