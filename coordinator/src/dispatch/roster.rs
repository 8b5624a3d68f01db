//! Which workers there are, and whether any of them can run the batch.

use std::collections::{HashMap, HashSet};

use flow_bench_protocol::PRODUCT_VERSION;
use flow_bench_queue::WorkerInfo;

use crate::failure::{Failure, Result};

const NO_WORKER: &str =
    "no worker is serving this Redis; waiting for one (start it with `flow-bench worker --redis URL`)";

#[derive(Default)]
pub struct Roster {
    /// A local batch has one worker, so its error says all.
    is_quiet: bool,
    /// Why each worker refused the last job that it was given, if it did.
    refusals: HashMap<String, String>,
    warnings: HashSet<String>,
}

impl Roster {
    pub fn new(is_quiet: bool) -> Self {
        Self { is_quiet, ..Self::default() }
    }

    pub fn refused(&mut self, worker: &str, reason: String) {
        self.warn_once(format!("the worker {worker} refuses jobs: {reason}"));
        self.refusals.insert(worker.into(), reason);
    }

    pub fn accepted(&mut self, worker: &str) {
        self.refusals.remove(worker);
    }

    /// Fails when there are workers, and every one of them refuses.
    pub fn review(&mut self, mut workers: Vec<WorkerInfo>) -> Result<()> {
        workers.retain(|worker| !worker.draining);
        if workers.is_empty() {
            self.warn_once(NO_WORKER.into());
            return Ok(());
        }
        self.warnings.remove(NO_WORKER);
        for WorkerInfo { name, version, .. } in &workers {
            if version != PRODUCT_VERSION {
                self.warn_once(format!(
                    "the worker {name} is flow-bench {version}, and this is {PRODUCT_VERSION}"
                ));
            }
        }
        let refusal =
            |worker: &WorkerInfo| Some(format!("{}: {}", worker.name, self.refusals.get(&worker.name)?));
        match workers.iter().map(refusal).collect::<Option<Vec<_>>>() {
            Some(reasons) => {
                Err(Failure::input(format!("no worker can run this batch\n{}", reasons.join("\n"))))
            }
            None => Ok(()),
        }
    }

    fn warn_once(&mut self, warning: String) {
        if !self.is_quiet && self.warnings.insert(warning.clone()) {
            tracing::warn!("{warning}");
        }
    }
}
