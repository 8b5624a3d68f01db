//! What differs between what a batch has locked and what would run now.

use std::collections::BTreeSet;

use flow_bench_protocol::stored::batch::{Lock, LockedTask};
use flow_bench_protocol::stored::config::Config;
use flow_bench_store::identity::{Identity, Part};
use indexmap::IndexSet;

/// Only the prices count of the models that the batch's configs name or that have `answered`.
pub fn between(locked: &Lock, now: &Lock, answered: &BTreeSet<String>) -> Vec<String> {
    let named = locked.configs.values().flat_map(Config::models);
    let models: BTreeSet<&str> = answered.iter().map(String::as_str).chain(named).collect();
    let [was, is] = [locked, now].map(|lock| Identity::of_lock(lock, models.iter().copied()));
    // What has changed for all tasks alike is said once.
    let whose = |id: &str| {
        let has_its_own = |task: &LockedTask| task.environment.is_some() || task.grading.is_some();
        let is_its_own = has_its_own(&locked.tasks[id]) || has_its_own(&now.tasks[id]);
        if is_its_own { format!(" of task `{id}`") } else { String::new() }
    };
    let mut found = IndexSet::new();
    if locked.selection.is_some() != now.selection.is_some() {
        found.insert("one is of a flow suite, and the other of a selection suite".into());
    }
    for difference in is.differences(&was) {
        let subject = match &difference.part {
            Part::Batch | Part::Platform | Part::Architecture | Part::Version(_) => "the batch".into(),
            Part::Config(id) | Part::Condition(id) => format!("config `{id}`"),
            Part::Pack(name) | Part::Programs(name) => format!("pack `{name}`"),
            Part::Price(model) => format!("the price of {model}"),
            Part::Task(id) | Part::Expectation(id) | Part::Toolchain(id) => format!("task `{id}`"),
            Part::Environment(id) | Part::Equipment(id) => format!("the environment{}", whose(id)),
            Part::Commands(id) => format!("`repo`{}", whose(id)),
        };
        found.insert(format!("{subject}: {difference}"));
    }
    found.into_iter().collect()
}

/// Adds to `locked` what only `now` has.
pub fn extend(locked: &mut Lock, now: Lock) {
    for id in now.tasks.keys() {
        if let Some(task) = now.whole_task(id) {
            locked.set_task(id, task);
        }
    }
    locked.configs.extend(now.configs);
    for (name, pack) in now.packs {
        locked.packs.entry(name).or_insert(pack);
    }
    locked.prices.models.extend(now.prices.models);
    if let Some((locked, now)) = locked.selection.as_mut().zip(now.selection) {
        locked.conditions.extend(now.conditions);
        locked.tasks.extend(now.tasks);
    }
}
