//! The arguments of `trim`.

use clap::{Args, value_parser};
use flow_bench_base::limits::MOST_REPEATS;

use super::MatrixArgs;

#[derive(Args)]
#[command(
    mut_arg("config", |arg| arg.help("The config to trim")),
    mut_arg("lock", |arg| arg.hide(true)),
    mut_arg("repeat", |arg| arg.help("Runs of each trial on each task [default: the config's `reps`, and more for an unclear trial if the budget allows]")),
    mut_arg("until_decided", |arg| arg.help("Run the confirmation in waves, and stop once it is settled"))
)]
pub struct TrimArgs {
    #[command(flatten)]
    pub matrix: MatrixArgs,

    /// Fresh runs of the lighter and of the whole pack on each task [default: --repeat, or as many as the rule needs and the budget allows]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(MOST_REPEATS)))]
    pub confirm_repeat: Option<u32>,

    /// The lighter pack may cost up to this many times the whole one [default: 1]
    #[arg(long, value_name = "RATIO", allow_negative_numbers = true)]
    pub max_cost: Option<f64>,

    /// The lighter pack must gain this many points of score; below zero, the loss that is tolerated [default: -10]
    #[arg(long, value_name = "POINTS", allow_negative_numbers = true)]
    pub min_gain: Option<f64>,
}
