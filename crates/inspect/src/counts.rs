//! What was read, and what could not be.

use std::collections::{BTreeMap, BTreeSet};

use flow_bench_agents::log::Unread;
use flow_bench_protocol::text::clip;
use schemars::JsonSchema;
use serde::Serialize;

use crate::records::Record;

/// Further unknown types are counted together, so that a file of noise cannot fill the memory.
const MOST_TYPES: usize = 32;
const OTHER_TYPES: &str = "(others)";
const LONGEST_TYPE: usize = 40;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Counts {
    pub sessions: usize,
    /// The files that were read, by format.
    pub transcripts: BTreeMap<&'static str, usize>,
    /// JSON files in a folder that are no transcripts.
    pub other_files: usize,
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
    pub(crate) format_caveats: BTreeSet<&'static str>,
}

impl Counts {
    pub(crate) fn note(&mut self, record: &Record<'_>, read: Result<(), Unread>) {
        self.records += 1;
        match (read, record) {
            (Ok(()), _) => {}
            (Err(Unread::Unknown(kind)), _) => {
                let kind = clip(&kind, LONGEST_TYPE);
                let has_room =
                    self.unknown_events.len() < MOST_TYPES || self.unknown_events.contains_key(&kind);
                *self.unknown_events.entry(if has_room { kind } else { OTHER_TYPES.into() }).or_default() +=
                    1;
            }
            (Err(Unread::Malformed), Record::Whole(_)) => self.malformed_lines += 1,
            (Err(Unread::Malformed), Record::Unterminated(_)) => self.torn_lines += 1,
            (Err(Unread::Malformed), Record::Oversized) => self.oversized_lines += 1,
        }
    }
}
