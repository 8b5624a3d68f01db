//! Which runs a batch has, and in what order.

use std::collections::HashSet;

use flow_bench_base::digest::Digest;
use flow_bench_protocol::stored::batch::{Batch, PlannedRun};
use flow_bench_protocol::stored::score::Outcome;

use super::inputs::Plan;
use crate::failure::{Failure, Result};

/// The runs of the `template`, or else every config's on every task. `repeat` replaces each config's own number.
pub fn runs(plan: &Plan, repeat: Option<u32>, template: Option<&Batch>) -> Result<Vec<PlannedRun>> {
    if let Some(template) = template {
        return Ok(repeated(plan, &template.runs));
    }
    let mut runs = Vec::new();
    for config in plan.configs.keys() {
        let reps = reps(plan, config, repeat);
        for task in &plan.tasks {
            runs.extend((1..=reps).map(|rep| plan.planned_run(config, task, rep)));
        }
    }
    let mut names = HashSet::new();
    match runs.iter().find(|run| !names.insert(run.name.to_lowercase())) {
        Some(twin) => Err(Failure::input(format!("two runs would both be named {}", twin.name))
            .hint("rename a config or a task")),
        None => Ok(runs),
    }
}

/// A config that was not chosen gets only the runs that its forks need.
fn reps(plan: &Plan, id: &String, repeat: Option<u32>) -> u32 {
    let own = repeat.unwrap_or(plan.suite.configs[id].reps);
    if !plan.ancestors.contains(id) {
        return own;
    }
    let forks = plan.configs.iter().filter(|(_, config)| config.fork.as_ref() == Some(id));
    forks.map(|(fork, _)| reps(plan, fork, repeat).min(own)).max().unwrap_or(0)
}

/// The runs of another batch. Their names are made afresh, since its lock file may be anybody's.
fn repeated(plan: &Plan, runs: &[PlannedRun]) -> Vec<PlannedRun> {
    let is_known = |run: &&PlannedRun| {
        plan.configs.contains_key(&run.config) && plan.tasks.contains(&run.task) && run.rep > 0
    };
    runs.iter().filter(is_known).map(|run| plan.planned_run(&run.config, &run.task, run.rep)).collect()
}

/// Whether a run with this result, or with none, has yet to be paid for to its end.
pub fn needs_the_model(outcome: Option<Outcome>) -> bool {
    !outcome.is_some_and(|outcome| outcome.is_final() || outcome == Outcome::Ungraded)
}

/// Adds to a batch those that it lacks, and returns them all as the batch has them, in its order.
pub fn add_to(batch: &mut Batch, mut runs: Vec<PlannedRun>) -> Vec<PlannedRun> {
    interleave(&mut runs, batch.seed);
    // Not by name, since a suite that has gained a task names its runs differently.
    let identity = |run: &PlannedRun| (run.config.clone(), run.task.clone(), run.rep);
    let known: HashSet<_> = batch.runs.iter().map(identity).collect();
    let wanted: HashSet<_> = runs.iter().map(identity).collect();
    batch.runs.extend(runs.into_iter().filter(|run| !known.contains(&identity(run))));
    batch.runs.iter().filter(|run| wanted.contains(&identity(run))).cloned().collect()
}

/// Every config has its first run before any has its second, in an order that the seed decides. So a
/// warm cache, a slow hour or a budget that runs out favours none.
pub fn interleave(runs: &mut [PlannedRun], seed: u64) {
    runs.sort_by_cached_key(|run| {
        let draw = |name: &str| Digest::of(format!("{seed} {} {name}", run.rep));
        (run.rep, draw(&run.task), draw(&run.name))
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    fn order(seed: u64) -> Vec<String> {
        let run = |config: &str, rep| PlannedRun {
            name: format!("{config}{rep}"),
            config: config.into(),
            task: "T".into(),
            rep,
        };
        let mut runs: Vec<_> =
            ["a", "b", "c"].into_iter().flat_map(|config| (1..=3).map(move |rep| run(config, rep))).collect();
        interleave(&mut runs, seed);
        runs.into_iter().map(|run| run.name).collect()
    }

    #[test]
    fn each_round_has_every_config_and_any_config_may_lead() {
        let mut leaders = HashSet::new();
        for seed in 0..30 {
            let order = order(seed);
            assert_eq!(order.iter().map(|name| &name[1..]).collect::<String>(), "111222333");
            leaders.insert(order[0].clone());
        }
        assert_eq!(leaders.len(), 3);
    }
}
