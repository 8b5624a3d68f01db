//! One job in, one run out: sandboxes, agents, steps, the owner, the gateway and grading.
//!
//! Internal to flow-bench: the Rust API may change in any release.

mod agent;
mod environment;
mod failure;
mod gateway;
mod grade;
mod link;
mod memory;
mod network;
mod recording;
mod run;
mod sandbox;
mod serve;
mod worker;

pub use agent::owners_cli;
pub use gateway::{Credentials, Login, PLAIN_OUTPUT_TOKENS, SHARED_LOGIN_HINT, SHARED_LOGIN_PROBLEM};
pub use grade::{Evidence, Findings, Look, judge};
pub use link::Link;
pub use memory::Memory;
pub use recording::{RecordedCall, answered_so_far};
pub use sandbox::{Backend, SandboxChoice, SandboxSettings, Saved, connect};
pub use serve::{Executor, serve};
pub use worker::Worker;
