//! Whether a config or a task is the same in two batches, and what differs if it is not.

use std::collections::{HashMap, HashSet};

use flow_bench_base::text::clip;
use flow_bench_protocol::stored::batch::Batch;
use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::dataset::Dataset;

/// Why something of a later batch is not the same as in an earlier one.
#[derive(Clone, Debug)]
pub struct Difference {
    pub subject: Subject,
    /// Its name in the report.
    pub name: String,
    /// The name of what it differs from.
    pub from: String,
    /// Such as `model (b, not a)`.
    pub settings: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    Config,
    Task,
    Batch,
}

/// What must be the same for runs to be pooled.
#[derive(Clone, Default)]
pub struct Identity {
    /// One that only one side has is a difference.
    settings: Map<String, Value>,
    /// One that only one side has is not: the other did not record it.
    facts: Map<String, Value>,
}

impl Identity {
    pub fn of_batch(batch: &Batch) -> Self {
        let mut facts = Map::new();
        if let Some(platform) = &batch.lock.platform {
            facts.insert("sandbox".into(), json!(platform.sandbox));
            facts.insert("image".into(), json!(platform.image.short()));
            for (tool, version) in &platform.versions {
                facts.insert(format!("version of {tool}"), json!(version));
            }
            facts.insert("resources".into(), json!(batch.lock.environment.resources));
        }
        facts.insert("imported".into(), json!(batch.imported.is_some()));
        facts.insert("rehearsal".into(), json!(batch.rehearsal));
        if let Some(selection) = &batch.lock.selection {
            facts.insert(
                "detection".into(),
                json!([selection.detection, selection.fingerprints, selection.imported]),
            );
        }
        Self { settings: Map::new(), facts }
    }

    pub fn of_config(data: &Dataset, id: &str) -> Self {
        let lock = &data.batch.lock;
        let mut identity = Self::of_batch(&data.batch);
        if data.batch.imported.is_some() {
            return identity;
        }
        let config = &lock.configs[id];
        identity.settings = fields(json!(config));
        for (name, pack) in lock.packs.iter().filter(|(name, _)| config.packs.contains(name)) {
            identity.facts.insert(format!("the files of pack {name}"), pack.substance());
            identity.facts.insert(format!("the programs of pack {name}"), json!(pack.packages));
        }
        let used = data.runs_of(id).iter().flat_map(|run| run.record.stages.models.keys());
        for model in used.chain([&config.model]).collect::<HashSet<_>>() {
            if let Some(price) = lock.prices.models.get(model) {
                identity.facts.insert(format!("the price of {model}"), json!(price));
            }
        }
        if let Some(selection) = &lock.selection {
            identity.settings.extend(fields(json!(selection.conditions.get(id))));
        }
        identity
    }

    /// An imported task is known only by its name.
    pub fn of_task(data: &Dataset, id: &str) -> Self {
        let lock = &data.batch.lock;
        if data.batch.imported.is_some() {
            return Self::default();
        }
        let mut settings = fields(json!(lock.whole_task(id)));
        let environment = settings.remove("environment").unwrap_or_default();
        settings.extend(fields(environment));
        settings.remove("agents");
        settings.remove("resources");
        if let Some(selection) = &lock.selection {
            settings.extend(fields(json!(selection.tasks.get(id))));
        }
        Self { settings, facts: Map::new() }
    }

    pub fn differences(&self, earlier: &Self) -> Vec<String> {
        let mut pairs = IndexMap::new();
        if !self.settings.is_empty() && !earlier.settings.is_empty() {
            for key in self.settings.keys().chain(earlier.settings.keys()) {
                pairs.insert(key, [self, earlier].map(|side| side.settings.get(key).unwrap_or(&Value::Null)));
            }
        }
        for (key, ours) in &self.facts {
            if let Some(theirs) = earlier.facts.get(key) {
                pairs.insert(key, [ours, theirs]);
            }
        }
        pairs.retain(|_, [ours, theirs]| ours != theirs);
        pairs.sort_keys();
        let describe = |(key, values): (&String, [&Value; 2])| match values.map(brief) {
            [Some(ours), Some(theirs)] => format!("{key} ({ours}, not {theirs})"),
            _ => key.clone(),
        };
        pairs.into_iter().map(describe).collect()
    }
}

fn fields(value: Value) -> Map<String, Value> {
    match value {
        Value::Object(fields) => fields,
        _ => Map::new(),
    }
}

/// `None` for a value that would tell a reader nothing, such as a digest or a list.
fn brief(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if clip(text, 40) == *text => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    }
}

/// The configs, or the tasks, that the report has so far.
#[derive(Default)]
pub struct Names {
    /// By their name in their own batch: each distinct one's name in the report.
    variants: HashMap<String, Vec<(String, Identity)>>,
    pub differences: Vec<Difference>,
}

impl Names {
    /// The name that it gets in the report.
    pub fn admit(&mut self, subject: Subject, id: &str, identity: Identity, label: &str) -> String {
        let variants = self.variants.entry(id.into()).or_default();
        if let Some((name, known)) =
            variants.iter_mut().find(|(_, known)| identity.differences(known).is_empty())
        {
            // What the first batch did not record must still agree between the second and the third.
            known.settings.extend(identity.settings);
            known.facts.extend(identity.facts);
            return name.clone();
        }
        let mut name = id.to_owned();
        if let Some((from, first)) = variants.first() {
            name = format!("{id}@{label}");
            let settings = identity.differences(first);
            self.differences.push(Difference { subject, name: name.clone(), from: from.clone(), settings });
        }
        variants.push((name.clone(), identity));
        name
    }
}
