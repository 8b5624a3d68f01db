//! The `flow-bench` command: reads a suite, plans a batch, hands its jobs to workers and reports.

mod batch;
mod cache;
mod checks;
mod cli;
mod commands;
mod dispatch;
mod failure;
mod files;
mod git;
mod inputs;
mod progress;
#[cfg(test)]
mod reference;
mod selection;
mod signals;
mod suite;
mod terminal;
mod workforce;

use std::process::ExitCode;

use clap::Parser;

use crate::cli::Cli;
use crate::failure::Failure;

fn main() -> ExitCode {
    let cli = Cli::parse();
    terminal::start_logging(cli.log_format);
    let ran = match tokio::runtime::Runtime::new() {
        Ok(runtime) => {
            let ran = runtime.block_on(commands::run(cli.command));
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
