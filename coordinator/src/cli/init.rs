//! `init`.

use std::path::{Path, PathBuf};

use super::args::init::InitArgs;
use super::terminal::{self, quote};
use crate::failure::Result;
use crate::suite::init;

pub fn run(args: InitArgs) -> Result<()> {
    let folder = args.folder.or(args.out).unwrap_or_else(|| PathBuf::from("suite"));
    let notes = match &args.from_commit {
        Some(revision) => {
            init::from_commit(&folder, args.repo.as_deref().unwrap_or(Path::new(".")), revision)?
        }
        None => init::starter(&folder)?,
    };
    let suite = quote(&folder.to_string_lossy());
    let notes: String = notes.iter().map(|note| format!("- {note}\n")).collect();
    terminal::print(&format!(
        "Wrote a suite to {suite}.\n\n{notes}\nThese cost nothing:\n  flow-bench validate --suite {suite} --offline\n  flow-bench matrix --suite {suite} --rehearse"
    ))
}
