//! Reads a repo's paths, diffs and test reports. Nothing here runs a program.
//!
//! Internal to flow-bench: the Rust API may change in any release.

pub mod change;
pub mod diff;
pub mod dockerfile;
pub mod files;
pub mod junit;
pub mod test_files;
pub mod versions;
