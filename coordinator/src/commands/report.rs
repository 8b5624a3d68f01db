//! `report`.

use std::path::{Path, PathBuf};

use flow_bench_report::Report;

use crate::cli::ReportArgs;
use crate::failure::{Failure, Result};
use crate::{batch, terminal};

pub fn run(args: &ReportArgs) -> Result<()> {
    let folder = args.batch.clone().map_or_else(latest, Ok)?;
    let report = write_and_show(&folder, args.json)?;
    if !args.fail_on_regression {
        return Ok(());
    }
    report.unjudged().iter().for_each(|sentence| tracing::warn!("{sentence}"));
    match report.regressions().as_slice() {
        [] => Ok(()),
        regressions => Err(Failure::check(regressions.join("\n"))),
    }
}

fn latest() -> Result<PathBuf> {
    batch::latest().map_err(|failure| match Path::new("config/conditions.yaml").exists() {
        true => failure.hint("for superpowers-bench's own results: flow-bench import superpowers-bench ."),
        false => failure,
    })
}

pub fn write_and_show(folder: &Path, json: bool) -> Result<Report> {
    let report = Report::load(folder)?;
    report.write(folder)?;
    terminal::tell(&format!("The report is {}\n", folder.join("report.html").display()));
    terminal::print(&if json { report.json() } else { report.terminal() });
    Ok(report)
}
