//! Whose failure it was when a turn or its sandbox fails.
//!
//! Blame goes by how the requests ended, the CLI's exit and what the gateway saw. What the CLI said of a failure
//! is quoted in the reason, and decides nothing.

#[cfg(test)]
mod tests;

use flow_bench_agents::cli::stream::Ending;
use flow_bench_base::text::clip;
use flow_bench_protocol::stored::score::Cap;

use crate::run::calls::Stop;
use crate::run::calls::request_end::{RequestEnd, describe};
use crate::sandbox::Exit;

const QUOTED_CHARS: usize = 300;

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
fn providers_failure(end: &RequestEnd) -> Option<String> {
    match end {
        RequestEnd::NeverAccepted(reason) | RequestEnd::HistoryRejected(reason) => Some(reason.clone()),
        _ => None,
    }
}

/// A sandbox may die of the machine or of a command. Only the command does it again when the run is rebuilt.
pub fn sandbox_failure(reason: String, came_again: bool) -> Stop {
    if came_again {
        Stop::Failed(format!("{reason}; it happened again when the run was rebuilt"))
    } else {
        Stop::SandboxFailed(reason)
    }
}
