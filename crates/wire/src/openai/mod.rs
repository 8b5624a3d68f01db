//! OpenAI's Responses API.

mod events;
mod request;
mod response;

pub(crate) use events::events;
pub(crate) use request::read_request;
pub use request::tool_call;
pub(crate) use response::Response;
