//! The arguments of `import`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

#[derive(Args)]
pub struct ImportArgs {
    /// What to import
    #[arg(value_enum)]
    pub tool: Tool,

    /// The table or the folder of runs; or superpowers-bench's checkout, results folder or results.jsonl
    #[arg(value_name = "PATH")]
    pub source: PathBuf,

    /// The batch's folder [default: a new one under ./results]
    #[arg(long, value_name = "FOLDER")]
    pub out: Option<PathBuf>,

    /// Read config, task, rep, score, usd or wall_s from a field of another name
    #[arg(long = "field", value_name = "NAME=THEIRS", value_parser = assignment)]
    pub fields: Vec<(String, String)>,

    /// Only the rows with this value; repeat it for another field, or for another value that will do
    #[arg(long = "where", value_name = "THEIRS=VALUE", value_parser = assignment)]
    pub conditions: Vec<(String, String)>,

    /// The config that the others are compared with [default: `baseline` or `bare`, else the first]
    #[arg(long, value_name = "ID")]
    pub baseline: Option<String>,

    /// Print results.json
    #[arg(long)]
    pub json: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Tool {
    /// A row for each run: CSV, a JSON array, JSON Lines, or a folder of JSON files
    Runs,
    /// That tool's results
    SuperpowersBench,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((name, value)) if !name.trim().is_empty() => Ok((name.trim().into(), value.trim().into())),
        _ => Err("write a name, `=` and a value"),
    }
}
