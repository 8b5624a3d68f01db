//! Finds what a run is rebuilt from: its journal, its parent's recording, or the files of the run that it replays.

use std::collections::HashMap;

use anyhow::Result;
use flow_bench_agents::cli::Cli;
use flow_bench_base::digest::Digest;
use flow_bench_base::text::count;
use flow_bench_protocol::FORMAT_VERSION;
use flow_bench_protocol::job::{ModelSource, Run};
use flow_bench_protocol::stored::config::Config;
use flow_bench_protocol::stored::ledger::{Block, Exchange, LedgerLine, Thread, ToolResult};
use flow_bench_protocol::stored::recording::{EARLIER_RECORDING_FILES, RECORDING_FILE};

use super::call::{CallKey, RecordedCall, document_of};
use super::callers::Callers;
use super::journal::Earlier;
use crate::link::Link;

pub async fn load(run: &Run, link: &Link) -> Result<Earlier> {
    let mut earlier = load_own(run, link).await?;
    if let Some(parent) =
        run.parent.as_ref().filter(|_| !matches!(run.model_source, ModelSource::Replay { .. }))
    {
        let text = link.blob(&parent.recording).await?;
        let calls = text.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok());
        // A live run never gets a scripted response.
        let is_rehearsal = run.model_source != ModelSource::Live;
        let calls = calls.filter(|call: &RecordedCall| call.line.rehearsal == is_rehearsal);
        earlier.offer(calls.collect(), &parent.changes);
    }
    Ok(earlier)
}

async fn load_own(run: &Run, link: &Link) -> Result<Earlier> {
    Ok(match (&run.model_source, &run.journal) {
        (ModelSource::Replay { recording }, _) => {
            let files = link.bundle(recording).await?;
            let [ledger, exchanges] = EARLIER_RECORDING_FILES;
            let calls = match files.get(RECORDING_FILE) {
                Some(_) => files.lines(RECORDING_FILE),
                None => {
                    calls_of_exchanges(Callers::of(&run.config), files.lines(ledger), files.lines(exchanges))
                }
            };
            Earlier { calls, ..Earlier::default() }
        }
        (ModelSource::Live, Some(journal)) => {
            let earlier = Earlier::of_journal(&link.blob(journal).await?);
            tracing::info!("carrying on from {}", count(earlier.calls.len(), "recorded response"));
            earlier
        }
        _ => Earlier::default(),
    })
}

/// For whoever watches a run that is under way: the requests and responses in its journal.
pub fn answered_so_far(journal: &[u8], config: &Config) -> Vec<(LedgerLine, Exchange)> {
    let read = |call: RecordedCall| {
        let response = Callers::of(config).provider(call.line.actor).read_response(&call.body).blocks;
        let exchange =
            Exchange { version: FORMAT_VERSION, seq: call.line.seq, results: call.key.results, response };
        (call.line, exchange)
    };
    Earlier::of_journal(journal).calls.into_iter().map(read).collect()
}

/// Releases 1 and 2 kept no recording, and their ledgers and exchanges have all but the thinking.
fn calls_of_exchanges(
    callers: Callers,
    ledger: Vec<LedgerLine>,
    exchanges: Vec<Exchange>,
) -> Vec<RecordedCall> {
    let prompts = subagent_prompts(callers.cli, &ledger, &exchanges);
    let mut exchanges: HashMap<u32, Exchange> =
        exchanges.into_iter().map(|exchange| (exchange.seq, exchange)).collect();
    let mut unanswered: HashMap<Thread, Vec<ToolResult>> = HashMap::new();
    let mut calls = Vec::new();
    for line in ledger {
        let Some(exchange) = exchanges.remove(&line.seq) else { continue };
        // A request that failed was sent again, and its results belong to the one that was served.
        let mut results = unanswered.remove(&line.thread).unwrap_or_default();
        results.extend(exchange.results);
        // A response that left out its usage has no known cost, and is whole all the same.
        let is_whole = line.complete || (line.usd.is_none() && !exchange.response.is_empty());
        let was_served = is_whole && line.status.is_some_and(|status| status < 300);
        if !was_served && line.cut_short.is_none() {
            unanswered.insert(line.thread, results);
            continue;
        }
        let body = document_of(callers.provider(line.actor), &line, exchange.response);
        let prompt = prompts.get(&line.thread).cloned();
        let key = CallKey { thread: line.thread.clone(), prompt, results, work_tree: None };
        let end_s = line.at_s + line.duration_s;
        calls.push(RecordedCall::new(key, line, end_s, body));
    }
    calls
}

/// A delegating call's result names the subagent that it started.
fn subagent_prompts(agent: &Cli, ledger: &[LedgerLine], exchanges: &[Exchange]) -> HashMap<Thread, Digest> {
    let results: HashMap<&str, &str> = exchanges
        .iter()
        .flat_map(|exchange| &exchange.results)
        .map(|result| (result.call_id.as_str(), result.text.as_str()))
        .collect();
    let mut prompts = HashMap::new();
    for block in exchanges.iter().flat_map(|exchange| &exchange.response) {
        let Block::ToolCall(call) = block else { continue };
        let (Some(prompt), Some(result)) = ((agent.delegated_prompt)(call), results.get(call.id.as_str()))
        else {
            continue;
        };
        let is_named =
            |line: &&LedgerLine| matches!(&line.thread, Thread::Subagent(id) if result.contains(id.as_str()));
        if let Some(line) = ledger.iter().find(is_named) {
            prompts.entry(line.thread.clone()).or_insert_with(|| Digest::of(prompt.trim()));
        }
    }
    prompts
}
