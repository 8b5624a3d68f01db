//! The arguments of `init`.

use std::path::PathBuf;

use clap::Args;

#[derive(Args)]
pub struct InitArgs {
    /// The suite's folder, which must be new or empty [default: suite]
    pub folder: Option<PathBuf>,

    /// The same as FOLDER
    #[arg(long, value_name = "FOLDER", conflicts_with = "folder")]
    pub out: Option<PathBuf>,

    /// Make the task from this commit: its parent is the repo, and its tests are the hidden tests
    #[arg(long, value_name = "REV")]
    pub from_commit: Option<String>,

    /// The repo that has the commit; it is only read [default: the current folder's]
    #[arg(long, value_name = "PATH", requires = "from_commit")]
    pub repo: Option<PathBuf>,
}
