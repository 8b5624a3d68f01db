//! Arguments that several commands take.

use clap::{Args, ValueEnum, value_parser};
use flow_bench_protocol::stored::usage::Usd;
use flow_bench_worker::SandboxChoice;

/// Who does the work.
#[derive(Args)]
pub struct WorkArgs {
    /// Where agents run
    #[arg(long, value_enum, default_value = "auto")]
    pub sandbox: Sandbox,

    /// Hand the jobs to the workers of this Redis
    #[arg(long, value_name = "URL")]
    pub redis: Option<String>,

    /// How many runs at a time [default: 2, or 4 for a selection suite; under --redis, as many as the workers take]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1024))]
    pub parallel: Option<u32>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Sandbox {
    Auto,
    Docker,
    Bwrap,
}

impl From<Sandbox> for SandboxChoice {
    fn from(sandbox: Sandbox) -> Self {
        match sandbox {
            Sandbox::Auto => Self::Auto,
            Sandbox::Docker => Self::Docker,
            Sandbox::Bwrap => Self::Bubblewrap,
        }
    }
}

pub fn dollars(argument: &str) -> Result<Usd, String> {
    let amount =
        argument.trim().trim_start_matches('$').parse().ok().filter(|amount| *amount > 0.0 && *amount <= 1e6);
    amount.map(f64::into).ok_or_else(|| "give an amount above zero, such as 25 or 2.50".into())
}
