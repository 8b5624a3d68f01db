//! The least and the most that a config's own requests cost, where some never stated their final usage.

use super::{Actor, LedgerLine, Thread};
use crate::stored::prices::{Billed, PriceTable};
use crate::stored::usage::{Tokens, Usd};

/// No model of either provider writes a longer response.
const MOST_OUTPUT_TOKENS: u64 = 128_000;
/// About twice the speed of the fastest model in the price table.
const MOST_TOKENS_A_SECOND: f64 = 2_000.0;

/// The config's own cost, from the `ledger.jsonl` of a run of any release. The upper bound is `None` when a
/// request has no price.
pub fn cost_bounds(ledger: &[LedgerLine], prices: &PriceTable) -> (Usd, Option<Usd>) {
    let (own, perhaps_saved) = own_lines(ledger, prices);
    let (least, most) = own_cost_bounds(&own, prices);
    (least, most.zip(perhaps_saved).map(|(most, saved)| most + saved))
}

/// The agent's requests as they would have been billed had the provider broken none, and what their retries may
/// have saved besides.
///
/// Releases 1 and 2 did not mark what the provider broke. A CLI that hangs up does not go on with that
/// conversation in the same turn, so a response after which it did was broken by the provider.
pub fn own_lines(ledger: &[LedgerLine], prices: &PriceTable) -> (Vec<LedgerLine>, Option<Usd>) {
    let agents = ledger.iter().filter(|line| line.actor == Actor::Agent);
    let mut lines: Vec<LedgerLine> = agents.filter_map(LedgerLine::own).collect();
    let mut own = Vec::new();
    let mut perhaps_saved = Some(Usd::ZERO);
    for index in 0..lines.len() {
        let (earlier, later) = lines.split_at_mut(index + 1);
        let line = &earlier[index];
        let Some(retry) = later.iter_mut().find(|next| is_retry_of(line, next)) else {
            own.push(line.clone());
            continue;
        };
        // The retry may have read what the broken try wrote to the cache.
        let stated = line.billed.tokens;
        if stated.prompt() > 0 {
            let billed = with_reads_up_to(retry.billed, stated.cache_read, line.billed.cache_write_1h > 0);
            retry.usd = retry.usd.zip(extra_cost(retry, &billed, prices)).map(|(usd, extra)| usd + extra);
            retry.billed = billed;
        } else {
            let cached = previous_prompt(&own, line).map_or(0, |previous| previous.billed.tokens.prompt());
            let billed = with_reads_up_to(retry.billed, cached, uses_the_hour_cache(ledger));
            perhaps_saved = perhaps_saved.zip(extra_cost(retry, &billed, prices)).map(|(sum, usd)| sum + usd);
        }
    }
    (own, perhaps_saved)
}

/// As [`cost_bounds`], for lines that are all the config's own.
pub fn own_cost_bounds(lines: &[LedgerLine], prices: &PriceTable) -> (Usd, Option<Usd>) {
    let least = lines.iter().filter_map(|line| line.usd).sum();
    let most = lines.iter().enumerate().map(|(index, line)| {
        let stated = line.usd?;
        if line.complete {
            return Some(stated);
        }
        let billed = most_billed(line, previous_prompt(&lines[..index], line), uses_the_hour_cache(lines));
        Some(prices.cost(&line.model, &billed)?.max(stated))
    });
    (least, most.sum())
}

fn is_retry_of(line: &LedgerLine, next: &LedgerLine) -> bool {
    // Side calls are unrelated to each other, so only a request of about the same size repeats one.
    let may_repeat = line.thread != Thread::Side || line.request_bytes.abs_diff(next.request_bytes) < 64;
    // A whole response that left out its usage has an unknown cost, and is the config's.
    let broke_off = !line.complete && line.cut_short.is_none() && line.usd.is_some();
    broke_off && may_repeat && (line.turn, &line.thread) == (next.turn, &next.thread)
}

fn previous_prompt<'a>(earlier: &'a [LedgerLine], line: &LedgerLine) -> Option<&'a LedgerLine> {
    let is_its_conversation = |other: &LedgerLine| other.thread == line.thread && line.thread != Thread::Side;
    earlier.iter().rfind(|other| is_its_conversation(other) && other.billed.tokens.prompt() > 0)
}

fn uses_the_hour_cache(lines: &[LedgerLine]) -> bool {
    lines.iter().any(|line| line.billed.cache_write_1h > 0)
}

fn with_reads_up_to(mut billed: Billed, most: u64, for_an_hour: bool) -> Billed {
    let written = billed.tokens.cache_read.saturating_sub(most);
    billed.tokens.cache_read -= written;
    billed.tokens.cache_write = billed.tokens.cache_write.saturating_add(written);
    if for_an_hour {
        billed.cache_write_1h = billed.cache_write_1h.saturating_add(written);
    }
    billed
}

fn extra_cost(line: &LedgerLine, billed: &Billed, prices: &PriceTable) -> Option<Usd> {
    Some(prices.cost(&line.model, billed)? - prices.cost(&line.model, &line.billed)?)
}

/// A prompt that was never counted is priced as a write. It has at most a token for each of its bytes, or
/// for each byte that it added to the conversation's last request.
fn most_billed(line: &LedgerLine, previous: Option<&LedgerLine>, for_an_hour: bool) -> Billed {
    let mut billed = line.billed;
    if billed.tokens.prompt() == 0 {
        let grown = previous.and_then(|previous| {
            let added = line.request_bytes.checked_sub(previous.request_bytes)?;
            Some(previous.billed.tokens.total().saturating_add(added))
        });
        let cache_write = grown.unwrap_or(u64::MAX).min(line.request_bytes);
        billed.tokens = Tokens { cache_write, ..billed.tokens };
        billed.cache_write_1h = if for_an_hour { cache_write } else { 0 };
    }
    let written = ((line.duration_s + 1.0) * MOST_TOKENS_A_SECOND) as u64;
    billed.tokens.output = billed.tokens.output.max(written.min(MOST_OUTPUT_TOKENS));
    billed
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::stored::ledger::SpendOnly;

    /// At $0.10 a million tokens read, $2.50 written and $10 of output.
    fn whole(cache_read: u64, cache_write: u64, output: u64) -> LedgerLine {
        let billed =
            Billed { tokens: Tokens { input: 0, output, cache_read, cache_write }, ..Billed::default() };
        let model = "claude-sonnet-5-5".to_owned();
        let usd = PriceTable::built_in().cost(&model, &billed);
        LedgerLine { model, billed, usd, complete: true, ..LedgerLine::default() }
    }

    fn cut(cache_read: u64, cache_write: u64) -> LedgerLine {
        LedgerLine { complete: false, duration_s: 4.0, ..whole(cache_read, cache_write, 0) }
    }

    fn bounds(ledger: &[LedgerLine]) -> (f64, Option<f64>) {
        let (least, most) = cost_bounds(ledger, &PriceTable::built_in());
        (least.dollars(), most.map(Usd::dollars))
    }

    #[test]
    fn a_response_that_was_asked_for_again_costs_nothing_and_saves_nothing() {
        // 10,000 read, 2,000 written and 100 of output.
        assert_eq!(bounds(&[cut(10_000, 2_000), whole(12_000, 0, 100)]), (0.007, Some(0.007)));
        let marked = LedgerLine { spend_only: Some(SpendOnly::Broken), ..cut(10_000, 2_000) };
        let owners = LedgerLine { actor: Actor::Owner, ..cut(0, 9_000) };
        assert_eq!(bounds(&[whole(0, 2_000, 0), marked, owners]), (0.005, Some(0.005)));
    }

    #[test]
    fn a_retry_after_a_try_without_usage_may_have_read_what_that_try_wrote() {
        // The last 2,000 tokens were read for $0.0002, and might have been written for $0.005.
        assert_eq!(bounds(&[whole(0, 10_000, 0), cut(0, 0), whole(12_000, 0, 0)]), (0.0262, Some(0.031)));
    }

    #[test]
    fn what_the_agent_cut_off_is_its_own_with_an_upper_bound() {
        // Five seconds of output are 10,000 tokens at most.
        let next_turn = LedgerLine { turn: 1, ..whole(0, 0, 100) };
        assert_eq!(bounds(&[cut(10_000, 2_000), next_turn]), (0.007, Some(0.107)));
        // An uncounted prompt that grew by 2,000 bytes has 12,000 tokens at most.
        let sized = |line, request_bytes| LedgerLine { request_bytes, ..line };
        let ledger = [sized(whole(0, 10_000, 0), 40_000), sized(cut(0, 0), 42_000)];
        assert_eq!(bounds(&ledger), (0.025, Some(0.155)));
        assert_eq!(bounds(&[whole(0, 10_000, 0), LedgerLine { usd: None, ..cut(0, 0) }]), (0.025, None));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), ..ProptestConfig::default() })]

        #[test]
        fn breaks_that_were_asked_for_again_leave_the_cost_of_a_calm_run(
            requests in proptest::collection::vec((1..9_000_u64, 0..900_u64, 0..3_usize), 1..12)
        ) {
            let (mut ledger, mut cached, mut pico) = (Vec::new(), 0, 0);
            for (new, output, breaks) in requests {
                let mut read = cached;
                for _ in 0..breaks {
                    ledger.push(cut(read, cached + new - read));
                    read = cached + new;
                }
                ledger.push(whole(read, cached + new - read, output));
                pico += (cached + 25 * new + 100 * output) as i64 * 100_000;
                cached += new;
            }
            let calm = Usd::from_pico(pico);
            prop_assert_eq!(cost_bounds(&ledger, &PriceTable::built_in()), (calm, Some(calm)));
        }
    }
}
