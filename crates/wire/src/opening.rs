//! A stream with status 200 can still open with a rate limit, an outage or an empty account.

use serde_json::{Value, json};

use crate::error::{ApiError, ErrorKind};
use crate::json::text_of;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Opening {
    /// Nothing has come but an acknowledgement.
    Undecided,
    /// Any other error is for the CLI to handle, such as a context that is too long.
    Begun,
    /// With the status and the body that it has outside a stream.
    Refused { status: u16, body: String },
}

impl Opening {
    pub(crate) fn after(event: &Value) -> Self {
        let error = match text_of(event, "type") {
            "response.created" | "response.in_progress" | "response.queued" => return Self::Undecided,
            "response.failed" if event["response"]["usage"].is_null() => &event["response"]["error"],
            "error" => ApiError::in_event(event),
            // Chat Completions names no event.
            "" if !event["error"].is_null() => &event["error"],
            _ => return Self::Begun,
        };
        let status = match ApiError::of(error).kind {
            ErrorKind::Account | ErrorKind::Limit => 429,
            ErrorKind::Provider => 503,
            ErrorKind::ContextOverflow | ErrorKind::Refusal | ErrorKind::Invalid | ErrorKind::Other => {
                return Self::Begun;
            }
        };
        Self::Refused { status, body: json!({ "type": "error", "error": error }).to_string() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_error_that_waiting_or_the_account_explains_is_a_refusal() {
        let failed =
            |code: &str| json!({ "type": "response.failed", "response": { "error": { "code": code } } });
        for (event, expected) in [
            (failed("rate_limit_exceeded"), Some(429)),
            (failed("insufficient_quota"), Some(429)),
            (json!({ "type": "error", "code": "server_is_overloaded" }), Some(503)),
            (json!({ "type": "error", "error": { "type": "overloaded_error" } }), Some(503)),
            (failed("context_length_exceeded"), None),
            (json!({ "type": "message_start" }), None),
        ] {
            match Opening::after(&event) {
                Opening::Refused { status, .. } => assert_eq!(Some(status), expected, "{event}"),
                other => assert_eq!((other, expected), (Opening::Begun, None), "{event}"),
            }
        }
    }
}
