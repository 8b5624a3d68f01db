//! Tokens, money and time.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Sub};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const PICO_PER_DOLLAR: f64 = 1e12;

/// Whole picodollars, so that sums are exact in any order. In JSON it is a number of dollars.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(from = "f64", into = "f64")]
pub struct Usd(i64);

impl Usd {
    pub const ZERO: Self = Self(0);

    pub fn from_pico(pico: i64) -> Self {
        Self(pico)
    }

    pub fn pico(self) -> i64 {
        self.0
    }

    pub fn dollars(self) -> f64 {
        self.0 as f64 / PICO_PER_DOLLAR
    }
}

impl From<f64> for Usd {
    fn from(dollars: f64) -> Self {
        Self((dollars * PICO_PER_DOLLAR).round() as i64)
    }
}

impl From<Usd> for f64 {
    fn from(usd: Usd) -> Self {
        usd.dollars()
    }
}

impl Add for Usd {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Usd {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl AddAssign for Usd {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Usd {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}

/// Cents from one dollar up; four places below, where cents would hide the figure.
impl fmt::Display for Usd {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dollars = self.dollars();
        let places = if dollars.abs() >= 1.0 || self.0 == 0 { 2 } else { 4 };
        out.pad(&format!("${dollars:.places$}"))
    }
}

/// The four token counts. They do not overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Tokens {
    /// Input that was neither read from the cache nor written to it.
    pub input: u64,
    /// Output, reasoning included.
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
}

impl Tokens {
    /// Everything that the model read.
    pub fn prompt(self) -> u64 {
        self.input.saturating_add(self.cache_read).saturating_add(self.cache_write)
    }

    pub fn total(self) -> u64 {
        self.prompt().saturating_add(self.output)
    }

    /// How far each count exceeds the other's.
    pub fn beyond(self, other: Self) -> Self {
        Self {
            input: self.input.saturating_sub(other.input),
            output: self.output.saturating_sub(other.output),
            cache_read: self.cache_read.saturating_sub(other.cache_read),
            cache_write: self.cache_write.saturating_sub(other.cache_write),
        }
    }
}

impl AddAssign for Tokens {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.output = self.output.saturating_add(other.output);
        self.cache_read = self.cache_read.saturating_add(other.cache_read);
        self.cache_write = self.cache_write.saturating_add(other.cache_write);
    }
}

/// What some part of a run consumed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    #[serde(flatten)]
    pub tokens: Tokens,
    /// Null when any request in it had no price or reported no usage.
    pub usd: Option<Usd>,
    /// Seconds, without the owner and rate-limit waits.
    pub wall_s: f64,
}

impl Default for Usage {
    fn default() -> Self {
        Self { tokens: Tokens::default(), usd: Some(Usd::ZERO), wall_s: 0.0 }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.tokens += other.tokens;
        self.usd = self.usd.zip(other.usd).map(|(ours, theirs)| ours + theirs);
        self.wall_s += other.wall_s;
    }
}

impl Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut total = Self::default();
        parts.for_each(|part| total += part);
        total
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn cents_add_up_exactly() {
        assert_eq!(serde_json::to_string(&(Usd::from(0.1) + Usd::from(0.2))).unwrap(), "0.3");
    }

    #[test]
    fn one_unpriced_part_makes_the_sum_unpriced() {
        let priced = Usage { usd: Some(1.0.into()), ..Usage::default() };
        assert_eq!([priced, Usage { usd: None, ..priced }, priced].into_iter().sum::<Usage>().usd, None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn amounts_up_to_a_thousand_dollars_survive_json(pico in 0..1_000_000_000_000_000_i64) {
            let json = serde_json::to_string(&Usd::from_pico(pico)).unwrap();
            prop_assert_eq!(serde_json::from_str::<Usd>(&json).unwrap().pico(), pico);
        }
    }
}
