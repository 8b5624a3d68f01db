//! The runs of a report: which count, which config and task each belongs to, and who is compared with whom.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use flow_bench_protocol::batch::{BATCH_FILE, Batch, ImportedRun, PlannedRun, RESULTS_LOG};
use flow_bench_protocol::record::{RunRecord, SMOKE_TAG};
use flow_bench_protocol::selection::Selection;
use flow_bench_store::StoreError;
use flow_bench_store::log::{self, TornLine};

use super::counts::RunCounts;

pub struct Run {
    /// Its place in [`Dataset::runs`].
    pub index: usize,
    /// Its task's place among the batch's tasks.
    pub task: usize,
    /// Its batch's place in [`Dataset::sources`].
    pub source: usize,
    /// Under `runs/` in its own batch.
    pub folder: String,
    pub record: RunRecord,
    pub imported: Option<ImportedRun>,
}

impl Run {
    pub fn is_scored(&self) -> bool {
        self.record.outcome.is_scored()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Flow,
    /// Every run is from a table, which has at most a score, a cost and a time.
    ImportedFlow,
    Selection,
    /// superpowers-bench's results.
    ImportedSelection,
}

pub struct Dataset {
    /// With several sources, one that has the configs and tasks of them all.
    pub batch: Batch,
    /// The batch folders.
    pub sources: Vec<PathBuf>,
    /// The baseline first, and then the configs in the suite's order. Only those with a run, planned or not.
    pub configs: Vec<String>,
    /// By config, task and repetition.
    pub runs: Vec<Run>,
    pub missing: Vec<PlannedRun>,
    /// Planned, and not made because their config was stopped early.
    pub saved: Vec<PlannedRun>,
    pub smoke_runs: usize,
    pub torn: TornLine,
}

impl Dataset {
    pub fn load(dir: &Path) -> Result<Self, StoreError> {
        let batch = log::read_batch(dir)?;
        let (mut records, torn) = log::records(dir)?;
        let recorded: HashSet<_> = records.iter().map(|record| record.name.as_str()).collect();
        let missing =
            batch.runs.iter().filter(|run| !recorded.contains(run.name.as_str())).cloned().collect();
        let with_smoke = records.len();
        records.retain(|record| record.tag.as_deref() != Some(SMOKE_TAG));
        let smoke_runs = with_smoke - records.len();
        records.iter_mut().for_each(crate::secrets::mask_record);

        let run = |record: RunRecord| {
            let imported = batch
                .imported
                .as_ref()
                .map(|table| table.runs.get(&record.name).copied().unwrap_or_default());
            Run { index: 0, task: 0, source: 0, folder: record.name.clone(), record, imported }
        };
        let runs = records.into_iter().map(run).collect();
        let sources = vec![dir.to_owned()];
        let mut data =
            Self { batch, sources, configs: Vec::new(), runs, missing, saved: Vec::new(), smoke_runs, torn };
        data.check_batch_file(dir)?;
        data.check_records(dir)?;
        data.arrange();
        data.check_totals()?;
        Ok(data)
    }

    /// Puts the configs and the runs in order. It must follow any change of them, or of the baseline.
    pub(super) fn arrange(&mut self) {
        let batch = &self.batch;
        let unmade = self.missing.iter().chain(&self.saved).map(|run| &run.config);
        let in_use: HashSet<_> = self.runs.iter().map(|run| &run.record.config).chain(unmade).collect();
        self.configs = batch.lock.configs.keys().filter(|id| in_use.contains(id)).cloned().collect();
        self.configs.sort_by_key(|id| rank(id, batch));
        for run in &mut self.runs {
            run.task = batch.lock.tasks.get_index_of(&run.record.task).unwrap_or_default();
        }
        self.runs.sort_by_cached_key(|run| {
            (rank(&run.record.config, batch), run.task, run.record.rep, run.record.name.clone())
        });
        for (index, run) in self.runs.iter_mut().enumerate() {
            run.index = index;
        }
    }

    pub fn kind(&self) -> Kind {
        match self.selection() {
            Some(selection) if selection.imported => Kind::ImportedSelection,
            Some(_) => Kind::Selection,
            None if self.batch.imported.is_some() => Kind::ImportedFlow,
            None => Kind::Flow,
        }
    }

    /// `None` in a flow batch.
    pub fn selection(&self) -> Option<&Selection> {
        self.batch.lock.selection.as_ref()
    }

    pub fn is_imported(&self) -> bool {
        matches!(self.kind(), Kind::ImportedFlow | Kind::ImportedSelection)
    }

    pub fn is_merged(&self) -> bool {
        self.sources.len() > 1
    }

    /// One scripted run is enough.
    pub fn is_rehearsal(&self) -> bool {
        let scripted =
            |record: &RunRecord| record.rehearsal || record.score.rehearsal || record.stages.rehearsal;
        self.batch.rehearsal || self.runs.iter().any(|run| scripted(&run.record))
    }

    pub fn runs_of(&self, config: &str) -> &[Run] {
        let wanted = rank(config, &self.batch);
        let start = self.runs.partition_point(|run| rank(&run.record.config, &self.batch) < wanted);
        let end = self.runs.partition_point(|run| rank(&run.record.config, &self.batch) <= wanted);
        &self.runs[start..end]
    }

    pub fn runs_on(&self, config: &str, task: usize) -> &[Run] {
        let runs = self.runs_of(config);
        &runs[runs.partition_point(|run| run.task < task)..runs.partition_point(|run| run.task <= task)]
    }

    pub fn scored_runs_of(&self, config: &str) -> Vec<&Run> {
        self.runs_of(config).iter().filter(|run| run.is_scored()).collect()
    }

    pub fn counts(&self, config: &str) -> RunCounts {
        let of_config = |runs: &[PlannedRun]| runs.iter().filter(|run| run.config == config).count();
        let mut counts = RunCounts {
            missing: of_config(&self.missing),
            saved: of_config(&self.saved),
            ..RunCounts::default()
        };
        for run in self.runs_of(config) {
            counts.add(&run.record);
        }
        // An import without any cost lacks the metric, and not some prices.
        if self.is_imported() && self.runs.iter().all(|run| run.record.stages.total.usd.is_none()) {
            counts.unpriced = 0;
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

    /// The place of the config that the one at `place` is compared with.
    pub fn baseline_of(&self, place: usize) -> Option<usize> {
        let has_baseline = self.configs.first() == self.batch.baseline.as_ref();
        match self.unhinted_twin(&self.configs[place]) {
            None if has_baseline && place > 0 => Some(0),
            twin => twin,
        }
    }

    /// How many configs share each question's chance of error. One with a single run has no interval, and no share.
    pub fn contenders(&self) -> usize {
        let compared =
            self.configs.iter().enumerate().filter(|&(place, _)| self.baseline_of(place).is_some());
        let counts = compared.map(|(_, id)| self.counts(id));
        counts.filter(|counts| counts.total() + counts.saved > 1).count().max(1)
    }

    /// The condition that `id` differs from by its hint: the one of the same name without `-triggered`, or else
    /// the first with the same settings.
    fn unhinted_twin(&self, id: &str) -> Option<usize> {
        let conditions = &self.selection()?.conditions;
        let is_hinted = |id: &str| conditions.get(id).is_some_and(|condition| condition.triggered);
        if !is_hinted(id) {
            return None;
        }
        let by_name = self
            .configs
            .iter()
            .position(|other| !is_hinted(other) && id.strip_suffix("-triggered") == Some(other));
        by_name
            .or_else(|| self.configs.iter().position(|other| !is_hinted(other) && self.are_alike(id, other)))
    }

    /// Whether two conditions are the same in all but the hint.
    pub fn are_alike(&self, ours: &str, theirs: &str) -> bool {
        let settings = |id: &str| {
            let condition = self.selection().and_then(|selection| selection.conditions.get(id));
            (self.batch.lock.configs.get(id), condition.map(|condition| condition.hook))
        };
        settings(ours) == settings(theirs)
    }

    fn check_batch_file(&self, dir: &Path) -> Result<(), StoreError> {
        let mut imported = self.runs.iter().filter_map(|run| run.imported);
        let is_possible = |run: ImportedRun| {
            run.score.is_none_or(|score| (0.0..=1.0).contains(&score))
                && run.wall_s.is_none_or(|time| (0.0..1e9).contains(&time))
        };
        let problem = if !imported.all(is_possible) {
            Some("an imported score or time is out of range".into())
        } else if self.batch.looks.as_ref().is_some_and(|looks| !looks.is_sound()) {
            Some("its `looks` do not grow from one to the next".into())
        } else {
            self.batch.worth.and_then(|rule| rule.problem())
        };
        match problem {
            Some(cause) => Err(StoreError::new(&dir.join(BATCH_FILE), cause, "restore the file from a copy")),
            None => Ok(()),
        }
    }

    fn check_records(&self, dir: &Path) -> Result<(), StoreError> {
        let lock = &self.batch.lock;
        let records = || self.runs.iter().map(|run| &run.record);
        let planned = self.missing.iter().map(|run| (BATCH_FILE, &run.name, &run.config, &run.task));
        let finished = records().map(|run| (RESULTS_LOG, &run.name, &run.config, &run.task));
        for (file, name, config, task) in planned.chain(finished) {
            if !lock.configs.contains_key(config) || !lock.tasks.contains_key(task) {
                let cause =
                    format!("run `{name}` is of `{config}` on `{task}`, which the batch does not define");
                return Err(StoreError::new(
                    &dir.join(file),
                    cause,
                    "keep each batch's runs in its own folder",
                ));
            }
        }
        // A selection run's fields are read as a whole or not at all, so one that is damaged shows here.
        if let Some(record) = records().find(|record| record.selection.is_some() != lock.selection.is_some())
        {
            let cause = format!("the line of `{}` is damaged, or is from another kind of suite", record.name);
            return Err(StoreError::new(
                &dir.join(RESULTS_LOG),
                cause,
                "restore the line from a copy, or delete it",
            ));
        }
        Ok(())
    }

    /// Runs that were graded against different lists of requirements cannot be pooled. Other grading rules may
    /// split the same tests differently: each run then has its own share, and a caveat says so.
    pub(super) fn check_totals(&self) -> Result<(), StoreError> {
        let mut first_of_task = HashMap::new();
        for run in self.runs.iter().filter(|run| run.is_scored()) {
            let Some(tally) = run.record.score.grade.hidden else { continue };
            let name = &run.record.name;
            let (first, total) = *first_of_task
                .entry((run.task, run.record.score.grade.rules()))
                .or_insert((name, tally.total));
            if total != tally.total {
                let cause = format!(
                    "`{first}` has {total} requirements, and `{name}` on the same task {}",
                    tally.total
                );
                let fix = "grade all runs against the same hidden tests with `flow-bench regrade`";
                return Err(StoreError::new(&self.sources[run.source].join(RESULTS_LOG), cause, fix));
            }
        }
        Ok(())
    }
}

fn rank(config: &str, batch: &Batch) -> (bool, Option<usize>) {
    let is_challenger = Some(config) != batch.baseline.as_deref();
    (is_challenger, batch.lock.configs.get_index_of(config))
}
