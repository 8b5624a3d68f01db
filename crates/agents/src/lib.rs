//! From model traffic and CLI output to stages and cost. Nothing here does I/O or reads a clock.
//!
//! Internal to flow-bench: the Rust API may change in any release.

pub mod attribution;
pub mod cache;
pub mod loads;
pub mod log;
pub mod offer;
pub mod request;
pub mod stream;
pub mod summary;
pub mod wire;
