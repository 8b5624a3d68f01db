//! The arguments of `report`.

use std::path::PathBuf;

use clap::Args;

#[derive(Args)]
pub struct ReportArgs {
    /// The batch's folder, or several for one report of them all [default: the latest under ./results]
    #[arg(value_name = "BATCH")]
    pub batches: Vec<PathBuf>,

    /// The folder for the report, which several batches need [default: the batch's own]
    #[arg(long, value_name = "FOLDER")]
    pub out: Option<PathBuf>,

    /// Compare with this config, and not with the suite's baseline
    #[arg(long, value_name = "ID")]
    pub baseline: Option<String>,

    /// A config is worth it at up to this many times the baseline's cost
    #[arg(long, value_name = "RATIO", allow_negative_numbers = true)]
    pub max_cost: Option<f64>,

    /// A config is worth it for this many points of score or more; below zero, the loss that is tolerated
    #[arg(long, value_name = "POINTS", allow_negative_numbers = true)]
    pub min_gain: Option<f64>,

    /// Exit with 1 if a config is measurably worse or dearer than its baseline or, with a rule, unless it is
    /// worth it; with 3 if it lacks the runs to be judged
    #[arg(long)]
    pub fail_on_regression: bool,

    /// Print results.json
    #[arg(long)]
    pub json: bool,
}
