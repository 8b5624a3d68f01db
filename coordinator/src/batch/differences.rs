//! What differs between what a batch has locked and what would run now.

use flow_bench_protocol::batch::{Lock, LockedPack};
use flow_bench_protocol::selection::Selection;
use flow_bench_protocol::text::clip;
use serde::Serialize;
use serde_json::{Value, json};

/// A config, task or pack that only one side has is no difference: a batch may grow.
pub fn between(locked: &Lock, now: &Lock) -> Vec<String> {
    let mut found = Vec::new();
    for (id, config) in &now.configs {
        locked
            .configs
            .get(id)
            .into_iter()
            .for_each(|was| compare(&format!("config `{id}`"), was, config, &mut found));
    }
    for (id, task) in &now.tasks {
        locked
            .tasks
            .get(id)
            .into_iter()
            .for_each(|was| compare(&format!("task `{id}`"), was, task, &mut found));
    }
    for (name, pack) in &now.packs {
        // The same files are the same pack, wherever they came from.
        let Some(was) = locked.packs.get(name).filter(|was| substance(was) != substance(pack)) else {
            continue;
        };
        compare(&format!("pack `{name}`"), was, pack, &mut found);
    }
    match (&locked.selection, &now.selection) {
        (Some(was), Some(now)) => compare_selection(was, now, &mut found),
        (None, None) => {}
        _ => found.push("one is of a flow suite, and the other of a selection suite".into()),
    }
    compare("the environment", &locked.environment, &now.environment, &mut found);
    compare("`repo`", &locked.grading, &now.grading, &mut found);
    for (model, was) in &locked.prices.models {
        compare(&format!("the price of {model}"), &Some(was), &now.prices.models.get(model), &mut found);
    }
    found
}

/// Adds to `locked` what only `now` has.
pub fn extend(locked: &mut Lock, now: Lock) {
    locked.configs.extend(now.configs);
    locked.tasks.extend(now.tasks);
    for (name, pack) in now.packs {
        locked.packs.entry(name).or_insert(pack);
    }
    locked.prices.models.extend(now.prices.models);
    if let Some((locked, now)) = locked.selection.as_mut().zip(now.selection) {
        locked.conditions.extend(now.conditions);
        locked.tasks.extend(now.tasks);
    }
}

fn compare_selection(was: &Selection, now: &Selection, found: &mut Vec<String>) {
    let method = |of: &Selection| json!({ "detection": of.detection, "fingerprints": of.fingerprints });
    compare("the batch", &method(was), &method(now), found);
    for (id, condition) in &now.conditions {
        was.conditions
            .get(id)
            .into_iter()
            .for_each(|was| compare(&format!("config `{id}`"), was, condition, found));
    }
    for (id, task) in &now.tasks {
        was.tasks.get(id).into_iter().for_each(|was| compare(&format!("task `{id}`"), was, task, found));
    }
}

fn substance(pack: &LockedPack) -> Value {
    json!([pack.files, pack.added_files, pack.install, pack.skills, pack.hook_events])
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
