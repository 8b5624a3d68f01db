//! OpenAI's Responses API.

mod request;
mod response;

pub(crate) use request::read_request;
pub use request::tool_call;
pub(crate) use response::Response;
