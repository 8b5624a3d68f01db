//! A model API on loopback whose answers come from a script, for rehearsals and tests.
//!
//! Internal to flow-bench: the Rust API may change in any release.

mod anthropic;
mod openai;
mod owner;
pub mod rehearsal;
pub mod replay;
mod reply;
pub mod selection;
mod server;
pub mod tools;

use flow_bench_agents::request::ModelRequest;

pub use reply::{Fault, Reply};
pub use server::{ScriptedModel, Served};

/// Decides each response.
pub trait Script: Send + 'static {
    fn reply(&mut self, request: &ModelRequest) -> Reply;
}

impl<F: FnMut(&ModelRequest) -> Reply + Send + 'static> Script for F {
    fn reply(&mut self, request: &ModelRequest) -> Reply {
        self(request)
    }
}
