//! What each request would have read from the provider's cache had nothing held its run up.
//!
//! A wait, a break or a fork lets the cache expire, which makes the next request dearer. A broken try fills the cache,
//! which makes its retry cheaper. Neither is the config's doing, so its figures and caps get neither.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use flow_bench_agents::bill::cache::read_instead;
use flow_bench_agents::cli::request::{ModelRequest, Piece};
use flow_bench_protocol::stored::config::CacheTtl;
use flow_bench_protocol::stored::ledger::{Actor, LedgerLine, Thread, Undisturbed};
use flow_bench_protocol::stored::prices::{Billed, PriceTable};
use flow_bench_protocol::stored::usage::Tokens;
use flow_bench_wire::Provider;
use parking_lot::Mutex;
use tokio::time::Instant;

/// No provider caches less, so a smaller loss is the ordinary drift of cache breakpoints.
const SMALLEST_LOSS: u64 = 1024;
/// OpenAI caches a prompt in steps of this many tokens.
const CACHE_STEP: u64 = 128;
/// OpenAI's least lifetime from GPT-5.6 on. Earlier models keep a prompt for up to a day, with no promise.
const OPENAI_LIFETIME_S: f64 = 1800.0;
/// Claude Code's first system block, which may differ between requests and is no part of the prompt.
const BILLING_LINE: &str = "x-anthropic-billing-header:";

pub struct PromptCache {
    ttl: CacheTtl,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By conversation and model.
    cached: HashMap<(Actor, Thread, String), Cached>,
    /// How often the run has waited for the provider.
    waits: u32,
}

/// What a conversation's last request left in the cache.
struct Cached {
    prompt: Prompt,
    tokens: u64,
    /// Whether `tokens` is the whole prompt, since the provider did not state how much of it was cached.
    is_unstated: bool,
    /// What that request had itself read.
    read: u64,
    /// False while the provider has not shown that it caches at all.
    is_proven: bool,
    /// When that request was sent, on the run's clock. A cache's lifetime counts from then.
    sent_s: f64,
    ended: Instant,
    duration_s: f64,
    waits: u32,
    was_rebuilt: bool,
}

/// Enough of a request to tell whether a later one begins with it.
#[derive(Default)]
pub struct Prompt {
    effort: Option<String>,
    tools: Vec<String>,
    pieces: Vec<u64>,
    /// How many of the pieces come before the conversation, and the bytes of the others.
    preamble: usize,
    conversation_bytes: u64,
}

/// The earlier tries of a request that the provider may have worked on.
#[derive(Clone, Copy, Default)]
pub struct FailedTries {
    /// What the first try with a count of its prompt read from the cache.
    first_read: Option<u64>,
    /// Whether a try without a count came before that one.
    has_uncounted: bool,
}

pub struct Served<'a> {
    pub provider: Provider,
    pub line: &'a LedgerLine,
    pub prompt: Prompt,
    /// On the run's clock.
    pub end_s: f64,
}

impl Prompt {
    pub fn of(request: &ModelRequest) -> Self {
        let digest = |piece: &Piece| {
            let mut hasher = DefaultHasher::new();
            match piece {
                Piece::Context(text) if text.starts_with(BILLING_LINE) => {
                    text.split_once('\n').map(|(_, rest)| rest.trim()).hash(&mut hasher);
                }
                Piece::Context(text) | Piece::User(text) => text.trim().hash(&mut hasher),
                Piece::Result(result) => result.text.trim().hash(&mut hasher),
                other => other.bytes().hash(&mut hasher),
            }
            hasher.finish()
        };
        let pieces = request.pieces.iter().map(digest).collect();
        let preamble = request.pieces.iter().take_while(|piece| matches!(piece, Piece::Context(_))).count();
        let conversation_bytes = request.pieces[preamble..].iter().map(|piece| piece.bytes() as u64).sum();
        Self {
            effort: request.effort.clone(),
            tools: request.tools.clone(),
            pieces,
            preamble,
            conversation_bytes,
        }
    }

    fn begins_as(&self, other: &Self) -> bool {
        self.effort == other.effort
            && self.tools == other.tools
            && other.pieces.starts_with(&self.pieces[..self.preamble])
    }

    /// A tool that is loaded on the way is declared apart from the cached prefix.
    fn continues(&self, earlier: &Self) -> bool {
        self.effort == earlier.effort
            && earlier.tools.iter().all(|tool| self.tools.contains(tool))
            && self.pieces.starts_with(&earlier.pieces)
    }
}

impl FailedTries {
    pub fn add(&mut self, billed: Billed) {
        if self.first_read.is_some() {
            return;
        }
        if billed.tokens.prompt() > 0 {
            self.first_read = Some(billed.tokens.cache_read);
        } else {
            self.has_uncounted = true;
        }
    }
}

impl PromptCache {
    pub fn new(ttl: CacheTtl) -> Self {
        Self { ttl, state: Mutex::default() }
    }

    pub fn note_wait(&self) {
        self.state.lock().waits += 1;
    }

    pub fn note_rebuilt(&self, served: Served<'_>) {
        let own = served.line.undisturbed.as_ref().map_or(served.line.billed, |own| own.billed);
        self.state.lock().remember(served, own.tokens);
    }

    /// `None` if the request was billed as it would have been anyway.
    pub fn note_live(
        &self,
        served: Served<'_>,
        tries: FailedTries,
        prices: &PriceTable,
    ) -> Option<Undisturbed> {
        let line = served.line;
        // Of several passes of the model, the first read the prompt as it was sent.
        let tokens = line.iterations.first().map_or(line.billed, |first| first.billed).tokens;
        if tokens.prompt() == 0 {
            return None;
        }
        let mut state = self.state.lock();
        let read = state.undisturbed_read(&served, tokens, tries, self.lifetime_s(served.provider));
        let undisturbed = if read > tokens.cache_read {
            Some(with_more_read(line, read - tokens.cache_read, prices))
        } else if read < tokens.cache_read {
            Some(self.with_less_read(&served, tokens.cache_read - read, prices))
        } else {
            None
        };
        state.remember(served, undisturbed.as_ref().map_or(line.billed, |own| own.billed).tokens);
        undisturbed
    }

    fn lifetime_s(&self, provider: Provider) -> f64 {
        match (provider, self.ttl) {
            (Provider::Anthropic, CacheTtl::FiveMinutes) => 300.0,
            (Provider::Anthropic, CacheTtl::OneHour) => 3600.0,
            (Provider::OpenAi, _) => OPENAI_LIFETIME_S,
            // Any server may be behind it, and none is known to keep a prompt for less.
            (Provider::Chat, _) => 300.0,
        }
    }

    fn with_less_read(&self, served: &Served<'_>, unread: u64, prices: &PriceTable) -> Undisturbed {
        let price = prices.price(&served.line.model);
        let (is_input, is_for_an_hour) = match served.provider {
            Provider::Anthropic => (false, self.ttl == CacheTtl::OneHour),
            // Where a write costs nothing extra, these count it as input.
            Provider::OpenAi | Provider::Chat => {
                (price.is_some_and(|price| price.cache_write == price.input), false)
            }
        };
        rebilled(served.line, prices, |mut billed| {
            billed.tokens.cache_read = billed.tokens.cache_read.saturating_sub(unread);
            let paid = if is_input { &mut billed.tokens.input } else { &mut billed.tokens.cache_write };
            *paid = paid.saturating_add(unread);
            if is_for_an_hour {
                billed.cache_write_1h = billed.cache_write_1h.saturating_add(unread);
            }
            billed
        })
    }
}

impl State {
    fn undisturbed_read(
        &self,
        served: &Served<'_>,
        tokens: Tokens,
        tries: FailedTries,
        lifetime_s: f64,
    ) -> u64 {
        let line = served.line;
        let read = tries.first_read.unwrap_or(tokens.cache_read).min(tokens.prompt());
        let wrote_nothing = tries.first_read.is_some() || tokens.cache_write == 0;
        // A changed prompt, or a pause of the run's own, would have lost the cache on any day.
        let cached = self.cached.get(&conversation(line)).filter(|cached| {
            served.prompt.continues(&cached.prompt) && line.at_s - cached.sent_s <= lifetime_s
        });
        let Some(cached) = cached else {
            let read_it_all = wrote_nothing && tokens.prompt() - read <= CACHE_STEP;
            let read = if tries.has_uncounted && read_it_all { 0 } else { read };
            let expected = self.cached_by_a_sibling(served, tokens, lifetime_s);
            return if read == 0 && expected >= SMALLEST_LOSS { expected } else { read };
        };

        let mut expected = cached.tokens.min(tokens.prompt());
        if cached.is_unstated && read.is_multiple_of(CACHE_STEP) && cached.read.is_multiple_of(CACHE_STEP) {
            expected -= expected % CACHE_STEP;
        }
        // An earlier attempt may have sent this very request.
        if (tries.has_uncounted || cached.was_rebuilt) && wrote_nothing && read > expected {
            return expected;
        }
        let age_s = cached.ended.elapsed().as_secs_f64() + cached.duration_s - line.duration_s;
        // A provider that turns requests away may also drop its cache, or serve from another, in less time.
        let fell_after_a_wait = self.waits > cached.waits && (read == 0 || read < cached.read);
        let was_held_up =
            age_s > lifetime_s || (cached.is_proven && (cached.was_rebuilt || fell_after_a_wait));
        if was_held_up && expected.saturating_sub(read) >= SMALLEST_LOSS { expected } else { read }
    }

    /// A subagent reads the tools and the system prompt that an earlier one of its kind has cached. If that one's
    /// requests were never sent, the provider has not got them. Their size is estimated from their share of the bytes.
    fn cached_by_a_sibling(&self, served: &Served<'_>, tokens: Tokens, lifetime_s: f64) -> u64 {
        let Served { line, prompt, .. } = served;
        let is_an_unsent_sibling = |((actor, _, model), cached): (&(Actor, Thread, String), &Cached)| {
            (*actor, model) == (line.actor, &line.model)
                && cached.was_rebuilt
                && cached.is_proven
                && line.at_s - cached.sent_s <= lifetime_s
                && prompt.begins_as(&cached.prompt)
        };
        if !matches!(line.thread, Thread::Subagent(_)) || !self.cached.iter().any(is_an_unsent_sibling) {
            return 0;
        }
        let share = 1.0 - prompt.conversation_bytes as f64 / line.request_bytes.max(1) as f64;
        (tokens.prompt() as f64 * share.max(0.0)) as u64
    }

    fn remember(&mut self, served: Served<'_>, own: Tokens) {
        let Served { provider, line, prompt, end_s } = served;
        if own.prompt() == 0 || matches!(line.thread, Thread::Compaction | Thread::Side) {
            return;
        }
        // A retry's reads show exactly what its broken try cached.
        let was_warmed = line.billed.tokens.cache_read > own.cache_read;
        let stated = if was_warmed { line.billed.tokens } else { own };
        let stated = stated.cache_read.saturating_add(stated.cache_write);
        let is_first = !self.cached.contains_key(&conversation(line));
        let caches_unasked = match provider {
            Provider::Anthropic => false,
            Provider::OpenAi => stated > 0 || is_first,
            // Many servers cache nothing, or do not say so.
            Provider::Chat => stated > 0,
        };
        let writes_silently = caches_unasked && own.cache_write == 0 && !was_warmed;
        let cached = Cached {
            prompt,
            tokens: if writes_silently { own.prompt() } else { stated },
            is_unstated: writes_silently,
            read: own.cache_read,
            is_proven: stated > 0,
            sent_s: line.at_s.max(end_s - line.duration_s),
            ended: Instant::now(),
            duration_s: line.duration_s,
            waits: self.waits,
            was_rebuilt: line.rebuilt || line.shared,
        };
        self.cached.insert(conversation(line), cached);
    }
}

pub fn with_more_read(line: &LedgerLine, lost: u64, prices: &PriceTable) -> Undisturbed {
    rebilled(line, prices, |billed| {
        read_instead(billed, lost.min(billed.tokens.prompt() - billed.tokens.cache_read))
    })
}

fn rebilled(line: &LedgerLine, prices: &PriceTable, change: impl Fn(Billed) -> Billed) -> Undisturbed {
    let mut iterations = line.iterations.clone();
    let billed = match iterations.first_mut() {
        Some(first) => {
            first.billed = change(first.billed);
            iterations.iter().map(|iteration| iteration.billed).sum()
        }
        None => change(line.billed),
    };
    let usd = line.usd.and(prices.cost_with(&line.model, &billed, &iterations));
    Undisturbed { billed, iterations, usd }
}

/// A compaction reads the main conversation's history.
fn conversation(line: &LedgerLine) -> (Actor, Thread, String) {
    let thread = if line.thread == Thread::Compaction { Thread::Main } else { line.thread.clone() };
    (line.actor, thread, line.model.clone())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// What happens between a request that cached 80,000 tokens and the next, which has 82,000.
    #[derive(Clone, Copy, Default)]
    struct Between {
        own_pause_s: u64,
        /// Time in which the run's clock stood still.
        held_up_s: u64,
        was_turned_away: bool,
        was_interrupted: bool,
        system_prompt_changed: bool,
        /// What a broken try stated.
        broken: Option<Tokens>,
    }

    fn tokens(cache_read: u64, cache_write: u64) -> Tokens {
        Tokens { cache_read, cache_write, ..Tokens::default() }
    }

    fn line(provider: Provider, at_s: u64, tokens: Tokens) -> LedgerLine {
        let model = if provider == Provider::OpenAi { "gpt-5.5" } else { "claude-sonnet-5-5" }.to_owned();
        let billed = Billed { tokens, ..Billed::default() };
        let usd = PriceTable::built_in().cost(&model, &billed);
        LedgerLine { at_s: at_s as f64, model, billed, usd, ..LedgerLine::default() }
    }

    fn served<'a>(provider: Provider, line: &'a LedgerLine, texts: &[&str]) -> Served<'a> {
        let pieces = texts.iter().map(|text| Piece::Context((*text).into())).collect();
        let prompt = Prompt::of(&ModelRequest { pieces, ..ModelRequest::default() });
        Served { provider, line, prompt, end_s: line.at_s }
    }

    /// The dollars that the figures count for the second request.
    async fn counted(provider: Provider, ttl: CacheTtl, between: Between, billed: [Tokens; 2]) -> f64 {
        let (cache, prices) = (PromptCache::new(ttl), PriceTable::built_in());
        let first = LedgerLine { rebuilt: between.was_interrupted, ..line(provider, 0, billed[0]) };
        cache.note_live(served(provider, &first, &["system"]), FailedTries::default(), &prices);
        tokio::time::advance(Duration::from_secs(between.own_pause_s + between.held_up_s)).await;
        if between.was_turned_away {
            cache.note_wait();
        }
        let mut tries = FailedTries::default();
        between.broken.into_iter().for_each(|tokens| tries.add(Billed { tokens, ..Billed::default() }));
        let second = line(provider, between.own_pause_s, billed[1]);
        let system = if between.system_prompt_changed { "another" } else { "system" };
        let own = cache.note_live(served(provider, &second, &[system, "more"]), tries, &prices);
        own.map_or(second.usd, |own| own.usd).unwrap().dollars()
    }

    #[tokio::test(start_paused = true)]
    async fn only_a_loss_that_the_run_did_not_cause_is_taken_out_of_its_figures() {
        // 80,000 read at $0.10 a million and 2,000 written at $2.50, or all 82,000 written.
        let (warm, cold) = (0.013, 0.205);
        let none = Between::default();
        let long_wait = Between { held_up_s: 400, was_turned_away: true, ..none };
        for (index, (ttl, between, expected)) in [
            (CacheTtl::FiveMinutes, long_wait, warm),
            (CacheTtl::FiveMinutes, Between { own_pause_s: 290, held_up_s: 20, ..none }, warm),
            (CacheTtl::FiveMinutes, Between { was_interrupted: true, ..none }, warm),
            (CacheTtl::FiveMinutes, Between { was_turned_away: true, ..none }, warm),
            (CacheTtl::OneHour, Between { own_pause_s: 400, ..long_wait }, warm),
            (CacheTtl::FiveMinutes, Between { own_pause_s: 400, ..long_wait }, cold),
            (CacheTtl::FiveMinutes, Between { own_pause_s: 400, was_interrupted: true, ..none }, cold),
            (CacheTtl::FiveMinutes, Between { system_prompt_changed: true, ..long_wait }, cold),
            (CacheTtl::FiveMinutes, Between { held_up_s: 20, ..none }, cold),
        ]
        .into_iter()
        .enumerate()
        {
            let billed = [tokens(70_000, 10_000), tokens(0, 82_000)];
            assert_eq!(counted(Provider::Anthropic, ttl, between, billed).await, expected, "case {index}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_subagent_reads_what_an_earlier_one_would_have_cached_had_it_been_sent() {
        let of = |name: &str, shared| LedgerLine {
            thread: Thread::Subagent(name.into()),
            shared,
            request_bytes: 40_000,
            ..line(Provider::Anthropic, 0, tokens(0, 10_000))
        };
        for (was_shared, system, expected) in
            [(true, "a", Some(10_000)), (true, "b", None), (false, "a", None)]
        {
            let cache = PromptCache::new(CacheTtl::FiveMinutes);
            cache.note_rebuilt(served(Provider::Anthropic, &of("first", was_shared), &["a"]));
            let second = of("second", false);
            let second = served(Provider::Anthropic, &second, &[system]);
            let own = cache.note_live(second, FailedTries::default(), &PriceTable::built_in());
            assert_eq!(own.map(|own| own.billed.tokens.cache_read), expected);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn what_a_broken_try_cached_makes_its_retry_no_cheaper() {
        let broke = |stated| Between { broken: Some(stated), ..Between::default() };
        for (between, expected) in [
            (broke(tokens(80_000, 2_000)), 0.013),
            (broke(Tokens::default()), 0.013),
            (Between { held_up_s: 400, ..broke(tokens(0, 82_000)) }, 0.013),
            (Between { was_interrupted: true, ..Between::default() }, 0.013),
            (Between { own_pause_s: 400, ..broke(tokens(0, 82_000)) }, 0.205),
            (Between { own_pause_s: 400, ..broke(Tokens::default()) }, 0.205),
        ] {
            let billed = [tokens(70_000, 10_000), tokens(82_000, 0)];
            assert_eq!(counted(Provider::Anthropic, CacheTtl::FiveMinutes, between, billed).await, expected);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn openai_has_its_own_lifetime_and_does_not_state_its_writes() {
        let input = |input| Tokens { input, ..Tokens::default() };
        // 80,000 read at $0.50 a million and 2,000 at $5, or all 82,000 at $5.
        for (own_pause_s, expected) in [(600, 0.05), (2_000, 0.41)] {
            let between = Between { own_pause_s, held_up_s: 7_200, ..Between::default() };
            let billed = [input(80_000), input(82_000)];
            assert_eq!(counted(Provider::OpenAi, CacheTtl::FiveMinutes, between, billed).await, expected);
        }
    }
}
