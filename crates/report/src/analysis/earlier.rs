//! What an earlier release said of a stored batch. It is read from that release's `results.json`, and handed on in
//! each file that replaces it.

use std::collections::BTreeMap;
use std::path::Path;

use flow_bench_protocol::stored::batch::{Batch, WorthRule};
use flow_bench_store::log;
use flow_bench_verdict::comparison::Verdict;
use flow_bench_verdict::worth::WorthAnswer;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub const RESULTS_FILE: &str = "results.json";

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct EarlierAnswers {
    pub baseline: String,
    pub rule: Option<WorthRule>,
    /// The runs that had a record. With more, a new answer is not the doing of new rules.
    pub runs: u64,
    /// By config.
    pub answers: BTreeMap<String, EarlierAnswer>,
}

/// Each verdict is for tasks like these where there was one, and else for these tasks.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct EarlierAnswer {
    pub worth: Option<WorthAnswer>,
    pub score: Option<Verdict>,
    pub usd: Option<Verdict>,
    /// The difference in score.
    pub gain: Option<f64>,
}

impl EarlierAnswers {
    /// A file that is absent or damaged says nothing, and is about to be replaced.
    pub fn read(dir: &Path, batch: &Batch) -> Option<Self> {
        let results: Value = log::read_document(dir, &[RESULTS_FILE]).ok()??;
        if results["batch"] != batch.id.as_str() {
            return None;
        }
        if let Some(handed_on) = results.get("earlier_answers") {
            return Self::deserialize(handed_on).ok();
        }
        let rule = &results["worth_rule"];
        let outcomes =
            ["completed", "capped", "failed", "ungraded", "invalid", "infrastructure", "cancelled"];
        let details = results["details"].as_object()?.values();
        let runs = details.flat_map(|details| outcomes.map(|outcome| details["runs"][outcome].as_u64()));
        let comparisons = results["comparisons"].as_object()?.iter();
        Some(Self {
            baseline: results["baseline"].as_str()?.into(),
            rule: rule["min_gain"]
                .as_f64()
                .map(|min_gain| WorthRule::of_score(rule["max_cost"].as_f64(), min_gain)),
            runs: runs.flatten().fold(0, u64::saturating_add),
            answers: comparisons.map(|(id, found)| (id.clone(), EarlierAnswer::of(found))).collect(),
        })
    }

    /// By a rule, earlier releases chose the highest gain that was worth it.
    pub fn chosen(&self) -> Option<&str> {
        let worth_it = self.answers.iter().filter(|(_, answer)| answer.worth == Some(WorthAnswer::Yes));
        let gain = |answer: &EarlierAnswer| answer.gain.unwrap_or(f64::MIN);
        worth_it.max_by(|ours, theirs| gain(ours.1).total_cmp(&gain(theirs.1))).map(|(id, _)| id.as_str())
    }
}

impl EarlierAnswer {
    fn of(comparisons: &Value) -> Self {
        // Release 1 had no `score`, and judged quality by `hidden`.
        let verdict = |metrics: &[&str]| {
            let claims = [&comparisons["across_tasks"], comparisons].into_iter();
            let mut found = claims.flat_map(|claim| metrics.iter().map(move |metric| &claim[metric]));
            Verdict::deserialize(&found.find(|found| found.is_object())?["verdict"]).ok()
        };
        Self {
            worth: WorthAnswer::deserialize(&comparisons["worth"]).ok(),
            score: verdict(&["score", "hidden"]),
            usd: verdict(&["usd"]),
            gain: comparisons["score"]["difference"].as_f64(),
        }
    }
}
