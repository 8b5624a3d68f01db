//! The providers, and what differs between them.

use serde_json::{Value, json};

use crate::request::Request;
use crate::response::Assembler;
use crate::{anthropic, openai};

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

    pub fn read_request(self, body: &Value) -> Request {
        match self {
            Self::Anthropic => anthropic::read_request(body),
            Self::OpenAi => openai::read_request(body),
        }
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

    pub(crate) fn assembler(self) -> Box<dyn Assembler> {
        match self {
            Self::Anthropic => Box::<anthropic::Message>::default(),
            Self::OpenAi => Box::<openai::Response>::default(),
        }
    }
}
