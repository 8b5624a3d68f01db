//! A reply as the document that a provider's API would return.

use flow_bench_protocol::stored::usage::Tokens;
use flow_bench_wire::Provider;
use serde_json::Value;

use crate::reply::Reply;
use crate::{anthropic, chat, openai};

/// `number` makes the response's ids.
pub fn document(provider: Provider, number: usize, model: &str, reply: &Reply, tokens: Tokens) -> Value {
    match provider {
        Provider::Anthropic => anthropic::document(number, model, reply, tokens),
        Provider::OpenAi => openai::document(number, model, reply, tokens),
        Provider::Chat => chat::document(number, model, reply, tokens),
    }
}
