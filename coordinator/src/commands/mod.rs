//! One module for each command, and the sitting that those with a batch share.

mod collector;
mod demo;
mod doctor;
mod export;
mod import;
mod init;
mod inspect;
mod matrix;
mod original;
mod prep;
mod regrade;
mod replay;
mod report;
mod sitting;
mod status;
mod validate;
mod worker;

pub use collector::Answer;
#[cfg(test)]
pub use replay::ReplayFile;
pub use sitting::Sitting;

use crate::cli::Command;
use crate::failure::Result;

pub async fn run(command: Command) -> Result<()> {
    match command {
        Command::Demo(args) => demo::run(args).await,
        Command::Doctor(args) => doctor::run(args).await,
        Command::Prep(args) => prep::run(args).await,
        Command::Validate(args) => validate::run(args).await,
        Command::Run(args) => matrix::one_config(args).await,
        Command::Matrix(args) => matrix::all_configs(args).await,
        Command::Report(args) => report::run(&args),
        Command::Import(args) => import::run(args),
        Command::Init(args) => init::run(args),
        Command::Regrade(args) => regrade::run(args).await,
        Command::Replay(args) => replay::run(args).await,
        Command::Inspect(args) => inspect::run(&args),
        Command::Export(args) => export::run(&args),
        Command::Worker(args) => worker::run(args).await,
        Command::Status(args) => status::run(args).await,
    }
}
