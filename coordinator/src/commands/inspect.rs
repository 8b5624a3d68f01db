//! `inspect`.

use flow_bench_protocol::prices::PriceTable;
use flow_bench_protocol::text::json_document;

use crate::cli::InspectArgs;
use crate::failure::{Failure, Result};
use crate::terminal;

pub fn run(args: &InspectArgs) -> Result<()> {
    let inspection =
        flow_bench_inspect::inspect(&args.paths, &PriceTable::built_in()).map_err(Failure::input)?;
    terminal::print(&if args.json { json_document(&inspection) } else { inspection.table() });
    Ok(())
}
