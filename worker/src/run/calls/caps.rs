//! Counts a run's requests against its caps, and the owner's against its allowance.

use flow_bench_protocol::stored::config::Caps;
use flow_bench_protocol::stored::ledger::{Actor, LedgerLine, Thread};
use flow_bench_protocol::stored::score::Cap;
use flow_bench_protocol::stored::usage::Usd;
use parking_lot::Mutex;

pub struct CapCounter {
    caps: Caps,
    used: Mutex<Used>,
}

#[derive(Default)]
struct Used {
    agent_usd: Usd,
    owner_usd: Usd,
    requests: u32,
    /// How often the model has answered the main thread in this turn.
    answers: u32,
}

impl CapCounter {
    pub fn new(caps: Caps) -> Self {
        Self { caps, used: Mutex::default() }
    }

    pub fn begin_turn(&self) {
        self.used.lock().answers = 0;
    }

    pub fn count(&self, line: &LedgerLine, charge: Usd) {
        let mut used = self.used.lock();
        match line.actor {
            Actor::Owner => used.owner_usd += charge,
            Actor::Agent => {
                used.agent_usd += charge;
                used.requests += 1;
                if line.thread == Thread::Main && line.complete && line.status == Some(200) {
                    used.answers += 1;
                }
            }
        }
    }

    /// The cap that forbids the agent another request, of this thread or else of a new turn.
    pub fn reached(&self, thread: Option<&Thread>) -> Option<Cap> {
        let used = self.used.lock();
        if thread == Some(&Thread::Main) && self.caps.max_turns.is_some_and(|cap| used.answers >= cap) {
            Some(Cap::MaxTurns)
        } else if self.caps.usd.is_some_and(|cap| used.agent_usd >= cap) {
            Some(Cap::Usd)
        } else if self.caps.requests.is_some_and(|cap| used.requests >= cap) {
            Some(Cap::Requests)
        } else {
            None
        }
    }

    pub fn agent_usd(&self) -> Usd {
        self.used.lock().agent_usd
    }

    pub fn owner_has_spent_its_allowance(&self) -> bool {
        self.caps.owner_usd().is_some_and(|allowance| self.used.lock().owner_usd >= allowance)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_owners_spend_reaches_no_cap_of_the_agents() {
        let caps = Caps {
            driver_turns: None,
            max_turns: None,
            wall_minutes: None,
            usd: Some(4.0.into()),
            requests: Some(2),
            stall_minutes: 1.0,
        };
        let counter = CapCounter::new(caps);
        let owners = LedgerLine { actor: Actor::Owner, ..LedgerLine::default() };
        counter.count(&owners, 0.99.into());
        assert!(!counter.owner_has_spent_its_allowance());
        counter.count(&owners, 9.0.into());
        counter.count(&LedgerLine::default(), 3.99.into());
        assert_eq!((counter.owner_has_spent_its_allowance(), counter.reached(None)), (true, None));
        counter.count(&LedgerLine::default(), 0.01.into());
        assert_eq!(counter.reached(None), Some(Cap::Usd));
    }
}
