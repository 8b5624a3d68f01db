//! Requests that paid again for a conversation that had been in the prompt cache, and why.

use std::collections::{BTreeMap, HashMap};

use flow_bench_agents::bill::cache;
use flow_bench_agents::cli::log::Millis;
use flow_bench_protocol::stored::prices::{Billed, PriceTable};
use flow_bench_protocol::stored::usage::Usd;
use schemars::JsonSchema;
use serde::Serialize;

use crate::names::{Name, NameTable};
use crate::request::LoggedRequest;

const MINUTE: Millis = 60_000;
/// Anthropic's two lifetimes, and OpenAI's least.
const SHORT: Millis = 5 * MINUTE;
const LONG: Millis = 60 * MINUTE;
const UNWRITTEN: Millis = 30 * MINUTE;
/// Providers cache no short prompt. This is twice the highest of their limits.
const SURELY_CACHEABLE: u64 = 8192;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// More time passed than the cache lasts.
    Pause,
    /// The conversation went on with another model.
    Model,
    /// The CLI took old tool results out of the conversation.
    Pruning,
    /// Neither this request nor the one before it asked for caching.
    NoCache,
    /// The logs show no cause.
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Losses {
    pub requests: u64,
    pub tokens: u64,
    /// What those of them that have a price cost over reading the tokens from the cache.
    pub usd: Usd,
}

#[derive(Default)]
pub struct LostCaches {
    pub by_cause: BTreeMap<Cause, Losses>,
    /// For main conversations, and for subagents.
    pub lifetimes: [Lifetimes; 2],
}

#[derive(Default)]
pub struct Lifetimes {
    /// What the conversations with a five-minute cache would have saved with one of an hour. Its writes cost more.
    saved_by_an_hour: Usd,
    /// The time of the latest request, and how long its cache lasts.
    latest: (Option<Millis>, Millis),
}

impl Lifetimes {
    /// `None` if a longer cache would save nothing, or is in use by now.
    pub fn saving(&self) -> Option<Usd> {
        Some(self.saved_by_an_hour).filter(|usd| *usd > Usd::ZERO && self.latest.1 != LONG)
    }
}

/// The last request of each of a session's conversations.
#[derive(Default)]
pub struct Caches(HashMap<Option<Name>, Cached>);

struct Cached {
    tokens: u64,
    prompt: u64,
    model: Option<Name>,
    at: Option<Millis>,
    lifetime: Millis,
}

impl Caches {
    /// Takes each request once, in order. Returns what its lost cache cost.
    pub fn follow(
        &mut self,
        request: &LoggedRequest,
        names: &NameTable,
        prices: &PriceTable,
        lost: &mut LostCaches,
    ) -> Option<Usd> {
        let growth = request.growth.as_ref()?;
        let before = self.0.remove(&growth.thread).filter(|_| !growth.is_cleared);
        let first = request.iterations.first().map(|first| first.billed);
        let billed = first.or(request.billed()).filter(|billed| billed.tokens.prompt() > 0);
        let Some(billed) = billed else {
            self.0.extend(before.map(|before| (growth.thread, before)));
            return None;
        };
        let lifetime = match (billed.cache_write_1h, billed.tokens.cache_write) {
            (1.., _) => LONG,
            (0, 1..) => SHORT,
            (0, 0) => before.as_ref().map_or(UNWRITTEN, |before| before.lifetime),
        };
        let (tokens, prompt) = (cache::held_after(billed.tokens), billed.tokens.prompt());
        if !request.is_summary {
            self.0.insert(
                growth.thread,
                Cached { tokens, prompt, model: request.model, at: request.at, lifetime },
            );
        }
        if request.is_paid_elsewhere || billed.special_tier {
            return None;
        }
        let model = request.model.map_or("", |model| &names[model]);
        // A history that has shrunk by half is a new one, as after a compaction that the log leaves out.
        let before = before.filter(|before| prompt > before.prompt / 2);
        // Only Anthropic states its writes, so only there do the counts show that nothing was cached.
        let is_uncached = |before: &Cached| {
            before.tokens == 0 && tokens == 0 && before.prompt >= SURELY_CACHEABLE && model.contains("claude")
        };
        let loss = before.and_then(|before| {
            let held = if is_uncached(&before) { before.prompt } else { before.tokens };
            Some((cache::loss(held, model, billed, prices)?, before))
        });
        let mut with_an_hour = billed;
        let usd = loss.and_then(|((tokens, usd), before)| {
            let pause = request.at.zip(before.at).map_or(0, |(now, then)| now.saturating_sub(then));
            let cause = match pause > before.lifetime {
                _ if is_uncached(&before) => Cause::NoCache,
                true => Cause::Pause,
                false if before.model != request.model => Cause::Model,
                false if growth.is_pruned => Cause::Pruning,
                false => Cause::Unknown,
            };
            if cause == Cause::Pause && pause <= LONG && before.model == request.model {
                with_an_hour = cache::read_instead(billed, tokens);
            }
            let sum = lost.by_cause.entry(cause).or_default();
            sum.requests += 1;
            sum.tokens = sum.tokens.saturating_add(tokens);
            sum.usd += usd.unwrap_or_default();
            usd
        });
        let lifetimes = &mut lost.lifetimes[usize::from(growth.thread.is_some())];
        lifetimes.latest = lifetimes.latest.max((request.at, lifetime));
        if lifetime == SHORT {
            let with_an_hour = Billed { cache_write_1h: with_an_hour.tokens.cache_write, ..with_an_hour };
            let costs = prices.cost(model, &billed).zip(prices.cost(model, &with_an_hour));
            lifetimes.saved_by_an_hour += costs.map_or(Usd::ZERO, |(paid, instead)| paid - instead);
        }
        usd
    }
}
