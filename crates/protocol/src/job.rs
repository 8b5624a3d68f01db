//! What a coordinator asks of a worker, and what comes back. Inputs are named by digest.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::grading::Grading;
use crate::ledger::LedgerLine;
use crate::pack::Pack;
use crate::prices::PriceTable;
use crate::score::{Graded, Score};
use crate::stages::Stages;
use crate::treatment::Treatment;
use crate::usage::Usd;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    /// The coordinator's version. A worker of another refuses the job.
    pub flow_bench: String,
    /// For logs and `status`, such as `sp-r2`.
    pub name: String,
    pub task: String,
    pub environment: Environment,
    /// Only for a task with a `base`, whose `upstream` names trees in place of holding files.
    pub objects: Option<Objects>,
    /// The platform that the batch is locked to. A worker with another refuses the job.
    pub platform: Option<Platform>,
    pub work: Work,
}

impl Job {
    pub fn is_paid_for(&self) -> bool {
        matches!(&self.work, Work::Run(run) if run.model_source == ModelSource::Live)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Work {
    /// Build the environment and say what platform it is.
    Prepare,
    /// The same, and then run this pack's `setup`.
    SetUpPack(Box<Pack>),
    Grade {
        patch: Digest,
        grading: Box<Grading>,
    },
    Run(Box<Run>),
    /// Run a script in a work copy, and find its work as an agent's is found.
    Solve(Solution),
}

/// A task's solution, where that is a script and not yet a patch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Solution {
    /// The bundle that is put at `/harness/solution`.
    pub files: Digest,
    pub command: String,
    pub timeout_minutes: f64,
}

/// Where the files of a task's commits are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Objects {
    /// A git pack that tasks share. It holds their futures too, so no sandbox may have it.
    pub pack: Digest,
    /// Of this task's commits. Its sandboxes get only what these hold.
    pub trees: Vec<String>,
}

/// What every sandbox of a task starts from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Environment {
    /// The repo and its history, as a `git fast-import` stream.
    pub upstream: Digest,
    /// Runs once in `/repo`, with network.
    pub setup: Option<String>,
    pub agents: BTreeSet<AgentKind>,
    pub resources: Resources,
    /// What a Docker sandbox is built on, in place of Node's image.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<BaseImage>,
    /// A task's own, in place of the suite's `base`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task_base: Option<BaseImage>,
    /// Comes before `setup`. Environments that have the same share it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub install: Option<Dependencies>,
}

impl Environment {
    pub fn image(&self) -> Option<&BaseImage> {
        self.task_base.as_ref().or(self.base.as_ref())
    }
}

/// An install of third-party code. It sees none of the repo's own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Dependencies {
    /// Runs once in `/repo`, with network.
    pub run: String,
    /// The bundle of manifests and lockfiles, which is all that `/repo` then holds.
    pub files: Digest,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum BaseImage {
    Image(String),
    /// The bundle of a build context, with its `Dockerfile`.
    Dockerfile(Digest),
}

/// In a build context, an archive of further files. It can hold what a bundle cannot, such as links.
pub const CONTEXT_ARCHIVE: &str = ".flow-bench/context.tar";

/// Bounds on one sandbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Resources {
    pub memory_mb: u32,
    /// For each of `/repo`, `/tmp` and the home folder. They live in memory.
    pub disk_mb: u32,
    /// Threads count too.
    pub processes: u32,
}

impl Default for Resources {
    fn default() -> Self {
        Self { memory_mb: 4096, disk_mb: 1024, processes: 1024 }
    }
}

/// What a worker brings to a run. Results from different platforms are never pooled.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Platform {
    /// `docker` or `bwrap`.
    pub sandbox: String,
    /// The digest of the recipe that the image was built from.
    pub image: Digest,
    /// What each tool in the sandbox says its version is: `node` and the agent CLIs.
    pub versions: BTreeMap<String, String>,
}

impl Platform {
    /// Each way in which `found` is not this platform.
    pub fn differences(&self, found: &Self) -> Vec<String> {
        let facts = |platform: &Self| {
            let mut facts = platform.versions.clone();
            facts.insert("sandbox".into(), platform.sandbox.clone());
            facts.insert("image".into(), platform.image.short().into());
            facts
        };
        let found = facts(found);
        let differs = |(what, locked): (String, String)| {
            let here = found.get(&what).map_or("missing", String::as_str);
            (here != locked).then(|| format!("{what} is {here}, not {locked}"))
        };
        facts(self).into_iter().filter_map(differs).collect()
    }
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum AgentKind {
    #[default]
    Claude,
    Codex,
    OpenCode,
}

impl fmt::Display for AgentKind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::OpenCode => "opencode",
        })
    }
}

/// One config on one task, once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub config: Config,
    pub packs: Vec<Pack>,
    pub rep: u32,
    /// The request that `{task}` stands for.
    pub task: String,
    /// The owner's brief, which `{brief}` stands for.
    pub brief: Option<String>,
    /// The phase of each skill and command.
    pub phases: BTreeMap<String, String>,
    pub prices: PriceTable,
    pub model_source: ModelSource,
    /// What earlier attempts wrote, as [`crate::recording::JournalLine`]s, oldest first.
    pub journal: Option<Digest>,
    /// Without it, the run's patch is not graded.
    pub grading: Option<Grading>,
}

/// All of a config that can affect a result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Config {
    pub agent: AgentKind,
    pub model: String,
    pub packs: Vec<String>,
    pub steps: Vec<Step>,
    pub owner: OwnerKind,
    pub owner_model: String,
    /// The tools allowed without asking; null allows all.
    pub allowed_tools: Option<Vec<String>>,
    pub caps: Caps,
    pub cache_ttl: CacheTtl,
    pub web_tools: bool,
    /// Whether a CLI that by default lists only the names of skills lists their descriptions too.
    pub skill_descriptions: bool,
    /// Whether the repo keeps its own instructions, skills, hooks and settings for agents.
    #[serde(default = "yes", skip_serializing_if = "Clone::clone")]
    pub repo_instructions: bool,
    /// How hard the model is asked to think. Without it, the CLI decides.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
    /// The models that the CLI's own short names stand for, by the variable that says so.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub model_aliases: BTreeMap<String, String>,
}

fn yes() -> bool {
    true
}

impl Config {
    /// Its own model, and those of its steps.
    pub fn agents_models(&self) -> Vec<&str> {
        let of_steps = self.steps.iter().filter_map(|step| step.model.as_deref());
        [self.model.as_str()].into_iter().chain(of_steps).collect()
    }

    /// The models that it names and uses: the agent's, and its owner's.
    pub fn models(&self) -> Vec<&str> {
        let mut models = self.agents_models();
        if self.owner == OwnerKind::Model {
            models.push(&self.owner_model);
        }
        models
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    /// The slash command, as typed but for its slash, under the name that the packs have.
    pub command: Option<String>,
    /// What follows the command, or else the whole prompt.
    pub text: String,
    /// The step is optional, and no pack has its command.
    pub absent: bool,
    /// The one repetition that takes this step.
    pub only_rep: Option<u32>,
    /// Skills that the step is meant to load.
    pub expects: Vec<String>,
    /// In place of the config's, for this step's turns.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Only until its command has been looked for. A pack's installer may yet bring it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fallback: Option<Fallback>,
}

/// What becomes of a step when no pack has its command.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Fallback {
    /// Other names for the command, to try in order.
    pub names: Vec<String>,
    pub optional: bool,
}

impl Step {
    /// Takes the first name that the packs have. A required command that none has stays as it was written.
    pub fn settle(&mut self, packs_have: impl Fn(&str) -> bool) {
        let Some(Fallback { names, optional }) = self.fallback.take() else { return };
        match self.command.iter().cloned().chain(names).find(|name| packs_have(name)) {
            Some(name) => self.command = Some(name),
            None => self.absent = optional,
        }
    }

    pub fn applies_to(&self, rep: u32) -> bool {
        self.only_rep.is_none_or(|only| only == rep)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OwnerKind {
    /// A model that has read the brief.
    Model,
    /// A fixed reply to a question, three times at most.
    Canned,
    /// Each step is one turn.
    None,
}

/// Reaching any of these ends the run; null is no limit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Caps {
    pub driver_turns: Option<u32>,
    /// Model turns within one invocation of the CLI.
    pub max_turns: Option<u32>,
    pub wall_minutes: Option<f64>,
    pub usd: Option<Usd>,
    pub requests: Option<u32>,
    /// A CLI that is silent for this long, with nothing under way, has stalled.
    pub stall_minutes: f64,
}

impl Caps {
    /// The owner's spend is no part of `usd`, but has a bound of its own: a quarter of it, or a dollar.
    pub fn owner_usd(&self) -> Option<Usd> {
        self.usd.map(|usd| Usd::from_pico(usd.pico() / 4).max(Usd::from(1.0)))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum CacheTtl {
    #[default]
    #[serde(rename = "5m")]
    FiveMinutes,
    #[serde(rename = "1h")]
    OneHour,
}

/// Who answers the agent's requests.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ModelSource {
    /// The provider, with the worker's credential.
    Live,
    /// The scripted model, working through the task.
    Rehearsal { questions: Vec<Question>, patch: Option<Digest> },
    /// The scripted model, loading these skills.
    Picks { skills: Vec<String>, asks_first: bool },
    /// The scripted model, serving this bundle of a run's [`crate::recording::RECORDING_FILES`].
    Replay { recording: Digest },
    /// The scripted model, saying one word a turn: enough to prove the treatment.
    TreatmentCheck,
}

/// A question that a rehearsal's agent asks, and what its owner says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Question {
    pub ask: String,
    pub answer: String,
    /// The requirements that the answer gives away.
    #[serde(default)]
    pub tells: Vec<String>,
}

/// What a worker says while a job is under way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Progress {
    /// What it is doing: a stage's name, `grading` and so on.
    Doing(String),
    /// A request that was paid for.
    Request(Box<LedgerLine>),
    /// An entry for the run's journal, which the next attempt is given.
    Journal(serde_json::Value),
}

/// How a job ended. It travels as [`REPORT_FILE`] in the bundle of the job's artefacts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum JobReport {
    Prepared(Platform),
    Graded(Graded),
    Ran(Box<RunReport>),
    Solved(Solved),
    /// The job ended before any request was made.
    Failed {
        reason: String,
        fault: Fault,
    },
}

pub const REPORT_FILE: &str = "report.json";

/// What a [`Solution`] did. Its patch is the artefact [`SOLUTION_PATCH`], and its output [`SOLUTION_LOG`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Solved {
    /// How it ended, unless it succeeded.
    pub failure: Option<String>,
    /// What the work copy and the home folder then held.
    pub used_mb: u32,
}

pub const SOLUTION_PATCH: &str = "solution.patch";
pub const SOLUTION_LOG: &str = "solution.log";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunReport {
    pub score: Score,
    pub stages: Stages,
    pub treatment: Treatment,
    /// Why no other run of the batch should start, such as a rejected credential.
    pub halt: Option<String>,
}

/// Whose failure it was, which decides what happens next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fault {
    /// The suite or the worker's set-up is wrong; another try would fail alike.
    Input,
    /// This worker cannot take the job, but another might.
    Refused,
    /// An earlier worker died with this run, and the job lacks what that worker had paid for.
    Outdated,
    Infrastructure,
    Cancelled,
}
