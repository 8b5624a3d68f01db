//! What a coordinator asks of a worker, and what comes back. Inputs are named by digest.
//!
//! A coordinator and its workers are of one version, so any release may change these types.

pub mod fork;
pub mod grading;
pub mod judge;
pub mod pack;
pub mod rules;

use std::collections::BTreeMap;

use flow_bench_base::digest::Digest;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::job::grading::Graders;
use crate::job::pack::Pack;
use crate::stored::config::Config;
use crate::stored::environment::{Environment, Platform, Versions};
use crate::stored::judge::Judgement;
use crate::stored::ledger::LedgerLine;
use crate::stored::prices::PriceTable;
use crate::stored::score::{Graded, Score};
use crate::stored::stages::Stages;
use crate::stored::treatment::Treatment;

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
    /// The same of the task's toolchain.
    pub toolchain: Versions,
    pub work: Work,
}

impl Job {
    pub fn is_paid_for(&self) -> bool {
        matches!(&self.work, Work::Run(run) if run.model_source == ModelSource::Live)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Work {
    /// Build the environment and say what platform and toolchain it has.
    Prepare,
    /// Delete the environment, and its install unless another rests on that.
    Clean,
    /// Build the environment, and then run this pack's `setup`.
    SetUpPack(Box<Pack>),
    Grade {
        patch: Digest,
        /// The bundle of a stored run's files. A patch that no run made has none.
        files: Option<Digest>,
        graders: Box<Graders>,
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
    /// What earlier attempts wrote, as [`crate::stored::recording::JournalLine`]s, oldest first.
    pub journal: Option<Digest>,
    /// Only in a fork.
    pub parent: Option<fork::Parent>,
    pub graders: Graders,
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
    /// The scripted model, serving this bundle of a run's [`crate::stored::recording::RECORDING_FILES`].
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
    /// What the judge has answered, which no later job buys again.
    Judged(Judgement),
}

/// How a job ended. It travels as [`REPORT_FILE`] in the bundle of the job's artefacts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum JobReport {
    Prepared(Platform, Versions),
    Graded(Box<Graded>),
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
