//! The arguments of `import`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::shared::WorkArgs;

#[derive(Args)]
pub struct ImportArgs {
    /// What to import
    #[arg(value_enum)]
    pub tool: Tool,

    /// The table or the folder of runs; or superpowers-bench's checkout, results folder or results.jsonl; or a Harbor task, or a folder of them; or an eval file, or a skill or plugin that has some
    #[arg(value_name = "PATH")]
    pub source: PathBuf,

    /// The batch's folder [default: a new one under ./results], or for Harbor tasks and evals the suite's [default: suite]
    #[arg(long, value_name = "FOLDER")]
    pub out: Option<PathBuf>,

    /// Read config, task, rep, score, usd or wall_s from a field of another name
    #[arg(long = "field", value_name = "NAME=THEIRS", value_parser = assignment)]
    pub fields: Vec<(String, String)>,

    /// Only the rows with this value; repeat it for another field, or for another value that will do
    #[arg(long = "where", value_name = "THEIRS=VALUE", value_parser = assignment)]
    pub conditions: Vec<(String, String)>,

    /// The config that the others are compared with [default: one with a name such as `baseline`, `bare` or `without_skill`, else the first]
    #[arg(long, value_name = "ID")]
    pub baseline: Option<String>,

    /// The score that is full marks [default: 1 or 100, as the scores show]
    #[arg(long, value_name = "N", value_parser = full_marks)]
    pub out_of: Option<f64>,

    /// Print results.json
    #[arg(long)]
    pub json: bool,

    /// Only the Harbor task in the folder of this name; may be repeated
    #[arg(long, value_name = "ID")]
    pub task: Vec<String>,

    /// The skill or plugin that the evals are for [default: the one that holds them]
    #[arg(long, value_name = "FOLDER")]
    pub pack: Option<PathBuf>,

    #[command(flatten)]
    pub work: WorkArgs,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Tool {
    /// A row for each run: CSV, JSON, JSON Lines, or folders of JSON files
    Runs,
    /// That tool's results
    SuperpowersBench,
    /// Tasks in Harbor's format. Each is built and run, which needs Docker
    Harbor,
    /// A skill's own evals: skill-creator's evals.json, trigger sets, and cases of `claude plugin eval`
    Evals,
}

fn full_marks(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|score: &f64| score.is_finite() && *score > 0.0).ok_or("write a number above 0")
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((name, value)) if !name.trim().is_empty() => Ok((name.trim().into(), value.trim().into())),
        _ => Err("write a name, `=` and a value"),
    }
}
