//! Which workers refuse which jobs. One may lack a credential that only some configs need.

use std::collections::{BTreeMap, HashMap};

/// The jobs of one config need the same of a worker, and so do all free jobs, which have none.
type Kind = Option<String>;

#[derive(Default)]
pub struct Refusals {
    /// Why each worker refused the last job of this kind that it was given.
    reasons: BTreeMap<Kind, HashMap<String, String>>,
}

impl Refusals {
    pub fn refused(&mut self, kind: &Kind, worker: &str, reason: String) {
        self.reasons.entry(kind.clone()).or_default().insert(worker.into(), reason);
    }

    pub fn accepted(&mut self, kind: &Kind, worker: &str) {
        if let Some(reasons) = self.reasons.get_mut(kind) {
            reasons.remove(worker);
        }
    }

    /// Each worker's reason, if they all refuse a kind of job that is still to be done.
    pub fn by_all(&self, workers: &[String], is_pending: impl Fn(&Kind) -> bool) -> Option<Vec<String>> {
        if workers.is_empty() {
            return None;
        }
        self.reasons.iter().filter(|(kind, _)| is_pending(kind)).find_map(|(_, reasons)| {
            workers.iter().map(|worker| Some(format!("{worker}: {}", reasons.get(worker)?))).collect()
        })
    }
}
