//! What differs between what a batch has locked and what would run now.

use std::collections::BTreeSet;

use flow_bench_base::text::clip;
use flow_bench_protocol::stored::batch::{Lock, LockedPack, LockedTask};
use flow_bench_protocol::stored::config::Config;
use flow_bench_protocol::stored::selection::Selection;
use indexmap::{IndexMap, IndexSet};
use serde::Serialize;
use serde_json::{Value, json};

/// A config, task or pack that only one side has is no difference: a batch may grow. Nor is the price of a
/// model that no config names and that is not among those that have `answered`.
pub fn between(locked: &Lock, now: &Lock, answered: &BTreeSet<String>) -> Vec<String> {
    let mut found = Vec::new();
    compare_shared("config", &locked.configs, &now.configs, &mut found);
    compare_tasks(locked, now, &mut found);
    for (name, pack) in &now.packs {
        // The same files are the same pack, wherever they came from.
        let Some(was) = locked.packs.get(name).filter(|was| was.substance() != pack.substance()) else {
            continue;
        };
        // What `setup` installs is not known yet.
        let was = LockedPack { packages: BTreeSet::new(), ..was.clone() };
        compare(&format!("pack `{name}`"), &was, pack, &mut found);
    }
    match (&locked.selection, &now.selection) {
        (Some(was), Some(now)) => compare_selection(was, now, &mut found),
        (None, None) => {}
        _ => found.push("one is of a flow suite, and the other of a selection suite".into()),
    }
    let mut in_use: BTreeSet<&str> = answered.iter().map(String::as_str).collect();
    in_use.extend(locked.configs.values().flat_map(Config::models));
    for model in in_use {
        if let Some(was) = locked.prices.price(model) {
            compare(&format!("the price of {model}"), &Some(was), &now.prices.price(model), &mut found);
        }
    }
    found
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

/// What has changed for all tasks alike is said once.
fn compare_tasks(locked: &Lock, now: &Lock, found: &mut Vec<String>) {
    let mut lines = Vec::new();
    for (id, stored) in &now.tasks {
        let (Some(mut was), Some(mut is)) = (locked.whole_task(id), now.whole_task(id)) else { continue };
        let has_its_own = |task: &LockedTask| task.environment.is_some() || task.grading.is_some();
        let whose = if has_its_own(stored) || has_its_own(&locked.tasks[id]) {
            format!(" of task `{id}`")
        } else {
            String::new()
        };
        compare(
            &format!("the environment{whose}"),
            &was.environment.take(),
            &is.environment.take(),
            &mut lines,
        );
        compare(&format!("`repo`{whose}"), &was.grading.take(), &is.grading.take(), &mut lines);
        compare(&format!("task `{id}`"), &was, &is, &mut lines);
    }
    found.extend(lines.into_iter().collect::<IndexSet<_>>());
}

fn compare_selection(was: &Selection, now: &Selection, found: &mut Vec<String>) {
    let method = |of: &Selection| json!({ "detection": of.detection, "fingerprints": of.fingerprints });
    compare("the batch", &method(was), &method(now), found);
    compare_shared("config", &was.conditions, &now.conditions, found);
    compare_shared("task", &was.tasks, &now.tasks, found);
}

fn compare_shared<T: Serialize>(
    what: &str,
    was: &IndexMap<String, T>,
    now: &IndexMap<String, T>,
    found: &mut Vec<String>,
) {
    for (id, entry) in now {
        if let Some(was) = was.get(id) {
            compare(&format!("{what} `{id}`"), was, entry, found);
        }
    }
}

fn compare<T: Serialize>(subject: &str, was: &T, now: &T, found: &mut Vec<String>) {
    walk(subject, "", &json!(was), &json!(now), found);
}

fn walk(subject: &str, path: &str, was: &Value, now: &Value, found: &mut Vec<String>) {
    let below = |key: &str| if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
    match (was, now) {
        _ if was == now => {}
        (Value::Object(was), Value::Object(now)) => {
            for key in was.keys().chain(now.keys().filter(|key| !was.contains_key(*key))) {
                walk(
                    subject,
                    &below(key),
                    was.get(key).unwrap_or(&Value::Null),
                    now.get(key).unwrap_or(&Value::Null),
                    found,
                );
            }
        }
        (Value::Array(was), Value::Array(now)) if was.len() == now.len() => {
            for (index, (was, now)) in was.iter().zip(now).enumerate() {
                walk(subject, &below(&index.to_string()), was, now, found);
            }
        }
        (Value::String(text), _) if text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
            found.push(format!("{subject}: the content of {path} has changed"));
        }
        _ => found.push(format!(
            "{subject}: {path} was {}, and is {}",
            clip(&was.to_string(), 80),
            clip(&now.to_string(), 80)
        )),
    }
}
