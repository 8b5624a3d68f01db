//! The names that configs and tasks get in a report of several batches, and what keeps namesakes apart.

use std::collections::{BTreeSet, HashMap};

use flow_bench_base::text::clip;
use flow_bench_store::identity::{self, Identity, Part};
use serde_json::Value;

/// Why something of a later batch is not the same as in an earlier one.
#[derive(Clone, Debug)]
pub struct Difference {
    pub subject: Subject,
    /// The name in the report.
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

/// What differs, in a word or a few each.
pub fn settings(ours: &Identity, earlier: &Identity) -> Vec<String> {
    let describe = |found: identity::Difference| match (found.part, brief(&found.now), brief(&found.was)) {
        (Part::Pack(name), ..) => format!("the files of pack {name}"),
        (Part::Programs(name), ..) => format!("the programs of pack {name}"),
        (Part::Price(model), ..) => format!("the price of {model}"),
        (Part::Commands(_), ..) => "grading".into(),
        (_, Some(ours), Some(theirs)) => format!("{} ({ours}, not {theirs})", found.path),
        _ => found.path,
    };
    ours.differences(earlier).into_iter().map(describe).collect::<BTreeSet<_>>().into_iter().collect()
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
            known.extend(identity);
            return name.clone();
        }
        let mut name = id.to_owned();
        if let Some((from, first)) = variants.first() {
            name = format!("{id}@{label}");
            let settings = settings(&identity, first);
            self.differences.push(Difference { subject, name: name.clone(), from: from.clone(), settings });
        }
        variants.push((name.clone(), identity));
        name
    }
}
