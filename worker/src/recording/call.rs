//! One request and its response, as a recording keeps them.

use flow_bench_base::digest::Digest;
use flow_bench_protocol::FORMAT_VERSION;
use flow_bench_protocol::stored::ledger::{Actor, Block, CutShort, LedgerLine, Thread, ToolResult};
use flow_bench_scripted_model::{Reply, document};
use flow_bench_wire::{Provider, ResponseBody};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::fork::Parting;

/// One line of `recording.jsonl`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RecordedCall {
    /// Release 2's journals have none.
    #[serde(default)]
    pub version: u32,
    /// Stays the same in every attempt and replay that uses this response.
    pub id: String,
    #[serde(alias = "question")]
    pub key: CallKey,
    /// The request as the provider got it. Null for the owner, whose requests hold the brief, and for a call
    /// that an earlier release recorded.
    pub request: Option<RequestPatch>,
    pub line: LedgerLine,
    /// When the response ended, on the run's clock.
    pub end_s: f64,
    /// The response as the API gave it. Of the owner's only the decision is kept: the rest may quote the brief.
    pub body: ResponseBody,
    /// In a journal of release 2, the tokens that the request would have read from the cache but for a break.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recached_tokens: Option<u64>,
    /// In a fork, on the agent's first call that is not its parent's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parting: Option<Parting>,
    /// A call of a fork's parent, which the fork gets only if it makes the same request.
    #[serde(skip)]
    pub is_offered: bool,
}

/// Where a call stood in its run, by which a later attempt finds it.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct CallKey {
    pub thread: Thread,
    /// The digest of what its conversation was last told.
    pub prompt: Option<Digest>,
    /// The tool results that no earlier call had.
    pub results: Vec<ToolResult>,
    /// The work tree's fingerprint, unless something else was at work in the tree.
    pub work_tree: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RequestPatch {
    /// The id of the call whose request is patched. With null, the patch starts from `{}`.
    pub after: Option<String>,
    /// A JSON Patch (RFC 6902). Where a step typed the brief, `{brief:DIGEST}` stands in its place.
    pub patch: Value,
}

impl RecordedCall {
    pub fn new(key: CallKey, line: LedgerLine, end_s: f64, body: ResponseBody) -> Self {
        let id = uuid::Uuid::new_v4().simple().to_string();
        Self {
            version: FORMAT_VERSION,
            id,
            key,
            request: None,
            line,
            end_s,
            body,
            recached_tokens: None,
            parting: None,
            is_offered: false,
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
    // Thinking is of no use without its signature.
    blocks.retain(|block| !matches!(block, Block::Thinking { .. }));
    if blocks.is_empty() && line.actor == Actor::Owner {
        blocks.push(Block::Text { text: "…".into() });
    }
    let reply = Reply { blocks, cut_short: line.cut_short, ..Reply::default() };
    ResponseBody::Document(document(provider, line.seq as usize, &line.model, &reply, line.billed.tokens))
}
