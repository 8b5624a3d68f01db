//! What the transcripts lack, in words.

use std::collections::BTreeSet;

use flow_bench_protocol::limits::{STREAM_LINE_BYTES, describe};
use flow_bench_protocol::stages::Stages;
use flow_bench_protocol::text::{clip, count};
use flow_bench_protocol::usage::Usd;

use crate::counts::Counts;
use crate::gaps::Gaps;
use crate::names::UNATTRIBUTED;

const NAMES_SHOWN: usize = 5;
const LONGEST_NAME: usize = 60;

/// Work that has no cost, from the price table or from its CLI.
#[derive(Default)]
pub struct Unpriced {
    pub is_in_total: bool,
    /// The models that the table lacks, or that ran in a tier that it lacks.
    pub models: BTreeSet<String>,
}

pub fn is_lower_bound(stages: &Stages, unpriced: &Unpriced, gaps: &Gaps, counts: &Counts) -> bool {
    let is_partly_priced = unpriced.is_in_total && stages.total.usd.is_some();
    is_partly_priced
        || gaps.understate()
        || counts.torn_lines + counts.malformed_lines + counts.oversized_lines > 0
}

pub fn sentences(stages: &Stages, unpriced: &Unpriced, gaps: &Gaps, counts: &Counts) -> Vec<String> {
    let mut said = about_figures(stages);
    said.extend(about_prices(stages, unpriced));
    said.extend(gaps.sentences());
    said.extend(counts.format_caveats.iter().map(|caveat| caveat.to_string()));
    said.extend(about_reading(counts));
    said
}

fn about_figures(stages: &Stages) -> Vec<String> {
    let mut said = Vec::new();
    if stages.total.tokens.total() == 0 {
        said.push("no use of tokens is recorded".into());
    }
    if let Some(rest) = stages.stages.iter().find(|stage| stage.name == UNATTRIBUTED) {
        said.push(format!(
            "{UNATTRIBUTED} is what the transcript counts and places in no stage, such as output that is stated \
             only for a whole turn, a subagent, a compaction or a retry; the other rows are too low by that much"
        ));
        if rest.usage.usd.is_some_and(|usd| usd < Usd::ZERO) {
            said.push(
                "the CLI's total is below list prices, which makes the unattributed cost negative".into(),
            );
        }
    }
    said
}

fn about_prices(stages: &Stages, unpriced: &Unpriced) -> Option<String> {
    let effect = match stages.total.usd {
        None => "the cost is unknown",
        Some(_) if unpriced.is_in_total => "the cost is a lower bound",
        Some(_) if stages.stages.iter().any(|stage| stage.usage.usd.is_none()) => "a stage's cost is unknown",
        Some(_) => return None,
    };
    Some(if unpriced.models.is_empty() {
        format!("{effect}: some work is unpriced, with no cost above zero and no model and usage to price")
    } else {
        let models = listed(unpriced.models.iter());
        format!(
            "{effect}: some work rests on an unpriced model or tier ({models}); `--prices FILE` gives a model a price"
        )
    })
}

fn about_reading(counts: &Counts) -> impl Iterator<Item = String> {
    let unknown = format!(" of an unknown type: {}", listed(counts.unknown_events.keys()));
    let skipped = [
        (counts.unknown_events.values().sum(), "event", unknown),
        (counts.torn_lines, "torn last line", String::new()),
        (counts.malformed_lines, "malformed line", String::new()),
        (counts.oversized_lines, "line", format!(" longer than {}", describe(STREAM_LINE_BYTES))),
        (counts.duplicate_files, "file", " whose work another file has too".into()),
        (counts.other_files, "JSON file", " of another kind".into()),
    ];
    let skipped = skipped.into_iter().filter(|(times, ..)| *times > 0);
    skipped.map(|(times, noun, which)| format!("skipped {}{which}", count(times, noun)))
}

fn listed<'a>(names: impl ExactSizeIterator<Item = &'a String>) -> String {
    let more = if names.len() > NAMES_SHOWN { " and more" } else { "" };
    names.take(NAMES_SHOWN).map(|name| clip(name, LONGEST_NAME)).collect::<Vec<_>>().join(", ") + more
}
