//! What must be the same for runs to be pooled, be it in one batch that grows or in a report of several.

use std::fmt;

use flow_bench_base::text::clip;
use flow_bench_protocol::stored::batch::{Batch, Lock};
use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

/// The same files are the same pack, wherever they came from.
const ORIGIN_OF_A_PACK: [&str; 5] = ["source", "release", "commit", "stand_in", "plugin_commit"];

/// A part that only one of two identities has is no difference: the other did not have it, or did not record it.
#[derive(Clone, Default)]
pub struct Identity(IndexMap<Part, Value>);

/// Each but the first three has the name of its tool, config, pack, model or task.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Batch,
    Platform,
    Architecture,
    Version(String),
    Config(String),
    Condition(String),
    Pack(String),
    Programs(String),
    Price(String),
    Task(String),
    Expectation(String),
    Environment(String),
    /// What a task's environment has for the sake of the configs and the machine.
    Equipment(String),
    Commands(String),
    Toolchain(String),
}

pub struct Difference {
    pub part: Part,
    /// Such as `caps.usd`.
    pub path: String,
    pub was: Value,
    pub now: Value,
}

impl Identity {
    /// All that a lock has before a worker has been heard from, with the prices of these models.
    pub fn of_lock<'a>(lock: &Lock, models: impl IntoIterator<Item = &'a str>) -> Self {
        let mut identity = Self::default();
        for id in lock.configs.keys() {
            identity.add_config(lock, id);
        }
        for id in lock.tasks.keys() {
            let equipment = identity.add_task(lock, id);
            identity.0.insert(Part::Equipment(id.clone()), equipment);
        }
        if let Some(selection) = &lock.selection {
            let method = json!({ "detection": selection.detection, "fingerprints": selection.fingerprints });
            identity.0.insert(Part::Batch, method);
        }
        identity.add_prices(lock, models);
        identity
    }

    pub fn of_batch(batch: &Batch) -> Self {
        let lock = &batch.lock;
        let detection = lock.selection.as_ref().map(|of| json!([of.detection, of.fingerprints, of.imported]));
        let kind = json!({ "imported": batch.imported.is_some(), "rehearsal": batch.rehearsal, "detection": detection });
        let mut parts = IndexMap::from([(Part::Batch, kind)]);
        if let Some(platform) = &lock.platform {
            let (image, resources) = (platform.image.short(), lock.environment.resources);
            let facts = json!({ "sandbox": platform.sandbox, "image": image, "resources": resources });
            parts.insert(Part::Platform, facts);
            if let Some(architecture) = &platform.architecture {
                parts.insert(Part::Architecture, json!({ "architecture": architecture }));
            }
            for (tool, version) in &platform.versions {
                parts.insert(Part::Version(tool.clone()), json!({ format!("version of {tool}"): version }));
            }
        }
        Self(parts)
    }

    /// With the prices of its own model and of those that `answered` it. An imported one is known only by its name.
    pub fn of_config<'a>(batch: &'a Batch, id: &str, answered: impl IntoIterator<Item = &'a str>) -> Self {
        let mut identity = Self::of_batch(batch);
        if batch.imported.is_none() {
            identity.add_config(&batch.lock, id);
            identity.add_prices(&batch.lock, answered.into_iter().chain([&*batch.lock.configs[id].model]));
        }
        identity
    }

    pub fn of_task(batch: &Batch, id: &str) -> Self {
        let mut identity = Self::default();
        if batch.imported.is_none() {
            identity.add_task(&batch.lock, id);
        }
        if let Some(versions) = batch.lock.toolchains.get(id) {
            let releases = versions.iter().map(|(language, version)| (language, language.release(version)));
            let releases: IndexMap<_, _> = releases.collect();
            identity.0.insert(Part::Toolchain(id.into()), json!({ "toolchain": releases }));
        }
        identity
    }

    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn differences(&self, earlier: &Self) -> Vec<Difference> {
        let mut all = Vec::new();
        for (part, now) in &self.0 {
            let Some(was) = earlier.0.get(part) else { continue };
            let mut found = Vec::new();
            compare(part, "", was, now, &mut found);
            let is_origin = |difference: &Difference| ORIGIN_OF_A_PACK.contains(&difference.path.as_str());
            if !(matches!(part, Part::Pack(_)) && found.iter().all(is_origin)) {
                all.extend(found);
            }
        }
        all
    }

    fn add_config(&mut self, lock: &Lock, id: &str) {
        let config = &lock.configs[id];
        self.0.insert(Part::Config(id.into()), json!(config));
        if let Some(condition) = lock.selection.as_ref().and_then(|selection| selection.conditions.get(id)) {
            self.0.insert(Part::Condition(id.into()), json!(condition));
        }
        for (name, pack) in lock.packs.iter().filter(|(name, _)| config.packs.contains(name)) {
            let mut pack = json!(pack);
            // Empty until a worker has run the pack's `setup`.
            let packages = pack["packages"].take();
            if !packages.is_null() {
                self.0.insert(Part::Programs(name.clone()), packages);
            }
            self.0.insert(Part::Pack(name.clone()), pack);
        }
    }

    /// Returns the task's [`Part::Equipment`].
    fn add_task(&mut self, lock: &Lock, id: &str) -> Value {
        let mut task = json!(lock.whole_task(id));
        let mut environment = task["environment"].take();
        let equipment =
            json!({ "agents": environment["agents"].take(), "resources": environment["resources"].take() });
        self.0.insert(Part::Environment(id.into()), environment);
        self.0.insert(Part::Commands(id.into()), task["grading"].take());
        self.0.insert(Part::Task(id.into()), task);
        if let Some(expectation) = lock.selection.as_ref().and_then(|selection| selection.tasks.get(id)) {
            self.0.insert(Part::Expectation(id.into()), json!(expectation));
        }
        equipment
    }

    fn add_prices<'a>(&mut self, lock: &Lock, models: impl IntoIterator<Item = &'a str>) {
        let priced = |model: &str| Some((Part::Price(model.into()), json!(lock.prices.price(model)?)));
        self.0.extend(models.into_iter().filter_map(priced));
    }
}

fn compare(part: &Part, path: &str, was: &Value, now: &Value, found: &mut Vec<Difference>) {
    let below = |key: &str| if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
    match (was, now) {
        _ if was == now => {}
        (Value::Object(old), Value::Object(new)) => {
            for key in old.keys().chain(new.keys()).collect::<IndexSet<_>>() {
                compare(part, &below(key), &was[key], &now[key], found);
            }
        }
        (Value::Array(was), Value::Array(now)) if was.len() == now.len() => {
            for (index, (was, now)) in was.iter().zip(now).enumerate() {
                compare(part, &below(&index.to_string()), was, now, found);
            }
        }
        _ => found.push(Difference {
            part: part.clone(),
            path: path.into(),
            was: was.clone(),
            now: now.clone(),
        }),
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_digest = |text: &str| text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        if self.was.as_str().is_some_and(is_digest) {
            return write!(out, "the content of {} has changed", self.path);
        }
        let [was, now] = [&self.was, &self.now].map(Value::to_string);
        write!(out, "{} was {}, and is {}", self.path, clip(&was, 80), clip(&now, 80))
    }
}
