//! From model traffic and CLI output to stages and cost. Nothing here does I/O or reads a clock.
//!
//! Each CLI has a folder that implements [`Cli`], and [`registry`] is the only way to it.
//!
//! Internal to flow-bench: the Rust API may change in any release.

pub mod accumulator;
pub mod attribution;
pub mod bill;
pub mod cache;
mod carriers;
mod claude;
mod cli;
mod codex;
mod conversation;
pub mod deed;
pub mod hook_end;
pub mod loads;
pub mod log;
pub mod offer;
mod opencode;
mod outline;
pub mod registry;
pub mod request;
pub mod skill_file;
pub mod source;
pub mod stages;
pub mod stream;
pub mod summary;
mod tools;

pub use cli::{Cli, Profile};
pub use tools::ToolUse;
