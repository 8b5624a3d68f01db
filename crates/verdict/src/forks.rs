//! How configs descend from each other, and how often the model met what a fork changes.

use std::collections::HashSet;

use flow_bench_protocol::stored::batch::{Batch, Lock};
use schemars::JsonSchema;
use serde::Serialize;

use crate::run::Run;

/// A fork's scored runs, by whether the model was shown what differs from its parent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Exposure {
    pub met: usize,
    pub not_met: usize,
    /// Runs that had no parent's run to follow. Whether they met the change is unknown.
    pub whole: usize,
}

impl Exposure {
    pub fn of<'a>(runs: impl IntoIterator<Item = &'a Run>) -> Self {
        let mut exposure = Self::default();
        for run in runs.into_iter().filter(|run| run.is_scored()) {
            match &run.record.stages.fork {
                Some(fork) if fork.met_change => exposure.met += 1,
                Some(_) => exposure.not_met += 1,
                None => exposure.whole += 1,
            }
        }
        exposure
    }

    /// A fork whose runs were all made whole is an ordinary config, and so is not untested.
    pub fn is_untested(&self) -> bool {
        self.met == 0 && self.not_met > 0
    }

    pub fn runs(&self) -> usize {
        self.met + self.not_met + self.whole
    }
}

/// The config, its parent, that one's parent and so on.
pub fn lineage<'a>(lock: &'a Lock, config: &'a str) -> Vec<&'a str> {
    let mut lineage = vec![config];
    let mut last = config;
    while let Some(parent) = lock.configs.get(last).and_then(|config| config.fork.as_deref()) {
        // Only a damaged batch has a circle.
        if lineage.contains(&parent) {
            break;
        }
        lineage.push(parent);
        last = parent;
    }
    lineage
}

/// The forks whose changes set two configs apart. `None` unless the two descend from one config.
pub(crate) fn between<'a>(lock: &'a Lock, configs: [&'a str; 2]) -> Option<Vec<&'a str>> {
    let [ours, theirs] = configs.map(|config| lineage(lock, config));
    let is_common = |config: &&str| ours.contains(config) && theirs.contains(config);
    let forks = ours.iter().chain(&theirs).copied().filter(|config| !is_common(config)).collect();
    ours.iter().any(is_common).then_some(forks)
}

/// Where the suite's baseline has no run and all the configs descend from one, that one stands in for it.
pub(crate) fn baseline(batch: &Batch, in_use: &HashSet<&str>) -> Option<String> {
    if in_use.len() < 2 || batch.baseline.as_deref().is_some_and(|baseline| in_use.contains(baseline)) {
        return batch.baseline.clone();
    }
    let oldest = |config| lineage(&batch.lock, config).into_iter().rfind(|each| in_use.contains(each));
    let roots: HashSet<_> = in_use.iter().copied().filter_map(oldest).collect();
    match Vec::from_iter(roots)[..] {
        [root] => Some(root.into()),
        _ => batch.baseline.clone(),
    }
}

/// As [`baseline`], for all the runs that were asked for.
pub(crate) fn planned_baseline(batch: &Batch) -> Option<String> {
    baseline(batch, &batch.runs.iter().map(|run| run.config.as_str()).collect())
}
