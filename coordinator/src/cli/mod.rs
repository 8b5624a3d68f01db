//! The command line and the terminal: one thin file for each command.

mod args;
mod demo;
mod doctor;
mod environments;
mod export;
mod import;
mod init;
mod inspect;
mod matrix;
mod options;
mod plan;
mod prep;
mod prompt;
#[cfg(test)]
mod reference;
mod regrade;
mod replay;
mod report;
mod show;
mod status;
mod studies;
mod terminal;
mod trim;
mod try_pack;
mod validate;
mod worker;

use std::process::ExitCode;

use clap::Parser;

use self::args::{Cli, Command};
use crate::failure::{Failure, Result};

pub fn main() -> ExitCode {
    // Batches, suites, the cache and temporary folders all hold copies of a repo that may be private.
    rustix::process::umask(rustix::fs::Mode::RWXG | rustix::fs::Mode::RWXO);
    let cli = Cli::parse();
    terminal::start_logging(cli.log_format);
    let ran = match tokio::runtime::Runtime::new() {
        Ok(runtime) => {
            let ran = runtime.block_on(run(cli.command));
            runtime.shutdown_background();
            ran
        }
        Err(error) => Err(Failure::incomplete(format!("could not start: {error}"))),
    };
    match ran {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            terminal::complain(&failure);
            ExitCode::from(failure.kind as u8)
        }
    }
}

async fn run(command: Command) -> Result<()> {
    match command {
        Command::Try(args) => try_pack::run(args).await,
        Command::Demo(args) => demo::run(args).await,
        Command::Doctor(args) => doctor::run(args).await,
        Command::Prep(args) => prep::run(args).await,
        Command::Validate(args) => validate::run(args).await,
        Command::Run(args) => matrix::one_config(args).await,
        Command::Matrix(args) => matrix::all_configs(args).await,
        Command::Plan(args) => plan::run(args),
        Command::Trim(args) => trim::run(args).await,
        Command::Report(args) => report::run(&args),
        Command::Show(args) => show::run(&args).await,
        Command::Import(args) => import::run(args).await,
        Command::Init(args) => init::run(args).await,
        Command::Environments(args) => environments::run(args).await,
        Command::Regrade(args) => regrade::run(args).await,
        Command::Replay(args) => replay::run(args).await,
        Command::Inspect(args) => inspect::run(&args),
        Command::Export(args) => export::run(&args),
        Command::Worker(args) => worker::run(args).await,
        Command::Status(args) => status::run(args).await,
    }
}
