//! Anthropic's Messages API.

mod events;
mod request;
mod response;
mod usage;

pub(crate) use events::events;
pub(crate) use request::read_request;
pub(crate) use response::Message;
pub use usage::StatedUsage;
