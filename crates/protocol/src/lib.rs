//! What crosses the queue and what a batch stores.
//!
//! Internal to flow-bench: the Rust API may change in any release. The stable surface is the command line
//! and the files described in `docs/results.md`.

pub mod job;
pub mod stored;

/// The version that every stored JSON document carries.
pub const FORMAT_VERSION: u32 = 1;

/// A coordinator and its workers must agree on this.
pub const PRODUCT_VERSION: &str = env!("CARGO_PKG_VERSION");

/// Stands on every screen and in every file that the scripted model had a hand in.
pub const REHEARSAL_NOTICE: &str =
    "REHEARSAL: a scripted model stood in for the real one. These figures say nothing about any pack.";

/// Takes its place in the reports of a replay.
pub const REPLAY_NOTICE: &str =
    "REPLAY: recorded responses were served again. These figures are no new evidence about any pack.";
