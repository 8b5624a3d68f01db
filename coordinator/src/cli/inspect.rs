//! `inspect`.

use flow_bench_protocol::prices::PriceTable;
use flow_bench_protocol::text::json_document;

use super::args::InspectArgs;
use super::terminal;
use crate::failure::{Failure, Result};
use crate::suite::price_file;

pub fn run(args: &InspectArgs) -> Result<()> {
    let prices = args.prices.as_deref().map_or_else(|| Ok(PriceTable::built_in()), price_file::read)?;
    let inspection = flow_bench_inspect::inspect(&args.paths, &prices).map_err(Failure::input)?;
    terminal::print(&if args.json { json_document(&inspection) } else { inspection.table() })
}
