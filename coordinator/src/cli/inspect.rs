//! `inspect`.

use std::fs;

use flow_bench_base::text::json_document;
use flow_bench_inspect::Options;
use flow_bench_protocol::stored::prices::PriceTable;
use flow_bench_report::Inspected;
use jiff::tz::TimeZone;

use super::args::inspect::InspectArgs;
use super::terminal;
use crate::failure::{Failure, Result};
use crate::suite::price_file;

pub fn run(args: &InspectArgs) -> Result<()> {
    let prices = args.prices.as_deref().map_or_else(|| Ok(PriceTable::built_in()), price_file::read)?;
    let options = Options { prices, by: args.by, since: args.since, zone: TimeZone::system() };
    let found = flow_bench_inspect::inspect(&args.paths, &options).map_err(Failure::input)?;
    if let Some(since) =
        args.since.filter(|_| found.counts.sessions == 0 && !args.json && args.html.is_none())
    {
        return terminal::print(&format!("These logs have no request from {since} or later."));
    }
    let inspected = Inspected {
        sources: found.sources(),
        findings: &found.findings,
        stages: &found.stages,
        split: found.by.map(|by| (by, &found.parts[..])),
        never_loaded: &found.never_loaded,
        is_lower_bound: found.lower_bound,
    };
    if let Some(file) = &args.html {
        inspected.page().and_then(|page| fs::write(file, page)).map_err(|error| Failure::at(file, error))?;
        terminal::tell(&format!("Wrote {}", file.display()));
    }
    terminal::print(&if args.json { json_document(&found) } else { inspected.text() })
}
