//! Finds a run's recording: its journal, or the files of the run that it replays.

use std::collections::HashMap;

use anyhow::Result;
use flow_bench_agents::Cli;
use flow_bench_agents::registry::{OWNER, cli};
use flow_bench_protocol::digest::Digest;
use flow_bench_protocol::job::{ModelSource, Run};
use flow_bench_protocol::ledger::{Actor, Block, Exchange, LedgerLine, Thread, ToolResult};
use flow_bench_protocol::recording::recorded;
use flow_bench_protocol::text::count;

use super::call::{Question, RecordedCall, document_of};
use super::entry::Recording;
use super::playback::{Playback, Purpose};
use crate::link::Link;

pub async fn load(run: &Run, link: &Link) -> Result<Playback> {
    let agent = cli(run.config.agent);
    Ok(match (&run.model_source, &run.journal) {
        (ModelSource::Replay { recording }, _) => {
            let (ledger, exchanges) = recorded(&link.bundle(recording).await?);
            let calls = calls_of(agent, ledger, exchanges);
            Playback::new(Purpose::Replay, agent, Recording { calls, ..Recording::default() })
        }
        (ModelSource::Live, Some(journal)) => {
            let recording = Recording::of_journal(&link.blob(journal).await?);
            tracing::info!("carrying on from {}", count(recording.calls.len(), "recorded response"));
            Playback::new(Purpose::Resume, agent, recording)
        }
        _ => Playback::new(Purpose::Resume, agent, Recording::default()),
    })
}

fn calls_of(agent: &dyn Cli, ledger: Vec<LedgerLine>, exchanges: Vec<Exchange>) -> Vec<RecordedCall> {
    let prompts = subagent_prompts(agent, &ledger, &exchanges);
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
        let caller = if line.actor == Actor::Owner { cli(OWNER) } else { agent };
        let body = document_of(caller.profile().provider, &line, exchange.response);
        let prompt = prompts.get(&line.thread).cloned();
        let question = Question { thread: line.thread.clone(), prompt, results, work_tree: None };
        let end_s = line.at_s + line.duration_s;
        calls.push(RecordedCall::new(question, line, end_s, body));
    }
    calls
}

/// A delegating call's result names the subagent that it started.
fn subagent_prompts(
    agent: &dyn Cli,
    ledger: &[LedgerLine],
    exchanges: &[Exchange],
) -> HashMap<Thread, Digest> {
    let results: HashMap<&str, &str> = exchanges
        .iter()
        .flat_map(|exchange| &exchange.results)
        .map(|result| (result.call_id.as_str(), result.text.as_str()))
        .collect();
    let mut prompts = HashMap::new();
    for block in exchanges.iter().flat_map(|exchange| &exchange.response) {
        let Block::ToolCall(call) = block else { continue };
        let (Some(prompt), Some(result)) = (agent.delegated_prompt(call), results.get(call.id.as_str()))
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
