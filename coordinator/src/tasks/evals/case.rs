//! What eval files hold, whichever tool they were written for.

use std::collections::BTreeSet;
use std::path::PathBuf;

use flow_bench_base::bundle::Bundle;
use flow_bench_protocol::job::rules::Rule;
use serde::Serialize;

#[derive(Default)]
pub struct Evals {
    pub cases: Vec<Case>,
    pub triggers: Vec<Trigger>,
    /// Each file or case that cannot be honoured, with its place and the cause.
    pub refused: Vec<String>,
    /// The settings and keys that are not carried over.
    pub unused_keys: BTreeSet<String>,
    /// The graders that only a run with the pack can pass, and that are therefore in no score.
    pub unscored: Vec<String>,
}

#[derive(Default)]
pub struct Case {
    pub name: String,
    pub prompt: String,
    /// What its author expects, which the judge is told.
    pub expected: Option<String>,
    pub checks: Vec<Check>,
    /// What the work copy starts with.
    pub inputs: Bundle,
    /// The task's `repo.setup`.
    pub setup: Option<String>,
    pub runs: Option<u32>,
}

/// An entry of `checks/T.json`. It has either `text` or `rule`.
#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Check {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<Rule>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weight: Option<f64>,
}

pub struct Trigger {
    pub name: String,
    pub prompt: String,
    pub should_trigger: bool,
    /// The names that its skill may have, the likeliest first.
    pub skills: Vec<String>,
    pub file: PathBuf,
}

impl Check {
    /// skill-creator's grader reads the transcript too, and many checks are about what the agent did.
    pub fn in_words(text: &str) -> Self {
        Self { text: Some(text.trim().into()), on: Some("steps"), ..Self::default() }
    }

    pub fn by_rule(rule: Rule) -> Result<Self, String> {
        crate::suite::rules::check(&rule)?;
        Ok(Self { rule: Some(rule), ..Self::default() })
    }
}

/// Gives out names that can be a task's or a check's, each once.
#[derive(Default)]
pub struct Names(BTreeSet<String>);

impl Names {
    pub fn take(&mut self, wanted: &str) -> String {
        let words = wanted.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let mut stem = words.collect::<Vec<_>>().join("-");
        stem.truncate(70);
        if stem.is_empty() || stem.eq_ignore_ascii_case("readme") {
            stem.insert_str(0, "case");
        }
        let mut name = stem.clone();
        let mut number = 1;
        while !self.0.insert(name.to_lowercase()) {
            number += 1;
            name = format!("{stem}-{number}");
        }
        name
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::suite::settings::name::name_problem;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]
        #[test]
        fn any_names_become_valid_and_distinct(wanted in prop::collection::vec("[aA2 /.é-]{0,4}|.{0,90}", 0..12)) {
            let mut names = Names::default();
            let taken: BTreeSet<String> = wanted.iter().map(|name| names.take(name).to_lowercase()).collect();
            prop_assert_eq!(taken.len(), wanted.len());
            prop_assert!(taken.iter().all(|name| name_problem(name).is_none()));
        }
    }
}
