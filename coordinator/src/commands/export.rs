//! `export`.

use flow_bench_atif::ExportError;
use flow_bench_protocol::text::count;

use crate::cli::ExportArgs;
use crate::failure::{Failure, Result};
use crate::terminal;

pub fn run(args: &ExportArgs) -> Result<()> {
    let files = flow_bench_atif::export(&args.batch, &args.out, &args.run).map_err(|error| match error {
        ExportError::UnknownRun { name, known } => {
            Failure::unknown("run", &name, known.iter().map(String::as_str))
        }
        error => Failure::input(error),
    })?;
    terminal::tell(&format!("Exported {} to {}", count(files.len(), "run"), args.out.display()));
    Ok(())
}
