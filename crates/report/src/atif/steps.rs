//! A step for each prompt and each request.

use std::collections::HashMap;

use flow_bench_protocol::stored::ledger::{self, Block, Exchange, LedgerLine, Thread};
use flow_bench_protocol::stored::record::ConversationTurn;
use serde_json::{Map, Value, json};

use super::format::{Metrics, Source, Step, ToolCall, ToolResult};
use super::run::Run;

pub(super) fn of(run: &Run<'_>) -> Vec<Step> {
    let mut steps = Vec::new();
    let mut step_of_call: HashMap<String, usize> = HashMap::new();
    let mut previous_step = None;
    for turn in &run.conversation {
        steps.push(prompt(turn, previous_step.replace(turn.step) == Some(turn.step)));
        for line in run.ledger.iter().filter(|line| line.turn == turn.turn) {
            let exchange = run.exchanges.get(&line.seq);
            // The ledger has a result with the request that brought it; ATIF wants it with its call.
            for result in exchange.iter().flat_map(|exchange| &exchange.results) {
                let caller = step_of_call.get(&result.call_id).copied();
                let index = caller.unwrap_or_else(|| {
                    steps.push(system("The result of a call that was not recorded.".into()));
                    steps.len() - 1
                });
                steps[index].observation.get_or_insert_default().results.push(ToolResult {
                    source_call_id: caller.map(|_| result.call_id.clone()),
                    content: result.text.clone(),
                    extra: json!({"is_error": result.is_error}),
                });
            }
            let step = request(line, exchange);
            step_of_call.extend(step.tool_calls.iter().map(|call| (call.tool_call_id.clone(), steps.len())));
            steps.push(step);
        }
    }
    if steps.is_empty() {
        steps.push(system(format!("The run ended as {} before its first turn.", run.record.outcome)));
    }
    steps.iter_mut().zip(1..).for_each(|(step, id)| step.step_id = id);
    steps
}

fn system(message: String) -> Step {
    Step { source: Source::System, message, ..Step::default() }
}

fn prompt(turn: &ConversationTurn, is_reply: bool) -> Step {
    Step {
        source: Source::User,
        message: turn.prompt.clone(),
        extra: json!({"turn": turn.turn, "step": turn.step, "from": if is_reply { "owner" } else { "suite" }}),
        ..Step::default()
    }
}

fn request(line: &LedgerLine, exchange: Option<&Exchange>) -> Step {
    let mut texts = Vec::new();
    let mut thoughts = Vec::new();
    let mut tool_calls = Vec::new();
    for block in exchange.iter().flat_map(|exchange| &exchange.response) {
        match block {
            Block::Text { text } => texts.push(text.as_str()),
            Block::Thinking { text } => thoughts.push(text.as_str()),
            Block::ToolCall(call) => tool_calls.push(tool_call(call)),
        }
    }
    Step {
        source: Source::Agent,
        model_name: Some(line.model.clone()),
        message: texts.join("\n\n"),
        reasoning_content: thoughts.join("\n\n"),
        tool_calls,
        metrics: metrics(line),
        extra: json!({
            "stage": line.stage,
            "turn": line.turn,
            "seq": line.seq,
            "thread": line.thread,
            "is_sidechain": matches!(line.thread, Thread::Subagent(_)),
            "skills_loaded": line.loads.iter().map(|load| &load.name).collect::<Vec<_>>(),
            "at_s": line.at_s,
            "duration_s": line.duration_s,
            "status": line.status,
            "complete": line.complete,
            "recorded": exchange.is_some(),
        }),
        ..Step::default()
    }
}

/// ATIF wants an object, and some CLIs' tools take plain text.
fn tool_call(call: &ledger::ToolCall) -> ToolCall {
    let arguments = match &call.input {
        Value::Object(arguments) => arguments.clone(),
        Value::Null => Map::new(),
        other => Map::from_iter([("input".to_owned(), other.clone())]),
    };
    ToolCall { tool_call_id: call.id.clone(), function_name: call.name.clone(), arguments }
}

/// `None` if the response never stated its usage.
fn metrics(line: &LedgerLine) -> Option<Metrics> {
    let tokens = line.billed.tokens;
    (tokens.total() > 0 || line.usd.is_some()).then(|| Metrics {
        prompt_tokens: tokens.prompt(),
        completion_tokens: tokens.output,
        cached_tokens: tokens.cache_read,
        cost_usd: line.usd,
        extra: json!({"cache_creation_input_tokens": tokens.cache_write}),
    })
}
