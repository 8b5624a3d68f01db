//! What the transcripts lack, in words.

use std::collections::BTreeMap;

use flow_bench_protocol::limits::{STREAM_LINE_BYTES, describe};
use flow_bench_protocol::stages::Stages;
use flow_bench_protocol::text::{clip, count};
use flow_bench_protocol::usage::Usd;

use crate::counts::Counts;
use crate::tally::UNATTRIBUTED;

const NAMES_SHOWN: usize = 5;
const LONGEST_NAME: usize = 60;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    EarlyOutput,
    NoUsage,
    NoTurnUsage,
    Unfinished,
    MissingSubagent,
    Compaction,
    OmittedAttempt,
    Failed,
    UsageByTurn,
    EarlierTurns,
    FallenTotal,
    UnknownVersion,
    HiddenCommands,
    MeteredRun,
}

#[derive(Default)]
pub struct Gaps(BTreeMap<Gap, usize>);

impl Gaps {
    pub fn add(&mut self, gap: Gap, times: usize) {
        if times > 0 {
            *self.0.entry(gap).or_default() += times;
        }
    }
}

impl Gap {
    fn understates(self) -> bool {
        matches!(
            self,
            Self::EarlyOutput
                | Self::NoUsage
                | Self::NoTurnUsage
                | Self::Unfinished
                | Self::MissingSubagent
                | Self::Compaction
                | Self::OmittedAttempt
        )
    }

    fn sentence(self, times: usize) -> String {
        let of = |noun| count(times, noun);
        match self {
            Self::EarlyOutput => format!(
                "{} had only a placeholder for output, so output and cost are a lower bound, perhaps by far",
                of("response")
            ),
            Self::NoUsage => format!("{} stated no usage, so tokens are a lower bound", of("response")),
            Self::NoTurnUsage => {
                format!("{} ended without stating tokens, so those are a lower bound", of("turn"))
            }
            Self::Unfinished => format!("{} broke off, so tokens and cost are a lower bound", of("turn")),
            Self::MissingSubagent => format!(
                "the usage of {} is missing, so tokens and cost are a lower bound; name each one's own log too",
                of("subagent")
            ),
            Self::OmittedAttempt => format!(
                "the CLI's total for {} leaves out a failed request, so it is a lower bound",
                of("turn")
            ),
            Self::Compaction => format!(
                "the usage of {} is not logged, so tokens and cost are a lower bound",
                of("compaction")
            ),
            Self::Failed => format!("{} ended in an error or at a limit", of("turn")),
            Self::UsageByTurn => format!(
                "Codex states usage only for a whole turn, and {} had several stages; its rollout file has each request",
                of("turn")
            ),
            Self::EarlierTurns => format!(
                "{} began before the first file, and the earlier turns are left out, though the CLI's total has them",
                of("session")
            ),
            Self::FallenTotal => format!(
                "a running total fell {} and was taken to start afresh; check that the turns' files are in order",
                of("time")
            ),
            Self::UnknownVersion => format!(
                "{} did not state Claude Code's version, and each total was taken to cover one process; \
                 from 2.1.277 on that counts earlier turns again",
                of("resumed turn")
            ),
            Self::HiddenCommands => {
                "a stream does not show a typed command, whose work is under the skill in force, or direct"
                    .into()
            }
            Self::MeteredRun => {
                "these are the CLI's figures; a run's own stages.json has what the gateway metered".into()
            }
        }
    }
}

pub fn is_lower_bound(gaps: &Gaps, counts: &Counts) -> bool {
    gaps.0.keys().any(|gap| gap.understates())
        || counts.torn_lines + counts.malformed_lines + counts.oversized_lines > 0
}

pub fn sentences(stages: &Stages, unpriced: &[String], gaps: &Gaps, counts: &Counts) -> Vec<String> {
    let mut said = about_figures(stages, unpriced);
    said.extend(gaps.0.iter().map(|(gap, times)| gap.sentence(*times)));
    said.extend(counts.format_caveats.iter().map(|caveat| caveat.to_string()));
    said.extend(about_reading(counts));
    said
}

fn about_figures(stages: &Stages, unpriced: &[String]) -> Vec<String> {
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
    if !unpriced.is_empty() && stages.stages.iter().any(|stage| stage.usage.usd.is_none()) {
        said.push(format!(
            "a cost is unknown where it rests on an unpriced model or tier: {}",
            listed(unpriced.iter())
        ));
    } else if stages.total.usd.is_none() {
        said.push(
            "the cost is unknown: some work is unpriced, with no cost above zero and no model and usage to price"
                .into(),
        );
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
        (counts.other_files, "JSON file", " of another kind".into()),
    ];
    let skipped = skipped.into_iter().filter(|(times, ..)| *times > 0);
    skipped.map(|(times, noun, which)| format!("skipped {}{which}", count(times, noun)))
}

fn listed<'a>(names: impl ExactSizeIterator<Item = &'a String>) -> String {
    let more = if names.len() > NAMES_SHOWN { " and more" } else { "" };
    names.take(NAMES_SHOWN).map(|name| clip(name, LONGEST_NAME)).collect::<Vec<_>>().join(", ") + more
}
