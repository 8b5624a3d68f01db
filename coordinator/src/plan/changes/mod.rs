//! What differs between a config and its fork, and from which request the model can tell.
//!
//! The worker compares the requests themselves, so an error here never serves a response to another request.

mod files;
#[cfg(test)]
mod tests;

use std::fmt;

use flow_bench_base::text::printable;
use flow_bench_protocol::job::fork::Changes;
use flow_bench_protocol::stored::config::{Config, Step};

use super::inputs::Plan;
use crate::suite::packs::ResolvedPack;

/// A config with its packs, in its order.
pub struct Setup<'a> {
    pub config: &'a Config,
    pub packs: Vec<&'a ResolvedPack>,
}

#[derive(Default)]
pub struct Difference {
    pub changes: Changes,
    /// The earliest first.
    pub items: Vec<Item>,
}

/// One thing that differs.
pub struct Item {
    pub what: String,
    /// The tokens of text that were added and removed, estimated as bytes over four.
    pub tokens: Option<[usize; 2]>,
    pub from: Moment,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Moment {
    FirstRequest,
    Step(u32),
    OwnersReply,
    Load,
    SubagentsStart,
    Use,
    Cap,
}

impl Plan {
    pub fn setup(&self, config: &str) -> Setup<'_> {
        let config = &self.configs[config];
        Setup { config, packs: config.packs.iter().map(|name| &self.packs[name]).collect() }
    }

    pub fn changes(&self, parent: &str, fork: &str) -> Changes {
        between(&self.setup(parent), &self.setup(fork)).changes
    }

    /// For each fork whose parent is in the plan, its id and what it will share.
    pub fn fork_notes(&self) -> Vec<(String, String)> {
        let note = |(id, config): (&String, &Config)| {
            let parent = config.fork.as_ref().filter(|parent| self.configs.contains_key(*parent))?;
            Some((id.clone(), between(&self.setup(parent), &self.setup(id)).summary(parent)))
        };
        self.configs.iter().filter_map(note).collect()
    }
}

pub fn between(parent: &Setup<'_>, fork: &Setup<'_>) -> Difference {
    let mut difference = Difference::default();
    difference.compare_settings(parent.config, fork.config);
    difference.compare_steps(&parent.config.steps, &fork.config.steps);
    if parent.packs.len() == fork.packs.len() {
        parent.packs.iter().zip(&fork.packs).for_each(|(old, new)| difference.compare_packs(old, new));
    } else {
        difference.add("the list of packs", Moment::FirstRequest);
    }
    difference.items.sort_by_key(|item| item.from);
    difference.changes.from_the_start =
        difference.items.first().is_some_and(|item| item.from == Moment::FirstRequest);
    difference
}

impl Difference {
    /// What a fork with this difference shares with its parent.
    pub fn summary(&self, parent: &str) -> String {
        let Some(Item { what, from, .. }) = self.items.first() else {
            return format!("nothing differs from {parent}, so its runs will repeat those and test nothing");
        };
        let what = printable(what);
        match (from, self.items.len()) {
            (Moment::FirstRequest, _) => format!(
                "it shares nothing with {parent}, and its runs cost in full: {what} differs from the first request"
            ),
            (_, 1) => {
                format!("it shares the responses of {parent} up to its change: {what}, which matters {from}")
            }
            (_, all) => {
                format!("it shares the responses of {parent} until a run meets one of its {all} changes")
            }
        }
    }

    fn add(&mut self, what: impl Into<String>, from: Moment) {
        self.items.push(Item { what: what.into(), tokens: None, from });
    }

    fn compare_settings(&mut self, old: &Config, new: &Config) {
        // Without `..`, so that a new field has to be given its moment.
        let Config {
            agent,
            model,
            provider: _,
            owner,
            owner_model,
            owner_provider,
            allowed_tools,
            caps,
            cache_ttl,
            web_tools,
            skill_descriptions,
            repo_instructions,
            effort,
            model_aliases,
            packs: _,
            steps: _,
            fork: _,
        } = old;
        let settings = [
            ("the agent", *agent != new.agent, Moment::FirstRequest),
            ("the model", *model != new.model || *model_aliases != new.model_aliases, Moment::FirstRequest),
            ("`provider`", *agent == new.agent && old.api() != new.api(), Moment::FirstRequest),
            ("`effort`", *effort != new.effort, Moment::FirstRequest),
            ("`permissions`", *allowed_tools != new.allowed_tools, Moment::FirstRequest),
            ("`cache_ttl`", *cache_ttl != new.cache_ttl, Moment::FirstRequest),
            ("`web_tools`", *web_tools != new.web_tools, Moment::FirstRequest),
            ("`skill_descriptions`", *skill_descriptions != new.skill_descriptions, Moment::FirstRequest),
            ("`repo_instructions`", *repo_instructions != new.repo_instructions, Moment::FirstRequest),
            (
                "the owner",
                *owner != new.owner
                    || *owner_model != new.owner_model
                    || *owner_provider != new.owner_provider,
                Moment::OwnersReply,
            ),
            ("`caps`", *caps != new.caps, Moment::Cap),
        ];
        for (what, _, from) in settings.into_iter().filter(|(_, differs, _)| *differs) {
            self.changes.limits_or_owner |= from != Moment::FirstRequest;
            self.add(what, from);
        }
    }

    fn compare_steps(&mut self, old: &[Step], new: &[Step]) {
        // What a step expects is only checked afterwards.
        let as_run = |step: Option<&Step>| step.map(|step| Step { expects: Vec::new(), ..step.clone() });
        let differs = |index: &usize| as_run(old.get(*index)) != as_run(new.get(*index));
        let Some(index) = (0..old.len().max(new.len())).find(differs) else { return };
        let number = index as u32 + 1;
        self.changes.from_step = Some(number);
        // Some repetitions may skip the first step on both sides.
        let is_first =
            index == 0 && [old, new].iter().any(|steps| steps[0].only_rep.is_none() && !steps[0].absent);
        self.add(
            format!("step {number}"),
            if is_first { Moment::FirstRequest } else { Moment::Step(number) },
        );
    }
}

impl fmt::Display for Item {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", printable(&self.what))?;
        if let Some([added, removed]) = self.tokens {
            write!(out, " (about {added} tokens added, {removed} removed)")?;
        }
        write!(out, " matters {}", self.from)
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::FirstRequest => write!(out, "from the first request"),
            Self::Step(number) => write!(out, "from the first request of step {number}"),
            Self::OwnersReply => write!(out, "from the owner's first reply"),
            Self::Load => write!(out, "from the request after it loads"),
            Self::SubagentsStart => write!(out, "from that subagent's first request"),
            Self::Use => write!(out, "once the agent reads or runs it"),
            Self::Cap => write!(out, "once a run reaches a cap"),
        }
    }
}
