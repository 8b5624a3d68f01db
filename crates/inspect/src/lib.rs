//! Transcripts of work already done to stages and cost.
//!
//! `discover` finds the files, `identify` says what each holds, `grouping` puts them into sessions, `reading`
//! has each one's `records` read by its CLI's reader, `session` gives each request its stage, `reconcile` holds
//! the requests against the CLI's totals, `contexts` bills what they carried, and `tally` sums the sessions.
//!
//! Internal to flow-bench: the Rust API may change in any release.

mod caveats;
mod clock;
mod contexts;
mod counts;
mod database;
mod delegations;
mod discover;
mod error;
mod gaps;
mod grouping;
mod identify;
mod inspection;
mod names;
mod reading;
mod reconcile;
mod records;
mod request;
mod run_folder;
mod running_total;
mod session;
mod tally;

use std::path::PathBuf;

use flow_bench_protocol::stored::prices::PriceTable;

pub use crate::counts::Counts;
pub use crate::error::InspectError;
use crate::identify::Transcript;
pub use crate::inspection::Inspection;
use crate::reading::Readers;
use crate::session::SessionReader;
use crate::tally::SessionSums;

/// Sums every transcript among `paths`, which are files or folders. `prices` serve wherever a CLI did not
/// state a cost.
pub fn inspect(paths: &[PathBuf], prices: &PriceTable) -> Result<Inspection, InspectError> {
    let mut tally = SessionSums::default();
    let found = discover::transcripts(paths, &mut tally.counts)?;
    let sessions = grouping::sessions(found, &mut tally.counts);
    let files: Vec<&Transcript> = sessions.iter().flatten().collect();
    std::thread::scope(|scope| {
        let mut readers = Readers::start(scope, &files);
        sessions
            .iter()
            .try_for_each(|files| read(files, &mut readers, SessionReader::new(&mut tally, prices)))
    })?;
    Ok(tally.into_inspection())
}

fn read<'a>(
    files: &'a [Transcript],
    readers: &mut Readers,
    mut session: SessionReader<'a>,
) -> Result<(), InspectError> {
    for file in files {
        session.begin_file(file);
        readers.next_file(|chunk| {
            session.counts().records += chunk.records;
            chunk.faults.into_iter().for_each(|fault| session.counts().note(fault));
            chunk.facts.into_iter().for_each(|fact| session.take(fact));
        })?;
        session.end_file();
    }
    session.finish();
    Ok(())
}
