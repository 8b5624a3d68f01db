//! What the transcripts lack, in words.

use std::collections::BTreeSet;

use flow_bench_agents::bill::EARLIER_HISTORY;
use flow_bench_base::limits::{STREAM_LINE_BYTES, describe};
use flow_bench_base::text::{clip, count};
use flow_bench_protocol::stored::stages::Stages;
use flow_bench_protocol::stored::usage::Usd;

use crate::counts::{Counts, UnreadFile};
use crate::gaps::Gaps;
use crate::names::UNATTRIBUTED;

const NAMES_SHOWN: usize = 5;
const LONGEST_NAME: usize = 60;

/// Work that has no cost, from the price table or from its CLI.
#[derive(Default)]
pub struct Unpriced {
    pub is_in_total: bool,
    /// The models that the table lacks.
    pub models: BTreeSet<String>,
    /// The models that ran where list prices do not apply.
    pub off_list: BTreeSet<String>,
}

pub fn is_lower_bound(stages: &Stages, unpriced: &Unpriced, gaps: &Gaps, counts: &Counts) -> bool {
    let is_partly_priced = unpriced.is_in_total && stages.total.usd.is_some();
    is_partly_priced
        || gaps.understate()
        || !counts.unread_files.is_empty()
        || counts.torn_lines + counts.malformed_lines + counts.oversized_lines > 0
}

pub fn sentences(stages: &Stages, unpriced: &Unpriced, gaps: &Gaps, counts: &Counts) -> Vec<String> {
    let mut said = about_figures(stages);
    said.extend(about_prices(stages, unpriced));
    said.extend(gaps.sentences());
    said.extend(counts.format_caveats.iter().map(|caveat| caveat.to_string()));
    said.extend(about_unread_files(&counts.unread_files));
    said.extend(about_reading(counts));
    said
}

fn about_figures(stages: &Stages) -> Vec<String> {
    let mut said = Vec::new();
    if stages.total.tokens.total() == 0 {
        said.push("no use of tokens is recorded".into());
    }
    if stages.items.iter().any(|item| item.name == EARLIER_HISTORY.name) {
        said.push(
            "a transcript begins in mid-session: the requests before it are left out, and carrying their text \
             is billed as earlier history"
                .into(),
        );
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
        None if stages.stages.is_empty() => return None,
        None => "the cost is unknown",
        Some(_) if unpriced.is_in_total => "the cost is a lower bound",
        Some(_) if stages.stages.iter().any(|stage| stage.usage.usd.is_none()) => "a stage's cost is unknown",
        Some(_) => return None,
    };
    let mut causes = Vec::new();
    if !unpriced.models.is_empty() {
        let models = listed(unpriced.models.iter());
        causes.push(format!(
            "some work rests on an unpriced model ({models}); `--prices FILE` gives a model a price"
        ));
    }
    if !unpriced.off_list.is_empty() {
        let models = listed(unpriced.off_list.iter());
        causes.push(format!(
            "some work is unpriced, since it ran in a service tier or under a plan that list prices do not cover ({models})"
        ));
    }
    if causes.is_empty() {
        causes.push("some work is unpriced, with no cost above zero and no model and usage to price".into());
    }
    Some(format!("{effect}: {}", causes.join("; ")))
}

fn about_unread_files(files: &[UnreadFile]) -> Vec<String> {
    let sentence = |UnreadFile { name, cause }: &UnreadFile| {
        format!("work in {name} is left out, so tokens and cost are a lower bound: {cause}")
    };
    let mut said: Vec<_> = files.iter().take(NAMES_SHOWN).map(sentence).collect();
    if files.len() > NAMES_SHOWN {
        said.push(format!(
            "so is work in {}; `--json` names each",
            count(files.len() - NAMES_SHOWN, "more file")
        ));
    }
    said
}

fn about_reading(counts: &Counts) -> impl Iterator<Item = String> {
    let unknown = format!(" of an unknown type: {}", listed(counts.unknown_events.keys()));
    let skipped = [
        (counts.unknown_events.values().sum(), "event", unknown),
        (counts.torn_lines, "torn last line", String::new()),
        (counts.malformed_lines, "malformed line", String::new()),
        (counts.oversized_lines, "line", format!(" longer than {}", describe(STREAM_LINE_BYTES))),
        (counts.duplicate_files, "file", " whose work another file has too".into()),
        (counts.other_files, "file", " of another kind".into()),
    ];
    let skipped = skipped.into_iter().filter(|(times, ..)| *times > 0);
    skipped.map(|(times, noun, which)| format!("skipped {}{which}", count(times, noun)))
}

fn listed<'a>(names: impl ExactSizeIterator<Item = &'a String>) -> String {
    let more = if names.len() > NAMES_SHOWN { " and more" } else { "" };
    names.take(NAMES_SHOWN).map(|name| clip(name, LONGEST_NAME)).collect::<Vec<_>>().join(", ") + more
}
