//! The arguments of `show`.

use std::path::PathBuf;

use clap::Args;

#[derive(Args)]
pub struct ShowArgs {
    /// The batch's folder
    pub batch: PathBuf,

    /// The run's name, such as bare-r1. Without it, the runs are listed
    pub run: Option<String>,

    /// Print what a run that is under way has done so far, and do not wait for the rest
    #[arg(long)]
    pub no_follow: bool,
}
