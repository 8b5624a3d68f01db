//! The model APIs, read into one shape. Nothing here knows which CLI is calling.
//!
//! Internal to flow-bench: the Rust API may change in any release.

pub mod anthropic;
mod body;
mod chat;
pub mod difference;
mod error;
pub mod history;
pub mod json;
pub mod openai;
mod opening;
mod plain;
mod provider;
mod reader;
mod request;
mod response;
mod sse;
#[cfg(test)]
mod tests;

pub use body::{ResponseBody, event_text};
pub use error::{ApiError, ErrorKind};
pub use opening::Opening;
pub use plain::PlainRequest;
pub use provider::{Endpoint, Provider};
pub use reader::ResponseReader;
pub use request::{Item, Request, Role};
pub use response::{ModelResponse, StopReason};
