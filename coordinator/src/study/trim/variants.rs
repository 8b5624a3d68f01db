//! The configs that `trim` adds to a suite.

use std::collections::BTreeSet;

use flow_bench_protocol::job::pack::plain_name;

use super::part::{self, Part};
use super::state::{Confirmation, Variant};
use crate::plan::changes::Setup;
use crate::plan::{Choice, Plan};
use crate::suite::Suite;
use crate::suite::packs::is_url;
use crate::suite::settings::entries::StepEntry;

/// Leaves room for a pack's number within the longest name.
const LONGEST_ID: usize = 70;

/// A suite and a choice of its configs, which begin as those of the user's plan.
pub struct Variants<'a> {
    plan: &'a Plan,
    whole: &'a str,
    pub suite: Suite,
    pub choice: Choice,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// A fork of the whole config, whose skills are muted.
    Trial,
    /// A config of its own, whose skills are gone.
    Fresh,
}

impl<'a> Variants<'a> {
    pub fn new(plan: &'a Plan, choice: &Choice, whole: &'a str) -> Self {
        Self { plan, whole, suite: plan.suite.clone(), choice: choice.clone() }
    }

    pub fn add_trials(&mut self, trials: &[Variant]) {
        trials.iter().for_each(|trial| self.add(&trial.config, &trial.without, Role::Trial));
    }

    pub fn add_confirmation(&mut self, Confirmation { whole, lighter }: &Confirmation) {
        self.add(whole, &BTreeSet::new(), Role::Fresh);
        self.add(&lighter.config, &lighter.without, Role::Fresh);
    }

    fn add(&mut self, id: &str, without: &BTreeSet<Part>, role: Role) {
        let setup = self.plan.setup(self.whole);
        let mut variant = self.suite.configs[self.whole].clone();
        variant.steps = steps(&variant.steps, &setup, without);
        variant.config.fork = (role == Role::Trial).then(|| self.whole.into());
        variant.config.packs.clear();
        for (place, resolved) in setup.packs.iter().enumerate() {
            let (name, pack) = (&resolved.pack.name, &resolved.pack);
            let [skills, events] = part::of_pack(without, name);
            if skills.is_empty() && events.is_empty() {
                variant.config.packs.push(name.clone());
                continue;
            }
            let has_more = (role == Role::Trial && !pack.skills.is_empty())
                || skills.len() < pack.skills.len()
                || events.len() < pack.hooks.len()
                || !(pack.subagents.is_empty()
                    && pack.servers.is_empty()
                    && pack.language_servers.is_empty())
                || pack.added_files.is_some();
            if !has_more {
                continue;
            }
            let mut entry = self.suite.packs[name].clone();
            entry.replaces = Some(pack.folder.clone());
            entry.without.extend(events);
            match role {
                Role::Trial => entry.mute.extend(skills),
                Role::Fresh => entry.without.extend(skills),
            }
            // A branch or `latest` may have moved since the whole config ran.
            if entry.reference.is_some() || entry.source.as_deref().is_some_and(is_url) {
                entry.reference = resolved.lock.commit.clone().or(entry.reference);
            }
            let new_name = if setup.packs.len() == 1 { id.into() } else { format!("{id}.{}", place + 1) };
            let given = self.choice.packs.iter().rfind(|(given, _)| given == name).cloned();
            self.choice.packs.extend(given.map(|(_, path)| (new_name.clone(), path)));
            self.suite.packs.insert(new_name.clone(), entry);
            variant.config.packs.push(new_name);
        }
        self.suite.configs.insert(id.into(), variant);
        self.choice.configs.push(id.into());
    }
}

/// A name for a config and its pack that begins with `wanted`, and that `is_taken` does not know in lower case.
pub fn free_name(wanted: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let stem: String = wanted.chars().take(LONGEST_ID).collect();
    let mut name = stem.clone();
    let mut number = 1;
    while is_taken(&name.to_lowercase()) {
        number += 1;
        name = format!("{stem}-{number}");
    }
    name
}

/// The steps that are left. One that gives the task stays, without the command of a skill that is gone.
pub fn steps(entries: &[StepEntry], setup: &Setup<'_>, without: &BTreeSet<Part>) -> Vec<StepEntry> {
    let is_gone = |skill: &str| {
        without
            .iter()
            .any(|part| matches!(part, Part::Skill { name, .. } if plain_name(name) == plain_name(skill)))
    };
    let mut left = Vec::new();
    for (index, (entry, step)) in entries.iter().zip(&setup.config.steps).enumerate() {
        let mut entry = entry.clone();
        entry.expects.retain(|skill| !is_gone(skill));
        let part = part::skill_of(step, setup).unwrap_or(Part::Step { number: index as u32 + 1 });
        if !without.contains(&part) {
            left.push(entry);
        } else if part::gives_the_task(index, setup) {
            let say = if step.text.trim().is_empty() { "{task}" } else { &step.text };
            left.push(StepEntry {
                say: say.into(),
                rep: entry.rep,
                model: entry.model,
                ..StepEntry::default()
            });
        }
    }
    left
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::suite::packs::testing::{config, pack};

    #[test]
    fn a_skill_takes_its_steps_with_it_but_never_the_task() {
        let said = ["/ask {task}", "/p:build", "Tidy up.", "/build again"];
        let (config, pack) =
            (config(&said), pack(&[("commands/ask.md", "A"), ("commands/build.md", "B")], json!({})));
        let setup = Setup { config: &config, packs: vec![&pack] };
        let entries = said.map(|say| StepEntry { say: say.into(), ..StepEntry::default() });
        let left = |part: &Part| -> Vec<String> {
            steps(&entries, &setup, &[part.clone()].into()).into_iter().map(|step| step.say).collect()
        };
        let parts = part::parts(&setup);
        assert_eq!(parts.iter().map(Part::to_string).collect::<Vec<_>>(), ["ask", "build", "step 3"]);
        assert_eq!(left(&parts[0]), ["{task}", "/p:build", "Tidy up.", "/build again"]);
        assert_eq!(left(&parts[1]), ["/ask {task}", "Tidy up."]);
        assert_eq!(left(&parts[2]), ["/ask {task}", "/p:build", "/build again"]);
    }
}
