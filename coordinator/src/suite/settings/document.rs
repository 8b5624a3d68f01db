//! A file of settings, whatever its syntax, and the checks that every kind of suite shares.

use flow_bench_protocol::stored::config::Caps;
use flow_bench_protocol::stored::environment::Resources;
use flow_bench_protocol::stored::prices::{Price, PriceTable};

use super::entries::CapsEntry;
use super::name::name_problem;
use crate::failure::{Failure, Result};

/// Bounds every cap and amount, so that no arithmetic on one can overflow.
const LARGEST_NUMBER: f64 = 1e6;

pub trait Document {
    /// An error about the value that `keys` lead to, or the nearest one that exists.
    fn problem_at(&self, keys: &[&str], problem: &str) -> Failure;

    fn check_names<'a>(&self, section: &str, names: impl IntoIterator<Item = &'a String>) -> Result<()> {
        let mut folded = std::collections::HashSet::new();
        for name in names {
            if let Some(problem) = name_problem(name) {
                return Err(self.problem_at(&[section, name], problem));
            }
            if !folded.insert(name.to_lowercase()) {
                return Err(
                    self.problem_at(&[section, name], "another has the same name but for letter case")
                );
            }
        }
        Ok(())
    }

    fn check_positive(&self, keys: &[&str], amount: Option<f64>) -> Result<()> {
        match amount {
            Some(amount) if !(amount > 0.0 && amount <= LARGEST_NUMBER) => Err(self
                .problem_at(keys, &format!("it must be above 0 and at most {LARGEST_NUMBER}, not {amount}"))),
            _ => Ok(()),
        }
    }

    fn check_resources(&self, keys: &[&str], resources: Resources) -> Result<()> {
        let Resources { memory_mb, disk_mb, processes } = resources;
        [("memory_mb", memory_mb), ("disk_mb", disk_mb), ("processes", processes)]
            .into_iter()
            .try_for_each(|(key, amount)| self.check_positive(&[keys, &[key]].concat(), Some(amount.into())))
    }

    /// The built-in prices, with these added or replaced.
    fn prices(&self, own: impl IntoIterator<Item = (String, Price)>) -> Result<PriceTable> {
        let mut prices = PriceTable::built_in();
        for (model, price) in own {
            let hourly = price.cache_write_1h.unwrap_or(0.0);
            let rates = [price.input, price.output, price.cache_read, price.cache_write, hourly];
            if !rates.iter().all(|rate| (0.0..=LARGEST_NUMBER).contains(rate)) {
                return Err(self
                    .problem_at(&["prices", &model], "a price is zero or more dollars per million tokens"));
            }
            prices.models.insert(model, price);
        }
        Ok(prices)
    }

    fn caps(&self, keys: &[&str], entry: CapsEntry, inherited: Caps) -> Result<Caps> {
        let whole = |cap: Option<Option<u32>>| cap.flatten().map(f64::from);
        for (key, amount) in [
            ("driver_turns", whole(entry.driver_turns)),
            ("max_turns", whole(entry.max_turns)),
            ("requests", whole(entry.requests)),
            ("wall_minutes", entry.wall_minutes.flatten()),
            ("usd", entry.usd.flatten()),
            ("stall_minutes", entry.stall_minutes),
        ] {
            self.check_positive(&[keys, &[key]].concat(), amount)?;
        }
        Ok(Caps {
            driver_turns: entry.driver_turns.unwrap_or(inherited.driver_turns),
            max_turns: entry.max_turns.unwrap_or(inherited.max_turns),
            wall_minutes: entry.wall_minutes.unwrap_or(inherited.wall_minutes),
            usd: entry.usd.map_or(inherited.usd, |usd| usd.map(Into::into)),
            requests: entry.requests.unwrap_or(inherited.requests),
            stall_minutes: entry.stall_minutes.unwrap_or(inherited.stall_minutes),
        })
    }
}
