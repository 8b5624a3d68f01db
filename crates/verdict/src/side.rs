//! One config's side of a contest: every run that was planned for it, scored or lost.

use flow_bench_protocol::stored::batch::PlannedRun;
use flow_bench_protocol::stored::score::Outcome;
use flow_bench_protocol::stored::usage::Usd;

use crate::bounds::{Bounds, RunValue};
use crate::counts::RunCounts;
use crate::dataset::{Dataset, Run};
use crate::metric::{Metric, prices};
use crate::stats::{ALPHA, FEWEST_TASKS, Observation, Sample, wilson};

#[derive(Clone, Copy)]
struct Slot<'a> {
    task: usize,
    rep: u32,
    /// `None` while the run has no record.
    run: Option<&'a Run>,
}

pub struct Side<'a> {
    /// By task and repetition.
    slots: Vec<Slot<'a>>,
    /// The most that one run may cost.
    usd_cap: f64,
    pub counts: RunCounts,
}

impl<'a> Side<'a> {
    /// `includes` is given a run's task and repetition.
    pub fn of(data: &'a Dataset, config: &str, includes: impl Fn(&str, u32) -> bool) -> Self {
        let lock = &data.batch.lock;
        let runs = data.runs_of(config).iter().filter(|run| includes(&run.record.task, run.record.rep));
        let made = runs.map(|run| Slot { task: run.task, rep: run.record.rep, run: Some(run) });
        let is_ours = |run: &&PlannedRun| run.config == config && includes(&run.task, run.rep);
        let empty = |run: &PlannedRun| {
            Some(Slot { task: lock.tasks.get_index_of(&run.task)?, rep: run.rep, run: None })
        };
        let mut slots: Vec<_> = made.chain(data.missing.iter().filter(is_ours).filter_map(empty)).collect();
        slots.sort_by_key(|slot| (slot.task, slot.rep));
        let cap = lock.configs.get(config).and_then(|config| config.caps.usd);
        Self::new(data, slots, cap.map_or(f64::INFINITY, Usd::dollars))
    }

    fn new(data: &Dataset, slots: Vec<Slot<'a>>, usd_cap: f64) -> Self {
        let missing = slots.iter().filter(|slot| slot.run.is_none()).count();
        let counts = RunCounts { missing, ..data.count(slots.iter().filter_map(|slot| slot.run)) };
        Self { slots, usd_cap, counts }
    }

    /// The two sides with only the runs that began together, in the same order. `None` if that would leave out a
    /// run of ours on a task that both have.
    pub fn matched(&self, theirs: &Self, data: &Dataset) -> Option<[Self; 2]> {
        let mut pairs = (Vec::new(), Vec::new());
        for alike in self.slots.chunk_by(|one, next| (one.task, one.rep) == (next.task, next.rep)) {
            let on_task = theirs.on_task(alike[0].task);
            if on_task.is_empty() {
                continue;
            }
            let mut free: Vec<_> = on_task.iter().filter(|slot| slot.rep == alike[0].rep).collect();
            for ours in alike {
                // In a report of several batches, each batch has its own first repetition.
                let source = |slot: &Slot<'_>| slot.run.map(|run| run.source);
                let nearest = (0..free.len()).min_by_key(|&place| source(free[place]) != source(ours))?;
                pairs.0.push(*ours);
                pairs.1.push(*free.remove(nearest));
            }
        }
        if pairs.0.is_empty() {
            return None;
        }
        Some([Self::new(data, pairs.0, self.usd_cap), Self::new(data, pairs.1, theirs.usd_cap)])
    }

    fn on_task(&self, task: usize) -> &[Slot<'a>] {
        let slots = &self.slots;
        &slots
            [slots.partition_point(|slot| slot.task < task)..slots.partition_point(|slot| slot.task <= task)]
    }

    /// For each planned run, the run if it is in the figures.
    pub fn scored(&self) -> impl Iterator<Item = Option<&'a Run>> {
        self.slots.iter().map(|slot| slot.run.filter(|run| run.is_scored()))
    }

    /// The runs that are in the figures.
    pub fn counted(&self) -> Vec<&'a Run> {
        self.scored().flatten().collect()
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
        let read = |run: &Run| {
            let value = metric.of(run);
            let seen = value.filter(|_| run.is_scored());
            // A run that lacks only its grade has cost what it will ever cost.
            let has_finished = run.is_scored() || run.record.outcome == Outcome::Ungraded;
            if let Some(bounds) = run.score_bounds().filter(|_| metric == Metric::Score && seen.is_some()) {
                return RunValue { task: run.task, seen, bounds: Bounds::Between(bounds) };
            }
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
        self.slots.iter().map(|slot| slot.run.map_or_else(|| lost(slot.task, 0.0), read)).collect()
    }

    /// What a run costs to buy.
    pub fn prices(&self) -> Sample {
        prices(&self.counted())
    }

    /// The runs of a task that will never be bought again.
    pub fn final_runs_on(&self, task: usize) -> usize {
        let is_final = |run: &&Run| run.record.outcome.is_final() || run.record.outcome == Outcome::Ungraded;
        self.on_task(task).iter().filter_map(|slot| slot.run).filter(is_final).count()
    }

    /// The runs that giving the same command again would finish, and how many of those need the model.
    pub fn unfinished(&self) -> (usize, usize) {
        let can_be_graded = |run: &&Run| run.record.outcome == Outcome::Ungraded && !run.lacks_work_to_grade;
        let ungraded = self.slots.iter().filter_map(|slot| slot.run).filter(can_be_graded).count();
        let to_buy = self.counts.missing + self.counts.infrastructure + self.counts.cancelled;
        (to_buy + ungraded, to_buy)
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
