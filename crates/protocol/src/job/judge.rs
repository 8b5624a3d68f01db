//! How a task's checks in plain words are to be judged.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::stored::config::Api;
use crate::stored::judge::{JudgedCheck, Judgement};
use crate::stored::prices::PriceTable;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Judge {
    pub model: String,
    pub api: Api,
    pub source: JudgeSource,
    pub prices: PriceTable,
    /// The task's id.
    pub task: String,
    /// What the agent was asked.
    pub request: String,
    /// What the task's author expects of a good result.
    pub expected: Option<String>,
    pub checks: Vec<JudgedCheck>,
    pub giveaways: Giveaways,
    /// What the batch has stored for this task.
    pub known: Vec<Judgement>,
}

/// Who answers what is not yet known.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum JudgeSource {
    /// The provider, with the worker's credential.
    Live,
    /// The scripted model, which says no to the checks with these ids, and yes to the others.
    Scripted { unmet: Vec<String> },
    /// Nobody: work without stored answers gets no grade.
    Stored,
}

/// Names that could tell the judge which config made a run. Every run of a batch has the same.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Giveaways {
    /// Of packs, models and CLIs.
    pub names: BTreeSet<String>,
    /// Many are ordinary words, so they give nothing away unless they are used as a skill's name.
    pub skills: BTreeSet<String>,
}
