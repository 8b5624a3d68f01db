//! What a judge said of checks in plain words, and how it did in its exam.

use std::collections::BTreeMap;

use flow_bench_base::digest::Digest;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const JUDGEMENTS_LOG: &str = "judgements.jsonl";
pub const EXAM_FILE: &str = "exam.json";

/// A requirement in plain words.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct JudgedCheck {
    pub id: String,
    pub text: String,
    pub on: Shown,
}

/// What the judge is shown of a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Shown {
    /// The patch.
    Work,
    /// The agent's last message.
    Reply,
    #[default]
    Both,
    /// Both, and the agent's tool calls.
    Steps,
}

/// Whether a check is met.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Met {
    Yes,
    No,
    /// Neither a pass nor a fail.
    Unsure,
}

/// The judge's answer to one check.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Opinion {
    pub answer: Met,
    /// In the judge's words.
    pub evidence: String,
}

/// The judge's part of a grade.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Judged {
    pub model: String,
    pub labels: Labels,
    pub answers: Vec<JudgedAnswer>,
}

impl Judged {
    /// How many requirements are in no tally, because the judge could not decide them.
    pub fn unsure(&self) -> usize {
        self.answers.iter().filter(|given| given.counts && given.opinion.answer == Met::Unsure).count()
    }
}

/// Who gave the answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Labels {
    ModelLabelled,
    /// By a rehearsal's script, which reads nothing.
    Scripted,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct JudgedAnswer {
    #[serde(flatten)]
    pub check: JudgedCheck,
    #[serde(flatten)]
    pub opinion: Opinion,
    /// False where a hidden test has the same id, and so decides the requirement.
    pub counts: bool,
}

/// One line of `judgements.jsonl`: the answers that one call brought.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Judgement {
    pub version: u32,
    pub task: String,
    /// Of the model, the checks and what was judged.
    pub key: Digest,
    pub labels: Labels,
    /// In the order of the checks.
    pub opinions: Vec<Opinion>,
}

/// `exam.json`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Exam {
    pub version: u32,
    pub model: String,
    pub labels: Labels,
    pub passed: bool,
    /// Why the judge failed.
    pub problems: Vec<String>,
    pub papers: Vec<PaperResult>,
    /// The digest of the checks of each task that the exam covered, as the batch's lock has it.
    pub tasks: BTreeMap<String, Digest>,
    /// The ids of the checks that empty work passes, by task.
    pub passed_by_empty_work: BTreeMap<String, Vec<String>>,
}

/// How the judge answered on one kind of work, where the right answer is known.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PaperResult {
    pub kind: String,
    pub right: u32,
    pub wrong: u32,
    pub unsure: u32,
}
