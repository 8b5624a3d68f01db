//! Makes batches of results that flow-bench did not run, and suites of other tools' tasks.

pub mod harbor;
pub mod runs;
pub mod superpowers_bench;
mod unknown;
