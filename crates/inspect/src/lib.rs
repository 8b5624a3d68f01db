//! Transcripts of work already done to stages and cost.
//!
//! `discover` finds the files and groups them by session, `records` streams each one to a reader of
//! `flow-bench-transcript`, `session` gives each request its stage, and `tally` sums the sessions.
//!
//! Internal to flow-bench: the Rust API may change in any release.

mod caveats;
mod counts;
mod delegations;
mod discover;
mod error;
mod records;
mod request;
mod run_folder;
mod running_total;
mod session;
mod settlement;
mod tally;

use std::path::PathBuf;

use flow_bench_agents::log::Unread;
use flow_bench_protocol::prices::PriceTable;
use flow_bench_protocol::stages::Stages;
use flow_bench_protocol::text::count;
use schemars::JsonSchema;
use serde::Serialize;

pub use crate::counts::Counts;
use crate::discover::Transcript;
pub use crate::error::InspectError;
use crate::records::Records;
use crate::session::Session;
use crate::tally::Tally;

/// `stages.json`, and how far to trust it.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Inspection {
    #[serde(flatten)]
    pub stages: Stages,
    /// The work used more than the transcripts show. `caveats` says why.
    pub lower_bound: bool,
    pub counts: Counts,
}

impl Inspection {
    /// For a terminal of 100 columns.
    pub fn table(&self) -> String {
        let formats: Vec<_> =
            self.counts.transcripts.iter().map(|(format, n)| format!("{n} {format}")).collect();
        format!(
            "{} in {} ({})\n{}",
            count(self.counts.sessions, "session"),
            count(self.counts.transcripts.values().sum(), "file"),
            formats.join(", "),
            flow_bench_report::unmetered_stage_table(&self.stages, self.lower_bound)
        )
    }
}

/// Sums every transcript among `paths`, which are files or folders. `prices` serve wherever a CLI did not
/// state a cost.
pub fn inspect(paths: &[PathBuf], prices: &PriceTable) -> Result<Inspection, InspectError> {
    let mut tally = Tally::default();
    for transcripts in discover::sessions(paths, &mut tally.counts)? {
        let mut session = Session::new(&mut tally, prices);
        for transcript in &transcripts {
            read(transcript, &mut session)?;
        }
        session.finish();
    }
    Ok(tally.into_inspection())
}

fn read<'a>(transcript: &'a Transcript, session: &mut Session<'a>) -> Result<(), InspectError> {
    let (mut records, mut reader) = (Records::open(&transcript.path)?, (transcript.head.format.reader)());
    let mut facts = Vec::new();
    session.begin_file(transcript);
    while let Some(record) = records.next()? {
        let read = record.text().ok_or(Unread::Malformed).and_then(|text| reader.read(text, &mut facts));
        session.counts().note(&record, read);
        facts.drain(..).for_each(|fact| session.take(fact));
    }
    reader.finish(&mut facts);
    facts.into_iter().for_each(|fact| session.take(fact));
    session.end_file();
    Ok(())
}
