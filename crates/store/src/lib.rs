//! All that reads or writes a batch folder.
//!
//! Internal to flow-bench: the Rust API may change in any release.

mod append_log;
mod attempt;
mod claim;
pub mod dataset;
mod error;
pub mod folder;
pub mod identity;
mod journal;
mod judgements;
mod leases;
pub mod log;
mod run_key;
mod runs;
mod spend;
pub mod under_way;

pub use attempt::{Attempt, Origin, read_run_files};
pub use claim::{BatchFolder, RESULTS, newest_first};
pub use error::StoreError;
pub use judgements::Judgements;
pub use run_key::RunKey;
pub use runs::RunStore;
