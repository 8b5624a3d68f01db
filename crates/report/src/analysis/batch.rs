//! From batch folders to all their figures.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use flow_bench_protocol::stored::batch::{Derivation, WorthRule};
use flow_bench_protocol::stored::config::OwnerKind;
use flow_bench_protocol::stored::judge::Labels;
use flow_bench_protocol::{REHEARSAL_NOTICE, REPLAY_NOTICE};
use flow_bench_store::{StoreError, dataset};
use flow_bench_verdict::Decision;
use flow_bench_verdict::stopping::{StoppedConfig, set_saved_runs_aside};

use super::dataset::{BatchKind, Dataset, Run};
use super::earlier::EarlierAnswers;
use super::error::ReportError;
use super::figures::ConfigFigures;
use super::identity::Difference;
use super::merge;
use super::metric::{Metric, MetricSet};
use super::spend::{Counted, Spend};
use super::trim::Trim;

/// What takes the place of the batch's own settings.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub baseline: Option<String>,
    pub max_cost: Option<f64>,
    /// In points.
    pub min_gain: Option<f64>,
}

pub struct Analysis {
    pub data: Dataset,
    pub decision: Decision,
    /// What an earlier release said of this batch.
    pub earlier: Option<EarlierAnswers>,
    /// What `trim` found, if it worked on this batch. A damaged file costs the report only that part.
    pub trim: Option<Result<Trim, StoreError>>,
    pub spend: Spend,
    pub rehearsal: bool,
    /// In the order of [`Dataset::configs`].
    pub configs: Vec<ConfigFigures>,
    /// The same on the tasks that all have, if that leaves some runs out.
    on_common_tasks: Option<Vec<ConfigFigures>>,
    /// The metric that stands for quality. A count of requirements does only where it says the same as the score.
    pub quality: Metric,
    /// Who answered the checks in plain words that are part of a score, and with which model.
    pub judges: Vec<(Labels, String)>,
    /// What kept the runs of several batches apart.
    pub differences: Vec<Difference>,
}

/// What is read from the folders.
struct Loaded {
    data: Dataset,
    spend: Spend,
    stopped: Vec<StoppedConfig>,
    earlier: Option<EarlierAnswers>,
    trim: Option<Result<Trim, StoreError>>,
    differences: Vec<Difference>,
}

impl Loaded {
    fn one(dir: &Path) -> Result<Self, StoreError> {
        Self::of(dir, dataset::read(dir)?, None)
    }

    fn of(dir: &Path, mut data: Dataset, counted: Option<&mut Counted>) -> Result<Self, StoreError> {
        data.runs.iter_mut().for_each(|run| crate::secrets::mask_record(&mut run.record));
        forget_told_without_an_owner(&mut data);
        let spend = Spend::load(dir, &data, counted)?;
        let stopped = set_saved_runs_aside(&mut data);
        let earlier = EarlierAnswers::read(dir, &data.batch);
        Ok(Self { data, spend, stopped, earlier, trim: Trim::read(dir), differences: Vec::new() })
    }

    fn all(dirs: &[PathBuf]) -> Result<Self, ReportError> {
        if let [only] = dirs {
            return Ok(Self::one(only)?);
        }
        let mut parts = Vec::new();
        let mut counted: HashMap<String, Counted> = HashMap::new();
        for dir in dirs {
            let data = dataset::read(dir)?;
            let counted = counted.entry(data.batch.id.clone()).or_default();
            let part = Self::of(dir, data, Some(counted))?;
            parts.push((part.data, part.spend));
        }
        let (data, spend, differences) = merge::merge(parts)?;
        Ok(Self { data, spend, stopped: Vec::new(), earlier: None, trim: None, differences })
    }

    fn apply(&mut self, options: &Options) -> Result<(), ReportError> {
        let data = &mut self.data;
        let has_rule = options.max_cost.is_some() || options.min_gain.is_some();
        if matches!(data.kind(), BatchKind::Selection | BatchKind::ImportedSelection)
            && (has_rule || options.baseline.is_some())
        {
            let why = "a selection batch compares each condition with its twin without hints; leave out --baseline, --max-cost and --min-gain";
            return Err(ReportError::Refused(why.into()));
        }
        if let Some(name) = &options.baseline {
            if !data.configs.contains(name) {
                return Err(ReportError::UnknownBaseline { name: name.clone(), known: data.configs.clone() });
            }
            data.is_baseline_for_all = true;
            data.batch.worth_given_afterwards |= (0..data.configs.len()).any(|place| {
                data.ancestors(place).first().is_some_and(|&parent| data.configs[parent] != *name)
            });
            if data.batch.baseline.as_ref() != Some(name) {
                data.batch.baseline = Some(name.clone());
                data.batch.worth_given_afterwards = true;
                data.arrange();
            }
        }
        if has_rule {
            let locked = data.batch.worth.unwrap_or_default();
            let rule = WorthRule {
                max_cost: options.max_cost.or(locked.max_cost),
                min_gain: options.min_gain.unwrap_or(locked.min_gain),
                ..locked
            };
            if let Some(problem) = rule.problem() {
                return Err(ReportError::Refused(problem));
            }
            data.batch.set_worth(Some(rule), true);
        }
        Ok(())
    }
}

impl Analysis {
    pub fn load(dir: &Path) -> Result<Self, StoreError> {
        Ok(Self::new(Loaded::one(dir)?))
    }

    /// For the page of a single run, which may be one of `trim`'s search.
    pub fn of_every_run(dir: &Path) -> Result<Self, StoreError> {
        Ok(Self::new(Loaded::of(dir, dataset::read_with_search(dir)?, None)?))
    }

    pub fn of(dirs: &[PathBuf], options: &Options) -> Result<Self, ReportError> {
        let mut loaded = Loaded::all(dirs)?;
        loaded.apply(options)?;
        Ok(Self::new(loaded))
    }

    fn new(Loaded { data, spend, stopped, earlier, trim, differences }: Loaded) -> Self {
        let decision = Decision::of(&data, stopped);
        let figures = |(place, id): (usize, &String)| {
            ConfigFigures::of(&data, &decision, place, &data.scored_runs_of(id))
        };
        let configs: Vec<_> = data.configs.iter().enumerate().map(figures).collect();
        Self {
            spend,
            rehearsal: data.is_rehearsal(),
            on_common_tasks: on_common_tasks(&data, &decision, &configs),
            configs,
            quality: quality_metric(&data),
            judges: judges(&data),
            decision,
            earlier,
            trim,
            differences,
            data,
        }
    }

    pub fn metrics(&self) -> &'static MetricSet {
        MetricSet::of(self.data.kind())
    }

    /// One metric for each question: quality, and then cost and time as far as the batch can have them.
    pub fn questions(&self) -> Vec<Metric> {
        let mut questions = vec![self.quality];
        for &metric in self.metrics().compared.iter().filter(|metric| !metric.is_score()) {
            let is_known = self.configs.iter().any(|config| config.estimate(metric).n > 0);
            if is_known || !self.data.is_imported() {
                questions.push(metric);
            }
        }
        questions
    }

    /// What every output must say when no real model made the figures.
    pub fn notice(&self) -> Option<&'static str> {
        match self.data.batch.derivation() {
            Some(Derivation::Replay) => Some(REPLAY_NOTICE),
            _ if self.rehearsal => Some(REHEARSAL_NOTICE),
            _ => None,
        }
    }

    /// The figures that may stand side by side: those on the tasks that all configs have.
    pub fn comparable(&self) -> &[ConfigFigures] {
        self.on_common_tasks.as_ref().unwrap_or(&self.configs)
    }

    /// How many tasks [`Self::comparable`] has, if it leaves some out.
    pub fn common_tasks(&self) -> Option<usize> {
        self.on_common_tasks.as_ref()?.iter().map(|config| config.tasks.len()).max()
    }

    /// A flow batch's one baseline.
    pub fn baseline(&self) -> Option<&ConfigFigures> {
        self.configs.first().filter(|first| Some(&first.id) == self.data.batch.baseline.as_ref())
    }

    /// The configs that are compared with the baseline.
    pub fn challengers(&self) -> &[ConfigFigures] {
        if self.baseline().is_some() { &self.configs[1..] } else { &[] }
    }

    pub fn baseline_of(&self, config: &ConfigFigures) -> Option<&ConfigFigures> {
        self.configs.get(config.baseline?)
    }

    /// Each config that has a baseline, and that baseline.
    pub fn pairs(&self) -> impl Iterator<Item = (&ConfigFigures, &ConfigFigures)> {
        self.configs.iter().filter_map(|config| Some((config, self.baseline_of(config)?)))
    }
}

/// Releases 1 and 2 stored “not told” even where there was no owner who could have told anything.
fn forget_told_without_an_owner(data: &mut Dataset) {
    let configs = &data.batch.lock.configs;
    for Run { record, .. } in &mut data.runs {
        if configs.get(&record.config).is_some_and(|config| config.owner != OwnerKind::Model) {
            record.score.grade.requirements.iter_mut().for_each(|check| check.told = None);
        }
    }
}

fn on_common_tasks(
    data: &Dataset,
    decision: &Decision,
    configs: &[ConfigFigures],
) -> Option<Vec<ConfigFigures>> {
    let with_runs = || configs.iter().filter(|config| !config.tasks.is_empty());
    let all = data.scored_tasks();
    let is_common = |task: &usize| with_runs().all(|config| config.tasks.contains_key(task));
    let common: BTreeSet<_> = all.iter().copied().filter(is_common).collect();
    if common.is_empty() || common.len() == all.len() {
        return None;
    }
    let restricted = |config: &ConfigFigures| {
        let mut runs = data.scored_runs_of(&config.id);
        runs.retain(|run| common.contains(&run.task));
        ConfigFigures::of(data, decision, config.place, &runs)
    };
    Some(configs.iter().map(restricted).collect())
}

fn judges(data: &Dataset) -> Vec<(Labels, String)> {
    let mut judges = Vec::new();
    for judged in data.runs.iter().filter_map(|run| run.record.score.grade.judged.as_ref()) {
        let judge = (judged.labels, judged.model.clone());
        if judged.answers.iter().any(|given| given.counts) && !judges.contains(&judge) {
            judges.push(judge);
        }
    }
    judges
}

fn quality_metric(data: &Dataset) -> Metric {
    let scored = || data.runs.iter().filter(|run| run.is_scored());
    let totals: HashSet<_> =
        scored().filter_map(|run| run.record.score.grade.hidden).map(|tally| tally.total).collect();
    let is_plain = |run: &Run| run.imported.is_none() && run.record.score.breakage().is_none();
    if data.kind() == BatchKind::Flow && totals.len() <= 1 && scored().all(is_plain) {
        Metric::Hidden
    } else {
        MetricSet::of(data.kind()).score
    }
}
