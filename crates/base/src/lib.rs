//! Text, digests and bundles of files, which every other package uses. Nothing here knows of runs.
//!
//! Internal to flow-bench: the Rust API may change in any release.

pub mod bundle;
pub mod digest;
pub mod front_matter;
pub mod limits;
pub mod text;
