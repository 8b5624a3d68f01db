//! Transcripts of work already done to stages and cost.
//!
//! `discover` finds the files, `grouping` puts them into sessions, `records` streams each one to its CLI's
//! reader, `session` gives each request its stage, `reconcile` holds the requests against the CLI's totals,
//! and `tally` sums the sessions.
//!
//! Internal to flow-bench: the Rust API may change in any release.

mod caveats;
mod counts;
mod delegations;
mod discover;
mod error;
mod gaps;
mod grouping;
mod inspection;
mod names;
mod reconcile;
mod records;
mod request;
mod run_folder;
mod running_total;
mod session;
mod tally;

use std::path::PathBuf;

use flow_bench_agents::log::Unread;
use flow_bench_protocol::prices::PriceTable;

pub use crate::counts::Counts;
use crate::discover::Transcript;
pub use crate::error::InspectError;
pub use crate::inspection::Inspection;
use crate::records::Records;
use crate::session::Session;
use crate::tally::Tally;

/// Sums every transcript among `paths`, which are files or folders. `prices` serve wherever a CLI did not
/// state a cost.
pub fn inspect(paths: &[PathBuf], prices: &PriceTable) -> Result<Inspection, InspectError> {
    let mut tally = Tally::default();
    let found = discover::transcripts(paths, &mut tally.counts)?;
    for transcripts in grouping::sessions(found, &mut tally.counts) {
        let mut session = Session::new(&mut tally, prices);
        for transcript in &transcripts {
            read(transcript, &mut session)?;
        }
        session.finish();
    }
    Ok(tally.into_inspection())
}

fn read<'a>(transcript: &'a Transcript, session: &mut Session<'a>) -> Result<(), InspectError> {
    let mut records = Records::open(&transcript.path)?;
    let mut reader = (transcript.head.format.reader)();
    let mut facts = Vec::new();
    session.begin_file(transcript);
    while let Some(record) = records.next()? {
        let read = record.text().ok_or(Unread::Malformed).and_then(|text| reader.read(text, &mut facts));
        session.counts().note(&record, read);
        for fact in facts.drain(..) {
            session.take(fact);
        }
    }
    reader.finish(&mut facts);
    for fact in facts {
        session.take(fact);
    }
    session.end_file();
    Ok(())
}
