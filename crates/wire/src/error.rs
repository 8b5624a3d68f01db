//! What a provider's error is about. The APIs word one alike, in a stream and outside it.

use flow_bench_base::text::clip;
use serde_json::Value;

use crate::json::text_of;

const LONGEST_MESSAGE: usize = 300;

/// Parts of an error's `code` or `type`. The first match wins.
const CODES: [(ErrorKind, &[&str]); 5] = [
    (
        ErrorKind::ContextOverflow,
        &["context_length", "context_window", "exceed_context_size", "request_too_large"],
    ),
    (ErrorKind::Limit, &["rate_limit", "slow_down", "quota", "usage_limit"]),
    (
        ErrorKind::Refusal,
        &[
            "content_filter",
            "content_policy",
            "policy_violation",
            "cyber_policy",
            "bio_policy",
            "invalid_prompt",
        ],
    ),
    (ErrorKind::Provider, &["overloaded", "server_error", "api_error", "timeout"]),
    (ErrorKind::Invalid, &["invalid"]),
];
/// Codes and words, anywhere in an error, that say that the account needs a person's attention.
const ACCOUNT_SIGNS: [&str; 24] = [
    "credit balance",
    "credit_balance",
    "credits are required",
    "credits required",
    "credits_required",
    "extra usage is required",
    "insufficient_quota",
    "api usage limits",
    "usage_limit_exceeded",
    "usage_not_included",
    "spend limit",
    "spend_limit",
    "billing_error",
    "billing_hard_limit",
    "billing_not_active",
    "authentication_error",
    "invalid_api_key",
    "organization has been disabled",
    "organization has disabled",
    "account is not active",
    "account_deactivated",
    "access_terminated",
    "consumer terms",
    "unsupported_country",
];
/// OpenAI's words for a request that is larger than the account's whole allowance for a minute.
const BEYOND_ANY_WAIT: &str = "request too large for";
/// Anthropic's content filter has no code, and Azure's may lose its code at a proxy.
const FILTER_WORDS: [&str; 2] = ["content filtering policy", "content management policy"];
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
    /// The account is empty, disabled or not let in. No wait mends that.
    Account,
    /// A rate limit.
    Limit,
    /// An outage or an overload.
    Provider,
    /// The provider's policy forbids the request.
    Refusal,
    /// The provider finds some other fault with the request.
    Invalid,
    Other,
}

impl ApiError {
    /// Reads the body of a response whose status is an error.
    pub fn of_body(body: &str) -> Self {
        match serde_json::from_str::<Value>(body) {
            Ok(json) if json["error"].is_object() => Self::of(&json["error"]),
            Ok(json) if json["message"].is_string() => Self::of(&json),
            Ok(json) if json["error"].is_string() => Self::new("", text_of(&json, "error"), body),
            _ => Self::new("", body, body),
        }
    }

    pub(crate) fn of(error: &Value) -> Self {
        let code = [text_of(error, "code"), text_of(error, "type")].join(" ");
        let message = error.as_str().unwrap_or(text_of(error, "message"));
        let mut read = Self::new(&code, message, &error.to_string());
        // OpenRouter and vLLM give an error the status that it would have outside a stream as its code.
        if read.kind == ErrorKind::Other {
            read.kind = match error["code"].as_u64() {
                Some(401 | 402) => ErrorKind::Account,
                Some(403) if error["metadata"]["flagged_input"].is_string() => ErrorKind::Refusal,
                Some(429) => ErrorKind::Limit,
                Some(408 | 500..=599) => ErrorKind::Provider,
                Some(400 | 422) => ErrorKind::Invalid,
                _ => ErrorKind::Other,
            };
        }
        read
    }

    /// Some `error` events hold the error, and others are the error.
    pub(crate) fn in_event(event: &Value) -> &Value {
        event.get("error").unwrap_or(event)
    }

    /// `whole` is the error with all its fields.
    fn new(code: &str, message: &str, whole: &str) -> Self {
        let has_any = |text: &str, signs: &[&str]| signs.iter().any(|sign| text.contains(sign));
        let coded = CODES.iter().find(|(_, signs)| has_any(code, signs));
        let coded = coded.map_or(ErrorKind::Other, |(kind, _)| *kind);
        let words = message.to_lowercase();
        let kind = match coded {
            _ if has_any(&whole.to_lowercase(), &ACCOUNT_SIGNS) => ErrorKind::Account,
            ErrorKind::Limit if words.contains(BEYOND_ANY_WAIT) => ErrorKind::Account,
            ErrorKind::Limit => ErrorKind::Limit,
            _ if has_any(&words, &OVERFLOW_WORDS) => ErrorKind::ContextOverflow,
            _ if has_any(&words, &FILTER_WORDS) => ErrorKind::Refusal,
            _ => coded,
        };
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
            (json!({"code": "insufficient_quota"}), ErrorKind::Account),
            (invalid("This organization has been disabled."), ErrorKind::Account),
            (invalid("We've updated our Consumer Terms and Privacy Policy."), ErrorKind::Account),
            (
                json!({"type": "rate_limit_error", "message": "Usage credits are required for this."}),
                ErrorKind::Account,
            ),
            (json!({"code": "access_terminated", "type": "policy_violation"}), ErrorKind::Account),
            (
                json!({"code": "rate_limit_exceeded", "message": "Request too large for m"}),
                ErrorKind::Account,
            ),
            (json!({"code": "rate_limit_exceeded", "message": "See /account/billing"}), ErrorKind::Limit),
            (
                json!({"type": "invalid_request_error", "code": "misalignment_policy_violation"}),
                ErrorKind::Refusal,
            ),
            (invalid("Output blocked by content filtering policy"), ErrorKind::Refusal),
            (json!({"code": "network_policy"}), ErrorKind::Other),
            (json!({"code": 402, "message": "Insufficient credits"}), ErrorKind::Account),
            (json!({"code": 502, "message": "Provider returned error"}), ErrorKind::Provider),
            (json!({"code": 403, "metadata": {"flagged_input": "…"}}), ErrorKind::Refusal),
            (json!({"code": 400, "message": "Its maximum context length is 9"}), ErrorKind::ContextOverflow),
            (json!({"code": "cyber_policy"}), ErrorKind::Refusal),
            (invalid("messages: at least one is required"), ErrorKind::Invalid),
        ] {
            assert_eq!(ApiError::of_body(&json!({"error": error}).to_string()).kind, expected, "{error}");
        }
        assert_eq!(ApiError::of_body("Prompt is too long").kind, ErrorKind::ContextOverflow);
    }
}
