//! What the prompt cache did to a run's cost.

use std::collections::{HashMap, HashSet};

use flow_bench_protocol::stored::ledger::{LedgerLine, Thread};
use flow_bench_protocol::stored::prices::{Billed, PriceTable};
use flow_bench_protocol::stored::stages::CacheCollapse;
use flow_bench_protocol::stored::usage::{Tokens, Usd};

/// A loss below either of these is the ordinary drift of cache breakpoints.
const COLLAPSE_TOKENS: u64 = 2048;
const COLLAPSE_SHARE: f64 = 0.25;

/// The run's cost had no other run warmed the cache. Whatever the first request of the main thread, or
/// of a model's subagents, read from the cache was put there by someone else, so it is priced as a write.
pub fn cold_start_cost(lines: &[&LedgerLine], prices: &PriceTable) -> Option<Usd> {
    let mut warmed = HashSet::new();
    let mut total = Usd::ZERO;
    for line in lines {
        let prefix = (matches!(line.thread, Thread::Subagent(_)), &line.model);
        let first = line.billed.tokens.prompt() > 0 && warmed.insert(prefix);
        let mut cold = line.billed;
        if first && cold.tokens.cache_read > 0 {
            let read = std::mem::take(&mut cold.tokens.cache_read);
            cold.tokens.cache_write = cold.tokens.cache_write.saturating_add(read);
            if lines.iter().any(|other| other.thread == line.thread && other.billed.cache_write_1h > 0) {
                cold.cache_write_1h = cold.cache_write_1h.saturating_add(read);
            }
            // As a difference, since part of the line may be at another model's price.
            total += line.usd? + prices.cost(&line.model, &cold)? - prices.cost(&line.model, &line.billed)?;
        } else {
            total += line.usd?;
        }
    }
    Some(total)
}

pub fn collapses(lines: &[&LedgerLine], prices: &PriceTable) -> Vec<CacheCollapse> {
    let mut cached: HashMap<(&Thread, &str), u64> = HashMap::new();
    let mut found = Vec::new();
    for line in lines.iter().filter(|line| line.billed.tokens.prompt() > 0) {
        let tokens = line.billed.tokens;
        match line.thread {
            // A compacted history is a new one, and nothing is lost in caching it.
            Thread::Compaction => cached.clear(),
            Thread::Side => {}
            Thread::Main | Thread::Subagent(_) => {
                let before = cached.insert((&line.thread, &line.model), held_after(tokens)).unwrap_or(0);
                if let Some((lost_tokens, extra_usd)) = loss(before, &line.model, line.billed, prices) {
                    found.push(CacheCollapse { seq: line.seq, turn: line.turn, lost_tokens, extra_usd });
                }
            }
        }
    }
    found
}

/// What the cache is known to hold of a conversation after this request.
pub fn held_after(tokens: Tokens) -> u64 {
    tokens.cache_read.saturating_add(tokens.cache_write)
}

/// The tokens that the cache held `before` and this request did not read, with what they cost over reading them.
pub fn loss(before: u64, model: &str, billed: Billed, prices: &PriceTable) -> Option<(u64, Option<Usd>)> {
    let lost = before.min(billed.tokens.prompt()).saturating_sub(billed.tokens.cache_read);
    if lost < COLLAPSE_TOKENS || lost as f64 <= before as f64 * COLLAPSE_SHARE {
        return None;
    }
    let intact = prices.cost(model, &read_instead(billed, lost));
    Some((lost, prices.cost(model, &billed).zip(intact).map(|(paid, intact)| paid - intact)))
}

/// What a request would have been billed had `lost` more of its tokens been in the cache.
pub fn read_instead(mut billed: Billed, lost: u64) -> Billed {
    let rewritten = lost.min(billed.tokens.cache_write);
    billed.tokens.cache_write -= rewritten;
    billed.cache_write_1h = billed.cache_write_1h.saturating_sub(rewritten);
    billed.tokens.input = billed.tokens.input.saturating_sub(lost - rewritten);
    billed.tokens.cache_read += lost;
    billed
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(seq: u32, thread: Thread, cache_read: u64, cache_write: u64) -> LedgerLine {
        let billed =
            Billed { tokens: Tokens { cache_read, cache_write, ..Tokens::default() }, ..Billed::default() };
        let model = "claude-sonnet-5-5".to_owned();
        let usd = PriceTable::built_in().cost(&model, &billed);
        LedgerLine { seq, turn: seq, thread, model, billed, usd, ..LedgerLine::default() }
    }

    #[test]
    fn a_history_that_is_cached_again_is_a_collapse_with_its_own_cost() {
        let lines = [line(2, Thread::Main, 80_000, 0), line(3, Thread::Main, 20_000, 62_000)];
        // 60,000 tokens at $2.50 a million in place of $0.10.
        let expected = CacheCollapse { seq: 3, turn: 3, lost_tokens: 60_000, extra_usd: Some(0.144.into()) };
        assert_eq!(collapses(&lines.each_ref(), &PriceTable::built_in()), [expected]);
    }

    #[test]
    fn growth_subagents_and_compaction_are_no_collapse() {
        let lines = [
            line(1, Thread::Main, 0, 80_000),
            line(2, Thread::Subagent("s".into()), 0, 9_000),
            line(3, Thread::Main, 80_000, 40_000),
            line(4, Thread::Compaction, 120_000, 0),
            line(5, Thread::Main, 10_000, 9_000),
        ];
        assert_eq!(collapses(&lines.each_ref(), &PriceTable::built_in()), []);
    }

    #[test]
    fn a_warm_start_is_repriced_once() {
        let lines = [line(1, Thread::Main, 10_000, 2_000), line(2, Thread::Main, 12_000, 0)];
        // 12,000 written at $2.50 a million, then read at $0.10.
        assert_eq!(cold_start_cost(&lines.each_ref(), &PriceTable::built_in()), Some(0.0312.into()));
    }
}
