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

    /// Make tasks of N recent changes that prove sound when they are run; those of middling size come first
    #[arg(long, value_name = "N", group = "changes", value_parser = value_parser!(u32).range(1..=1000))]
    pub from_history: Option<u32>,

    /// Make a task of this commit, merge or range A..B, without running it; may be repeated
    #[arg(long, value_name = "REV", group = "changes")]
    pub from_commit: Vec<String>,

    /// The repo that has the changes; it is only read [default: the current folder's]
    #[arg(long, value_name = "PATH")]
    pub repo: Option<PathBuf>,

    /// List the candidates in the order in which they would be tried, and run and write nothing
    #[arg(long, conflicts_with_all = ["from_commit", "draft"])]
    pub list: bool,

    #[command(flatten)]
    pub mining: MiningArgs,

    /// Add the config `pack` and a rule, for a pack's folder, git URL, OWNER/NAME or PLUGIN@OWNER/MARKETPLACE
    #[arg(long, value_name = "SOURCE")]
    pub pack: Option<String>,

    /// A prompt of that config, such as "/plan {task}"; may be repeated [default: {task}]
    #[arg(long, value_name = "TEXT", requires = "pack")]
    pub step: Vec<String>,

    /// Have a model write each task and brief that is still marked EDIT ME, and audit them with a solver. This spends money
    #[arg(long)]
    pub draft: bool,

    /// The most that all drafts and audits of the suite may cost [default: four dollars for each task]
    #[arg(long, value_name = "USD", value_parser = dollars, requires = "draft")]
    pub budget_usd: Option<Usd>,

    /// Do not ask before spending
    #[arg(long, short, requires = "draft")]
    pub yes: bool,

    #[command(flatten)]
    pub work: WorkArgs,
}

/// How tasks are found in a repo's history.
#[derive(Args)]
pub struct MiningArgs {
    /// Leave out changes of fewer lines of source
    #[arg(long, value_name = "N", default_value = "0", hide_default_value = true)]
    pub min_lines: u64,

    /// The command that installs the repo's dependencies, in place of the one that is recognised
    #[arg(long, value_name = "COMMAND")]
    pub install: Option<String>,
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
