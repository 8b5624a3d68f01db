//! What each CLI's requests, output and logs mean. Each has a folder that fills in a [`Cli`], and
//! [`registry`] is the only way to it.

pub mod api;
mod claude;
mod codex;
pub(crate) mod conversation;
mod copilot;
pub mod deed;
pub mod effect;
pub mod hook_end;
pub mod log;
pub mod offer;
mod opencode;
pub mod registry;
pub mod request;
mod seam;
pub mod skill_file;
pub mod source;
pub mod stream;
mod tools;

pub use seam::{Cli, Profile};
pub use tools::ToolUse;
