//! From model traffic and CLI output to stages and cost. Nothing here does I/O or reads a clock.
//!
//! `bill` uses `stages`, and both use `cli`. Internal to flow-bench: the Rust API may change in any release.

pub mod bill;
pub mod cli;
pub mod stages;
