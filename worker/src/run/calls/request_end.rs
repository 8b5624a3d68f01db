//! How a request ended, and whose doing that was, by the provider's status and stop reason.

use flow_bench_protocol::stored::ledger::CutShort;
use flow_bench_wire::{ErrorKind, ModelResponse, StopReason};
use http::StatusCode;
use jiff::Timestamp;

use super::stop::Stop;
use crate::gateway::{Account, Delivery, Refusal, RefusalKind};

/// How one request ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RequestEnd {
    Answered,
    /// What the agent asked for, or how much, kept it from a whole answer.
    CutShort(CutShort),
    /// The provider refused a model that the agent or its pack picked.
    ModelRefused(String),
    /// The provider rejected the request, and has accepted nothing in this run.
    NeverAccepted(String),
    /// The provider will not take back thinking that it signed, as when the account has changed.
    HistoryRejected(String),
    /// The provider's policy forbids the request or its response.
    Forbidden(String),
    HungUp,
    /// The run cannot go on.
    Fatal(Stop),
}

pub struct RequestFacts<'a> {
    pub delivery: &'a Delivery,
    pub account: &'a Account,
    pub model: &'a str,
    /// Whether the model is the config's or the owner's.
    pub is_own_model: bool,
    /// Whether the provider has answered a request of this run's, in any attempt.
    pub provider_has_answered: bool,
    /// How a fresh request fared after this one's error.
    pub probe: Option<&'a Delivery>,
}

/// Whether only a fresh request can show that the error was about this request, and not about the account.
pub fn needs_a_probe(facts: &RequestFacts<'_>) -> bool {
    match facts.delivery {
        Delivery::Refused(refusal) => match refusal.kind(Timestamp::now()) {
            RefusalKind::Request => {
                !refusal.is_about_deferred_tools() && !is_about_sealed_thinking(&refusal.message())
            }
            RefusalKind::Model => {
                refusal.status() == Some(StatusCode::FORBIDDEN)
                    && facts.is_own_model
                    && facts.provider_has_answered
            }
            _ => false,
        },
        Delivery::Whole(ModelResponse { stop: Some(StopReason::Error(error)), .. }) => {
            error.kind == ErrorKind::Invalid && !is_about_sealed_thinking(&error.message)
        }
        _ => false,
    }
}

pub fn request_end(facts: &RequestFacts<'_>) -> RequestEnd {
    let response = match facts.delivery {
        Delivery::Refused(refusal) => return refused(refusal, facts),
        Delivery::Abandoned(_) => return RequestEnd::HungUp,
        Delivery::Broken(response) => {
            let how = match &response.stop {
                Some(StopReason::Error(error)) => facts.account.scrub(&error.message),
                _ => "the response ended too soon".into(),
            };
            let reason = format!("the provider kept failing in mid-response: {how}");
            return RequestEnd::Fatal(Stop::Infrastructure(reason));
        }
        Delivery::Whole(response) => response,
    };
    match &response.stop {
        Some(StopReason::Error(error)) => {
            let said = facts.account.scrub(&error.message);
            match error.kind {
                ErrorKind::ContextOverflow => RequestEnd::CutShort(CutShort::ContextOverflow),
                ErrorKind::Refusal => RequestEnd::Forbidden(said),
                ErrorKind::Account => account_rejected(facts.account, "", &said),
                ErrorKind::Invalid | ErrorKind::Limit | ErrorKind::Provider | ErrorKind::Other => {
                    rejected(facts, "", &said)
                }
            }
        }
        Some(StopReason::MaxTokens) => RequestEnd::CutShort(CutShort::MaxTokens),
        Some(StopReason::Refusal) => RequestEnd::CutShort(CutShort::Refusal),
        Some(StopReason::ContextWindowExceeded) => RequestEnd::CutShort(CutShort::ContextOverflow),
        None | Some(StopReason::Ended | StopReason::ToolUse | StopReason::Other(_)) => RequestEnd::Answered,
    }
}

fn refused(refusal: &Refusal, facts: &RequestFacts<'_>) -> RequestEnd {
    let RequestFacts { account, model, .. } = facts;
    let said = refusal.message();
    let status =
        refusal.status().map(|status| format!(" with status {}", status.as_u16())).unwrap_or_default();
    let halt = |reason: String| RequestEnd::Fatal(Stop::Halt(reason));
    match refusal.kind(Timestamp::now()) {
        RefusalKind::Model if !facts.is_own_model => {
            model_refused(model, refusal.status().unwrap_or_default(), &said)
        }
        RefusalKind::Model if refusal.status() == Some(StatusCode::NOT_FOUND) => halt(format!(
            "the provider does not know the model {model} (status 404: {said}); check its name and the base URL"
        )),
        RefusalKind::Model if facts.probe.is_some() => rejected(facts, &status, &said),
        RefusalKind::Account | RefusalKind::Model => account_rejected(account, &status, &said),
        RefusalKind::Certificate => halt(format!(
            "{said}; check the base URL, or name its authority's file in NODE_EXTRA_CA_CERTS or SSL_CERT_FILE"
        )),
        RefusalKind::Temporary => {
            RequestEnd::Fatal(Stop::Infrastructure(format!("the provider kept failing{status}: {said}")))
        }
        RefusalKind::ContextOverflow => RequestEnd::CutShort(CutShort::ContextOverflow),
        RefusalKind::Policy => RequestEnd::Forbidden(said),
        RefusalKind::Request => rejected(facts, &status, &said),
    }
}

fn account_rejected(account: &Account, status: &str, said: &str) -> RequestEnd {
    let reason = format!("the provider rejected {}{status} ({said}); {}", account.source, account.advice());
    RequestEnd::Fatal(Stop::Halt(reason))
}

/// An error that we do not know is the agent's only if a fresh request works.
fn rejected(facts: &RequestFacts<'_>, status: &str, said: &str) -> RequestEnd {
    match facts.probe {
        _ if is_about_sealed_thinking(said) => {
            RequestEnd::HistoryRejected(format!("the provider rejected its own thinking{status}: {said}"))
        }
        Some(Delivery::Refused(refusal)) if refusal.kind(Timestamp::now()) == RefusalKind::Temporary => {
            let reason =
                format!("the provider rejected a request{status} ({said}), and failed on a fresh one");
            RequestEnd::Fatal(Stop::Infrastructure(reason))
        }
        Some(
            Delivery::Refused(_) | Delivery::Whole(ModelResponse { stop: Some(StopReason::Error(_)), .. }),
        ) => account_rejected(facts.account, &format!("{status}, for a fresh request too"), said),
        _ if facts.provider_has_answered => RequestEnd::CutShort(CutShort::Rejected),
        _ => RequestEnd::NeverAccepted(format!("the provider rejected the first request{status}: {said}")),
    }
}

/// A request that the provider's policy forbids must not be sent again, so its run ends.
pub fn forbidden(said: &str) -> Stop {
    Stop::Failed(format!("{}, by the provider's policy: {said}", describe(CutShort::Refusal)))
}

pub fn model_refused(model: &str, status: StatusCode, said: &str) -> RequestEnd {
    RequestEnd::ModelRefused(format!("the provider refused {model} with status {}: {said}", status.as_u16()))
}

pub fn describe(cause: CutShort) -> &'static str {
    match cause {
        CutShort::ContextOverflow => "the context overflowed",
        CutShort::MaxTokens => "the model reached its limit on output tokens",
        CutShort::Refusal => "the model refused",
        CutShort::Rejected => "the provider rejected what the agent sent",
    }
}

fn is_about_sealed_thinking(said: &str) -> bool {
    let said = said.to_lowercase();
    (said.contains("signature") && said.contains("thinking"))
        || ["redacted_thinking", "encrypted content", "encrypted_content"]
            .iter()
            .any(|sign| said.contains(sign))
}
