//! Whose failure it was.
//!
//! It goes by the provider's status and stop reason, the CLI's exit and what the gateway saw. What the CLI
//! said of a failure is quoted in the reason, and decides nothing.

#[cfg(test)]
mod tests;

use flow_bench_agents::stream::Ending;
use flow_bench_protocol::ledger::CutShort;
use flow_bench_protocol::score::Cap;
use flow_bench_protocol::text::clip;
use flow_bench_wire::{ErrorKind, StopReason};
use http::StatusCode;
use jiff::Timestamp;

use super::stop::Stop;
use crate::gateway::{Account, Delivery, Refusal, RefusalKind};
use crate::sandbox::Exit;

const QUOTED_CHARS: usize = 300;

/// How one request ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RequestEnd {
    Answered,
    /// What the agent asked for, or how much, kept it from a whole answer.
    CutShort(CutShort),
    /// The provider refused a model that the agent or its pack picked.
    ModelRefused(String),
    /// The provider rejected it, and has accepted nothing in this run.
    NeverAccepted(String),
    /// The provider will not take back thinking that it signed, as when the account has changed.
    HistoryRejected(String),
    /// The provider failed in mid-response. The CLI may ask again.
    Broken(String),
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
}

pub struct TurnFacts<'a> {
    /// What the CLI said of the turn.
    pub ending: Option<&'a Ending>,
    pub exit: &'a Exit,
    /// The minutes after which it was interrupted for doing nothing.
    pub stalled_minutes: Option<f64>,
    pub lost_its_session: bool,
    pub killed_subagent: Option<&'a str>,
    /// How the main conversation's last request ended.
    pub main: Option<&'a RequestEnd>,
    /// How each subagent's did.
    pub subagents: Vec<&'a RequestEnd>,
    /// Whether a model has answered the agent in this run, live or from a recording.
    pub agent_has_acted: bool,
}

pub fn request_end(facts: &RequestFacts<'_>) -> RequestEnd {
    if let Delivery::Refused(refusal) = facts.delivery {
        return refused(refusal, facts);
    }
    let Some(response) = facts.delivery.response() else { return RequestEnd::HungUp };
    match (&response.stop, facts.delivery) {
        (Some(StopReason::Error(error)), _) => match error.kind {
            ErrorKind::ContextOverflow => RequestEnd::CutShort(CutShort::ContextOverflow),
            ErrorKind::Refusal => RequestEnd::CutShort(CutShort::Refusal),
            ErrorKind::Limit | ErrorKind::Provider | ErrorKind::Other => {
                RequestEnd::Broken(facts.account.scrub(&error.message))
            }
        },
        (_, Delivery::Abandoned(_)) => RequestEnd::HungUp,
        (_, Delivery::Broken(_)) => RequestEnd::Broken("the connection broke".into()),
        (Some(StopReason::MaxTokens), _) => RequestEnd::CutShort(CutShort::MaxTokens),
        (Some(StopReason::Refusal), _) => RequestEnd::CutShort(CutShort::Refusal),
        (Some(StopReason::ContextWindowExceeded), _) => RequestEnd::CutShort(CutShort::ContextOverflow),
        (None, _) if !response.complete => RequestEnd::Broken("the response ended too soon".into()),
        (None | Some(StopReason::Ended | StopReason::ToolUse | StopReason::Other(_)), _) => {
            RequestEnd::Answered
        }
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
        RefusalKind::Account | RefusalKind::Model => {
            halt(format!("the provider rejected {}{status} ({said}); {}", account.source, account.advice()))
        }
        RefusalKind::Certificate => halt(format!(
            "{said}; check the base URL, or name its authority's file in NODE_EXTRA_CA_CERTS or SSL_CERT_FILE"
        )),
        RefusalKind::Temporary => {
            RequestEnd::Fatal(Stop::Infrastructure(format!("the provider kept failing{status}: {said}")))
        }
        RefusalKind::ContextOverflow => RequestEnd::CutShort(CutShort::ContextOverflow),
        RefusalKind::Policy => RequestEnd::CutShort(CutShort::Refusal),
        RefusalKind::Request if is_about_sealed_thinking(&said) => {
            RequestEnd::HistoryRejected(format!("the provider rejected its own thinking{status}: {said}"))
        }
        RefusalKind::Request if facts.provider_has_answered => RequestEnd::CutShort(CutShort::Rejected),
        RefusalKind::Request => {
            RequestEnd::NeverAccepted(format!("the provider rejected the first request{status}: {said}"))
        }
    }
}

pub fn model_refused(model: &str, status: StatusCode, said: &str) -> RequestEnd {
    RequestEnd::ModelRefused(format!("the provider refused {model} with status {}: {said}", status.as_u16()))
}

/// Why the run cannot go on after a turn that nothing else had stopped.
pub fn turn_stop(facts: &TurnFacts<'_>) -> Option<Stop> {
    // The provider cannot make a CLI die of a signal, whatever it did before.
    let was_killed = facts.ending.is_none() && facts.stalled_minutes.is_none() && facts.exit.signal.is_some();
    if !was_killed
        && let Some(reason) = facts.main.iter().chain(&facts.subagents).copied().find_map(providers_failure)
    {
        return Some(Stop::Infrastructure(reason));
    }
    let failure = match (facts.stalled_minutes, facts.ending) {
        (Some(minutes), _) => format!("the CLI stalled: nothing happened for {minutes} minutes"),
        (None, None) => format!("the CLI gave no result and {}", facts.exit),
        (None, Some(Ending::Failed(said))) => format!("the CLI failed: {}", clip(said, QUOTED_CHARS)),
        (None, Some(Ending::MaxTurns)) => return Some(Stop::Capped(Cap::MaxTurns)),
        (None, Some(Ending::Finished)) if facts.lost_its_session => {
            "the CLI did not resume its session".into()
        }
        (None, Some(Ending::Finished)) => {
            let task = facts.killed_subagent?;
            return Some(Stop::Infrastructure(format!("the CLI cut a background subagent short: {task}")));
        }
    };
    Some(match facts.main {
        Some(RequestEnd::CutShort(cause)) if !was_killed => {
            Stop::Failed(format!("{}; {failure}", describe(*cause)))
        }
        Some(RequestEnd::ModelRefused(reason)) => Stop::Failed(reason.clone()),
        _ if facts.agent_has_acted => Stop::Failed(failure),
        _ => Stop::Infrastructure(failure),
    })
}

/// How the provider failed a conversation that ends like this.
pub fn providers_failure(end: &RequestEnd) -> Option<String> {
    match end {
        RequestEnd::Broken(how) => Some(format!("the provider failed in mid-response: {how}")),
        RequestEnd::NeverAccepted(reason) | RequestEnd::HistoryRejected(reason) => Some(reason.clone()),
        _ => None,
    }
}

fn describe(cause: CutShort) -> &'static str {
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

/// A sandbox may die of the machine or of a command. Only the command does it again when the run is rebuilt.
pub fn sandbox_failure(reason: String, came_again: bool) -> Stop {
    if came_again {
        Stop::Failed(format!("{reason}; it happened again when the run was rebuilt"))
    } else {
        Stop::SandboxFailed(reason)
    }
}
