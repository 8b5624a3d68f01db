//! Responses, from their bytes.

mod anthropic;
mod openai;
