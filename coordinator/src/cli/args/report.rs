//! The arguments of `report`.

use std::path::PathBuf;

use clap::Args;

#[derive(Args)]
pub struct ReportArgs {
    /// The batch's folder [default: the latest under ./results]
    pub batch: Option<PathBuf>,

    /// Exit with 1 if a config is measurably worse or dearer than its baseline
    #[arg(long)]
    pub fail_on_regression: bool,

    /// Print results.json
    #[arg(long)]
    pub json: bool,
}
