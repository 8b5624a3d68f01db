//! `inspect`.

use flow_bench_base::text::json_document;
use flow_bench_protocol::stored::prices::PriceTable;

use super::args::InspectArgs;
use super::terminal;
use crate::failure::{Failure, Result};
use crate::suite::price_file;

pub fn run(args: &InspectArgs) -> Result<()> {
    let prices = args.prices.as_deref().map_or_else(|| Ok(PriceTable::built_in()), price_file::read)?;
    let inspection = flow_bench_inspect::inspect(&args.paths, &prices).map_err(Failure::input)?;
    if args.json {
        return terminal::print(&json_document(&inspection));
    }
    let table = flow_bench_report::unmetered_stage_table(&inspection.stages, inspection.lower_bound);
    let bill = flow_bench_report::unmetered_bill(&inspection.stages, &inspection.never_loaded);
    terminal::print(&format!("{}\n{table}\n{bill}", inspection.sources()))
}
