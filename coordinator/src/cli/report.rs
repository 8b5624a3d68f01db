//! `report`.

use std::fs;
use std::path::{Path, PathBuf};

use flow_bench_protocol::stored::batch::BATCH_FILE;
use flow_bench_report::{GateReport, Options, Report};
use flow_bench_store::StoreError;

use super::args::report::ReportArgs;
use super::terminal;
use crate::failure::{Failure, Result};

pub fn run(args: &ReportArgs) -> Result<()> {
    let batches = if args.batches.is_empty() { vec![latest()?] } else { args.batches.clone() };
    let out = out_folder(&batches, args.out.as_deref())?;
    let options =
        Options { baseline: args.baseline.clone(), max_cost: args.max_cost, min_gain: args.min_gain };
    let report = Report::of(&batches, &options)?;
    fs::create_dir_all(out).map_err(|error| StoreError::unwritable(out, &error))?;
    show(&report, out, args.json)?;
    if !args.fail_on_regression {
        return Ok(());
    }
    match report.gate() {
        GateReport::Passed { warnings } => {
            warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
            Ok(())
        }
        GateReport::Failed(regressions) => Err(Failure::check(regressions.join("\n"))),
        GateReport::NothingToJudge(reasons) => Err(Failure::incomplete(reasons.join("\n"))),
    }
}

/// A batch's own reports are never replaced by those of other runs.
fn out_folder<'a>(batches: &'a [PathBuf], out: Option<&'a Path>) -> Result<&'a Path> {
    match (batches, out) {
        ([only], None) => Ok(only),
        (_, None) => Err(Failure::input("a report of several batches needs a folder of its own")
            .hint("name one with --out")),
        ([only], Some(out)) if only.canonicalize().ok() == out.canonicalize().ok() => Ok(out),
        (_, Some(out)) if out.join(BATCH_FILE).exists() => {
            Err(Failure::at(out, "it holds a batch, whose own reports would be lost")
                .hint("choose another folder with --out"))
        }
        (_, Some(out)) => Ok(out),
    }
}

fn latest() -> Result<PathBuf> {
    flow_bench_store::newest_first().into_iter().next().map(|(path, _)| path).ok_or_else(|| {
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
    show(&report, folder, json)?;
    Ok(report)
}

fn show(report: &Report, folder: &Path, json: bool) -> Result<()> {
    report.write(folder)?;
    terminal::tell(&format!("The report is {}\n", folder.join("report.html").display()));
    terminal::print(&if json { report.json() } else { report.terminal() })
}
