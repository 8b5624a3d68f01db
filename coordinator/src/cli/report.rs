//! `report`.

use std::path::{Path, PathBuf};

use flow_bench_report::{Gate, Report};

use super::args::report::ReportArgs;
use super::terminal;
use crate::failure::{Failure, Result};

pub fn run(args: &ReportArgs) -> Result<()> {
    let folder = args.batch.clone().map_or_else(latest, Ok)?;
    let report = write_and_show(&folder, args.json)?;
    if !args.fail_on_regression {
        return Ok(());
    }
    match report.gate() {
        Gate::Passed { warnings } => {
            warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
            Ok(())
        }
        Gate::Failed(regressions) => Err(Failure::check(regressions.join("\n"))),
        Gate::NothingToJudge(reasons) => Err(Failure::incomplete(reasons.join("\n"))),
    }
}

fn latest() -> Result<PathBuf> {
    flow_bench_store::latest().ok_or_else(|| {
        let failure = Failure::input("there is no batch under ./results")
            .hint("name its folder, or make one with `flow-bench demo`");
        if Path::new("config/conditions.yaml").exists() {
            return failure
                .hint("for superpowers-bench's own results: flow-bench import superpowers-bench .");
        }
        failure
    })
}

pub fn write_and_show(folder: &Path, json: bool) -> Result<Report> {
    let report = Report::load(folder)?;
    report.write(folder)?;
    terminal::tell(&format!("The report is {}\n", folder.join("report.html").display()));
    terminal::print(&if json { report.json() } else { report.terminal() })?;
    Ok(report)
}
