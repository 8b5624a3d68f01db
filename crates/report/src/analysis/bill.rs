//! A config's itemised bill, as means per run.

use std::collections::{BTreeMap, BTreeSet};

use flow_bench_protocol::job::pack::plain_name;
use flow_bench_protocol::stored::batch::Batch;
use flow_bench_protocol::stored::bill::ItemKind;
use schemars::JsonSchema;
use serde::Serialize;

use super::dataset::Run;
use super::metric::Metric;

/// A run without the item counts as zero, so that the items sum to the mean cost.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct MeanItem {
    pub kind: ItemKind,
    pub name: String,
    /// The runs that have it.
    pub runs: usize,
    pub usd: f64,
    /// The part of `usd` that later requests paid to carry it along.
    pub reread_usd: f64,
    pub tokens: f64,
    /// Loads of the skill, or starts of a subagent. Null for other kinds.
    pub times: Option<f64>,
    /// Whether it is a share of what the provider counted.
    pub estimated: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct BillFigures {
    /// The scored runs that have a price and an itemised bill.
    pub runs: usize,
    /// The dearest first.
    pub items: Vec<MeanItem>,
    /// The skills of the config's packs that no scored run used: by a load, a hook or their files.
    pub never_loaded: Vec<String>,
}

impl BillFigures {
    pub fn of(scored: &[&Run], batch: &Batch) -> Self {
        let is_billed =
            |run: &&Run| run.record.stages.total.usd.is_some() && !run.record.stages.items.is_empty();
        let runs: Vec<&Run> = scored.iter().copied().filter(is_billed).collect();
        let costs = Metric::Usd.sample(&runs);
        let mut means: BTreeMap<(ItemKind, &str), MeanItem> = BTreeMap::new();
        for run in &runs {
            let weight = costs.weight(run.task);
            for item in &run.record.stages.items {
                let mean = means
                    .entry((item.kind, &item.name))
                    .or_insert_with(|| MeanItem::none(item.kind, &item.name));
                mean.runs += 1;
                mean.usd += item.usd.unwrap_or_default().dollars() * weight;
                mean.reread_usd += item.reread_usd.unwrap_or_default().dollars() * weight;
                mean.tokens += item.tokens as f64 * weight;
                mean.estimated |= item.estimated;
                if let Some(times) = item.times {
                    *mean.times.get_or_insert(0.0) += f64::from(times) * weight;
                }
            }
        }
        let mut items: Vec<MeanItem> = means.into_values().collect();
        items.sort_by(|ours, theirs| theirs.usd.total_cmp(&ours.usd));
        Self { runs: runs.len(), items, never_loaded: never_loaded(scored, batch) }
    }

    pub fn total(&self) -> f64 {
        self.items.iter().map(|item| item.usd).sum()
    }

    pub fn of_kinds(&self, kinds: &[ItemKind]) -> f64 {
        self.items.iter().filter(|item| kinds.contains(&item.kind)).fold(0.0, |sum, item| sum + item.usd)
    }
}

impl MeanItem {
    fn none(kind: ItemKind, name: &str) -> Self {
        Self {
            kind,
            name: name.into(),
            runs: 0,
            usd: 0.0,
            reread_usd: 0.0,
            tokens: 0.0,
            times: None,
            estimated: false,
        }
    }
}

/// A skill that only a command can start is in its pack, and not on offer.
pub fn never_loaded(runs: &[&Run], batch: &Batch) -> Vec<String> {
    let config = runs.first().and_then(|run| batch.lock.configs.get(&run.record.config));
    let packs = config.iter().flat_map(|config| &config.packs).filter_map(|name| batch.lock.packs.get(name));
    let installed = packs.flat_map(|pack| &pack.skills);
    let offered = runs.iter().flat_map(|run| &run.record.treatment.offered);
    let mut skills: BTreeSet<&str> = installed.chain(offered).map(|skill| plain_name(skill)).collect();
    for loaded in runs.iter().flat_map(|run| &run.record.stages.skills) {
        skills.remove(loaded.as_str());
    }
    // A skill that a hook brought, or whose files were used, has an item and no load.
    let items = runs.iter().flat_map(|run| &run.record.stages.items);
    for item in items.filter(|item| item.kind == ItemKind::Skill) {
        skills.remove(item.name.as_str());
    }
    skills.into_iter().map(String::from).collect()
}
