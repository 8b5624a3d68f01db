//! Where a config's money, tokens and time go, on average: by stage and by phase.

use std::collections::{BTreeMap, BTreeSet};

use flow_bench_protocol::batch::Batch;
use flow_bench_protocol::pack::plain_name;
use flow_bench_protocol::stages::DIRECT;
use flow_bench_protocol::usage::Usage;
use indexmap::IndexMap;

use super::dataset::Run;
use super::metric::{Metric, sample_of};

/// In the order in which reports show them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    /// Work done with no skill in force, which may be of any phase.
    Direct,
    /// By its place in the suite's map.
    Mapped(usize),
    Unmapped,
}

impl Phase {
    pub fn of(stage: &str, batch: &Batch) -> Self {
        let has_stage = |stages: &Vec<String>| stages.iter().any(|name| plain_name(name) == stage);
        match batch.phases.values().position(has_stage) {
            Some(place) => Self::Mapped(place),
            None if stage == DIRECT => Self::Direct,
            None => Self::Unmapped,
        }
    }

    /// Its name in the suite's map.
    pub fn name(self, batch: &Batch) -> Option<&str> {
        match self {
            Self::Mapped(place) => batch.phases.get_index(place).map(|(name, _)| name.as_str()),
            Self::Direct | Self::Unmapped => None,
        }
    }

    pub fn label(self, batch: &Batch) -> &str {
        self.name(batch).unwrap_or(if self == Self::Direct { "no skill" } else { "unmapped" })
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
pub struct Part {
    /// The scored runs that entered it.
    pub runs: usize,
    pub mean: MeanUsage,
}

pub struct StageFigures {
    /// In the order in which runs tend to reach them.
    pub stages: Vec<(String, Phase, Part)>,
    pub phases: BTreeMap<Phase, Part>,
    pub models: BTreeMap<String, Part>,
    /// Optional steps that the pack lacks. They did not run, which is not the same as being free.
    pub absent: Vec<String>,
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

    fn finish(&self) -> Part {
        let usd = if self.has_unpriced_part { None } else { self.usd };
        Part { runs: self.runs, mean: MeanUsage { usd, tokens: self.tokens, wall_s: self.wall_s } }
    }
}

impl StageFigures {
    pub fn of(runs: &[&Run], batch: &Batch) -> Self {
        let all = sample_of(runs, |record| Some(record.stages.total.wall_s));
        let priced = Metric::Usd.sample(runs);
        let mut stages = IndexMap::<&str, (Phase, Sum, f64)>::new();
        let mut phases = BTreeMap::<Phase, Sum>::new();
        let mut models = BTreeMap::<&str, Sum>::new();
        for run in runs {
            let of_run = &run.record.stages;
            let priced = of_run.total.usd.map(|_| priced.weight(run.task));
            let weight = Weight { run: run.index, all: all.weight(run.task), priced };
            for (place, stage) in of_run.stages.iter().enumerate() {
                let first = || (Phase::of(&stage.name, batch), Sum::default(), 0.0);
                let (phase, sum, places) = stages.entry(&stage.name).or_insert_with(first);
                sum.add(&stage.usage, weight);
                *places += place as f64;
                phases.entry(*phase).or_default().add(&stage.usage, weight);
            }
            for (model, usage) in &of_run.models {
                models.entry(model).or_default().add(usage, weight);
            }
        }
        let mean_place = |(_, sum, places): &(Phase, Sum, f64)| places / sum.runs as f64;
        stages.sort_by(|_, ours, _, theirs| mean_place(ours).total_cmp(&mean_place(theirs)));
        let absent = runs.iter().flat_map(|run| &run.record.stages.absent).map(|name| plain_name(name));
        Self {
            stages: stages
                .iter()
                .map(|(&name, (phase, sum, _))| (name.into(), *phase, sum.finish()))
                .collect(),
            phases: phases.iter().map(|(&phase, sum)| (phase, sum.finish())).collect(),
            models: models.iter().map(|(&model, sum)| (model.into(), sum.finish())).collect(),
            absent: absent.collect::<BTreeSet<_>>().into_iter().map(String::from).collect(),
        }
    }
}
