//! The providers' APIs, read into one shape.

pub(crate) mod anthropic;
pub(crate) mod openai;
mod opening;
mod sse;

use flow_bench_protocol::job::AgentKind;
use flow_bench_protocol::ledger::{Block, Thread, ToolCall, ToolResult};
use flow_bench_protocol::limits::MESSAGE_BYTES;
use flow_bench_protocol::prices::Billed;
use serde_json::{Value, json};

pub use opening::Opening;
use sse::EventSplitter;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Provider {
    Anthropic,
    OpenAi,
}

/// What a path of a provider's API is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Endpoint {
    Generate,
    /// Costs nothing, such as counting tokens.
    Free,
}

#[derive(Clone, Debug, Default)]
pub struct ModelRequest {
    /// The CLI that sent it.
    pub agent: AgentKind,
    pub model: String,
    pub thread: Thread,
    pub streaming: bool,
    pub tools: Vec<String>,
    /// The system prompt and the whole history, in order.
    pub pieces: Vec<Piece>,
    /// Whatever in it would have the provider reach the web.
    pub web_access: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    /// Text from the CLI or a hook: the system prompt, reminders, the list of skills.
    Context(String),
    /// Text in the user's name, which includes a command's or a skill's body.
    User(String),
    Call(ToolCall),
    Result(ToolResult),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ModelResponse {
    pub model: Option<String>,
    /// `None` when the response never stated its usage.
    pub billed: Option<Billed>,
    /// Whether the final usage arrived.
    pub complete: bool,
    pub blocks: Vec<Block>,
}

impl ModelResponse {
    /// One that never came to its usage makes a cost a lower bound. One that left it out makes it unknown.
    pub fn broken_off(self) -> Self {
        Self { billed: Some(self.billed.unwrap_or_default()), ..self }
    }
}

impl Provider {
    pub const ALL: [Self; 2] = [Self::Anthropic, Self::OpenAi];

    /// `None` for a path that the gateway does not forward.
    pub fn endpoint(self, path: &str) -> Option<Endpoint> {
        match (self, path) {
            (Self::Anthropic, "/v1/messages") | (Self::OpenAi, "/v1/responses") => Some(Endpoint::Generate),
            (Self::Anthropic, "/v1/messages/count_tokens") => Some(Endpoint::Free),
            _ => None,
        }
    }

    /// `header` looks up one of the request's headers by its lower-case name.
    pub fn read_request(
        self,
        header: impl Fn(&str) -> Option<String>,
        body: &[u8],
    ) -> Result<ModelRequest, serde_json::Error> {
        let body: Value = serde_json::from_slice(body)?;
        Ok(match self {
            Self::Anthropic => anthropic::read_request(&header, &body),
            Self::OpenAi => openai::read_request(&header, &body),
        })
    }

    /// An error in the shape that the provider's clients expect.
    pub fn error_body(self, kind: &str, message: &str) -> Value {
        match self {
            Self::Anthropic => json!({ "type": "error", "error": { "type": kind, "message": message } }),
            Self::OpenAi => {
                json!({ "error": { "type": kind, "message": message, "param": null, "code": null } })
            }
        }
    }

    fn assembler(self) -> Box<dyn Assembler> {
        match self {
            Self::Anthropic => Box::<anthropic::Message>::default(),
            Self::OpenAi => Box::<openai::Response>::default(),
        }
    }
}

/// Builds a response from a provider's events, or from its one JSON document.
trait Assembler: Send {
    fn event(&mut self, event: &Value);
    fn document(&mut self, document: &Value);
    fn has_ended(&self) -> bool;
    fn finish(self: Box<Self>) -> ModelResponse;
}

/// Reads a copy of a successful response as it passes.
pub struct ResponseReader {
    assembler: Box<dyn Assembler>,
    body: Body,
    bytes: usize,
    opening: Opening,
    has_failed: bool,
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
        Self { assembler: provider.assembler(), body, bytes: 0, opening, has_failed: false }
    }

    /// False once the response is over the size limit, when the rest is no longer read.
    pub fn feed(&mut self, chunk: &[u8]) -> bool {
        self.bytes += chunk.len();
        if self.bytes > MESSAGE_BYTES {
            return false;
        }
        match &mut self.body {
            Body::Document(document) => document.extend_from_slice(chunk),
            Body::Events(splitter) => splitter.feed(chunk, |data| {
                let event = serde_json::from_slice(data).unwrap_or_default();
                if self.opening == Opening::Undecided {
                    self.opening = Opening::after(&event);
                }
                self.has_failed |= matches!(text_of(&event, "type"), "error" | "response.failed");
                self.assembler.event(&event);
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
        match &self.body {
            // Some proxies leave out the blank line after the last event.
            Body::Events(_) => drop(self.feed(b"\n\n")),
            Body::Document(document) => {
                if let Ok(document) = serde_json::from_slice(document) {
                    self.assembler.document(&document);
                }
            }
        }
        let response = self.assembler.finish();
        if self.has_failed { response.broken_off() } else { response }
    }
}

/// A string field, or the empty string.
pub(crate) fn text_of<'a>(value: &'a Value, key: &str) -> &'a str {
    value[key].as_str().unwrap_or_default()
}

/// The items of what should be an array.
pub(crate) fn items(value: &Value) -> impl DoubleEndedIterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// Content that is either a string or a list of blocks, as one text.
pub(crate) fn joined_text(content: &Value) -> String {
    match content.as_str() {
        Some(text) => text.to_owned(),
        None => items(content).filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n"),
    }
}
