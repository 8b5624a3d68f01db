//! Where a config's money, tokens and time go, on average: by stage and by phase.

use std::collections::{BTreeMap, BTreeSet};

use flow_bench_agents::stages::{REVIEW, names_a_review};
use flow_bench_protocol::job::pack::plain_name;
use flow_bench_protocol::stored::batch::Batch;
use flow_bench_protocol::stored::stages::{DIRECT, Subagent};
use flow_bench_protocol::stored::usage::Usage;
use indexmap::IndexMap;

use super::dataset::Run;
use super::metric::{Metric, sample_of};

/// What reports call the cost that every config pays to start.
pub const START_UP: &str = "start-up";

/// In the order in which reports show them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    /// Sending the CLI's own prompt for the first time. No stage is in this phase.
    StartUp,
    /// Work done with no skill in force, which may be of any phase.
    Direct,
    /// By its place in the suite's map.
    Mapped(usize),
    /// A review, in a suite whose map has no such phase.
    Review,
    Unmapped,
}

impl Phase {
    pub fn of(stage: &str, batch: &Batch) -> Self {
        let has_stage = |stages: &Vec<String>| stages.iter().any(|name| plain_name(name) == stage);
        match batch.phases.values().position(has_stage) {
            Some(place) => Self::Mapped(place),
            None if stage == DIRECT => Self::Direct,
            None if names_a_review(stage) => {
                batch.phases.get_index_of(REVIEW).map_or(Self::Review, Self::Mapped)
            }
            None => Self::Unmapped,
        }
    }

    /// The phase's name in the suite's map.
    pub fn name(self, batch: &Batch) -> Option<&str> {
        match self {
            Self::Mapped(place) => batch.phases.get_index(place).map(|(name, _)| name.as_str()),
            Self::Review => Some(REVIEW),
            Self::StartUp | Self::Direct | Self::Unmapped => None,
        }
    }

    pub fn label(self, batch: &Batch) -> &str {
        match self {
            Self::StartUp => START_UP,
            Self::Direct => "no skill",
            Self::Mapped(_) | Self::Review | Self::Unmapped => self.name(batch).unwrap_or("unmapped"),
        }
    }
}

/// A mean per run. A run that never entered the stage counts as zero, so that the parts sum to the total.
#[derive(Clone, Copy, Debug)]
pub struct MeanUsage {
    /// Over the priced runs. `None` when no priced run entered the stage.
    pub usd: Option<f64>,
    pub tokens: f64,
    pub wall_s: f64,
}

impl MeanUsage {
    pub const METRICS: [Metric; 3] = [Metric::Usd, Metric::Tokens, Metric::Wall];

    pub fn get(&self, metric: Metric) -> Option<f64> {
        match metric {
            Metric::Usd => self.usd,
            Metric::Tokens => Some(self.tokens),
            Metric::Wall => Some(self.wall_s),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct StagePart {
    /// The scored runs that entered it.
    pub runs: usize,
    /// Without the start-up that a stage paid for.
    pub mean: MeanUsage,
    pub with_start_up: MeanUsage,
}

/// The subagents that have a description, a model and a stage in common.
pub struct SubagentGroup {
    pub description: String,
    pub model: String,
    pub stage: String,
    pub part: StagePart,
}

pub struct StageFigures {
    /// In the order in which runs tend to reach them.
    pub stages: Vec<(String, Phase, StagePart)>,
    pub phases: BTreeMap<Phase, StagePart>,
    pub models: BTreeMap<String, StagePart>,
    /// The dearest first.
    pub subagents: Vec<SubagentGroup>,
    /// Optional steps that the pack lacks. They did not run, which is not the same as being free.
    pub absent: Vec<String>,
    /// By stage.
    pub median_runs: BTreeMap<String, MedianRun>,
}

/// Of the runs that entered a stage, the one in which it cost the median. Of two in the middle, the dearer.
#[derive(Clone, Copy, Debug)]
pub struct MedianRun {
    pub run: usize,
    /// The stage's place among that run's.
    pub stage: usize,
    /// How many runs entered the stage.
    pub among: usize,
}

/// A run's share in the mean of all runs, and in that of the priced runs.
#[derive(Clone, Copy)]
struct Weight {
    run: usize,
    all: f64,
    priced: Option<f64>,
}

#[derive(Default)]
struct Sum {
    runs: usize,
    last_run: Option<usize>,
    usd: Option<f64>,
    has_unpriced_part: bool,
    tokens: f64,
    wall_s: f64,
}

impl Sum {
    fn add(&mut self, usage: &Usage, weight: Weight) {
        self.runs += usize::from(self.last_run.replace(weight.run) != Some(weight.run));
        self.tokens += usage.tokens.total() as f64 * weight.all;
        self.wall_s += usage.wall_s * weight.all;
        match (weight.priced, usage.usd) {
            (Some(share), Some(usd)) => *self.usd.get_or_insert(0.0) += usd.dollars() * share,
            (Some(_), None) => self.has_unpriced_part = true,
            (None, _) => {}
        }
    }

    fn finish(&self) -> StagePart {
        let usd = if self.has_unpriced_part { None } else { self.usd };
        let mean = MeanUsage { usd, tokens: self.tokens, wall_s: self.wall_s };
        StagePart { runs: self.runs, mean, with_start_up: mean }
    }
}

impl StageFigures {
    /// The start-up, and then each stage without it. They sum to the total.
    pub fn rows(&self) -> impl Iterator<Item = (&str, Phase, &StagePart)> {
        let start_up = self.phases.get(&Phase::StartUp).map(|part| (START_UP, Phase::StartUp, part));
        start_up
            .into_iter()
            .chain(self.stages.iter().map(|(name, phase, part)| (name.as_str(), *phase, part)))
    }

    pub fn of(runs: &[&Run], batch: &Batch) -> Self {
        let all = sample_of(runs, |record| Some(record.stages.total.wall_s));
        let priced = Metric::Usd.sample(runs);
        let mut stages = IndexMap::<&str, (Phase, Sum, f64)>::new();
        let mut phases = BTreeMap::<Phase, Sum>::new();
        let mut with_start_up = BTreeMap::<&str, Sum>::new();
        let mut subagents = IndexMap::<[&str; 3], Sum>::new();
        let mut models = BTreeMap::<&str, Sum>::new();
        for run in runs {
            let of_run = &run.record.stages;
            let priced = of_run.total.usd.map(|_| priced.weight(run.task));
            let weight = Weight { run: run.index, all: all.weight(run.task), priced };
            for (place, stage) in of_run.stages.iter().enumerate() {
                let first = || (Phase::of(&stage.name, batch), Sum::default(), 0.0);
                let (phase, sum, places) = stages.entry(&stage.name).or_insert_with(first);
                let usage = of_run.without_start_up(stage);
                sum.add(&usage, weight);
                *places += place as f64;
                phases.entry(*phase).or_default().add(&usage, weight);
                with_start_up.entry(&stage.name).or_default().add(&stage.usage, weight);
            }
            for usage in of_run.start_up.values() {
                phases.entry(Phase::StartUp).or_default().add(usage, weight);
            }
            for Subagent { description, model, stage, usage, .. } in &of_run.subagents {
                subagents.entry([description, model, stage]).or_default().add(usage, weight);
            }
            for (model, usage) in &of_run.models {
                models.entry(model).or_default().add(usage, weight);
            }
        }
        let mean_place = |(_, sum, places): &(Phase, Sum, f64)| places / sum.runs as f64;
        stages.sort_by(|_, ours, _, theirs| mean_place(ours).total_cmp(&mean_place(theirs)));
        let absent = runs.iter().flat_map(|run| &run.record.stages.absent).map(|name| plain_name(name));
        let stage = |(&name, (phase, sum, _)): (&&str, &(Phase, Sum, f64))| {
            (
                name.into(),
                *phase,
                StagePart { with_start_up: with_start_up[name].finish().mean, ..sum.finish() },
            )
        };
        subagents.sort_by(|_, ours, _, theirs| theirs.usd.unwrap_or(0.0).total_cmp(&ours.usd.unwrap_or(0.0)));
        let group = |(&[description, model, stage], sum): (&[&str; 3], &Sum)| SubagentGroup {
            description: description.into(),
            model: model.into(),
            stage: stage.into(),
            part: sum.finish(),
        };
        Self {
            stages: stages.iter().map(stage).collect(),
            subagents: subagents.iter().map(group).collect(),
            phases: phases.iter().map(|(&phase, sum)| (phase, sum.finish())).collect(),
            models: models.iter().map(|(&model, sum)| (model.into(), sum.finish())).collect(),
            absent: absent.collect::<BTreeSet<_>>().into_iter().map(String::from).collect(),
            median_runs: median_runs(runs),
        }
    }
}

fn median_runs(runs: &[&Run]) -> BTreeMap<String, MedianRun> {
    let mut entered = BTreeMap::<&str, Vec<_>>::new();
    for run in runs {
        for (place, stage) in run.record.stages.stages.iter().enumerate() {
            entered.entry(&stage.name).or_default().push((stage.usage.usd, run.index, place));
        }
    }
    let mut medians = BTreeMap::new();
    for (name, mut costs) in entered {
        costs.sort_unstable();
        let (_, run, stage) = costs[costs.len() / 2];
        medians.insert(name.into(), MedianRun { run, stage, among: costs.len() });
    }
    medians
}
