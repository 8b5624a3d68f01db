//! Makes batches of results that flow-bench did not run.

pub mod runs;
pub mod superpowers_bench;
mod unknown;
