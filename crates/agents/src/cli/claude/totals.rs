//! The running totals that Claude Code states.

use std::collections::BTreeMap;

use flow_bench_protocol::stored::usage::{Tokens, Usage, Usd};
use flow_bench_wire::anthropic::StatedUsage;
use flow_bench_wire::json::text_of;
use serde_json::Value;

use crate::cli::log::{CliProcess, StatedSpend, TotalScope, Totals};

/// From this release on, a resumed process starts from its session's total and not from zero.
const FIRST_WITH_SESSION_TOTALS: [u32; 3] = [2, 1, 277];

pub fn scope(init: &Value) -> TotalScope {
    let numbers = text_of(init, "claude_code_version").split(['.', '-']).take(3).map(str::parse);
    match numbers.collect::<Result<Vec<u32>, _>>() {
        Ok(version) if version[..] >= FIRST_WITH_SESSION_TOTALS[..] => TotalScope::Session,
        Ok(_) => TotalScope::Process,
        Err(_) => TotalScope::Unknown,
    }
}

/// `process` is what the order of the events suggests.
pub fn of_result(result: &Value, scope: TotalScope, process: CliProcess) -> Totals {
    // The result's iterations are those of the last request alone.
    let main_thread = StatedUsage::of(&result["usage"]).top_level();
    let continues_turn = result["origin"]["kind"] == "task-notification";
    Totals {
        id: result["uuid"].as_str().map(Into::into),
        session: text_of(result, "session_id").into(),
        scope,
        process: match result["result_index"].as_u64() {
            Some(0) => CliProcess::New,
            _ if process == CliProcess::New => CliProcess::New,
            Some(_) => CliProcess::Same,
            None if continues_turn => CliProcess::Same,
            None => process,
        },
        running: spend(&result["modelUsage"], &result["total_cost_usd"]),
        added: added_spend(&result["model_usage_since_last_result"]),
        main_thread: main_thread.map(|billed| billed.tokens),
        seconds: result["duration_ms"].as_u64().map(|ms| ms as f64 / 1000.0),
        continues_turn,
    }
}

/// Whether the turn ended in the middle of a response, whose output the total can only guess.
pub fn has_guessed_output(result: &Value) -> bool {
    match text_of(result, "terminal_reason") {
        "aborted_streaming" | "structured_output_retry_exhausted" => true,
        "api_error" => {
            result["api_error_status"].is_null() && result["usage"]["input_tokens"].as_u64() > Some(0)
        }
        _ => false,
    }
}

pub fn of_cost_state(state: &Value) -> Totals {
    let cost = if state["hasUnknownModelCost"] == true { &Value::Null } else { &state["totalCostUSD"] };
    Totals {
        id: None,
        session: text_of(state, "sessionId").into(),
        scope: TotalScope::Log,
        process: CliProcess::Unsure,
        running: spend(&state["modelUsage"], cost),
        added: None,
        main_thread: None,
        seconds: None,
        continues_turn: false,
    }
}

fn added_spend(model_usage: &Value) -> Option<StatedSpend> {
    if !model_usage.is_object() {
        return None;
    }
    let models = by_model(model_usage);
    let sum: Usage = models.values().copied().sum();
    Some(StatedSpend { tokens: Some(sum.tokens), usd: sum.usd, models })
}

fn spend(model_usage: &Value, cost: &Value) -> StatedSpend {
    let models = by_model(model_usage);
    let tokens = if models.is_empty() { None } else { Some(models.values().copied().sum::<Usage>().tokens) };
    let is_guessed = entries(model_usage).any(|(_, usage)| has_guessed_price(usage));
    StatedSpend { tokens, usd: if is_guessed { None } else { dollars(cost) }, models }
}

fn by_model(model_usage: &Value) -> BTreeMap<String, Usage> {
    let usage = |stated: &Value| {
        let count = |key: &str| stated[key].as_u64().unwrap_or(0);
        let tokens = Tokens {
            input: count("inputTokens"),
            output: count("outputTokens"),
            cache_read: count("cacheReadInputTokens"),
            cache_write: count("cacheCreationInputTokens"),
        };
        let usd = if has_guessed_price(stated) { None } else { dollars(&stated["costUSD"]) };
        Usage { tokens, usd, wall_s: 0.0 }
    };
    entries(model_usage).map(|(model, stated)| (model.clone(), usage(stated))).collect()
}

/// The CLI charges a model that it does not know at another model's rates.
fn has_guessed_price(usage: &Value) -> bool {
    usage["costBasis"] == "unknown"
}

fn dollars(cost: &Value) -> Option<Usd> {
    cost.as_f64().filter(|cost| *cost >= 0.0).map(Usd::from)
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}
