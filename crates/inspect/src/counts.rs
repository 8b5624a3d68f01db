//! What was read, and what could not be.

use std::collections::{BTreeMap, BTreeSet};

use flow_bench_agents::cli::log::Unread;
use flow_bench_base::text::clip;
use schemars::JsonSchema;
use serde::Serialize;

use crate::records::RawRecord;

/// Further unknown types are counted together, so that a file of noise cannot fill the memory.
const MOST_TYPES: usize = 32;
const OTHER_TYPES: &str = "(others)";
const LONGEST_TYPE: usize = 40;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Counts {
    pub sessions: usize,
    /// The files that were read, by format. Each session in a database counts as one.
    pub transcripts: BTreeMap<&'static str, usize>,
    /// Files in a folder that were looked into, and are no transcripts.
    pub other_files: usize,
    /// Files that are named like logs, and could not be read.
    #[serde(default)]
    pub unread_files: Vec<UnreadFile>,
    /// Transcripts left unread because another file has the same work.
    pub duplicate_files: usize,
    /// Lines that are not blank, or the items of a JSON document.
    pub records: usize,
    /// Records of a response or a total that had been counted already.
    pub repeated_records: usize,
    /// By their `type`.
    pub unknown_events: BTreeMap<String, usize>,
    /// Last lines that were cut short.
    pub torn_lines: usize,
    pub malformed_lines: usize,
    pub oversized_lines: usize,
    #[serde(skip)]
    pub(crate) files: usize,
    #[serde(skip)]
    pub(crate) format_caveats: BTreeSet<&'static str>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct UnreadFile {
    /// Without its folder.
    pub name: String,
    pub cause: String,
}

/// A record that gave no facts.
pub(crate) enum SkippedRecord {
    Unknown(String),
    Malformed,
    Torn,
    Oversized,
}

impl SkippedRecord {
    pub(crate) fn of(record: &RawRecord<'_>, unread: Unread) -> Self {
        match (unread, record) {
            (Unread::Unknown(kind), _) => Self::Unknown(clip(&kind, LONGEST_TYPE)),
            (Unread::Malformed, RawRecord::Whole(_)) => Self::Malformed,
            (Unread::Malformed, RawRecord::Unterminated(_)) => Self::Torn,
            (Unread::Malformed, RawRecord::Oversized) => Self::Oversized,
        }
    }
}

impl Counts {
    pub(crate) fn note(&mut self, fault: SkippedRecord) {
        match fault {
            SkippedRecord::Unknown(kind) => {
                let has_room =
                    self.unknown_events.len() < MOST_TYPES || self.unknown_events.contains_key(&kind);
                *self.unknown_events.entry(if has_room { kind } else { OTHER_TYPES.into() }).or_default() +=
                    1;
            }
            SkippedRecord::Malformed => self.malformed_lines += 1,
            SkippedRecord::Torn => self.torn_lines += 1,
            SkippedRecord::Oversized => self.oversized_lines += 1,
        }
    }
}
