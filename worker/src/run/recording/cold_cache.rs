//! What a break costs in caching a history again. It is spend, and no part of the run's figures.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use flow_bench_agents::cache::read_instead;
use flow_bench_protocol::job::CacheTtl;
use flow_bench_protocol::ledger::{Actor, LedgerLine, Thread};
use flow_bench_protocol::prices::PriceTable;
use flow_bench_wire::Provider;

/// No provider caches less, so a smaller loss is the ordinary drift of cache breakpoints.
const SMALLEST_LOSS: u64 = 1024;
/// OpenAI caches a prompt in steps of this many tokens.
const CACHE_STEP: u64 = 128;

pub struct ColdCache {
    provider: Provider,
    lifetime_s: f64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By conversation and model, until its first live request.
    cached: HashMap<(Thread, String), Cached>,
    /// The tokens that a request had to cache again, by its `seq`.
    recached: HashMap<u32, u64>,
}

/// What a rebuilt request had left in the cache.
struct Cached {
    tokens: u64,
    at_s: f64,
}

impl ColdCache {
    pub fn new(provider: Provider, ttl: CacheTtl) -> Self {
        let lifetime_s = match ttl {
            CacheTtl::FiveMinutes => 300.0,
            CacheTtl::OneHour => 3600.0,
        };
        Self { provider, lifetime_s, state: Mutex::default() }
    }

    pub fn note_rebuilt(&self, line: &LedgerLine, end_s: f64, recached_tokens: u64) {
        let tokens = line.billed.tokens;
        if line.actor == Actor::Owner || tokens.prompt() == 0 {
            return;
        }
        let mut state = self.state();
        state.recached.insert(line.seq, recached_tokens);
        // Where a write costs nothing extra, OpenAI counts it as input.
        let writes_silently =
            self.provider == Provider::OpenAi && tokens.cache_write == 0 && tokens.cache_read > 0;
        let cached = if writes_silently {
            tokens.prompt() / CACHE_STEP * CACHE_STEP
        } else {
            tokens.cache_read.saturating_add(tokens.cache_write)
        };
        match line.thread {
            // A compacted history is a new one.
            Thread::Compaction => {
                state.cached.remove(&conversation(line));
            }
            Thread::Main | Thread::Subagent(_) => {
                state.cached.insert(conversation(line), Cached { tokens: cached, at_s: end_s });
            }
            Thread::Side => {}
        }
    }

    /// Returns the tokens that it would have read from the cache but for the break.
    pub fn note_live(&self, line: &LedgerLine) -> u64 {
        let tokens = line.billed.tokens;
        if line.actor == Actor::Owner || tokens.prompt() == 0 {
            return 0;
        }
        let mut state = self.state();
        let Some(cached) = state.cached.remove(&conversation(line)) else { return 0 };
        let lost = cached.tokens.min(tokens.prompt()).saturating_sub(tokens.cache_read);
        let had_expired_anyway = line.at_s - cached.at_s > self.lifetime_s;
        if lost < SMALLEST_LOSS || had_expired_anyway {
            return 0;
        }
        state.recached.insert(line.seq, lost);
        lost
    }

    pub fn as_if_unbroken(&self, line: &LedgerLine, prices: &PriceTable) -> LedgerLine {
        let mut warm = line.clone();
        let lost = self.state().recached.get(&line.seq).copied().unwrap_or(0);
        if lost == 0 {
            return warm;
        }
        warm.billed = read_instead(line.billed, lost);
        if let Some(first) = warm.iterations.first_mut() {
            first.billed = read_instead(
                first.billed,
                lost.min(first.billed.tokens.prompt() - first.billed.tokens.cache_read),
            );
            warm.billed = warm.iterations.iter().map(|iteration| iteration.billed).sum();
        }
        warm.usd = line.usd.and(prices.cost_with(&warm.model, &warm.billed, &warm.iterations));
        warm
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A compaction reads the main conversation's history.
fn conversation(line: &LedgerLine) -> (Thread, String) {
    let thread = if line.thread == Thread::Compaction { Thread::Main } else { line.thread.clone() };
    (thread, line.model.clone())
}

#[cfg(test)]
mod tests {
    use flow_bench_protocol::prices::Billed;
    use flow_bench_protocol::usage::{Tokens, Usd};

    use super::*;

    fn line(seq: u32, at_s: f64, cache_read: u64, cache_write: u64) -> LedgerLine {
        let billed =
            Billed { tokens: Tokens { cache_read, cache_write, ..Tokens::default() }, ..Billed::default() };
        let model = "claude-sonnet-5-5".to_owned();
        let usd = PriceTable::built_in().cost(&model, &billed);
        LedgerLine { seq, at_s, model, billed, usd, ..LedgerLine::default() }
    }

    /// What the figures count for each live request, after a rebuilt one that cached 80,000 tokens.
    fn counted(live: &[LedgerLine]) -> Vec<f64> {
        let cache = ColdCache::new(Provider::Anthropic, CacheTtl::FiveMinutes);
        cache.note_rebuilt(&line(1, 0.0, 70_000, 10_000), 10.0, 0);
        let count = |line| {
            cache.note_live(line);
            cache.as_if_unbroken(line, &PriceTable::built_in()).usd.map(Usd::dollars).unwrap()
        };
        live.iter().map(count).collect()
    }

    #[test]
    fn only_what_the_break_let_expire_is_taken_out_of_the_figures() {
        // 80,000 read at $0.10 a million and 2,000 written at $2.50, or all 82,000 written.
        assert_eq!(counted(&[line(2, 11.0, 0, 82_000), line(3, 12.0, 0, 82_000)]), [0.013, 0.205]);
        assert_eq!(counted(&[line(2, 11.0, 80_000, 2_000)]), [0.013]);
        assert_eq!(counted(&[line(2, 400.0, 0, 82_000)]), [0.205]);
    }
}
