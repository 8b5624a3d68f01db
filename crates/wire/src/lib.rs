//! The model APIs.
//!
//! Internal to flow-bench: the Rust API may change in any release.

pub use flow_bench_agents::wire::{Endpoint, ModelResponse, Opening, Provider, ResponseReader};
