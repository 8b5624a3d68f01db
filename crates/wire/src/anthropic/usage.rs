//! The `usage` of a message, which may be stated several times as it grows.

use flow_bench_protocol::stored::prices::{Billed, Iteration};
use serde_json::Value;

use crate::json::{items, text_of};

#[derive(Clone, Debug, Default)]
pub struct StatedUsage {
    top_level: Option<Billed>,
    /// Each with whether it is the answering model's own work, which the top level may count too.
    iterations: Vec<(Iteration, bool)>,
}

impl StatedUsage {
    pub fn of(usage: &Value) -> Self {
        let mut stated = Self::default();
        stated.update(usage);
        stated
    }

    pub fn update(&mut self, usage: &Value) {
        update_counts(&mut self.top_level, usage);
        let iterations = iterations(usage);
        if !iterations.is_empty() {
            self.iterations = iterations;
        }
    }

    /// The counts outside `iterations`.
    pub fn top_level(&self) -> Option<Billed> {
        self.top_level
    }

    /// All that was used, and its parts if it has several.
    ///
    /// The top level leaves out an advisor, a compaction and an attempt that a fallback replaced, so
    /// the iterations are the bill wherever they cover it.
    pub fn total(self) -> (Option<Billed>, Vec<Iteration>) {
        let is_one_pass = match &self.iterations[..] {
            [] => true,
            [(_, is_own)] => *is_own && self.top_level.is_some_and(|billed| billed.tokens.total() > 0),
            _ => false,
        };
        if is_one_pass {
            return (self.top_level, Vec::new());
        }
        let top_level = self.top_level.unwrap_or_default();
        let own = self.iterations.iter().filter(|(_, is_own)| *is_own);
        let own: Billed = own.map(|(iteration, _)| iteration.billed).sum();
        let covers_top_level = top_level.tokens.beyond(own.tokens).total() == 0;
        let mut parts = Vec::new();
        for (iteration, is_own) in self.iterations {
            if covers_top_level || !is_own {
                parts.push(iteration);
            }
        }
        if !covers_top_level {
            parts.push(Iteration { model: None, billed: top_level });
        }
        for part in &mut parts {
            part.billed.us_only |= top_level.us_only;
            part.billed.special_tier |= top_level.special_tier && part.model.is_none();
        }
        if let Some(last) = parts.last_mut() {
            last.billed.web_searches = top_level.web_searches;
        }
        (Some(parts.iter().map(|part| part.billed).sum()), parts)
    }
}

fn iterations(usage: &Value) -> Vec<(Iteration, bool)> {
    let stated = || items(&usage["iterations"]);
    let fell_back = stated().any(|iteration| iteration["type"] == "fallback_message");
    let mut found = Vec::new();
    for iteration in stated() {
        let mut billed = None;
        update_counts(&mut billed, iteration);
        let Some(mut billed) = billed else { continue };
        let kind = text_of(iteration, "type");
        // An attempt that declined before any output is counted and not charged.
        billed.waived = fell_back && kind == "message" && billed.tokens.output == 0;
        let model = iteration["model"].as_str().map(Into::into);
        found.push((Iteration { model, billed }, matches!(kind, "message" | "fallback_message" | "")));
    }
    found
}

/// Counts are cumulative, and a later event may repeat, change, omit or null any of them.
fn update_counts(billed: &mut Option<Billed>, usage: &Value) {
    // Usage without a readable count is unknown, not zero.
    if billed.is_none() && !usage["input_tokens"].is_u64() && !usage["output_tokens"].is_u64() {
        return;
    }
    let billed = billed.get_or_insert_default();
    let before = billed.tokens;
    let tokens = &mut billed.tokens;
    tokens.input = usage["input_tokens"].as_u64().unwrap_or(before.input);
    tokens.cache_read = usage["cache_read_input_tokens"].as_u64().unwrap_or(before.cache_read);
    tokens.cache_write = usage["cache_creation_input_tokens"].as_u64().unwrap_or(before.cache_write);
    // Some proxies write a zero for what they would leave out. It is a count only if the tokens have
    // moved to another, as when a proxy learns late what was cached.
    if tokens.prompt() < before.prompt() {
        tokens.input = unless_zero(tokens.input, before.input);
        tokens.cache_read = unless_zero(tokens.cache_read, before.cache_read);
        tokens.cache_write = unless_zero(tokens.cache_write, before.cache_write);
    }
    let count = |stated: &Value| stated.as_u64().unwrap_or(0);
    tokens.output = match usage["output_tokens"].as_u64() {
        // A stream opens with a count of one, whatever follows.
        Some(0) if before.output > 1 => before.output,
        stated => stated.unwrap_or(before.output),
    };
    let one_hour = count(&usage["cache_creation"]["ephemeral_1h_input_tokens"]);
    billed.cache_write_1h = unless_zero(one_hour, billed.cache_write_1h.min(tokens.cache_write));
    let searches = count(&usage["server_tool_use"]["web_search_requests"]);
    billed.web_searches = unless_zero(searches, billed.web_searches);
    billed.us_only |= usage["inference_geo"] == "us";
    billed.special_tier |= usage["speed"] == "fast";
}

fn unless_zero(stated: u64, earlier: u64) -> u64 {
    if stated == 0 { earlier } else { stated }
}
