//! When to send a request again.
//!
//! The waiting is done at the gateway and not in the CLI, so that a run's clock can stand still for it,
//! and so that all CLIs fare alike.

use std::time::Duration;

use jiff::Timestamp;

use super::gate::Delivery;
use super::refusal::{Refusal, RefusalKind};

/// About three minutes in all, as in the providers' own clients.
const BACKOFF_S: [u64; 8] = [1, 2, 4, 8, 16, 32, 60, 60];
/// How often the provider may name a time to come back.
const NAMED_WAITS: usize = 20;
/// How often a request may be sent and lost. Each time may be charged.
const LOSSES: usize = 3;
/// After responses that broke off, which are charged too. Codex asks again as often.
const AFTER_BREAKS_S: [u64; 5] = [0, 1, 2, 4, 8];

/// Counts the failed tries of one request.
#[derive(Default)]
pub struct RetryPolicy {
    backoffs: usize,
    named_waits: usize,
    losses: usize,
    breaks: usize,
}

impl RetryPolicy {
    /// How long to wait before the next try; `None` if this try is the last.
    pub fn wait_after(&mut self, delivery: &Delivery, now: Timestamp) -> Option<Duration> {
        match delivery {
            Delivery::Refused(refusal) => self.wait_after_refusal(refusal, now),
            Delivery::Broken(_) => {
                self.breaks += 1;
                AFTER_BREAKS_S.get(self.breaks - 1).copied().map(Duration::from_secs)
            }
            Delivery::Whole(_) | Delivery::Abandoned(_) => None,
        }
    }

    fn wait_after_refusal(&mut self, refusal: &Refusal, now: Timestamp) -> Option<Duration> {
        if refusal.was_lost() {
            self.losses += 1;
        }
        if refusal.kind(now) != RefusalKind::Temporary || self.losses >= LOSSES {
            return None;
        }
        if let Some(wait) = refusal.retry_after(now) {
            self.named_waits += 1;
            return (self.named_waits <= NAMED_WAITS).then_some(wait);
        }
        if refusal.forbids_retry() {
            return None;
        }
        let seconds = *BACKOFF_S.get(self.backoffs)?;
        self.backoffs += 1;
        Some(Duration::from_secs(seconds))
    }
}

#[cfg(test)]
mod tests {
    use super::super::refusal::Failure;
    use super::*;

    fn waits_after(refusal: Refusal) -> Vec<u64> {
        let mut policy = RetryPolicy::default();
        let now = Timestamp::from_second(1_000).unwrap();
        std::iter::from_fn(|| policy.wait_after_refusal(&refusal, now)).map(|wait| wait.as_secs()).collect()
    }

    fn waits(status: u16, headers: &[(&'static str, &str)], body: &str) -> Vec<u64> {
        waits_after(Refusal::with_status(status, headers, body))
    }

    #[test]
    fn outages_are_waited_out_for_three_minutes() {
        for status in [429, 500, 529] {
            assert_eq!(waits(status, &[], "").iter().sum::<u64>(), 183);
        }
        assert_eq!(waits_after(Refusal::new(Failure::Unreachable, String::new())).iter().sum::<u64>(), 183);
    }

    #[test]
    fn a_request_that_may_be_charged_is_sent_three_times_at_most() {
        assert_eq!(waits_after(Refusal::new(Failure::NoResponse, String::new())), [1, 2]);
        assert_eq!(waits(504, &[("retry-after", "5")], ""), [5, 5]);
    }

    #[test]
    fn a_named_time_is_kept_unless_it_is_days_away() {
        assert_eq!(waits(429, &[("retry-after", "120")], ""), [120; 20]);
        let window = |reset| {
            [("anthropic-ratelimit-unified-status", "rejected"), ("anthropic-ratelimit-unified-reset", reset)]
        };
        assert_eq!(waits(429, &window("8200"), "You're out of extra usage")[0], 7_200);
        assert_eq!(waits(429, &window("400000"), ""), [0; 0]);
    }

    #[test]
    fn what_waiting_cannot_mend_is_not_waited_for() {
        assert_eq!(waits(400, &[], ""), [0; 0]);
        assert_eq!(waits(401, &[("retry-after", "1")], ""), [0; 0]);
        assert_eq!(waits(429, &[], r#"{"error":{"code":"insufficient_quota"}}"#), [0; 0]);
        assert_eq!(waits(429, &[], "You have reached your API usage limits"), [0; 0]);
        assert_eq!(waits(429, &[("retry-after", "1")], "Usage credits are required"), [0; 0]);
        assert_eq!(waits(500, &[], "Context size has been exceeded."), [0; 0]);
        assert_eq!(waits(500, &[("x-should-retry", "false")], ""), [0; 0]);
        assert_eq!(waits_after(Refusal::new(Failure::BadCertificate, String::new())), [0; 0]);
    }
}
