//! `batch.json`: all that can affect a batch's results.

use std::collections::{BTreeMap, BTreeSet};

use flow_bench_base::digest::Digest;
use indexmap::IndexMap;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::stored::commands::GradingCommands;
use crate::stored::config::Config;
use crate::stored::config::Install;
use crate::stored::environment::{Environment, Platform, Versions};
use crate::stored::measure::Measure;
use crate::stored::prices::PriceTable;
use crate::stored::selection::Selection;
use crate::stored::usage::Usd;

/// What `try` was asked. It is in the batch's folder from the start, before there is a batch.
pub const TRY_FILE: &str = "try.json";
/// Where a batch of `try` keeps its suite.
pub const SUITE_FOLDER: &str = "suite";
pub const BATCH_FILE: &str = "batch.json";
pub const RESULTS_LOG: &str = "results.jsonl";
pub const SPEND_LOG: &str = "spend.jsonl";
pub const LEASES_LOG: &str = "leases.jsonl";
pub const RUNS_FOLDER: &str = "runs";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Batch {
    pub version: u32,
    /// Names the batch in a queue.
    pub id: String,
    #[schemars(with = "String")]
    pub created: Timestamp,
    /// The version of flow-bench that began it.
    pub flow_bench: String,
    /// The suite as it was named on the command line.
    pub suite: String,
    pub rehearsal: bool,
    /// Decides the order of the runs.
    pub seed: u64,
    /// The most that the batch may spend, as last set.
    pub budget_usd: Option<Usd>,
    /// The config that the others are compared with.
    pub baseline: Option<String>,
    /// The skills and commands of each phase, in the order in which reports show them.
    pub phases: IndexMap<String, Vec<String>>,
    /// Only in a batch that was made from another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub derived: Option<Derived>,
    /// Only in a batch that began as a copy of a stored one. It keeps that one's `id`, since they share runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub copied: Option<Copied>,
    /// What makes a config worth its cost.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worth: Option<WorthRule>,
    /// The rule was set or changed when the batch had already spent, so it may have been fitted to the results.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub worth_given_afterwards: bool,
    /// Only in a batch that `matrix --until-decided` has run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub looks: Option<Looks>,
    /// Each time that runs were added when the batch already had an answer.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub grown: Vec<Growth>,
    /// The configs whose runs `trim` chose its lighter pack by. They are no evidence for it, and are in no figure.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub searched: BTreeSet<String>,
    /// Only in a batch that `import runs` made. Its lock then says nothing but the names of configs and tasks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub imported: Option<Imported>,
    /// What a later release of flow-bench resumed it on, where that is not the lock's platform.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resumed_on: Option<Platform>,
    /// Every run that was asked for.
    pub runs: Vec<PlannedRun>,
    #[serde(flatten)]
    pub lock: Lock,
}

impl Batch {
    /// A live batch that begins now, with no runs yet.
    pub fn new(id: String, suite: String, lock: Lock) -> Self {
        Self {
            version: crate::FORMAT_VERSION,
            id,
            created: Timestamp::now(),
            flow_bench: crate::PRODUCT_VERSION.into(),
            suite,
            rehearsal: false,
            seed: 0,
            budget_usd: None,
            baseline: None,
            phases: IndexMap::new(),
            derived: None,
            copied: None,
            worth: None,
            worth_given_afterwards: false,
            looks: None,
            grown: Vec::new(),
            searched: BTreeSet::new(),
            imported: None,
            resumed_on: None,
            runs: Vec::new(),
            lock,
        }
    }

    /// Two copies of one batch may be in a queue at once.
    pub fn name_in_queue(&self) -> String {
        self.copied.iter().fold(self.id.clone(), |id, copied| id + &copied.id)
    }

    pub fn derivation(&self) -> Option<Derivation> {
        self.derived.as_ref().map(|derived| derived.by)
    }

    /// Takes the suite's rule. A suite without one leaves the batch's own in force.
    pub fn set_worth(&mut self, rule: Option<WorthRule>, has_spent: bool) {
        if rule.is_some() && rule != self.worth {
            self.worth = rule;
            self.worth_given_afterwards = has_spent;
        }
    }
}

/// A config is worth it if it gains this much over the baseline, at no more than this cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WorthRule {
    /// As a multiple of the baseline's cost. Without it, any cost will do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_cost: Option<f64>,
    /// In points of score, of which a task has 100. Below zero, it is the loss that is tolerated.
    /// With `measure`, it is in points of that measure, or for `footprint` in percent.
    pub min_gain: f64,
    /// The measure that must gain, in place of the score.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub measure: Option<Measure>,
    /// With `measure`: the loss of score that must be ruled out, in points. It is 10 if left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_loss: Option<f64>,
}

impl WorthRule {
    /// Equal scores never rule out every loss, so a rule about a measure has to allow for some.
    const MAX_LOSS: f64 = 10.0;

    pub const fn of_score(max_cost: Option<f64>, min_gain: f64) -> Self {
        Self { max_cost, min_gain, measure: None, max_loss: None }
    }

    /// What the score must gain, in points.
    pub fn min_score_gain(&self) -> f64 {
        match self.measure {
            Some(_) => -self.max_loss.unwrap_or(Self::MAX_LOSS),
            None => self.min_gain,
        }
    }

    /// What is wrong with it, and what would be right.
    pub fn problem(&self) -> Option<String> {
        if let Some(max_cost) = self.max_cost
            && !(max_cost.is_finite() && max_cost > 0.0)
        {
            return Some(format!(
                "max_cost is {max_cost}; give a multiple of the baseline's cost above 0, such as 1.5"
            ));
        }
        if !(-100.0..=100.0).contains(&self.min_gain) {
            return Some(format!("min_gain is {}; give points of score from -100 to 100", self.min_gain));
        }
        if self.measure.is_some() && !(0.0..100.0).contains(&self.min_gain) {
            return Some(format!(
                "min_gain is {}; give the measure's gain, from 0 to below 100",
                self.min_gain
            ));
        }
        match self.max_loss {
            Some(_) if self.measure.is_none() => {
                Some("max_loss needs a measure; without one, a min_gain below 0 tolerates a loss".into())
            }
            Some(max_loss) if !(0.0..=100.0).contains(&max_loss) => {
                Some(format!("max_loss is {max_loss}; give points of score from 0 to 100"))
            }
            _ => None,
        }
    }
}

/// When a batch that may stop early looks at its results. Fixed before it does, so that the error rate holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Looks {
    /// In the planned order.
    pub tasks: Vec<String>,
    /// Each includes the one before, and the last has every planned run.
    pub after: Vec<Look>,
}

impl Looks {
    /// The share of the planned runs that each look has.
    pub fn fractions(&self) -> Vec<f64> {
        let size = |look: &Look| look.tasks as f64 * f64::from(look.reps);
        let whole = self.after.last().map_or(1.0, size);
        self.after.iter().map(|look| size(look) / whole).collect()
    }

    /// Whether there is a look, and each has more runs than the one before.
    pub fn is_sound(&self) -> bool {
        let fractions = self.fractions();
        fractions.first().is_some_and(|&first| first > 0.0)
            && fractions.is_sorted_by(|earlier, later| earlier < later)
    }
}

/// The first so many repetitions of the first so many tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Look {
    pub tasks: usize,
    pub reps: u32,
}

/// Runs that were added to a batch after it was judged. The next answer is another look at the same question.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Growth {
    /// How many runs had been scored by then.
    pub scored_runs: usize,
    /// The configs that had enough of them for an interval.
    pub judged: BTreeSet<String>,
    /// The configs that got more runs.
    pub configs: BTreeSet<String>,
}

/// A table of runs that were made elsewhere.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Imported {
    /// The name of the file or folder.
    pub source: String,
    /// The table's name for each field that was read.
    pub fields: IndexMap<String, String>,
    /// The conditions that rows had to meet, as `FIELD=VALUE`.
    pub selected: Vec<String>,
    /// By the run's name.
    pub runs: IndexMap<String, ImportedRun>,
}

/// What the table says of a run, and its record has no place for. Null is unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ImportedRun {
    /// From 0 to 1.
    pub score: Option<f64>,
    pub wall_s: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Copied {
    /// Tells this copy from others.
    pub id: String,
    /// What the stored batch had spent. `budget_usd` is this, and the budget that the copy was given.
    pub spent_usd: Usd,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Derived {
    pub by: Derivation,
    /// The other batch's `id`.
    pub from: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Derivation {
    /// The same runs, against other hidden tests.
    Regrade,
    /// New runs from the recorded responses. Such a batch is a rehearsal too.
    Replay,
}

/// What must be the same for two runs to be pooled or compared.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Lock {
    pub configs: IndexMap<String, Config>,
    pub tasks: IndexMap<String, LockedTask>,
    pub packs: BTreeMap<String, LockedPack>,
    /// Of each task that has none of its own, like `grading`.
    pub environment: Environment,
    pub grading: Option<GradingCommands>,
    /// Null until a worker has prepared the environment.
    pub platform: Option<Platform>,
    /// By task, once a worker has prepared its environment.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub toolchains: BTreeMap<String, Versions>,
    pub prices: PriceTable,
    /// Only in a selection batch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selection: Option<Selection>,
}

impl Lock {
    /// A task with its environment and commands spelled out, so that it means the same in any lock.
    pub fn whole_task(&self, id: &str) -> Option<LockedTask> {
        let mut task = self.tasks.get(id)?.clone();
        task.environment.get_or_insert_with(|| self.environment.clone());
        // A task that has only checks runs no command.
        if task.hidden.is_some() || task.checks.is_none() {
            task.grading = task.grading.or_else(|| self.grading.clone());
        }
        Some(task)
    }

    /// Adds or replaces a whole task, and leaves out what it has in common with the lock.
    pub fn set_task(&mut self, id: &str, mut task: LockedTask) {
        task.environment.take_if(|own| *own == self.environment);
        task.grading.take_if(|own| Some(&*own) == self.grading.as_ref());
        self.tasks.insert(id.into(), task);
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PlannedRun {
    pub name: String,
    pub config: String,
    pub task: String,
    pub rep: u32,
}

/// Digests only, so that a batch can be published without the hidden tests.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LockedTask {
    pub prompt: Digest,
    pub brief: Option<Digest>,
    pub hidden: Option<Digest>,
    pub reference: Option<Digest>,
    /// Of `checks/T.json` and the judge's model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checks: Option<Digest>,
    /// Only where it is not the batch's, like `grading`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub environment: Option<Environment>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grading: Option<GradingCommands>,
}

impl LockedTask {
    pub fn of_prompt(prompt: &str) -> Self {
        let prompt = Digest::of(prompt);
        Self {
            prompt,
            brief: None,
            hidden: None,
            reference: None,
            checks: None,
            environment: None,
            grading: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LockedPack {
    /// Where it came from, without any credential in the URL.
    pub source: String,
    /// The tag that it was fetched at, or else the version in its manifest.
    pub release: Option<String>,
    pub commit: Option<String>,
    /// One of the suite's small stand-ins, and not the real pack.
    pub stand_in: bool,
    pub files: Digest,
    pub added_files: Option<Digest>,
    pub install: Install,
    pub skills: Vec<String>,
    pub hook_events: Vec<String>,
    /// Of the repo that a marketplace's entry points to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plugin_commit: Option<String>,
    /// The names of its MCP servers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub servers: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub setup: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// What `setup` installed: each package with its version, and each other program with its digest.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub packages: BTreeSet<String>,
}
