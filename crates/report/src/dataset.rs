//! Which runs of a batch count, and which config and task each belongs to.

use std::collections::HashSet;
use std::path::Path;

use flow_bench_protocol::batch::{BATCH_FILE, Batch, PlannedRun, RESULTS_LOG};
use flow_bench_protocol::record::{RunRecord, SMOKE_TAG};
use flow_bench_protocol::score::{FlagKind, Outcome};
use flow_bench_protocol::selection::Selection;
use schemars::JsonSchema;
use serde::Serialize;

use crate::analysis::metric::{self, Metrics};
use flow_bench_store::StoreError;
use flow_bench_store::log::{self, TornLine};

pub struct Run {
    /// Its place in [`Dataset::runs`].
    pub index: usize,
    /// Its task's place among the batch's tasks.
    pub task: usize,
    pub record: RunRecord,
}

impl Run {
    pub fn is_scored(&self) -> bool {
        self.record.outcome.is_scored()
    }
}

pub struct Dataset {
    pub batch: Batch,
    /// The baseline first, and then the configs in the suite's order. Only those with a run, planned or not.
    pub configs: Vec<String>,
    /// By config, task and repetition.
    pub runs: Vec<Run>,
    pub missing: Vec<PlannedRun>,
    pub smoke_runs: usize,
    pub torn: TornLine,
}

/// How a config's runs ended. Only completed, capped and failed runs are in its figures.
#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
pub struct RunCounts {
    pub completed: usize,
    pub capped: usize,
    pub failed: usize,
    pub ungraded: usize,
    pub invalid: usize,
    pub infrastructure: usize,
    pub cancelled: usize,
    /// Planned, and without a record.
    pub missing: usize,
    /// Scored runs whose cost is unknown. They are in no figure of cost.
    pub unpriced: usize,
    /// Scored runs in which a response broke off, so that cost and tokens are a lower bound.
    pub lower_bound: usize,
    /// Scored runs that were interrupted and carried on from their recorded responses.
    pub resumed: usize,
    /// Those whose recorded responses stopped fitting before they ended.
    pub went_live_early: usize,
}

impl RunCounts {
    pub fn scored(&self) -> usize {
        self.completed + self.capped + self.failed
    }

    pub fn total(&self) -> usize {
        self.scored() + self.ungraded + self.invalid + self.infrastructure + self.cancelled + self.missing
    }

    pub fn is_mostly_capped(&self) -> bool {
        2 * self.capped > self.scored()
    }
}

impl Dataset {
    pub fn load(dir: &Path) -> Result<Self, StoreError> {
        let batch = log::read_batch(dir)?;
        let (mut records, torn) = log::records(dir)?;
        let recorded: HashSet<_> = records.iter().map(|record| record.name.as_str()).collect();
        let missing = batch.runs.iter().filter(|run| !recorded.contains(run.name.as_str()));
        let missing: Vec<_> = missing.cloned().collect();
        let with_smoke = records.len();
        records.retain(|record| record.tag.as_deref() != Some(SMOKE_TAG));

        let planned = missing.iter().map(|run| (BATCH_FILE, &run.name, &run.config, &run.task));
        let finished = records.iter().map(|run| (RESULTS_LOG, &run.name, &run.config, &run.task));
        let mut in_use = HashSet::new();
        for (file, name, config, task) in planned.chain(finished) {
            if !batch.lock.configs.contains_key(config) || !batch.lock.tasks.contains_key(task) {
                let cause =
                    format!("run `{name}` is of `{config}` on `{task}`, which the batch does not define");
                return Err(StoreError::new(
                    &dir.join(file),
                    cause,
                    "keep each batch's runs in its own folder",
                ));
            }
            in_use.insert(config);
        }
        let is_challenger = |config: &String| Some(config) != batch.baseline.as_ref();
        let mut configs: Vec<_> =
            batch.lock.configs.keys().filter(|id| in_use.contains(id)).cloned().collect();
        configs.sort_by_key(is_challenger);

        let task_of = |record: &RunRecord| batch.lock.tasks.get_index_of(&record.task).unwrap_or_default();
        records.sort_by_cached_key(|record| {
            let config = (is_challenger(&record.config), batch.lock.configs.get_index_of(&record.config));
            (config, task_of(record), record.rep, record.name.clone())
        });
        let smoke_runs = with_smoke - records.len();
        let runs = records.into_iter().enumerate();
        let runs = runs.map(|(index, record)| Run { index, task: task_of(&record), record }).collect();
        Ok(Self { batch, configs, runs, missing, smoke_runs, torn })
    }

    /// `None` in a flow batch.
    pub fn selection(&self) -> Option<&Selection> {
        self.batch.lock.selection.as_ref()
    }

    pub fn is_imported(&self) -> bool {
        self.selection().is_some_and(|selection| selection.imported)
    }

    pub fn metrics(&self) -> &'static Metrics {
        match self.selection() {
            None => &metric::FLOW,
            Some(selection) if selection.imported => &metric::IMPORTED,
            Some(_) => &metric::SELECTION,
        }
    }

    /// One scripted run is enough.
    pub fn is_rehearsal(&self) -> bool {
        let scripted =
            |record: &RunRecord| record.rehearsal || record.score.rehearsal || record.stages.rehearsal;
        self.batch.rehearsal || self.runs.iter().any(|run| scripted(&run.record))
    }

    pub fn runs_of(&self, config: &str) -> &[Run] {
        let rank =
            |id: &str| (Some(id) != self.batch.baseline.as_deref(), self.batch.lock.configs.get_index_of(id));
        let start = self.runs.partition_point(|run| rank(&run.record.config) < rank(config));
        let end = self.runs.partition_point(|run| rank(&run.record.config) <= rank(config));
        &self.runs[start..end]
    }

    pub fn scored_runs_of(&self, config: &str) -> Vec<&Run> {
        self.runs_of(config).iter().filter(|run| run.is_scored()).collect()
    }

    pub fn counts(&self, config: &str) -> RunCounts {
        let missing = self.missing.iter().filter(|run| run.config == config).count();
        let mut counts = RunCounts { missing, ..RunCounts::default() };
        for run in self.runs_of(config) {
            *match run.record.outcome {
                Outcome::Completed => &mut counts.completed,
                Outcome::Capped => &mut counts.capped,
                Outcome::Failed => &mut counts.failed,
                Outcome::Ungraded => &mut counts.ungraded,
                Outcome::Invalid => &mut counts.invalid,
                Outcome::Infrastructure => &mut counts.infrastructure,
                Outcome::Cancelled => &mut counts.cancelled,
            } += 1;
            if run.is_scored() {
                counts.resumed += usize::from(run.record.stages.resumed.is_some());
                counts.went_live_early += usize::from(went_live_early(&run.record));
            }
            if run.is_scored() && !self.is_imported() {
                counts.unpriced += usize::from(run.record.stages.total.usd.is_none());
                counts.lower_bound += usize::from(run.record.stages.incomplete_requests > 0);
            }
        }
        counts
    }

    /// The places of the tasks that have a scored run, in order.
    pub fn scored_tasks(&self) -> Vec<usize> {
        let mut tasks: Vec<_> = self.runs.iter().filter(|run| run.is_scored()).map(|run| run.task).collect();
        tasks.sort_unstable();
        tasks.dedup();
        tasks
    }

    pub fn task_name(&self, task: usize) -> &str {
        self.batch.lock.tasks.get_index(task).map_or("", |(name, _)| name)
    }
}

pub fn went_live_early(record: &RunRecord) -> bool {
    record.score.flags.iter().any(|flag| flag.kind == FlagKind::WentLiveEarly)
}
