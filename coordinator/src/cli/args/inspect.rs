//! The arguments of `inspect`.

use std::path::PathBuf;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use flow_bench_protocol::stored::inspection::By;
use jiff::civil::Date;

#[derive(Args)]
pub struct InspectArgs {
    /// A transcript, a run's folder, or any folder of transcripts; all are summed [default: the CLIs' own folders]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,

    /// Split the bill
    #[arg(long, value_name = "WHAT", ignore_case = true, value_parser = split())]
    pub by: Option<By>,

    /// Leave out what came before this day, such as 2026-12-01, in this machine's time zone
    #[arg(long, value_name = "DATE")]
    pub since: Option<Date>,

    /// Also write a page to share, which names no session, project or file, and quotes nothing
    #[arg(long, value_name = "FILE", value_parser = page)]
    pub html: Option<PathBuf>,

    /// Prices to add or replace: a JSON file like the `prices` of a suite's configs.json, or that file itself
    #[arg(long, value_name = "FILE")]
    pub prices: Option<PathBuf>,

    /// Print it as JSON, in the shape of stages.json
    #[arg(long)]
    pub json: bool,
}

fn split() -> impl TypedValueParser<Value = By> {
    PossibleValuesParser::new(["session", "project", "day", "model"]).map(|name| {
        match &*name.to_lowercase() {
            "session" => By::Session,
            "project" => By::Project,
            "day" => By::Day,
            _ => By::Model,
        }
    })
}

/// `--html LOG`, with the page's name forgotten, must not overwrite the log.
fn page(name: &str) -> Result<PathBuf, &'static str> {
    name.to_lowercase().ends_with(".html").then(|| name.into()).ok_or("the page's name must end in .html")
}
