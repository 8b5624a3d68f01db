//! What each of a CLI's running totals adds to the one before.

use std::collections::HashMap;

use flow_bench_agents::cli::log::{CliProcess, StatedSpend, TotalScope, Totals};
use flow_bench_protocol::stored::config::AgentKind;
use flow_bench_protocol::stored::usage::{Tokens, Usage, Usd};

use crate::gaps::{Gap, Gaps};

#[derive(Default)]
pub struct RunningTotal {
    /// By session: one file can hold several.
    last: HashMap<String, StatedSpend>,
    /// Counted from requests, and yet to appear in a total.
    ahead: Usage,
}

impl RunningTotal {
    pub fn counted_ahead(&mut self, usage: Usage) {
        self.ahead += usage;
    }

    pub fn added(&mut self, totals: &Totals, agent: AgentKind, gaps: &mut Gaps) -> StatedSpend {
        let running = &totals.running;
        // A process that failed to start states nothing, and resets nothing.
        let is_blank = running.tokens.is_none() && running.usd.is_none_or(|usd| usd == Usd::ZERO);
        if is_blank {
            return StatedSpend { tokens: totals.main_thread, ..running.clone() };
        }
        let last = self.last.insert(totals.session.clone(), running.clone());
        let ahead = std::mem::take(&mut self.ahead);
        let (mut added, covers_ahead) = match (&totals.added, last) {
            (Some(added), last) => {
                if last.is_none() && totals.includes_earlier_turns() {
                    gaps.note(Gap::EarlierTurns);
                }
                // The difference of two sums of floats has their noise, but it sums to the last of them.
                let exact = last.map_or(running.clone(), |last| difference(running, &last));
                let added = if exact.tokens == added.tokens { exact } else { added.clone() };
                (added, totals.process == CliProcess::Same)
            }
            (None, Some(last)) if goes_on(totals, &last, agent, gaps) => (difference(running, &last), true),
            (None, last) => (running.clone(), last.is_none() && totals.scope == TotalScope::Session),
        };
        let prompts = added.tokens.zip(totals.main_thread).map(|(all, main)| (all.prompt(), main.prompt()));
        if !totals.continues_turn && prompts.is_some_and(|(all, main)| all < main) {
            gaps.note(Gap::OmittedAttempt);
        }
        if covers_ahead && ahead != Usage::default() {
            added.tokens = added.tokens.map(|tokens| tokens.beyond(ahead.tokens));
            added.usd = added.usd.map(|usd| (usd - ahead.usd.unwrap_or_default()).max(Usd::ZERO));
        }
        StatedSpend { tokens: added.tokens.or(totals.main_thread), ..added }
    }
}

/// Whether a total includes the one before. That it is higher proves nothing.
fn goes_on(totals: &Totals, last: &StatedSpend, agent: AgentKind, gaps: &mut Gaps) -> bool {
    let size = |spend: &StatedSpend| spend.tokens.map(Tokens::total);
    let has_fallen = totals.running.usd.zip(last.usd).is_some_and(|(now, before)| now < before)
        || size(&totals.running).zip(size(last)).is_some_and(|(now, before)| now < before);
    match (totals.scope, totals.process) {
        (TotalScope::Session | TotalScope::Log, _) | (_, CliProcess::Same) => {
            if has_fallen {
                gaps.note(Gap::FallenTotal);
            }
            !has_fallen
        }
        (scope, CliProcess::New) => {
            if scope == TotalScope::Unknown {
                gaps.note(Gap::UnknownVersion(agent));
            }
            false
        }
        (_, CliProcess::Unsure) => {
            let growth =
                size(&totals.running).zip(size(last)).map(|(now, before)| now.saturating_sub(before));
            !has_fallen && growth.zip(totals.main_thread).is_none_or(|(growth, turn)| growth >= turn.total())
        }
    }
}

fn difference(now: &StatedSpend, before: &StatedSpend) -> StatedSpend {
    let mut models = now.models.clone();
    for (model, usage) in &mut models {
        if let Some(earlier) = before.models.get(model) {
            usage.tokens = usage.tokens.beyond(earlier.tokens);
            usage.usd = usage.usd.zip(earlier.usd).map(|(now, before)| now - before);
        }
    }
    models.retain(|_, usage| usage.tokens.total() > 0);
    StatedSpend {
        tokens: now.tokens.map(|tokens| tokens.beyond(before.tokens.unwrap_or_default())),
        usd: now.usd.zip(before.usd).map(|(now, before)| now - before),
        models,
    }
}
