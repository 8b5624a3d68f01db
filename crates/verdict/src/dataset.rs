//! The runs of a report: which count, which config and task each belongs to, and who is compared with whom.

use std::collections::HashSet;
use std::path::PathBuf;

use flow_bench_protocol::stored::batch::{Batch, PlannedRun};
use flow_bench_protocol::stored::measure::Measure;
use flow_bench_protocol::stored::record::{RunRecord, SMOKE_TAG};
use flow_bench_protocol::stored::score::Outcome;
use flow_bench_protocol::stored::selection::Selection;
use indexmap::IndexSet;

use crate::counts::RunCounts;
use crate::forks;
pub use crate::run::{Run, usd_bounds};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BatchKind {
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
    /// The number of the last line of the results log, if it was cut short.
    pub torn: Option<usize>,
    /// The user named the baseline for this report, so forks are compared with it too.
    pub is_baseline_for_all: bool,
}

impl Dataset {
    /// `records` has the last record of each run.
    pub fn new(mut batch: Batch, mut records: Vec<RunRecord>) -> Self {
        // The runs by which `trim` picked a pack are no evidence for it.
        batch.runs.retain(|run| !batch.searched.contains(&run.config));
        records.retain(|record| !batch.searched.contains(&record.config));
        let recorded: HashSet<_> = records.iter().map(|record| record.name.as_str()).collect();
        let missing =
            batch.runs.iter().filter(|run| !recorded.contains(run.name.as_str())).cloned().collect();
        let with_smoke = records.len();
        records.retain(|record| record.tag.as_deref() != Some(SMOKE_TAG));
        let smoke_runs = with_smoke - records.len();

        let mut data = Self {
            runs: records.into_iter().map(|record| Run::new(record, &batch)).collect(),
            batch,
            sources: Vec::new(),
            configs: Vec::new(),
            missing,
            saved: Vec::new(),
            smoke_runs,
            torn: None,
            is_baseline_for_all: false,
        };
        data.arrange();
        data
    }

    /// Puts the configs and the runs in order. It must follow any change of them, or of the baseline.
    pub fn arrange(&mut self) {
        let unmade = self.missing.iter().chain(&self.saved).map(|run| run.config.as_str());
        let in_use: HashSet<_> =
            self.runs.iter().map(|run| run.record.config.as_str()).chain(unmade).collect();
        self.batch.baseline = forks::baseline(&self.batch, &in_use);
        let batch = &self.batch;
        self.configs = batch.lock.configs.keys().filter(|id| in_use.contains(id.as_str())).cloned().collect();
        self.configs.sort_by_key(|id| rank(id, batch));
        let has_scores = self.runs.iter().any(Run::has_score);
        for run in &mut self.runs {
            // Earlier releases stored a row with a blank score, and a run that got no grade, as scored.
            if has_scores && run.is_scored() && !run.has_score() {
                run.record.outcome = Outcome::Ungraded;
                run.lacks_work_to_grade = true;
            }
            run.task = batch.lock.tasks.get_index_of(&run.record.task).unwrap_or_default();
        }
        self.runs.sort_by_cached_key(|run| {
            (rank(&run.record.config, batch), run.task, run.record.rep, run.record.name.clone())
        });
        for (index, run) in self.runs.iter_mut().enumerate() {
            run.index = index;
        }
    }

    pub fn kind(&self) -> BatchKind {
        match self.selection() {
            Some(selection) if selection.imported => BatchKind::ImportedSelection,
            Some(_) => BatchKind::Selection,
            None if self.batch.imported.is_some() => BatchKind::ImportedFlow,
            None => BatchKind::Flow,
        }
    }

    /// `None` in a flow batch.
    pub fn selection(&self) -> Option<&Selection> {
        self.batch.lock.selection.as_ref()
    }

    pub fn is_imported(&self) -> bool {
        matches!(self.kind(), BatchKind::ImportedFlow | BatchKind::ImportedSelection)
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
        RunCounts {
            missing: of_config(&self.missing),
            saved: of_config(&self.saved),
            ..self.count(self.runs_of(config))
        }
    }

    pub(crate) fn count<'a>(&self, runs: impl IntoIterator<Item = &'a Run>) -> RunCounts {
        let mut counts = RunCounts::default();
        for run in runs {
            counts.add(run);
        }
        // An import without any cost lacks the metric, and not some prices.
        if self.is_imported() && self.runs.iter().all(|run| run.usd.is_none()) {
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

    /// The measures that any run has, be it only as unknown.
    pub fn measures(&self) -> Vec<Measure> {
        let is_taken = |measure: &Measure| {
            self.runs.iter().any(|run| run.record.score.grade.measures.contains_key(measure.name()))
        };
        Measure::ALL.into_iter().filter(is_taken).collect()
    }

    pub fn task_name(&self, task: usize) -> &str {
        self.batch.lock.tasks.get_index(task).map_or("", |(name, _)| name)
    }

    /// Whether the first config is a baseline for all the others.
    pub fn has_baseline(&self) -> bool {
        self.configs.first() == self.batch.baseline.as_ref()
    }

    /// The place of the config that the one at `place` is compared with: its parent, its twin or the baseline.
    pub fn baseline_of(&self, place: usize) -> Option<usize> {
        if self.has_baseline() && place == 0 {
            return self.unhinted_twin(&self.configs[place]);
        }
        let parent = self.ancestors(place).first().copied().filter(|_| !self.is_baseline_for_all);
        let twin = self.unhinted_twin(&self.configs[place]).or_else(|| self.twin_with_another_pack(place));
        parent.or(twin).or(self.has_baseline().then_some(0))
    }

    /// The places of the configs whose runs a fork needs, from its parent on.
    pub fn ancestors(&self, place: usize) -> Vec<usize> {
        let ancestors = forks::lineage(&self.batch.lock, &self.configs[place]).into_iter().skip(1);
        ancestors.filter_map(|ancestor| self.configs.iter().position(|id| id == ancestor)).collect()
    }

    /// The two configs, and after them the ancestors that more runs of them would need.
    pub fn with_ancestors(&self, places: [usize; 2]) -> Vec<usize> {
        let ancestors = places.into_iter().flat_map(|place| self.ancestors(place));
        IndexSet::<usize>::from_iter(places.into_iter().chain(ancestors)).into_iter().collect()
    }

    /// For a config with a pack, the first without one that has the same agent and model, unless that is its baseline.
    pub fn bare_twin_of(&self, place: usize) -> Option<usize> {
        let configs = &self.batch.lock.configs;
        let ours = configs.get(&self.configs[place]).filter(|ours| !ours.packs.is_empty())?;
        let is_twin = |id: &String| {
            configs.get(id).is_some_and(|theirs| {
                theirs.packs.is_empty() && theirs.agent == ours.agent && theirs.model == ours.model
            })
        };
        let baseline = self.baseline_of(place).filter(|_| self.selection().is_none())?;
        self.configs.iter().position(is_twin).filter(|&twin| twin != baseline)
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

    /// The first condition that differs from a later one only by its pack.
    fn twin_with_another_pack(&self, place: usize) -> Option<usize> {
        let settings = |id: &String| {
            let mut config = self.batch.lock.configs.get(id)?.clone();
            let packs = std::mem::take(&mut config.packs);
            Some((packs, (config, self.selection()?.conditions.get(id)?)))
        };
        let (our_packs, ours) = settings(&self.configs[place])?;
        let is_twin = |id| settings(id).is_some_and(|(packs, theirs)| packs != our_packs && theirs == ours);
        self.configs[..place].iter().position(is_twin)
    }

    /// Whether two conditions are the same in all but the hint.
    pub fn are_alike(&self, ours: &str, theirs: &str) -> bool {
        let settings = |id: &str| {
            let condition = self.selection().and_then(|selection| selection.conditions.get(id));
            (self.batch.lock.configs.get(id), condition.map(|condition| condition.hook))
        };
        settings(ours) == settings(theirs)
    }
}

fn rank(config: &str, batch: &Batch) -> (bool, Option<usize>) {
    let is_challenger = Some(config) != batch.baseline.as_deref();
    (is_challenger, batch.lock.configs.get_index_of(config))
}
