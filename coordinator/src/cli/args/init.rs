//! The arguments of `init` and `environments`.

use std::path::PathBuf;

use clap::{ArgGroup, Args, value_parser};
use flow_bench_protocol::stored::usage::Usd;

use super::shared::{Sandbox, WorkArgs, dollars};

#[derive(Args)]
#[command(group = ArgGroup::new("changes"))]
pub struct InitArgs {
    /// The suite's folder: new, empty, or a suite to add tasks to [default: suite]
    pub folder: Option<PathBuf>,

    /// The same as FOLDER
    #[arg(long, value_name = "FOLDER", conflicts_with = "folder")]
    pub out: Option<PathBuf>,

    /// Make tasks of the newest N changes that prove sound when they are run
    #[arg(long, value_name = "N", group = "changes", value_parser = value_parser!(u32).range(1..=1000))]
    pub from_history: Option<u32>,

    /// Make a task of this commit, merge or range A..B, without running it; may be repeated
    #[arg(long, value_name = "REV", group = "changes")]
    pub from_commit: Vec<String>,

    /// The repo that has the changes; it is only read [default: the current folder's]
    #[arg(long, value_name = "PATH", requires = "changes")]
    pub repo: Option<PathBuf>,

    /// Have a model write each task and brief that is still marked EDIT ME. This spends money
    #[arg(long)]
    pub draft: bool,

    /// The most that all drafts of the suite may cost [default: a dollar for each task]
    #[arg(long, value_name = "USD", value_parser = dollars, requires = "draft")]
    pub budget_usd: Option<Usd>,

    /// Do not ask before spending
    #[arg(long, short, requires = "draft")]
    pub yes: bool,

    #[command(flatten)]
    pub work: WorkArgs,
}

#[derive(Args)]
pub struct EnvironmentsArgs {
    /// Whose environments
    #[arg(long, value_enum, default_value = "auto")]
    pub sandbox: Sandbox,

    /// Delete those that no sandbox is using. Each is built again when it is next needed
    #[arg(long)]
    pub prune: bool,

    /// Only those that were built more than this many days ago
    #[arg(long, value_name = "DAYS")]
    pub older_than: Option<u16>,

    /// Print them as JSON
    #[arg(long)]
    pub json: bool,
}
