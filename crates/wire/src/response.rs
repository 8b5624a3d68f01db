//! A response, in the same shape for every provider.

use flow_bench_protocol::stored::ledger::Block;
use flow_bench_protocol::stored::prices::{Billed, Iteration, PriceTable};
use flow_bench_protocol::stored::usage::Usd;
use serde_json::Value;

use crate::body::ResponseBody;
use crate::error::{ApiError, ErrorKind};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ModelResponse {
    pub model: Option<String>,
    /// All of its usage, that of `iterations` included. `None` when it never stated any.
    pub billed: Option<Billed>,
    /// The parts of `billed`, where the provider ran a model more than once for it.
    pub iterations: Vec<Iteration>,
    /// Whether the final usage arrived.
    pub complete: bool,
    pub blocks: Vec<Block>,
    /// `None` when it broke off before saying why it stopped.
    pub stop: Option<StopReason>,
    pub body: ResponseBody,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StopReason {
    Ended,
    ToolUse,
    MaxTokens,
    Refusal,
    /// The output filled what was left of the model's context.
    ContextWindowExceeded,
    /// An error came after the status 200.
    Error(ApiError),
    /// In the provider's words, such as `pause_turn`.
    Other(String),
}

impl ModelResponse {
    /// A response that never came to its usage makes a cost a lower bound. One that left it out makes it unknown.
    pub fn broken_off(self) -> Self {
        Self { billed: Some(self.billed.unwrap_or_default()), ..self }
    }

    /// Whether the provider failed before the response's end, so that asking again may bring a whole one.
    pub fn has_failed(&self) -> bool {
        match &self.stop {
            None => !self.complete,
            Some(StopReason::Error(error)) => {
                matches!(error.kind, ErrorKind::Limit | ErrorKind::Provider | ErrorKind::Other)
            }
            Some(_) => false,
        }
    }

    /// `None` when it stated no usage, or the table lacks a price. `model` is the one that answered.
    pub fn cost(&self, model: &str, prices: &PriceTable) -> Option<Usd> {
        prices.cost_with(model, self.billed.as_ref()?, &self.iterations)
    }
}

/// Builds a response from a provider's events, or from its one JSON document.
pub(crate) trait Assembler: Send {
    fn event(&mut self, event: &Value);
    fn document(&mut self, document: &Value);
    fn has_ended(&self) -> bool;
    fn finish(self: Box<Self>) -> ModelResponse;
}
