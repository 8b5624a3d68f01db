//! An agent's tool calls, each with its result.

use std::collections::HashMap;

use flow_bench_protocol::ledger::{Actor, Block, Exchange, LedgerLine, Thread, ToolCall};
use flow_bench_protocol::text::clip;
use serde_json::Value;

use super::excerpt::{Budget, Excerpt};
use crate::format;

/// Of one input or result. With many calls each gets less, so that late ones still show.
const TEXT_BYTES: (usize, usize) = (200, 4_000);
const GIST_CHARS: usize = 100;
/// The inputs that say most about a call, in the tools of the supported CLIs.
const TELLING_INPUTS: [&str; 6] = ["skill", "command", "file_path", "pattern", "description", "path"];

pub struct Call {
    pub tool: String,
    /// The heart of its input, on one line.
    pub gist: String,
    /// Its turn, stage and thread, as far as the ledger says.
    pub place: String,
    pub input: String,
    pub result: Option<String>,
    pub failed: bool,
}

pub(super) fn gather(
    exchanges: Excerpt<Vec<Exchange>>,
    ledger: &HashMap<u32, &LedgerLine>,
    bytes: usize,
) -> Excerpt<Vec<Call>> {
    let is_agents =
        |exchange: &&Exchange| ledger.get(&exchange.seq).is_none_or(|line| line.actor == Actor::Agent);
    let agents = || exchanges.content.iter().filter(is_agents);
    let results: HashMap<_, _> = agents().flat_map(|e| &e.results).map(|r| (&r.call_id, r)).collect();
    let calls = agents().flat_map(|exchange| {
        exchange.response.iter().filter_map(|block| match block {
            Block::ToolCall(call) => Some((exchange.seq, call)),
            Block::Text { .. } | Block::Thinking { .. } => None,
        })
    });
    let calls: Vec<_> = calls.collect();
    let longest = (bytes / (2 * calls.len().max(1))).clamp(TEXT_BYTES.0, TEXT_BYTES.1);
    let mut budget = Budget { left: bytes, ran_short: exchanges.is_partial };
    let fit = |(seq, call): (u32, &ToolCall)| {
        let result = results.get(&call.id);
        budget.admit_item().then(|| Call {
            tool: format::name(&call.name),
            gist: gist(&call.input),
            place: ledger.get(&seq).map(|line| place(line)).unwrap_or_default(),
            input: budget.take(&readable(&call.input), longest),
            result: result.map(|result| budget.take(&result.text, longest)),
            failed: result.is_some_and(|result| result.is_error),
        })
    };
    let content = calls.into_iter().map_while(fit).collect();
    Excerpt { content, is_partial: budget.ran_short }
}

fn gist(input: &Value) -> String {
    let telling = TELLING_INPUTS.iter().find_map(|key| input.get(key)?.as_str());
    format::one_line(&clip(telling.unwrap_or_default(), GIST_CHARS))
}

/// A line for each field, with text as it was written and not as JSON.
fn readable(input: &Value) -> String {
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    match input.as_object() {
        Some(fields) => fields
            .iter()
            .map(|(key, value)| format!("{key}: {}", plain(value)))
            .collect::<Vec<_>>()
            .join("\n"),
        None => plain(input),
    }
}

fn place(line: &LedgerLine) -> String {
    let thread = if matches!(line.thread, Thread::Subagent(_)) { ", subagent" } else { "" };
    format!("turn {}, {}{thread}", line.turn, format::name(&line.stage))
}
