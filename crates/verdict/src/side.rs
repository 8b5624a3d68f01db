//! One config's side of a contest: every run that was planned for it, scored or lost.

use flow_bench_protocol::stored::batch::PlannedRun;
use flow_bench_protocol::stored::score::Outcome;
use flow_bench_protocol::stored::usage::Usd;

use crate::bounds::{Bounds, RunValue};
use crate::counts::RunCounts;
use crate::dataset::{Dataset, Run};
use crate::metric::{Metric, sample_of};
use crate::stats::{ALPHA, FEWEST_TASKS, Observation, Sample, wilson};

pub struct Side<'a> {
    /// Those with a record, however they ended, by task.
    runs: Vec<&'a Run>,
    /// The task of each run without a record.
    missing: Vec<usize>,
    /// The most that one run may cost.
    usd_cap: f64,
    pub counts: RunCounts,
}

impl<'a> Side<'a> {
    /// `includes` is given a run's task and repetition.
    pub fn of(data: &'a Dataset, config: &str, includes: impl Fn(&str, u32) -> bool) -> Self {
        let lock = &data.batch.lock;
        let runs = data.runs_of(config).iter().filter(|run| includes(&run.record.task, run.record.rep));
        let runs: Vec<_> = runs.collect();
        let is_ours = |run: &&PlannedRun| run.config == config && includes(&run.task, run.rep);
        let missing =
            data.missing.iter().filter(is_ours).filter_map(|run| lock.tasks.get_index_of(&run.task));
        let missing: Vec<_> = missing.collect();
        let cap = lock.configs.get(config).and_then(|config| config.caps.usd);
        Self {
            counts: RunCounts { missing: missing.len(), ..data.count(runs.iter().copied()) },
            usd_cap: cap.map_or(f64::INFINITY, Usd::dollars),
            runs,
            missing,
        }
    }

    /// The runs that are in the figures.
    pub fn counted(&self) -> Vec<&'a Run> {
        self.runs.iter().copied().filter(|run| run.is_scored()).collect()
    }

    pub fn readings(&self, metric: Metric) -> Vec<RunValue> {
        let lost = |task: usize, spent: f64| {
            let bounds = match metric {
                _ if metric.is_score() => Bounds::Between([0.0, 1.0]),
                Metric::Usd => Bounds::Unfinished { spent, cap: self.usd_cap },
                _ => Bounds::Unfinished { spent, cap: f64::INFINITY },
            };
            RunValue { task, seen: None, bounds }
        };
        let read = |run: &&Run| {
            let value = metric.of(run);
            let seen = value.filter(|_| run.is_scored());
            // A run that lacks only its grade has cost what it will ever cost.
            let has_finished = run.is_scored() || run.record.outcome == Outcome::Ungraded;
            match value {
                _ if metric.is_score() && seen.is_none() => lost(run.task, 0.0),
                _ if !has_finished => lost(run.task, value.unwrap_or_default()),
                _ if metric == Metric::Usd => {
                    let bounds = run.usd.unwrap_or([0.0, f64::INFINITY]);
                    RunValue { task: run.task, seen, bounds: Bounds::Between(bounds) }
                }
                Some(value) => RunValue { seen, ..RunValue::exact(run.task, value) },
                None => lost(run.task, 0.0),
            }
        };
        self.runs.iter().map(read).chain(self.missing.iter().map(|&task| lost(task, 0.0))).collect()
    }

    /// What a run costs to buy, with the owner.
    pub fn prices(&self) -> Sample {
        sample_of(&self.counted(), |record| {
            Some((record.stages.total.usd? + record.stages.owner.usd?).dollars())
        })
    }

    /// The runs of a task that will never be bought again.
    pub fn final_runs_on(&self, task: usize) -> usize {
        let runs = &self.runs[self.runs.partition_point(|run| run.task < task)..];
        let is_final = |run: &&&Run| run.record.outcome.is_final() || run.record.outcome == Outcome::Ungraded;
        runs.iter().take_while(|run| run.task == task).filter(is_final).count()
    }

    /// The runs that giving the same command again would finish, and how many of those need the model.
    pub fn unfinished(&self) -> [usize; 2] {
        let can_be_graded = |run: &&&Run| run.record.outcome == Outcome::Ungraded && !run.lacks_work_to_grade;
        let ungraded = self.runs.iter().filter(can_be_graded).count();
        let to_buy = self.counts.missing + self.counts.infrastructure + self.counts.cancelled;
        [to_buy + ungraded, to_buy]
    }
}

/// The lowest that a config's true score may be, on the tasks that it has not run too. Zero without a run.
pub fn lowest_score(readings: &[RunValue]) -> f64 {
    let worst = |reading: &RunValue| Observation {
        task: reading.task,
        value: reading.seen.unwrap_or(0.0),
        ceiling: 1.0,
    };
    let scores: Sample = readings.iter().map(worst).collect();
    let Some(mean) = scores.mean() else { return 0.0 };
    let values = if scores.tasks() < FEWEST_TASKS { scores.runs() } else { scores.tasks() };
    wilson(mean, values, ALPHA)[0]
}
