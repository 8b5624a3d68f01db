//! Transcripts of work already done to stages and cost.
//!
//! `discover` finds the files, `identify` says what each holds, `grouping` puts them into sessions, `reading`
//! has each one's `records` read by its CLI's reader, `session` gives each request its stage, `reconcile` holds
//! the requests against the CLI's totals, `contexts` bills what they carried, `lost_caches` follows their
//! prompt caches, `tally` and `split` sum the sessions, and `findings` says what to change.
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
mod findings;
mod gaps;
mod grouping;
mod identify;
mod inspection;
mod lost_caches;
mod names;
mod options;
mod reading;
mod reconcile;
mod records;
mod request;
mod run_folder;
mod running_total;
mod session;
mod split;
mod tally;

use std::path::PathBuf;

pub use crate::counts::Counts;
pub use crate::error::InspectError;
use crate::identify::Transcript;
pub use crate::inspection::Inspection;
pub use crate::lost_caches::{Cause, Losses};
pub use crate::options::Options;
use crate::reading::Readers;
use crate::session::SessionReader;
use crate::tally::SessionSums;

/// Sums every transcript among `paths`, which are files or folders. With none, it reads the CLIs' own folders.
pub fn inspect(paths: &[PathBuf], options: &Options) -> Result<Inspection, InspectError> {
    let mut tally = SessionSums::new(options);
    let mut found = discover::transcripts(paths, &mut tally.counts)?;
    // A stream's totals cannot be cut at a time.
    found.retain(|file| !file.head.format.is_stream || !tally.is_too_early(file.began()));
    let sessions = grouping::sessions(found, &mut tally.counts);
    let files: Vec<&Transcript> = sessions.iter().flatten().collect();
    std::thread::scope(|scope| {
        let mut readers = Readers::start(scope, &files);
        sessions.iter().try_for_each(|files| {
            read(files, &mut readers, SessionReader::new(&mut tally, &options.prices, &files[0]))
        })
    })?;
    Ok(tally.into_inspection(options.by))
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
