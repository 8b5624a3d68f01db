//! OpenAI's Chat Completions API, which OpenRouter, vLLM, Ollama and llama.cpp serve too.

mod chunks;
mod request;
mod response;

pub(crate) use chunks::{DONE, events, join};
pub(crate) use request::read_request;
pub(crate) use response::Completion;
