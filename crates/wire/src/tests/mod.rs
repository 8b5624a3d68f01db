//! Responses, from their bytes.

mod anthropic;
mod chat;
mod openai;
