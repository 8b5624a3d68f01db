//! One request and its response, as they are kept.

use flow_bench_agents::request::ModelRequest;
use flow_bench_protocol::digest::Digest;
use flow_bench_protocol::ledger::{Actor, Block, CutShort, LedgerLine, Thread, ToolResult};
use flow_bench_scripted_model::{Reply, document};
use flow_bench_wire::{Provider, ResponseBody};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

/// A request that has come.
pub struct Asked<'a> {
    pub request: &'a ModelRequest,
    pub line: &'a LedgerLine,
    /// Those that no earlier request brought.
    pub results: &'a [ToolResult],
    pub work_tree: Option<String>,
    pub hung_up: &'a CancellationToken,
}

/// What a later request must have in common with this one to be given its response. The request itself
/// is of no use for that: it holds dates and ids, and may hold the brief.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Question {
    pub thread: Thread,
    /// Of what its conversation was last told.
    pub prompt: Option<Digest>,
    pub results: Vec<ToolResult>,
    /// The work tree's fingerprint, unless something else was at work in it.
    pub work_tree: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecordedCall {
    pub id: String,
    pub question: Question,
    pub line: LedgerLine,
    /// When it ended, on the run's clock.
    pub end_s: f64,
    pub body: ResponseBody,
    /// In a journal of release 2, the tokens that it would have read from the cache but for a break.
    #[serde(default, skip_serializing)]
    pub recached_tokens: u64,
}

impl RecordedCall {
    pub fn new(question: Question, line: LedgerLine, end_s: f64, body: ResponseBody) -> Self {
        Self {
            id: uuid::Uuid::new_v4().simple().to_string(),
            question,
            line,
            end_s,
            body,
            recached_tokens: 0,
        }
    }
}

/// A response made of these blocks and of what the line says, for when its own bytes are not kept.
pub fn document_of(provider: Provider, line: &LedgerLine, mut blocks: Vec<Block>) -> ResponseBody {
    let is_refused = line.status.is_some_and(|status| status >= 400);
    if is_refused && line.cut_short != Some(CutShort::ContextOverflow) {
        return ResponseBody::Document(
            provider.error_body("invalid_request_error", "rejected when it was recorded"),
        );
    }
    if is_refused {
        return ResponseBody::Document(provider.error_body("context_length_exceeded", "prompt is too long"));
    }
    // Without their signatures they are of no use.
    blocks.retain(|block| !matches!(block, Block::Thinking { .. }));
    if blocks.is_empty() && line.actor == Actor::Owner {
        blocks.push(Block::Text { text: "…".into() });
    }
    let reply = Reply { blocks, cut_short: line.cut_short, ..Reply::default() };
    ResponseBody::Document(document(provider, line.seq as usize, &line.model, &reply, line.billed.tokens))
}
