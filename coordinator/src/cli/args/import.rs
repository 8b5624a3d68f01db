//! The arguments of `import`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

#[derive(Args)]
pub struct ImportArgs {
    /// The tool that made the results
    #[arg(value_enum)]
    pub tool: Tool,

    /// Its checkout, its results folder, or its results.jsonl
    #[arg(value_name = "DIR")]
    pub source: PathBuf,

    /// The batch's folder [default: a new one under ./results]
    #[arg(long, value_name = "FOLDER")]
    pub out: Option<PathBuf>,

    /// Print results.json
    #[arg(long)]
    pub json: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Tool {
    SuperpowersBench,
}
