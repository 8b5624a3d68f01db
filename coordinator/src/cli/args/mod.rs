//! The command line. It uses nothing else of this package, so that `make dist` can describe it alone.

pub mod import;
pub mod init;
pub mod inspect;
pub mod report;
mod shared;
pub mod show;
pub mod trim;
pub mod try_pack;

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum, value_parser};
use flow_bench_base::limits::MOST_REPEATS;
use flow_bench_protocol::stored::selection::Detection;
use flow_bench_protocol::stored::usage::Usd;

use self::import::ImportArgs;
use self::init::{EnvironmentsArgs, InitArgs};
use self::report::ReportArgs;
use self::shared::dollars;
pub use self::shared::{Sandbox, WorkArgs};
use self::show::ShowArgs;
use self::trim::TrimArgs;
use self::try_pack::TryArgs;

/// Measures what a coding-agent skill pack costs at each stage, and what it delivers.
#[derive(Parser)]
#[command(
    version,
    help_template = grouped_help(),
    after_help = "Start with `flow-bench try PACK --rehearse`, which is free and needs no credential."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,

    /// How logs and progress are written to stderr
    #[arg(
        long,
        global = true,
        value_enum,
        env = "FLOW_BENCH_LOG_FORMAT",
        default_value = "text",
        display_order = 900
    )]
    pub log_format: LogFormat,
}

const GROUPS: [(&str, &[&str]); 6] = [
    ("Start here", &["try", "inspect", "demo", "doctor"]),
    ("Make a suite", &["init", "import", "prep", "validate"]),
    ("Run it", &["plan", "matrix", "run", "trim"]),
    ("Read and check the results", &["report", "show", "regrade", "replay", "export"]),
    ("Use several machines", &["worker", "status"]),
    ("Free disk space", &["environments"]),
];

/// clap has one heading for all commands.
fn grouped_help() -> String {
    let all = Command::augment_subcommands(clap::Command::default());
    let mut help = String::from("{about-with-newline}\n{usage-heading} {usage}\n");
    for (purpose, names) in GROUPS {
        help += &format!("\n{purpose}:\n");
        for command in names.iter().filter_map(|name| all.find_subcommand(name)) {
            help +=
                &format!("  {:14}{}\n", command.get_name(), command.get_about().cloned().unwrap_or_default());
        }
    }
    help + "\nOptions:\n{options}{after-help}"
}

#[derive(Subcommand)]
pub enum Command {
    /// Say whether a pack is worth its cost, on tasks from your repo
    Try(TryArgs),
    /// Rehearse the bundled suite with stand-in packs, for free
    Demo(DemoArgs),
    /// Say what this machine has and lacks
    Doctor(DoctorArgs),
    /// Fetch and lock a suite's packs, and build its environment
    #[command(visible_alias = "fetch-skills")]
    Prep(PrepArgs),
    /// Check a suite before spending on it
    Validate(ValidateArgs),
    /// Run one config, once unless --repeat says otherwise
    Run(BatchArgs),
    /// Run every config; with the same --out again, only what is missing
    Matrix(MatrixArgs),
    /// Say what `matrix` would run, cost and be able to tell; it never spends
    Plan(MatrixArgs),
    /// Find what a pack can do without, confirm that, and write the lighter pack
    Trim(TrimArgs),
    /// Write a batch's reports again
    Report(ReportArgs),
    /// Print a run's conversation, diff and failures, or follow one that is under way
    Show(ShowArgs),
    /// Make a suite of a skill's evals or Harbor's tasks, or a batch of others' results
    Import(ImportArgs),
    /// Write a small suite to edit, or make tasks from your repo's history
    Init(InitArgs),
    /// List or prune the environments that this machine has built
    Environments(EnvironmentsArgs),
    /// Score a batch's stored work by changed tests or checks, into a new batch
    Regrade(RegradeArgs),
    /// Run a batch again from its recorded responses, and say whether it agrees
    Replay(DeriveArgs),
    /// Say from your own sessions' logs what they cost and what to change, for free
    Inspect(inspect::InspectArgs),
    /// Write a batch's runs as ATIF trajectories, for Harbor
    Export(ExportArgs),
    /// Serve jobs from Redis
    Worker(WorkerArgs),
    /// Show the workers and batches in Redis
    Status(StatusArgs),
}

#[derive(Args)]
pub struct SuiteArgs {
    /// A folder, a configs file, or a bundled suite: flow, flow-extended, flow-wide, selection [default: the current folder's, or flow]
    #[arg(long)]
    pub suite: Option<String>,

    /// Only this config; may be repeated
    #[arg(long, visible_alias = "condition", value_name = "ID", value_delimiter = ',')]
    pub config: Vec<String>,

    /// Only this task; may be repeated
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    pub task: Vec<String>,

    /// Leave out this task; may be repeated
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    pub skip_task: Vec<String>,

    /// Take a pack from this folder; may be repeated
    #[arg(long, value_name = "NAME=PATH", value_parser = pack)]
    pub pack: Vec<(String, PathBuf)>,

    /// Use the suite's small stand-ins in place of its real packs
    #[arg(long)]
    pub stand_ins: bool,

    /// The repo to work in, a git checkout or plain files [default: the suite's upstream/]
    #[arg(long, value_name = "PATH")]
    pub repo: Option<PathBuf>,

    /// How a selection suite finds out which skills were loaded [default: evidence]
    #[arg(long, value_enum, value_name = "HOW")]
    pub detect: Option<Detect>,
}

/// Where a batch goes, and what it may spend.
#[derive(Args)]
pub struct SpendArgs {
    /// The batch's folder [default: the one under ./results that this command left unfinished, or a new one]
    #[arg(long, value_name = "FOLDER")]
    pub out: Option<PathBuf>,

    /// Begin the batch as a copy of this stored one, whose runs are then not bought again. The budget is for new runs
    #[arg(long, value_name = "BATCH")]
    pub from: Option<PathBuf>,

    /// Use the scripted model: free, and no evidence about any pack
    #[arg(long)]
    pub rehearse: bool,

    /// The most that the whole batch may spend [default: the suite's]
    #[arg(long, value_name = "USD", value_parser = dollars)]
    pub budget_usd: Option<Usd>,

    /// Use the subscription login that the CLI keeps in your home folder; it is only read, and never refreshed
    #[arg(long = "claude-login")]
    pub own_login: bool,

    /// Do not ask before spending. Without a budget, a script needs this to spend at all
    #[arg(long, short)]
    pub yes: bool,

    /// Print the outcome as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct BatchArgs {
    #[command(flatten)]
    pub suite: SuiteArgs,

    /// Runs of each config on each task, in place of the config's `reps`
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(MOST_REPEATS)))]
    pub repeat: Option<u32>,

    /// Mark the runs; those tagged `smoke` stay out of results
    #[arg(long, env = "RUN_TAG")]
    pub tag: Option<String>,

    #[command(flatten)]
    pub work: WorkArgs,

    #[command(flatten)]
    pub spend: SpendArgs,
}

#[derive(Args)]
pub struct MatrixArgs {
    #[command(flatten)]
    pub batch: BatchArgs,

    /// Run exactly what this batch.json ran, or say what differs
    #[arg(long, value_name = "FILE", conflicts_with_all = ["config", "task", "repeat"])]
    pub lock: Option<PathBuf>,

    /// Run in waves, and stop each config once it is settled whether it is worth it, by the suite's `worth`
    #[arg(long)]
    pub until_decided: bool,

    /// Take the expected cost, time and spread from this earlier batch or pilot too; may be repeated
    #[arg(long, value_name = "BATCH")]
    pub like: Vec<PathBuf>,
}

#[derive(Args)]
pub struct DemoArgs {
    /// The batch's folder [default: a new one under ./results]
    #[arg(long, value_name = "FOLDER")]
    pub out: Option<PathBuf>,

    #[command(flatten)]
    pub work: WorkArgs,

    /// Print the outcome as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct DoctorArgs {
    /// The sandbox that must work
    #[arg(long, value_enum, default_value = "auto")]
    pub sandbox: Sandbox,

    /// Also check this Redis
    #[arg(long, value_name = "URL")]
    pub redis: Option<String>,

    /// Print the findings as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct PrepArgs {
    #[command(flatten)]
    pub suite: SuiteArgs,

    #[command(flatten)]
    pub work: WorkArgs,

    /// Print what is locked as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct ValidateArgs {
    #[command(flatten)]
    pub suite: SuiteArgs,

    /// Only the checks that cost nothing
    #[arg(long)]
    pub offline: bool,

    #[command(flatten)]
    pub work: WorkArgs,

    #[command(flatten)]
    pub spend: SpendArgs,
}

#[derive(Args)]
pub struct DeriveArgs {
    /// The batch's folder; it is only read
    pub batch: PathBuf,

    /// The new batch's folder [default: a new one under ./results]
    #[arg(long, value_name = "FOLDER")]
    pub out: Option<PathBuf>,

    #[command(flatten)]
    pub suite: SuiteArgs,

    #[command(flatten)]
    pub work: WorkArgs,

    /// Print the outcome as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct RegradeArgs {
    #[command(flatten)]
    pub derive: DeriveArgs,

    /// The most that the judge may spend on checks that it has not answered [default: the suite's]
    #[arg(long, value_name = "USD", value_parser = dollars)]
    pub budget_usd: Option<Usd>,

    /// Do not ask before spending. Without a budget, a script needs this to spend at all
    #[arg(long, short)]
    pub yes: bool,
}

#[derive(Args)]
pub struct WorkerArgs {
    /// The queue to serve
    #[arg(long, value_name = "URL", env = "FLOW_BENCH_REDIS", hide_env_values = true)]
    pub redis: String,

    /// How many jobs at a time
    #[arg(long, value_name = "N", default_value = "2", value_parser = value_parser!(u32).range(1..=1024))]
    pub slots: u32,

    /// Where agents run
    #[arg(long, value_enum, default_value = "auto")]
    pub sandbox: Sandbox,
}

#[derive(Args)]
pub struct ExportArgs {
    /// The batch's folder
    pub batch: PathBuf,

    /// Where to write a file for each run
    #[arg(long, value_name = "FOLDER")]
    pub out: PathBuf,

    /// Only this run; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub run: Vec<String>,
}

#[derive(Args)]
pub struct StatusArgs {
    /// The queue to show
    #[arg(long, value_name = "URL", env = "FLOW_BENCH_REDIS", hide_env_values = true)]
    pub redis: String,

    /// Print it as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Detect {
    /// The skill's body was in a request to the model
    Evidence,
    /// As superpowers-bench does, to compare with its results
    Fingerprints,
}

impl From<Detect> for Detection {
    fn from(detect: Detect) -> Self {
        match detect {
            Detect::Evidence => Self::Evidence,
            Detect::Fingerprints => Self::Fingerprints,
        }
    }
}

fn pack(argument: &str) -> Result<(String, PathBuf), String> {
    let (name, path) =
        argument.split_once('=').filter(|(_, path)| !path.is_empty()).ok_or("write it as NAME=PATH")?;
    // Shells do not expand a tilde after `=`.
    let in_home = path.strip_prefix("~/").zip(std::env::home_dir()).map(|(rest, home)| home.join(rest));
    Ok((name.into(), in_home.unwrap_or_else(|| path.into())))
}
