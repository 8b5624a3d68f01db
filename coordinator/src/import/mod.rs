//! Makes batches of results that flow-bench did not run.

pub mod superpowers_bench;
