//! List prices, and what a request costs at them.

#[cfg(test)]
mod outside;

use std::collections::BTreeMap;
use std::iter::Sum;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::stored::usage::{Tokens, Usd};

/// Anthropic's surcharge for inference pinned to the United States.
const US_ONLY_FACTOR: f64 = 1.1;
const USD_PER_WEB_SEARCH: f64 = 0.01;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PriceTable {
    /// The day on which the built-in prices were read.
    pub dated: String,
    pub models: BTreeMap<String, Price>,
}

/// USD per million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    /// A write to the five-minute cache; the price of input where writing costs nothing extra.
    pub cache_write: f64,
    /// A write to the one-hour cache. Without it, such a request is unpriced.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_write_1h: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub long_context: Option<LongContext>,
}

/// Higher rates for the whole request once its prompt passes a size.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LongContext {
    pub above: u64,
    /// Applies to cached input too.
    pub input_factor: f64,
    pub output_factor: f64,
}

/// All that a provider reports about one request and that bears on its price.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Billed {
    #[serde(flatten)]
    pub tokens: Tokens,
    /// The part of `cache_write` that went to the one-hour cache.
    pub cache_write_1h: u64,
    pub web_searches: u64,
    /// Inference was pinned to a region that costs a tenth more: the United States at Anthropic, any at OpenAI.
    pub us_only: bool,
    /// Served in a fast, priority or other tier that list prices do not cover.
    pub special_tier: bool,
    /// A refusal of a kind whose tokens are counted and not charged.
    #[serde(default)]
    pub waived: bool,
}

/// One of several runs of a model within one response, such as an advisor's or a compaction's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Iteration {
    /// Null for the model that answered.
    pub model: Option<String>,
    #[serde(flatten)]
    pub billed: Billed,
}

impl Sum for Billed {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let add = |mut sum: Self, part: Self| {
            sum.tokens += part.tokens;
            sum.cache_write_1h = sum.cache_write_1h.saturating_add(part.cache_write_1h);
            sum.web_searches = sum.web_searches.saturating_add(part.web_searches);
            sum.us_only |= part.us_only;
            sum.special_tier |= part.special_tier;
            sum.waived &= part.waived;
            sum
        };
        parts.reduce(add).unwrap_or_default()
    }
}

impl PriceTable {
    pub fn built_in() -> Self {
        serde_json::from_str(include_str!("prices.json")).expect("the built-in price table is valid")
    }

    /// The most exact of a model's names that the table has. A dated snapshot has its family's price, and so
    /// do its Bedrock, Vertex, OpenRouter and `[1m]` names. Nothing else is guessed: `gpt-5.7` is not `gpt-5`.
    pub fn price(&self, model: &str) -> Option<&Price> {
        let shortenings: [fn(&str) -> Option<&str>; 6] = [
            |name| name.strip_suffix("[1m]"),
            |name| Some(name.rsplit_once('/')?.1),
            |name| ["anthropic.", "openai."].iter().find_map(|maker| Some(name.split_once(maker)?.1)),
            |name| Some(name.split_once('@')?.0),
            |name| ["-v#:#", "-v#"].iter().find_map(|shape| strip_shape(name, shape)),
            |name| ["-20######", "-20##-##-##", "-latest"].iter().find_map(|shape| strip_shape(name, shape)),
        ];
        let mut name = model;
        let shorter = shortenings.iter().filter_map(|shorten| {
            name = shorten(name)?;
            Some(name)
        });
        // OpenRouter writes the version of a Claude model with a dot.
        let undotted = |name: &str| match name.starts_with("claude-") {
            true => self.models.get(&name.replace('.', "-")),
            false => None,
        };
        std::iter::once(model)
            .chain(shorter)
            .find_map(|name| self.models.get(name).or_else(|| undotted(name)))
    }

    /// `None` when the table cannot say.
    pub fn cost(&self, model: &str, billed: &Billed) -> Option<Usd> {
        if billed.special_tier {
            return None;
        }
        self.price(model)?.cost(billed)
    }

    /// As [`Self::cost`], but each of the `iterations` that make up `billed` has its own model's price.
    pub fn cost_with(&self, model: &str, billed: &Billed, iterations: &[Iteration]) -> Option<Usd> {
        if iterations.is_empty() {
            return self.cost(model, billed);
        }
        iterations.iter().map(|part| self.cost(part.model.as_deref().unwrap_or(model), &part.billed)).sum()
    }
}

/// What each kind of token came to in one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CostParts {
    pub input: Usd,
    pub cache_read: Usd,
    pub cache_write: Usd,
    pub output: Usd,
    pub web_searches: Usd,
}

impl CostParts {
    pub fn total(self) -> Usd {
        self.input + self.cache_read + self.cache_write + self.output + self.web_searches
    }
}

impl Price {
    pub(crate) fn cost(&self, billed: &Billed) -> Option<Usd> {
        self.parts(billed).map(CostParts::total)
    }

    pub fn parts(&self, billed: &Billed) -> Option<CostParts> {
        let Billed { tokens, cache_write_1h, .. } = if billed.waived { Billed::default() } else { *billed };
        let long = self.long_context.filter(|long| tokens.prompt() > long.above);
        let region = if billed.us_only { US_ONLY_FACTOR } else { 1.0 };
        let input_factor = region * long.map_or(1.0, |long| long.input_factor);
        let output_factor = region * long.map_or(1.0, |long| long.output_factor);
        let one_hour = if cache_write_1h > 0 { self.cache_write_1h? } else { 0.0 };
        let five_minutes = tokens.cache_write.saturating_sub(cache_write_1h);
        Some(CostParts {
            input: times(tokens.input, self.input * input_factor),
            cache_read: times(tokens.cache_read, self.cache_read * input_factor),
            cache_write: times(five_minutes, self.cache_write * input_factor)
                + times(cache_write_1h, one_hour * input_factor),
            output: times(tokens.output, self.output * output_factor),
            web_searches: times(billed.web_searches, USD_PER_WEB_SEARCH * 1e6),
        })
    }
}

fn times(count: u64, usd_per_million: f64) -> Usd {
    let pico_each = (usd_per_million * 1e6).round() as i64;
    Usd::from_pico(pico_each.saturating_mul(i64::try_from(count).unwrap_or(i64::MAX)))
}

/// `name` without an ending of this shape, in which `#` stands for a digit.
fn strip_shape<'a>(name: &'a str, shape: &str) -> Option<&'a str> {
    let (head, tail) = name.split_at_checked(name.len().checked_sub(shape.len())?)?;
    let fits = |(want, got): (u8, u8)| want == got || (want == b'#' && got.is_ascii_digit());
    if shape.bytes().zip(tail.bytes()).all(fits) { Some(head) } else { None }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn billed(input: u64, output: u64, cache_read: u64, cache_write: u64) -> Billed {
        Billed { tokens: Tokens { input, output, cache_read, cache_write }, ..Billed::default() }
    }

    fn cost(model: &str, billed: Billed) -> Option<f64> {
        PriceTable::built_in().cost(model, &billed).map(Usd::dollars)
    }

    /// The figures of a public transcript whose CLI stated $0.16107.
    #[test]
    fn one_hour_writes_are_not_priced_as_five_minute_writes() {
        let five_minutes = billed(10, 1_272, 100_760, 7_884);
        assert_eq!(cost("claude-opus-4-8", Billed { cache_write_1h: 7_884, ..five_minutes }), Some(0.16107));
        assert_eq!(cost("claude-opus-4-8", five_minutes), Some(0.131505));
    }

    #[test]
    fn an_unknown_model_or_tier_is_unpriced_and_never_free() {
        assert_eq!(cost("claude-sonnet-5-7", billed(1, 1, 0, 0)), None);
        assert_eq!(cost("claude-opus-5-5", Billed { special_tier: true, ..billed(1, 1, 0, 0) }), None);
    }

    #[test]
    fn a_model_has_its_price_under_each_of_its_names() {
        for model in [
            "claude-sonnet-4-5-20250929",
            "claude-sonnet-4-5-20250929[1m]",
            "anthropic/claude-sonnet-4-5",
            "claude-3-7-sonnet-latest",
            "claude-3-5-sonnet-v2@20241022",
            "publishers/anthropic/models/claude-sonnet-4-6@default",
            "anthropic.claude-sonnet-4-6",
            "anthropic/claude-sonnet-4.5",
            "global.anthropic.claude-sonnet-4-20250514-v1:0[1m]",
            "arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-sonnet-4-5-20250929-v1:0",
        ] {
            assert_eq!(cost(model, billed(1_000_000, 0, 0, 0)), Some(3.0), "{model}");
        }
        assert_eq!(cost("us.anthropic.claude-sonnet-4-9-v1", billed(1, 0, 0, 0)), None);
    }

    #[test]
    fn a_long_prompt_raises_the_whole_request() {
        assert_eq!(cost("claude-haiku-5-5", billed(100_000, 1_000, 0, 0)), Some(0.0105));
        assert_eq!(cost("claude-haiku-5-5", billed(100_000, 1_000, 100, 0)), Some(0.052505));
    }

    /// OpenCode's catalogue: $2.50, $15 and $0.25 a million; above 272,000 tokens $5, $22.50 and $0.50.
    #[test]
    fn openai_models_have_their_long_context_tier_under_any_of_their_names() {
        assert_eq!(cost("openai/gpt-5.4", billed(72_000, 1_000, 200_000, 0)), Some(0.245));
        assert_eq!(cost("gpt-5.4-2026-03-05", billed(73_000, 1_000, 200_000, 0)), Some(0.4875));
    }

    #[test]
    fn region_and_searches_are_charged() {
        let extras = Billed { us_only: true, web_searches: 2, ..billed(1_000_000, 0, 0, 0) };
        assert_eq!(cost("claude-sonnet-5-5", extras), Some(2.22));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), ..ProptestConfig::default() })]

        #[test]
        fn cost_matches_integer_arithmetic(n in proptest::array::uniform4(0..10_000_000_u64)) {
            let tenths_of_microdollars = n[0] * 20 + n[1] * 100 + n[2] + n[3] * 25;
            let usd = PriceTable::built_in().cost("claude-sonnet-5-5", &billed(n[0], n[1], n[2], n[3]));
            prop_assert_eq!(usd.unwrap().pico(), tenths_of_microdollars as i64 * 100_000);
        }
    }
}
