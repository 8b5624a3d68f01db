//! Why a run ends before its last step.

use flow_bench_protocol::stored::ledger::SkillLoad;
use flow_bench_protocol::stored::score::Cap;
use tokio::sync::watch;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The agent or its pack broke the run off.
    Failed(String),
    Capped(Cap),
    /// A trigger's answer is known. These are the loads of the request that is not sent.
    Decided(Vec<SkillLoad>),
    Invalid(String),
    /// The agent's sandbox died, or the work cannot be taken from it. Whose doing that was is not yet known.
    SandboxFailed(String),
    Infrastructure(String),
    Cancelled(String),
    /// No other run would fare better.
    Halt(String),
}

impl Stop {
    /// A CLI that is stopped for any of the graver reasons fails too, and must not be blamed for it.
    fn gravity(&self) -> u8 {
        match self {
            Self::Failed(_) => 0,
            Self::Capped(_) => 1,
            Self::Decided(_) => 2,
            Self::Invalid(_) => 3,
            Self::SandboxFailed(_) => 4,
            Self::Infrastructure(_) => 5,
            Self::Cancelled(_) => 6,
            Self::Halt(_) => 7,
        }
    }
}

/// Holds the gravest reason so far, and of equally grave ones the first.
#[derive(Default)]
pub struct StopSignal(watch::Sender<Option<Stop>>);

impl StopSignal {
    pub fn raise(&self, stop: Stop) {
        self.0.send_modify(|held| {
            if held.as_ref().is_none_or(|held| stop.gravity() > held.gravity()) {
                *held = Some(stop);
            }
        });
    }

    pub fn reason(&self) -> Option<Stop> {
        self.0.borrow().clone()
    }

    pub fn is_raised(&self) -> bool {
        self.0.borrow().is_some()
    }

    pub async fn raised(&self) {
        let _ = self.0.subscribe().wait_for(Option::is_some).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reason_only_gives_way_to_a_graver_one() {
        let signal = StopSignal::default();
        signal.raise(Stop::Capped(Cap::Usd));
        signal.raise(Stop::Capped(Cap::Requests));
        signal.raise(Stop::Failed("the CLI was told 402".into()));
        assert_eq!(signal.reason(), Some(Stop::Capped(Cap::Usd)));
        signal.raise(Stop::Halt("no credit".into()));
        signal.raise(Stop::Cancelled("the batch was stopped".into()));
        assert_eq!(signal.reason(), Some(Stop::Halt("no credit".into())));
    }
}
