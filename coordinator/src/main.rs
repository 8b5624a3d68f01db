//! The `flow-bench` command: reads a suite, plans a batch, hands its jobs to workers and reports.
//!
//! Each folder uses only those after it: `cli`, `study`, `tasks`, `import`, `checks`, `engine`, `plan`, `suite`.
//! All use the files beside this one.

mod cache;
mod checks;
mod cli;
mod engine;
mod failure;
mod files;
mod git;
mod import;
mod plan;
mod study;
mod suite;
mod tasks;

fn main() -> std::process::ExitCode {
    cli::main()
}
