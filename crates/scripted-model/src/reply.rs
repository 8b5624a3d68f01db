//! One scripted response.

use std::time::Duration;

use flow_bench_protocol::stored::ledger::{Block, CutShort, ToolCall};
use flow_bench_protocol::stored::usage::Tokens;
use serde_json::Value;

#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub blocks: Vec<Block>,
    /// Only Anthropic's API has it.
    pub redacted_thinking: Option<String>,
    /// The reply's stop reason, if it is not a whole answer.
    pub cut_short: Option<CutShort>,
    /// Without it, the counts follow the sizes of the request and the response.
    pub tokens: Option<Tokens>,
    /// Takes the place of that count of output alone.
    pub output: Option<u64>,
    pub delay: Duration,
    pub fault: Option<Fault>,
    /// Whether a stream's fault comes after its last block, and not within its first.
    pub fails_late: bool,
    /// How much older every cached prompt is once this has been served, as after a long wait.
    pub ages_the_cache: Duration,
}

#[derive(Clone, Debug)]
pub enum Fault {
    Status {
        code: u16,
        headers: Vec<(&'static str, String)>,
        message: String,
    },
    /// An error with this `code` at OpenAI, or `type` at Anthropic. Without a status it ends a stream.
    Coded {
        status: Option<u16>,
        code: &'static str,
        message: &'static str,
    },
    /// The connection drops before the response begins.
    Reset,
    /// The connection drops before the final usage.
    Cut,
    /// The stream ends with an error event in place of the final usage.
    ErrorEvent,
    /// The stream opens with that error event.
    ErrorFirst,
    /// The stream ends in good order, but without the final usage.
    Unfinished,
    /// The response is whole, but states no usage, as at some proxies.
    NoUsage,
    /// The stream stays open after its first events.
    Stall,
}

impl Reply {
    pub fn say(text: impl Into<String>) -> Self {
        Self { blocks: vec![Block::Text { text: text.into() }], ..Self::default() }
    }

    /// The server gives the call its id.
    pub fn call(tool: &str, input: Value) -> Self {
        let call = ToolCall { id: String::new(), name: tool.into(), input };
        Self { blocks: vec![Block::ToolCall(call)], ..Self::default() }
    }

    pub fn status(code: u16, headers: &[(&'static str, &str)]) -> Self {
        let headers = headers.iter().map(|(name, value)| (*name, (*value).to_owned())).collect();
        Self::default().failing(Fault::Status { code, headers, message: format!("scripted status {code}") })
    }

    pub fn error(code: u16, message: &str) -> Self {
        Self::default().failing(Fault::Status { code, headers: Vec::new(), message: message.into() })
    }

    /// Puts thinking, both open and redacted, before the rest.
    pub fn thinking(mut self, text: &str) -> Self {
        self.blocks.insert(0, Block::Thinking { text: text.into() });
        Self { redacted_thinking: Some(text.into()), ..self }
    }

    pub fn cut_short(self, cause: CutShort) -> Self {
        Self { cut_short: Some(cause), ..self }
    }

    pub fn failing(self, fault: Fault) -> Self {
        Self { fault: Some(fault), ..self }
    }

    pub fn failing_late(self, fault: Fault) -> Self {
        Self { fails_late: true, ..self.failing(fault) }
    }

    pub fn aging_the_cache(self, by: Duration) -> Self {
        Self { ages_the_cache: by, ..self }
    }

    pub fn billed(self, tokens: Tokens) -> Self {
        Self { tokens: Some(tokens), ..self }
    }

    pub fn with_output(self, tokens: u64) -> Self {
        Self { output: Some(tokens), ..self }
    }

    pub fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    pub fn calls_a_tool(&self) -> bool {
        self.blocks.iter().any(|block| matches!(block, Block::ToolCall(_)))
    }
}
