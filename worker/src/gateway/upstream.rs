//! Sends a request to the provider, and waits out its rate limits and outages.
//!
//! The waiting is done here and not in the CLI, so that the run's clock can stand still for it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use flow_bench_protocol::text::clip;
use http::{HeaderMap, HeaderValue, StatusCode, header};
use serde_json::Value;

use super::credentials::Account;

/// About three minutes in all, as in Claude Code.
const BACKOFF_S: [u64; 8] = [1, 2, 4, 8, 16, 32, 60, 60];
/// How often the provider may name a time to come back.
const APPOINTMENTS: usize = 20;
/// A subscription's five-hour window is worth waiting for; its weekly one is not.
const LONGEST_WAIT: Duration = Duration::from_secs(6 * 3600);
const SILENCE: Duration = Duration::from_secs(900);
const ERROR_BYTES: usize = 64 * 1024;

/// How the providers say that an account is empty or at its spending limit.
const OUT_OF_MONEY: [&str; 7] = [
    "credit balance",
    "credit_balance",
    "insufficient_quota",
    "API usage limits",
    "usage_limit_exceeded",
    "spend limit",
    "spend_limit",
];

/// Headers that describe one connection, or carry a credential or a session.
const NOT_FORWARDED: [&str; 16] = [
    "accept-encoding",
    "authorization",
    "connection",
    "content-length",
    "cookie",
    "expect",
    "host",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "set-cookie",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "x-api-key",
];

pub struct Upstream {
    pub account: Arc<Account>,
    client: reqwest::Client,
}

pub enum Attempt {
    Served(reqwest::Response),
    Refused(Refusal),
}

pub struct Refusal {
    /// `None` when the provider could not be reached.
    pub status: Option<StatusCode>,
    pub headers: HeaderMap,
    pub body: String,
}

/// Counts the waits of one request.
#[derive(Default)]
pub struct Patience {
    backoffs: usize,
    appointments: usize,
}

impl Upstream {
    pub fn new(account: Arc<Account>) -> Result<Self> {
        flow_bench_queue::install_tls_provider();
        // A redirect would carry the key to another host.
        let mut client = reqwest::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(30))
            .read_timeout(SILENCE);
        if matches!(account.base.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")) {
            client = client.no_proxy();
        }
        if account.base.scheme() == "http" {
            // Loading the system's authorities is slow, and fails where there are none.
            client = client.tls_certs_only([]);
        }
        Ok(Self { client: client.build()?, account })
    }

    pub async fn send(&self, url: &str, headers: &HeaderMap, body: &Bytes) -> Attempt {
        let mut headers = end_to_end(headers);
        headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        headers.extend(self.account.header());
        match self.client.post(url).headers(headers).body(body.clone()).send().await {
            Ok(response) if response.status().is_success() => Attempt::Served(response),
            Ok(mut response) => {
                let mut body = Vec::new();
                while let Ok(Some(chunk)) = response.chunk().await
                    && body.len() < ERROR_BYTES
                {
                    body.extend_from_slice(&chunk);
                }
                let body = self.account.scrub(&String::from_utf8_lossy(&body));
                Attempt::Refused(Refusal {
                    status: Some(response.status()),
                    headers: end_to_end(response.headers()),
                    body,
                })
            }
            Err(error) => {
                let cause = anyhow::Error::from(error.without_url());
                let body = format!(
                    "{} cannot be reached: {}",
                    self.account.base.origin().ascii_serialization(),
                    cause.root_cause()
                );
                Attempt::Refused(Refusal { status: None, headers: HeaderMap::new(), body })
            }
        }
    }
}

impl Refusal {
    /// Whether the account is the trouble, so that every other request would fail too.
    pub fn is_about_the_account(&self) -> bool {
        match self.status.map(|status| status.as_u16()) {
            Some(401..=403) => true,
            Some(400 | 429) => OUT_OF_MONEY.iter().any(|sign| self.body.contains(sign)),
            _ => false,
        }
    }

    /// Such as a subscription's weekly limit.
    pub fn outlasts_any_wait(&self) -> bool {
        self.appointment(jiff::Timestamp::now()).is_some_and(|wait| wait > LONGEST_WAIT)
    }

    pub fn is_temporary(&self) -> bool {
        !self.is_about_the_account()
            && self
                .status
                .is_none_or(|status| status.is_server_error() || matches!(status.as_u16(), 408 | 409 | 429))
    }

    pub fn message(&self) -> String {
        let json: Value = serde_json::from_str(&self.body).unwrap_or_default();
        clip(json["error"]["message"].as_str().unwrap_or(&self.body).trim(), 300)
    }

    fn number(&self, name: &str) -> Option<f64> {
        self.headers.get(name)?.to_str().ok()?.trim().parse().ok()
    }

    /// When the provider says to come back.
    fn appointment(&self, now: jiff::Timestamp) -> Option<Duration> {
        let window_is_spent =
            self.headers.get("anthropic-ratelimit-unified-status").is_some_and(|status| status == "rejected");
        let reset = || {
            Some(
                self.number("anthropic-ratelimit-unified-reset").filter(|_| window_is_spent)?
                    - now.as_second() as f64,
            )
        };
        let seconds = self
            .number("retry-after-ms")
            .map(|millis| millis / 1000.0)
            .or_else(|| self.number("retry-after"))
            .or_else(reset)?;
        Duration::try_from_secs_f64(seconds.max(0.0)).ok()
    }
}

impl Patience {
    /// How long to wait before the next try; `None` to give up.
    pub fn wait_after(&mut self, refusal: &Refusal, now: jiff::Timestamp) -> Option<Duration> {
        let is_final = refusal.headers.get("x-should-retry").is_some_and(|retry| retry == "false");
        match refusal.appointment(now) {
            _ if !refusal.is_temporary() => None,
            Some(wait) => {
                self.appointments += 1;
                (self.appointments <= APPOINTMENTS && wait <= LONGEST_WAIT).then_some(wait)
            }
            None if is_final => None,
            None => {
                self.backoffs += 1;
                BACKOFF_S.get(self.backoffs - 1).copied().map(Duration::from_secs)
            }
        }
    }
}

pub fn end_to_end(headers: &HeaderMap) -> HeaderMap {
    let forwarded = headers.iter().filter(|(name, _)| !NOT_FORWARDED.contains(&name.as_str()));
    forwarded.map(|(name, value)| (name.clone(), value.clone())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn waits(status: u16, headers: &[(&'static str, &str)], body: &str) -> Vec<u64> {
        let headers =
            headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        let refusal = Refusal { status: StatusCode::from_u16(status).ok(), headers, body: body.into() };
        let (mut patience, now) = (Patience::default(), jiff::Timestamp::from_second(1_000).unwrap());
        std::iter::from_fn(|| patience.wait_after(&refusal, now)).map(|wait| wait.as_secs()).collect()
    }

    #[test]
    fn outages_are_waited_out_for_three_minutes() {
        for status in [0, 429, 500, 529] {
            assert_eq!(waits(status, &[], "").iter().sum::<u64>(), 183);
        }
    }

    #[test]
    fn a_named_time_is_kept_unless_it_is_days_away() {
        assert_eq!(waits(429, &[("retry-after", "120")], ""), [120; 20]);
        let window = |reset| {
            [("anthropic-ratelimit-unified-status", "rejected"), ("anthropic-ratelimit-unified-reset", reset)]
        };
        assert_eq!(waits(429, &window("8200"), "")[0], 7_200);
        assert_eq!(waits(429, &window("400000"), ""), [0; 0]);
    }

    #[test]
    fn what_waiting_cannot_mend_is_not_waited_for() {
        assert_eq!(waits(400, &[], ""), [0; 0]);
        assert_eq!(waits(401, &[("retry-after", "1")], ""), [0; 0]);
        assert_eq!(waits(429, &[], r#"{"error":{"code":"insufficient_quota"}}"#), [0; 0]);
        assert_eq!(
            waits(429, &[], r#"{"error":{"message":"You have reached your API usage limits"}}"#),
            [0; 0]
        );
        assert_eq!(waits(500, &[("x-should-retry", "false")], ""), [0; 0]);
    }
}
