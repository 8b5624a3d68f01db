//! Which run a fork shares responses with.

use flow_bench_protocol::stored::batch::{Batch, PlannedRun};
use flow_bench_protocol::stored::score::Outcome;
use flow_bench_store::{RunKey, RunStore};

use super::inputs::Plan;
use crate::failure::{Failure, Result};

/// The run of its config's parent on the same task, with the same number.
pub fn parent_of<'a>(batch: &'a Batch, run: &PlannedRun) -> Option<&'a PlannedRun> {
    let parent = batch.lock.configs.get(&run.config)?.fork.as_ref()?;
    batch.runs.iter().find(|other| (&other.config, &other.task, other.rep) == (parent, &run.task, run.rep))
}

/// Whether the agent has finished this run, with its treatment, and its responses are kept.
pub fn can_be_forked(store: &RunStore, run: &PlannedRun) -> bool {
    let key = RunKey::counted(&run.name);
    let counts = |outcome: Outcome| outcome.is_scored() || outcome == Outcome::Ungraded;
    store.outcome(&key).is_some_and(counts) && store.has_recording(&key)
}

/// Refuses a new fork of stored runs that will never have a response to share: it would be paid for in full.
pub fn require_parents(plan: &Plan, stored: &Batch, store: &RunStore) -> Result<()> {
    for (id, config) in plan.configs.iter().filter(|(id, _)| !stored.lock.configs.contains_key(*id)) {
        let is_parent =
            |run: &&PlannedRun| Some(&run.config) == config.fork.as_ref() && plan.tasks.contains(&run.task);
        for run in stored.runs.iter().filter(is_parent).filter(|run| !can_be_forked(store, run)) {
            let cause = match store.outcome(&RunKey::counted(&run.name)) {
                None | Some(Outcome::Infrastructure | Outcome::Cancelled) => continue,
                Some(Outcome::Invalid) => "is unscored, since it lacked its treatment",
                Some(_) => "was stored without a recording, as all runs of releases before 0.3 were",
            };
            let problem = format!(
                "`{id}` cannot be a fork, and nothing was spent: its parent's run {} {cause}",
                run.name
            );
            return Err(Failure::input(problem)
                .hint(format!("run `{}` afresh, in a new batch", run.config))
                .hint(format!("or leave that task out with --skip-task {}", run.task))
                .hint(format!(
                    "or take `fork` out of `{id}` and spell its settings out, to buy whole runs"
                )));
        }
    }
    Ok(())
}
