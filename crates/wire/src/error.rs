//! What a provider's error is about. Both APIs word one alike, in a stream and outside it.

use flow_bench_protocol::text::clip;
use serde_json::Value;

use crate::json::text_of;

const LONGEST_MESSAGE: usize = 300;

/// Parts of an error's `code` or `type`.
const CODES: [(ErrorKind, &[&str]); 4] = [
    (
        ErrorKind::ContextOverflow,
        &["context_length", "context_window", "exceed_context_size", "request_too_large"],
    ),
    (ErrorKind::Limit, &["rate_limit", "slow_down", "quota", "credit_balance", "usage_limit", "spend_limit"]),
    (ErrorKind::Provider, &["overloaded", "server_error", "api_error", "timeout"]),
    (ErrorKind::Refusal, &["content_filter", "_policy", "invalid_prompt"]),
];
/// Anthropic has no code for an overflow, and proxies and local servers pass on only the words.
const OVERFLOW_WORDS: [&str; 7] = [
    "prompt is too long",
    "input is too long",
    "exceed context limit",
    "exceeds the context window",
    "maximum context length",
    "exceeds the available context size",
    "context size has been exceeded",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ApiError {
    pub kind: ErrorKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The conversation no longer fits the model.
    ContextOverflow,
    /// A rate limit, or an account that is empty.
    Limit,
    /// An outage or an overload.
    Provider,
    /// The provider's policy forbids the request.
    Refusal,
    Other,
}

impl ApiError {
    /// Reads the body of a response whose status is an error.
    pub fn of_body(body: &str) -> Self {
        match serde_json::from_str::<Value>(body) {
            Ok(json) if json["error"].is_object() => Self::of(&json["error"]),
            Ok(json) if json["message"].is_string() => Self::of(&json),
            _ => Self::new("", body),
        }
    }

    pub(crate) fn of(error: &Value) -> Self {
        let code = [text_of(error, "code"), text_of(error, "type")].join(" ");
        Self::new(&code, text_of(error, "message"))
    }

    /// Some `error` events hold the error, and others are the error.
    pub(crate) fn in_event(event: &Value) -> &Value {
        event.get("error").unwrap_or(event)
    }

    fn new(code: &str, message: &str) -> Self {
        let coded = CODES.iter().find(|(_, signs)| signs.iter().any(|sign| code.contains(sign)));
        let mut kind = coded.map_or(ErrorKind::Other, |(kind, _)| *kind);
        let words = message.to_lowercase();
        if kind != ErrorKind::Limit && OVERFLOW_WORDS.iter().any(|sign| words.contains(sign)) {
            kind = ErrorKind::ContextOverflow;
        }
        Self { kind, message: clip(message.trim(), LONGEST_MESSAGE) }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_error_says_whose_it_is() {
        let invalid = |message: &str| json!({"type": "invalid_request_error", "message": message});
        for (error, expected) in [
            (invalid("prompt is too long: 200251 tokens > 200000 maximum"), ErrorKind::ContextOverflow),
            (
                invalid("input length and `max_tokens` exceed context limit: 9 + 2 > 10"),
                ErrorKind::ContextOverflow,
            ),
            (json!({"code": "context_length_exceeded"}), ErrorKind::ContextOverflow),
            (json!({"code": 400, "type": "exceed_context_size_error"}), ErrorKind::ContextOverflow),
            (
                json!({"type": "server_error", "message": "Context size has been exceeded."}),
                ErrorKind::ContextOverflow,
            ),
            (json!({"type": "overloaded_error"}), ErrorKind::Provider),
            (json!({"code": "insufficient_quota"}), ErrorKind::Limit),
            (json!({"code": "cyber_policy"}), ErrorKind::Refusal),
            (invalid("messages: at least one is required"), ErrorKind::Other),
        ] {
            assert_eq!(ApiError::of_body(&json!({"error": error}).to_string()).kind, expected, "{error}");
        }
        assert_eq!(ApiError::of_body("Prompt is too long").kind, ErrorKind::ContextOverflow);
    }
}
