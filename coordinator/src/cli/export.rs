//! `export`.

use flow_bench_base::text::count;
use flow_bench_report::atif::{self, ExportError};

use super::args::ExportArgs;
use super::terminal;
use crate::failure::{Failure, Result};

pub fn run(args: &ExportArgs) -> Result<()> {
    let files = atif::export(&args.batch, &args.out, &args.run).map_err(|error| match error {
        ExportError::UnknownRun { name, known } => {
            Failure::unknown("run", &name, known.iter().map(String::as_str))
        }
        error => Failure::input(error),
    })?;
    terminal::tell(&format!("Exported {} to {}", count(files.len(), "run"), args.out.display()));
    Ok(())
}
