//! Holds a replayed run against the one that was recorded.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use flow_bench_base::bundle::Bundle;
use flow_bench_base::text::clip;
use flow_bench_protocol::stored::ledger::{Block, Exchange, LedgerLine};
use flow_bench_protocol::stored::record::RunRecord;
use flow_bench_protocol::stored::run_files::{EXCHANGES_FILE, LEDGER_FILE, PATCH_FILE};
use flow_bench_protocol::stored::score::{CheckStatus, Score};
use schemars::JsonSchema;
use serde::Serialize;

const FILES_NAMED: usize = 10;

#[derive(Serialize, JsonSchema)]
pub struct Comparison {
    pub name: String,
    same_patch: bool,
    /// The outcome, the status of every hidden test, `suite` and `typecheck`.
    same_score: bool,
    /// The files in which the two patches differ.
    #[serde(default)]
    differing_files: Vec<String>,
    /// Where it first went another way. Null when the score is the same, and so is every file but logs.
    pub diverged: Option<String>,
}

impl Comparison {
    /// Each side is a run's record and its files.
    pub fn of((then, old): (&RunRecord, &Bundle), (now, new): (&RunRecord, &Bundle)) -> Self {
        let same_patch = old.get(PATCH_FILE) == new.get(PATCH_FILE);
        let differing_files = differing_files(&patch(old), &patch(new));
        let only_logs_differ = !differing_files.is_empty() && differing_files.iter().all(|path| is_log(path));
        // A run that was never graded has no score to hold the replay's against.
        let same_score = summary(then) == summary(now) || then.score.pending.is_some();
        let mut diverged = None;
        if !(same_score && (same_patch || only_logs_differ)) {
            let mut facts: Vec<String> = first_other_turn(old, new).into_iter().collect();
            if !same_patch {
                facts.push(format!("the patch differs in {}", listed(&differing_files)));
            }
            if !same_score {
                facts.push(format!("it was {}, and is {}", summary(then), summary(now)));
            }
            facts.extend(now.score.reason.clone());
            diverged = Some(facts.join("; "));
        }
        Self { name: then.name.clone(), same_patch, same_score, differing_files, diverged }
    }

    pub fn describe(&self) -> String {
        match &self.diverged {
            Some(how) => format!("DIVERGED: {how}"),
            None if self.same_patch => "same patch, same score".into(),
            None => format!("same score; only logs differ: {}", listed(&self.differing_files)),
        }
    }
}

fn patch(files: &Bundle) -> String {
    files.get(PATCH_FILE).map(|patch| String::from_utf8_lossy(patch).into()).unwrap_or_default()
}

fn is_log(path: &str) -> bool {
    path.to_lowercase().ends_with(".log") || path.ends_with("nohup.out")
}

fn listed(files: &[String]) -> String {
    match files.split_at_checked(FILES_NAMED) {
        Some((first, rest)) if !rest.is_empty() => format!("{} and {} more", first.join(", "), rest.len()),
        _ => files.join(", "),
    }
}

fn differing_files(old: &str, new: &str) -> Vec<String> {
    let (old, new) = (changes_by_file(old), changes_by_file(new));
    let paths: BTreeSet<&String> = old.keys().chain(new.keys()).collect();
    paths.into_iter().filter(|path| old.get(*path) != new.get(*path)).cloned().collect()
}

fn changes_by_file(patch: &str) -> BTreeMap<String, String> {
    let mut changes: BTreeMap<String, String> = BTreeMap::new();
    for file in flow_bench_source::diff::files(patch) {
        changes.entry(file.path).or_default().push_str(file.text.trim_end_matches('\n'));
    }
    changes
}

fn summary(record: &RunRecord) -> String {
    let Score { outcome, grade, .. } = &record.score;
    let checks = grade.requirements.iter().chain(&grade.probes);
    let mut failing: Vec<&str> =
        checks.filter(|check| check.status != CheckStatus::Passed).map(|check| check.id.as_str()).collect();
    if grade.suite == Some(false) {
        failing.push("the repo's tests");
    }
    if grade.typecheck == Some(false) {
        failing.push("the type check");
    }
    let listed = |names: Vec<&str>| if names.is_empty() { "nothing".into() } else { names.join(", ") };
    format!(
        "{outcome}, loading {} and failing {}",
        listed(record.stages.skills.iter().map(String::as_str).collect()),
        listed(failing)
    )
}

/// The first recorded tool call that was not made again, or that succeeded only once.
fn first_other_turn(old: &Bundle, new: &Bundle) -> Option<String> {
    let ledger: Vec<LedgerLine> = old.lines(LEDGER_FILE);
    let [then, now] = [old, new].map(|files| files.lines::<Exchange>(EXCHANGES_FILE));
    let failed = |exchanges: &[Exchange]| -> HashMap<String, bool> {
        exchanges
            .iter()
            .flat_map(|exchange| &exchange.results)
            .map(|result| (result.call_id.clone(), result.is_error))
            .collect()
    };
    let (failed_then, failed_now) = (failed(&then), failed(&now));
    let mut calls =
        then.iter().flat_map(|exchange| exchange.response.iter().map(move |block| (exchange.seq, block)));
    calls.find_map(|(seq, block)| {
        let Block::ToolCall(call) = block else { return None };
        let what = match (failed_then.get(&call.id)?, failed_now.get(&call.id)) {
            (_, None) => "was never reached",
            (false, Some(true)) => "failed this time",
            (true, Some(false)) => "succeeded this time",
            _ => return None,
        };
        let turn = ledger.iter().find(|line| line.seq == seq)?.turn;
        Some(format!(
            "in turn {turn}, request {seq}, {} {} {what}",
            call.name,
            clip(&call.input.to_string(), 100)
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_file_that_differs_is_named() {
        let file = |path: &str, line: &str| format!("diff --git a/{path} b/{path}\n+{line}\n");
        let old = [file("out.log", "12 ms"), file("gone.js", "x"), file("same.js", "y")].concat();
        let new = [file("same.js", "y"), file("new dir/a.js", "z"), file("out.log", "15 ms")].concat();
        assert_eq!(differing_files(&old, &new), ["gone.js", "new dir/a.js", "out.log"]);
    }
}
