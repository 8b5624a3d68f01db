//! When a process may declare that a lease has run out.
//!
//! A missing heartbeat means a dead worker only if Redis was there to take it. So a process judges leases
//! only once it has itself had unbroken contact with Redis for a lease's time. A restart, a stall, a
//! network outage and a suspended host all break contact, and so give every lease a fresh period.

use std::time::{Duration, Instant};

pub struct Contact {
    lease: Duration,
    unbroken_since: Option<Instant>,
    /// Our clock and Redis's, when both were last read.
    clocks: Option<(Instant, Duration)>,
}

impl Contact {
    pub fn new(lease: Duration) -> Self {
        Self { lease, unbroken_since: None, clocks: None }
    }

    pub fn broke(&mut self) {
        self.unbroken_since = None;
    }

    /// Redis has answered, `delay` later than it could have.
    pub fn answered(&mut self, now: Instant, delay: Duration) {
        if delay > self.tolerance() || self.unbroken_since.is_none() {
            self.unbroken_since = Some(now);
        }
    }

    /// Leases last renewed before this time, on Redis's clock, have run out. `None` spares them all.
    ///
    /// The cutoff is a point in time, not an age, so a request that sits out an outage cannot count the outage.
    pub fn cutoff(&mut self, now: Instant, redis_now: Duration) -> Option<Duration> {
        if let Some((then, redis_then)) = self.clocks.replace((now, redis_now)) {
            let expected = redis_then.saturating_add(now.duration_since(then));
            self.answered(now, redis_now.abs_diff(expected));
        }
        let is_witness = now.duration_since(self.unbroken_since?) >= self.lease;
        if is_witness { redis_now.checked_sub(self.lease) } else { None }
    }

    /// A shorter hiccup cannot cost the lease of a worker that renews it at least twice per period.
    fn tolerance(&self) -> Duration {
        self.lease / 2
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn secs(seconds: u64) -> Duration {
        Duration::from_secs(seconds)
    }

    /// Contact made at `start`, when Redis's clock read 1000 s, with leases of 10 s.
    fn contact() -> (Contact, Instant) {
        let (mut contact, start) = (Contact::new(secs(10)), Instant::now());
        contact.answered(start, secs(0));
        assert_eq!(contact.cutoff(start, secs(1000)), None);
        (contact, start)
    }

    #[test]
    fn leases_are_judged_after_one_period_of_contact() {
        let (mut contact, start) = contact();
        assert_eq!(contact.cutoff(start + secs(9), secs(1009)), None);
        assert_eq!(contact.cutoff(start + secs(10), secs(1010)), Some(secs(1000)));
    }

    #[test]
    fn the_period_starts_again_at_the_first_answer_after_a_break() {
        let (mut contact, start) = contact();
        contact.broke();
        contact.answered(start + secs(60), secs(0));
        assert_eq!(contact.cutoff(start + secs(69), secs(1069)), None);
        assert_eq!(contact.cutoff(start + secs(70), secs(1070)), Some(secs(1060)));
    }

    #[test]
    fn only_a_very_late_answer_is_a_break() {
        let (mut contact, start) = contact();
        contact.answered(start + secs(20), secs(4));
        assert!(contact.cutoff(start + secs(20), secs(1020)).is_some());
        contact.answered(start + secs(30), secs(6));
        assert_eq!(contact.cutoff(start + secs(30), secs(1030)), None);
    }

    #[test]
    fn a_jump_of_the_clock_is_a_break() {
        let (mut contact, start) = contact();
        assert_eq!(contact.cutoff(start + secs(20), secs(5000)), None);
        assert_eq!(contact.cutoff(start + secs(30), secs(5010)), Some(secs(5000)));
    }
}
