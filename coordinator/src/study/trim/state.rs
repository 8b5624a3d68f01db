//! `search.json`: what `trim` has decided so far. A decision is saved before its runs begin, so that the same
//! command goes on with it whatever has been spent since.

use std::collections::BTreeSet;
use std::path::Path;

use flow_bench_base::limits::MOST_REPEATS;
use flow_bench_base::text::json_document;
use flow_bench_protocol::stored::batch::WorthRule;
use flow_bench_protocol::stored::usage::Usd;
use flow_bench_store::{folder, log};
use serde::{Deserialize, Serialize};

use super::part::Part;
use crate::failure::{Failure, Result};
use crate::suite::name_problem;

const FILE: &str = "search.json";

#[derive(Serialize, Deserialize)]
pub struct State {
    pub version: u32,
    /// The whole config.
    pub config: String,
    pub rule: WorthRule,
    /// The rule was changed after the confirmation had begun.
    pub rule_given_afterwards: bool,
    /// False in a batch that compared other configs before, and whose report goes on doing so.
    pub owns_the_report: bool,
    /// What the batch had spent before `trim` began.
    pub spent_before: Usd,
    pub trials: Vec<Variant>,
    /// Once this is set, the search is over for good.
    pub confirmation: Option<Confirmation>,
    pub is_finished: bool,
}

/// The whole config without some parts, and how often it runs on each task.
#[derive(Clone, Serialize, Deserialize)]
pub struct Variant {
    pub config: String,
    pub without: BTreeSet<Part>,
    pub reps: u32,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Confirmation {
    /// A copy of the whole config, so that none of its runs is one that the search saw.
    pub whole: String,
    pub lighter: Variant,
}

impl State {
    /// `None` if `trim` has not worked on the batch.
    pub fn read(batch: &Path) -> Result<Option<Self>> {
        let Some(state) = log::read_document::<Self>(batch, &[FILE])? else { return Ok(None) };
        let is_possible = |variant: &Variant| (1..=MOST_REPEATS).contains(&variant.reps);
        let is_sound = state.rule.problem().is_none()
            && state.variants().all(is_possible)
            && state.configs().all(|id| name_problem(id).is_none());
        if !is_sound {
            return Err(Failure::at(&batch.join(FILE), "it is damaged").hint("restore the file from a copy"));
        }
        Ok(Some(state))
    }

    pub fn save(&self, batch: &Path) -> Result<()> {
        Ok(folder::replace_durably(batch, FILE, json_document(self).as_bytes())?)
    }

    /// The configs that `trim` has added.
    pub fn configs(&self) -> impl Iterator<Item = &String> {
        let whole = self.confirmation.iter().map(|confirmation| &confirmation.whole);
        self.variants().map(|variant| &variant.config).chain(whole)
    }

    fn variants(&self) -> impl Iterator<Item = &Variant> {
        self.trials.iter().chain(self.confirmation.iter().map(|confirmation| &confirmation.lighter))
    }
}
