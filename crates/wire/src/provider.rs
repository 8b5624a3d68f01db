//! The APIs, and what differs between them.

use flow_bench_protocol::stored::config::Api;
use serde_json::{Value, json};

use crate::body::ResponseBody;
use crate::json::items;
use crate::request::Request;
use crate::response::{Assembler, ModelResponse};
use crate::{anthropic, chat, openai};

/// Reads and writes the API that a config names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Provider {
    Anthropic,
    OpenAi,
    Chat,
}

impl From<Api> for Provider {
    fn from(api: Api) -> Self {
        match api {
            Api::Anthropic => Self::Anthropic,
            Api::OpenAi => Self::OpenAi,
            Api::OpenAiChat => Self::Chat,
        }
    }
}

/// What a path of a provider's API is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Endpoint {
    Generate,
    /// Costs nothing, such as counting tokens.
    Free,
}

impl Provider {
    pub const ALL: [Self; 3] = [Self::Anthropic, Self::OpenAi, Self::Chat];

    /// Where a model is asked for a response.
    pub fn path(self) -> &'static str {
        match self {
            Self::Anthropic => "/v1/messages",
            Self::OpenAi => "/v1/responses",
            Self::Chat => "/v1/chat/completions",
        }
    }

    /// `None` for a path that the gateway does not forward.
    pub fn endpoint(self, path: &str) -> Option<Endpoint> {
        match (self, path) {
            _ if path == self.path() => Some(Endpoint::Generate),
            (Self::Anthropic, "/v1/messages/count_tokens") => Some(Endpoint::Free),
            _ => None,
        }
    }

    pub fn read_request(self, body: &Value) -> Request {
        match self {
            Self::Anthropic => anthropic::read_request(body),
            Self::OpenAi => openai::read_request(body),
            Self::Chat => chat::read_request(body),
        }
    }

    /// A short request with none of the history, tools or options of `original`.
    pub fn fresh_request(self, original: &Value, model: &str) -> Value {
        let messages = json!([{ "role": "user", "content": "Reply with the word OK." }]);
        let mut fresh = match self {
            Self::Anthropic => json!({ "model": model, "max_tokens": 16, "messages": messages }),
            Self::OpenAi => {
                json!({ "model": model, "max_output_tokens": 16, "store": false, "input": messages })
            }
            // OpenAI's newer models refuse the older name, and not every other server knows the newer one.
            Self::Chat if original["max_tokens"].is_null() => {
                json!({ "model": model, "max_completion_tokens": 16, "messages": messages })
            }
            Self::Chat => json!({ "model": model, "max_tokens": 16, "messages": messages }),
        };
        fresh["stream"] = (original["stream"] == true).into();
        if let Some(options) = original.get("stream_options") {
            fresh["stream_options"] = options.clone();
        }
        // A subscription serves only requests whose first system blocks name its CLI.
        let identity = items(&original["system"]).take(2);
        let identity: Vec<Value> =
            identity.map(|block| json!({ "type": "text", "text": block["text"] })).collect();
        if !identity.is_empty() {
            fresh["system"] = identity.into();
        }
        fresh
    }

    /// An error in the shape that the provider's clients expect.
    pub fn error_body(self, kind: &str, message: &str) -> Value {
        match self {
            Self::Anthropic => json!({ "type": "error", "error": { "type": kind, "message": message } }),
            Self::OpenAi | Self::Chat => {
                json!({ "error": { "type": kind, "message": message, "param": null, "code": null } })
            }
        }
    }

    /// The event that ends a stream in this error.
    pub fn error_event(self, error: &Value) -> Value {
        match self {
            Self::Anthropic => json!({ "type": "error", "error": error }),
            Self::OpenAi => {
                json!({ "type": "response.failed", "response": { "status": "failed", "error": error } })
            }
            Self::Chat => json!({ "error": error }),
        }
    }

    /// The events that would stream a whole response.
    pub fn events(self, document: &Value) -> Vec<Value> {
        match self {
            Self::Anthropic => anthropic::events(document),
            Self::OpenAi => openai::events(document),
            Self::Chat => chat::events(document),
        }
    }

    /// Reads a successful response that was kept.
    pub fn read_response(self, body: &ResponseBody) -> ModelResponse {
        let mut assembler = self.assembler();
        match body {
            ResponseBody::Events(events) => events.iter().for_each(|event| assembler.event(event)),
            ResponseBody::Document(document) => assembler.document(document),
        }
        assembler.finish()
    }

    pub(crate) fn assembler(self) -> Box<dyn Assembler> {
        match self {
            Self::Anthropic => Box::<anthropic::Message>::default(),
            Self::OpenAi => Box::<openai::Response>::default(),
            Self::Chat => Box::<chat::Completion>::default(),
        }
    }
}
