//! What one request cost, by kind of token.

use flow_bench_protocol::stored::prices::{Billed, Iteration, Price, PriceTable};
use flow_bench_protocol::stored::usage::{Tokens, Usd};

/// The usual proportions, for a cost that a CLI states and the table cannot explain.
const USUAL: Price = Price {
    input: 1.0,
    output: 5.0,
    cache_read: 0.1,
    cache_write: 1.25,
    cache_write_1h: Some(2.0),
    long_context: None,
};

/// Amounts are in picodollars, and zero where the request has no price.
#[derive(Clone, Copy, Debug, Default)]
pub struct Charge {
    pub tokens: Tokens,
    pub output: f64,
    cache_read: f64,
    cache_write: f64,
    input: f64,
}

impl Charge {
    /// `stated` wins over the table. Of several `iterations` only the first read the prompt as it was sent,
    /// so the others are left to the bill's remainder.
    pub fn of(
        model: &str,
        billed: &Billed,
        iterations: &[Iteration],
        stated: Option<Usd>,
        prices: &PriceTable,
    ) -> Self {
        if let Some(first) = iterations.first() {
            return Self::of(first.model.as_deref().unwrap_or(model), &first.billed, &[], None, prices);
        }
        let unpriced = Self { tokens: billed.tokens, ..Self::default() };
        let listed =
            prices.price(model).filter(|_| !billed.special_tier).and_then(|price| price.parts(billed));
        let Some(usd) = stated.or(listed.map(|parts| parts.total())) else { return unpriced };
        let Some(parts) = listed.or_else(|| USUAL.parts(billed)).filter(|parts| parts.total() > Usd::ZERO)
        else {
            return unpriced;
        };
        let scaled = |part: Usd| part.pico() as f64 * (usd.pico() as f64 / parts.total().pico() as f64);
        Self {
            tokens: billed.tokens,
            output: scaled(parts.output),
            cache_read: scaled(parts.cache_read),
            cache_write: scaled(parts.cache_write),
            input: scaled(parts.input),
        }
    }

    /// The prompt's first tokens, by how they were billed.
    pub fn first_tokens(&self, tokens: f64) -> Tokens {
        let tokens = tokens.round() as u64;
        let cache_read = tokens.min(self.tokens.cache_read);
        let cache_write = (tokens - cache_read).min(self.tokens.cache_write);
        let input = (tokens - cache_read - cache_write).min(self.tokens.input);
        Tokens { input, output: 0, cache_read, cache_write }
    }

    /// The cost of the prompt's first tokens. A cache holds a prefix: reads come first, then writes.
    pub fn of_first(&self, tokens: f64) -> f64 {
        let stretches = [
            (self.tokens.cache_read, self.cache_read),
            (self.tokens.cache_write, self.cache_write),
            (self.tokens.input, self.input),
        ];
        let mut left = tokens;
        let mut cost = 0.0;
        for (length, price) in stretches {
            let length = length as f64;
            if left < length {
                return cost + price * left / length;
            }
            left -= length;
            cost += price;
        }
        cost
    }
}
