//! What forks of stored runs will cost: the parent's own requests, from the first that the change would reach.

use std::collections::HashMap;

use flow_bench_protocol::job::fork::Changes;
use flow_bench_protocol::stored::config::Config;
use flow_bench_protocol::stored::ledger::{Actor, Block, Exchange, LedgerLine};
use flow_bench_protocol::stored::prices::PriceTable;
use flow_bench_protocol::stored::record::ConversationTurn;
use flow_bench_protocol::stored::run_files::{CONVERSATION_FILE, EXCHANGES_FILE, LEDGER_FILE};
use flow_bench_protocol::stored::usage::Usd;
use flow_bench_store::RunStore;

pub struct ParentRun {
    /// As its figures count them.
    requests: Vec<LedgerLine>,
    step_of_turn: HashMap<u32, u32>,
    /// The input of each tool call, with the `seq` of the request that it answered.
    tool_inputs: Vec<(u32, String)>,
}

impl ParentRun {
    pub fn read(store: &RunStore, run: &str) -> Option<Self> {
        let ledger = store.lines(run, LEDGER_FILE, |line: &LedgerLine| line.version)?;
        let turns = store.lines(run, CONVERSATION_FILE, |turn: &ConversationTurn| turn.version)?;
        let mut tool_inputs = Vec::new();
        for exchange in store.lines(run, EXCHANGES_FILE, |exchange: &Exchange| exchange.version)? {
            for block in exchange.response {
                if let Block::ToolCall(call) = block {
                    tool_inputs.push((exchange.seq, call.input.to_string()));
                }
            }
        }
        Some(Self {
            requests: ledger.iter().filter_map(LedgerLine::own).collect(),
            step_of_turn: turns.iter().map(|turn| (turn.turn, turn.step)).collect(),
            tool_inputs,
        })
    }

    pub fn usd(&self) -> Option<Usd> {
        self.requests.iter().map(|request| request.usd).sum()
    }

    /// If the fork went on as this run did, and found the provider's cache empty. `None` if that says nothing, as
    /// of a step that this run did not have.
    pub fn usd_of_fork(
        &self,
        [parent, fork]: [&Config; 2],
        changes: &Changes,
        prices: &PriceTable,
    ) -> Option<Usd> {
        if fork.steps.len() > parent.steps.len() || fork.agent != parent.agent {
            return None;
        }
        let first_bought = self.requests.iter().position(|request| self.meets(request, changes));
        let mut total = Usd::ZERO;
        let mut has_cache = false;
        for (place, request) in self.requests.iter().enumerate() {
            let is_bought = first_bought.is_some_and(|first| place >= first);
            let step = self.step(request) as usize;
            if step > fork.steps.len() {
                continue;
            }
            if request.actor == Actor::Owner {
                // The owner is shown the steps that are still to come.
                if is_bought || changes.from_step.is_some() {
                    total += request.usd?;
                }
            } else if is_bought {
                let mut billed = request.billed;
                if !std::mem::replace(&mut has_cache, true) {
                    billed.tokens.cache_write += std::mem::take(&mut billed.tokens.cache_read);
                }
                let [was, is] = [parent, fork].map(|config| model_of(config, step));
                total += prices.cost(if was == is { &request.model } else { is }, &billed)?;
            }
        }
        Some(total)
    }

    fn meets(&self, request: &LedgerLine, changes: &Changes) -> bool {
        // Every skill's own file has the same name, and its load shows in the ledger.
        let names = changes
            .files
            .keys()
            .filter_map(|path| path.rsplit('/').next())
            .filter(|name| *name != "SKILL.md");
        let was_asked_for = |name: &str| {
            self.tool_inputs.iter().any(|(seq, input)| *seq < request.seq && input.contains(name))
        };
        changes.from_the_start
            || changes.from_step.is_some_and(|step| self.step(request) >= step)
            || request.loads.iter().any(|load| changes.skills.contains_key(&load.name))
            || names.into_iter().any(was_asked_for)
    }

    fn step(&self, request: &LedgerLine) -> u32 {
        self.step_of_turn.get(&request.turn).copied().unwrap_or(1)
    }
}

fn model_of(config: &Config, step: usize) -> &str {
    config.steps.get(step.saturating_sub(1)).and_then(|step| step.model.as_deref()).unwrap_or(&config.model)
}

#[cfg(test)]
mod tests {
    use flow_bench_protocol::stored::ledger::{LoadRoute, SkillLoad};
    use serde_json::json;

    use super::*;

    /// The model's dollars for a million tokens: 0.1 to read from the cache, 2.5 to write to it, and 10 for output.
    const SONNET: &str = "claude-sonnet-5-5";

    /// Steps with these models.
    fn config(models: &[Option<&str>]) -> Config {
        let step = |model| json!({ "text": "x", "absent": false, "expects": [], "model": model });
        serde_json::from_value(json!({
            "agent": "claude", "model": SONNET, "packs": [], "steps": models.iter().map(step).collect::<Vec<_>>(),
            "owner": "none", "owner_model": SONNET, "caps": { "stall_minutes": 1 }, "cache_ttl": "5m",
            "web_tools": false, "skill_descriptions": false,
        }))
        .unwrap()
    }

    /// Four requests of $0.20, two to a step. The first asks for `notes.md`, and the last loads `review`.
    fn parent() -> ParentRun {
        let request = |seq: u32| {
            let mut line =
                LedgerLine { seq, turn: seq.div_ceil(2), model: SONNET.into(), ..LedgerLine::default() };
            (line.billed.tokens.cache_read, line.billed.tokens.output) = (1_000_000, 10_000);
            line
        };
        let mut requests: Vec<_> = (1..=4).map(request).collect();
        let (name, via) = ("review".into(), LoadRoute::SkillTool);
        requests[3].loads.push(SkillLoad { name, pack: None, via, evidence: String::new() });
        ParentRun {
            requests,
            step_of_turn: [(1, 1), (2, 2)].into(),
            tool_inputs: vec![(1, "cat notes.md".into())],
        }
    }

    #[test]
    fn a_fork_costs_what_follows_its_change_and_one_cold_cache() {
        let none = Changes::default;
        let skill = |name: &str| Changes { skills: [(name.into(), String::new())].into(), ..none() };
        let second_step = Changes { from_step: Some(2), ..none() };
        for (steps, changes, expected) in [
            (&[None, None][..], skill("unused"), Some(0.0)),
            (&[None, None], skill("review"), Some(2.6)),
            (&[None, None], second_step.clone(), Some(2.8)),
            (
                &[None, None],
                Changes { files: [("skills/a/notes.md".into(), [].into())].into(), ..none() },
                Some(3.0),
            ),
            (&[None, None], Changes { from_the_start: true, ..none() }, Some(3.2)),
            // Twice Sonnet's prices.
            (&[None, Some("claude-opus-5-6")], second_step.clone(), Some(5.6)),
            (&[None], second_step, Some(0.0)),
            (&[None, None, None], Changes { from_step: Some(3), ..none() }, None),
        ] {
            let configs = [&config(&[None, None]), &config(steps)];
            let found = parent().usd_of_fork(configs, &changes, &PriceTable::built_in());
            assert_eq!(found, expected.map(Usd::from), "{steps:?} {changes:?}");
        }
    }
}
