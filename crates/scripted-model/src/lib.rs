//! A model API on loopback whose answers come from a script, for rehearsals and tests.
//!
//! Internal to flow-bench: the Rust API may change in any release.

mod anthropic;
mod cache;
mod chat;
mod faults;
mod openai;
mod owner;
pub mod rehearsal;
mod render;
mod reply;
mod script;
mod seal;
pub mod selection;
mod server;
pub mod tools;

pub use render::document;
pub use reply::{Fault, Reply};
pub use script::Script;
pub use server::{ScriptedModel, Served};
