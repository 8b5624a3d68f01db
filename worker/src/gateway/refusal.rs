//! A try that brought no response of the model's, and what that says about other tries.

use std::time::Duration;

use flow_bench_wire::{ApiError, ErrorKind};
use http::{HeaderMap, StatusCode};
use jiff::Timestamp;

/// A subscription's five-hour window is worth waiting for; its weekly one is not.
const LONGEST_WAIT: Duration = Duration::from_secs(6 * 3600);

/// What a subscription may buy once its window is spent. Lacking it matters only if the window is not
/// said to open again.
const EXTRA_USAGE: [&str; 2] = ["extra usage", "usage credits"];

#[derive(Clone, Debug)]
pub struct Refusal {
    pub failure: Failure,
    pub headers: HeaderMap,
    /// Without the credential.
    pub body: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    Status(StatusCode),
    /// No connection was made, so nothing was sent.
    Unreachable,
    BadCertificate,
    /// The request was sent, and then timed out or was reset.
    NoResponse,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefusalKind {
    /// The credential is rejected, or the account is empty, disabled or at a limit that outlasts any wait.
    Account,
    Certificate,
    /// The model is unknown, or not open to this account.
    Model,
    ContextOverflow,
    /// The provider's policy forbids what was asked.
    Policy,
    /// A rate limit or an outage.
    Temporary,
    /// An error that may be about this one request, or about something that we do not know.
    Request,
}

impl Refusal {
    pub fn new(failure: Failure, body: String) -> Self {
        Self { failure, headers: HeaderMap::new(), body }
    }

    pub fn status(&self) -> Option<StatusCode> {
        match self.failure {
            Failure::Status(status) => Some(status),
            Failure::Unreachable | Failure::BadCertificate | Failure::NoResponse => None,
        }
    }

    pub fn message(&self) -> String {
        ApiError::of_body(&self.body).message
    }

    /// Some proxies do not know them. The CLI then asks again with every tool spelt out, at a higher cost.
    pub fn is_about_deferred_tools(&self) -> bool {
        ["defer_loading", "tool_reference", "advanced-tool-use"].iter().any(|sign| self.body.contains(sign))
    }

    /// Whether the model may have worked on it all the same. 504 and 524 are a proxy's timeouts.
    pub fn was_lost(&self) -> bool {
        match self.failure {
            Failure::Status(status) => matches!(status.as_u16(), 504 | 524),
            Failure::NoResponse => true,
            Failure::Unreachable | Failure::BadCertificate => false,
        }
    }

    pub fn kind(&self, now: Timestamp) -> RefusalKind {
        let status = match self.failure {
            Failure::Status(status) => status.as_u16(),
            Failure::BadCertificate => return RefusalKind::Certificate,
            Failure::Unreachable | Failure::NoResponse => return RefusalKind::Temporary,
        };
        let wait = self.retry_after(now);
        let words = self.body.to_lowercase();
        let lacks_extra_usage = wait.is_none() && EXTRA_USAGE.iter().any(|sign| words.contains(sign));
        match (status, ApiError::of_body(&self.body).kind) {
            (401 | 402, _) | (_, ErrorKind::Account) => RefusalKind::Account,
            (400 | 403 | 429, _) if lacks_extra_usage => RefusalKind::Account,
            (_, ErrorKind::Refusal) => RefusalKind::Policy,
            (403 | 404, _) => RefusalKind::Model,
            _ if wait.is_some_and(|wait| wait > LONGEST_WAIT) => RefusalKind::Account,
            (413, _) | (_, ErrorKind::ContextOverflow) => RefusalKind::ContextOverflow,
            (408 | 409 | 429 | 500.., _) => RefusalKind::Temporary,
            _ => RefusalKind::Request,
        }
    }

    /// How long the provider says to wait.
    pub fn retry_after(&self, now: Timestamp) -> Option<Duration> {
        let seconds = if let Some(millis) = self.number("retry-after-ms") {
            millis / 1000.0
        } else if let Some(seconds) = self.number("retry-after") {
            seconds
        } else if self.header("anthropic-ratelimit-unified-status") == Some("rejected") {
            self.number("anthropic-ratelimit-unified-reset")? - now.as_second() as f64
        } else {
            return None;
        };
        Duration::try_from_secs_f64(seconds.max(0.0)).ok()
    }

    pub fn forbids_retry(&self) -> bool {
        self.header("x-should-retry") == Some("false")
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    fn number(&self, name: &str) -> Option<f64> {
        self.header(name)?.trim().parse().ok()
    }
}

#[cfg(test)]
impl Refusal {
    pub fn with_status(status: u16, headers: &[(&'static str, &str)], body: &str) -> Self {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        Self {
            failure: Failure::Status(StatusCode::from_u16(status).unwrap()),
            headers: headers.collect(),
            body: body.into(),
        }
    }
}
