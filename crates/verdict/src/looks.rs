//! The looks of a batch that may stop early: which runs each has, and the level at which it tests.
//!
//! Each look's interval is a repeated confidence interval: all of them hold at once. So the answer depends only on
//! the latest complete look, and neither a resume nor running on adds to the chance of error.

use std::collections::{HashMap, HashSet};

use flow_bench_protocol::stored::batch::{Batch, Look, Looks, PlannedRun};
use flow_bench_protocol::stored::score::Outcome;
use indexmap::IndexSet;

use crate::dataset::Dataset;
use crate::forks;
use crate::stats::{FEWEST_TASKS, nominal_levels};

const MOST_LOOKS: usize = 4;
/// One run has no interval.
const FEWEST_REPS: u32 = 2;

/// Why a batch cannot stop early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    NoRule,
    /// The batch lacks runs of the baseline, or of any other config.
    NothingToCompare,
    /// The batch has tasks or repetitions that its looks were not planned for.
    Outgrown,
}

/// Locks the looks of `batch`, unless it has them. `order` is all its runs, in the order in which they would run.
pub fn plan_looks(batch: &mut Batch, order: &[PlannedRun]) -> Result<(), Refusal> {
    if batch.worth.is_none() {
        return Err(Refusal::NoRule);
    }
    let baseline = forks::planned_baseline(batch);
    let is_baseline = |run: &PlannedRun| Some(&run.config) == baseline.as_ref();
    if !batch.runs.iter().any(is_baseline) || batch.runs.iter().all(is_baseline) {
        return Err(Refusal::NothingToCompare);
    }
    let tasks: IndexSet<_> = order.iter().chain(&batch.runs).map(|run| run.task.clone()).collect();
    let reps = batch.runs.iter().map(|run| run.rep).max().unwrap_or(1);
    match &batch.looks {
        None => {
            batch.looks = Some(Looks { after: evenly(tasks.len(), reps), tasks: tasks.into_iter().collect() })
        }
        Some(looks) if has_outgrown(batch, looks) => return Err(Refusal::Outgrown),
        Some(_) => {}
    }
    Ok(())
}

/// The task is the unit of evidence, so a wave is some tasks with all their repetitions. With too few tasks it is
/// some repetitions of every task.
fn evenly(tasks: usize, reps: u32) -> Vec<Look> {
    let mut looks = Vec::new();
    for step in 1..MOST_LOOKS {
        let look = if tasks >= FEWEST_TASKS {
            Look { tasks: (tasks * step).div_ceil(MOST_LOOKS), reps }
        } else {
            Look { tasks, reps: (reps as usize * step).div_ceil(MOST_LOOKS) as u32 }
        };
        if look.tasks >= FEWEST_TASKS || (tasks < FEWEST_TASKS && look.reps >= FEWEST_REPS) {
            looks.push(look);
        }
    }
    looks.push(Look { tasks, reps });
    looks.dedup();
    looks
}

/// Whether the batch has runs that its last look was not planned for.
pub fn has_outgrown(batch: &Batch, looks: &Looks) -> bool {
    let tasks: HashSet<_> = looks.tasks.iter().collect();
    let reps = looks.after.last().map_or(0, |look| look.reps);
    batch.runs.iter().any(|run| run.rep > reps || !tasks.contains(&run.task))
}

/// A batch's looks, and how far each config has got. Looks are counted from 1.
pub struct Schedule<'a> {
    data: &'a Dataset,
    looks: &'a [Look],
    place_of_task: HashMap<&'a str, usize>,
    fractions: Vec<f64>,
    /// The runs that came to an end, even a bad one. One that was cancelled did not.
    ended: HashSet<&'a str>,
}

impl<'a> Schedule<'a> {
    /// `None` for a batch without looks.
    pub fn of(data: &'a Dataset) -> Option<Self> {
        let looks = data.batch.looks.as_ref()?;
        let ended = data.runs.iter().filter(|run| run.record.outcome != Outcome::Cancelled);
        Some(Self {
            data,
            looks: &looks.after,
            place_of_task: looks
                .tasks
                .iter()
                .enumerate()
                .map(|(place, task)| (task.as_str(), place))
                .collect(),
            fractions: looks.fractions(),
            ended: ended.map(|run| run.record.name.as_str()).collect(),
        })
    }

    pub fn last_look(&self) -> usize {
        self.looks.len()
    }

    /// The first look that has this run. The last has every run.
    pub fn look_of(&self, task: &str, rep: u32) -> usize {
        let place = self.place_of_task.get(task).copied().unwrap_or(usize::MAX);
        let first = self.looks.iter().position(|look| place < look.tasks && rep <= look.reps);
        first.map_or(self.last_look(), |index| index + 1)
    }

    /// The planned runs of `config` that have not come to an end.
    pub fn pending(&self, config: &str) -> Vec<&'a PlannedRun> {
        let planned = self.data.batch.runs.iter();
        planned.filter(|run| run.config == config && !self.ended.contains(run.name.as_str())).collect()
    }

    /// The latest look for which both configs have all their runs; 0 before the first.
    pub fn reached(&self, config: &str, baseline: &str) -> usize {
        let pending = [self.pending(config), self.pending(baseline)].concat();
        let first_open = pending.iter().map(|run| self.look_of(&run.task, run.rep)).min();
        first_open.map_or(self.last_look(), |look| look - 1)
    }

    /// The chance of error that an interval may have at each look, so that all together have `alpha`.
    pub fn levels(&self, alpha: f64) -> Vec<f64> {
        nominal_levels(&self.fractions, alpha)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn looks_are_quarters_that_have_enough_to_look_at() {
        let sizes =
            |tasks, reps| evenly(tasks, reps).iter().map(|look| (look.tasks, look.reps)).collect::<Vec<_>>();
        assert_eq!(sizes(36, 1), [(9, 1), (18, 1), (27, 1), (36, 1)]);
        assert_eq!(sizes(12, 3), [(6, 3), (9, 3), (12, 3)]);
        assert_eq!(sizes(4, 9), [(4, 9)]);
        assert_eq!(sizes(1, 12), [(1, 3), (1, 6), (1, 9), (1, 12)]);
        assert_eq!(sizes(2, 3), [(2, 2), (2, 3)]);
        assert_eq!(sizes(1, 1), [(1, 1)]);
    }

    #[test]
    fn every_design_has_sound_looks() {
        for tasks in 1..50 {
            for reps in 1..12 {
                assert!(
                    Looks { tasks: Vec::new(), after: evenly(tasks, reps) }.is_sound(),
                    "{tasks} × {reps}"
                );
            }
        }
    }
}
