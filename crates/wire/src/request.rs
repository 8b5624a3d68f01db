//! A request, as its API describes it.

use flow_bench_protocol::stored::ledger::{ToolCall, ToolResult};

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub model: String,
    pub effort: Option<String>,
    pub streaming: bool,
    pub tools: Vec<String>,
    /// The size of their definitions.
    pub tool_bytes: usize,
    /// The system prompt and the whole history, in order.
    pub items: Vec<Item>,
    /// Whatever in it would have the provider reach the web.
    pub web_access: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Item {
    Message {
        role: Role,
        texts: Vec<String>,
    },
    Call(ToolCall),
    Result(ToolResult),
    /// From one agent to another. `encrypted` has the same opaque strings as the call that sent it.
    AgentMessage {
        recipient: String,
        texts: Vec<String>,
        encrypted: Vec<String>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Also what OpenAI calls the developer.
    System,
    User,
    Assistant,
}

impl Item {
    pub(crate) fn text(role: Role, text: impl Into<String>) -> Self {
        Self::Message { role, texts: vec![text.into()] }
    }
}
