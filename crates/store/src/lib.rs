//! All that reads or writes a batch folder.
//!
//! Internal to flow-bench: the Rust API may change in any release.

mod error;
pub mod folder;
pub mod log;

pub use error::StoreError;
