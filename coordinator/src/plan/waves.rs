//! Asks the verdict which runs a batch needs, and tells it when a batch grows.

use std::collections::HashSet;
use std::path::Path;

use flow_bench_protocol::stored::batch::{Batch, PlannedRun};
use flow_bench_protocol::stored::score::Outcome;
use flow_bench_store::{RunKey, RunStore, dataset};
use flow_bench_verdict::growth;
use flow_bench_verdict::looks::{self, Refusal};
use flow_bench_verdict::stopping::Stopping;

use super::order;
use crate::failure::{Failure, Result};

/// Adds runs to a batch that has those of `store`, and returns them as the batch has them, in its order.
pub fn add_runs(
    batch: &mut Batch,
    store: Option<&RunStore>,
    runs: Vec<PlannedRun>,
    until_decided: bool,
) -> Result<Vec<PlannedRun>> {
    let mut planned = batch.runs.clone();
    let runs = order::add_to(batch, runs);
    let added = batch.runs[planned.len()..].to_vec();
    let outcome = |run: &PlannedRun| store?.outcome(&RunKey::counted(&run.name));
    planned.retain(|run| outcome(run).is_some_and(Outcome::is_scored));
    growth::record(batch, planned.iter().map(|run| run.config.as_str()), &added);
    if until_decided {
        looks::plan_looks(batch, &runs).map_err(refused)?;
    }
    Ok(runs)
}

fn refused(refusal: Refusal) -> Failure {
    let (problem, fix) = match refusal {
        Refusal::NoRule => (
            "needs a rule to decide by",
            r#"add one to the suite, such as "worth": { "max_cost": 1.5, "min_gain": 10 }"#,
        ),
        Refusal::NothingToCompare => {
            ("needs runs of the suite's `baseline` and of another config", "select both")
        }
        Refusal::Outgrown => (
            "cannot add tasks or repetitions to a batch whose looks are planned",
            "leave it out, which makes the new runs one more look, or choose a new folder with --out",
        ),
    };
    Failure::input(format!("--until-decided {problem}")).hint(fix)
}

/// Which configs are stopped, and which runs are next.
pub fn next(folder: &Path) -> Result<Stopping> {
    Ok(Stopping::of(&dataset::read(folder)?))
}

pub fn saved(folder: &Path, batch: &Batch) -> Result<Vec<PlannedRun>> {
    if batch.looks.is_none() {
        return Ok(Vec::new());
    }
    Ok(next(folder)?.saved)
}

/// The `runs` that are not saved.
pub fn needed(folder: &Path, batch: &Batch, runs: &[PlannedRun]) -> Result<Vec<PlannedRun>> {
    let saved: HashSet<String> = saved(folder, batch)?.into_iter().map(|run| run.name).collect();
    Ok(runs.iter().filter(|run| !saved.contains(&run.name)).cloned().collect())
}
