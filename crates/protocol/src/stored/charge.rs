//! What a request counts for against a cap or a budget, where its cost may be unknown.

use crate::stored::ledger::LedgerLine;
use crate::stored::prices::PriceTable;
use crate::stored::usage::{Tokens, Usd};

const BYTES_PER_TOKEN: u64 = 4;

impl PriceTable {
    /// An unpriced request counts at the dearest rates
    /// in the table, and one that never stated its usage by its size, so that neither can slip past.
    pub fn charge(&self, line: &LedgerLine) -> Usd {
        let mut billed = line.billed;
        let mut usd = line.usd;
        if !line.complete && billed.tokens == Tokens::default() {
            billed.tokens.input = line.request_bytes / BYTES_PER_TOKEN;
            usd = self.cost(&line.model, &billed).max(usd.filter(|stated| *stated > Usd::ZERO));
        }
        let dearest = || self.models.values().filter_map(|price| price.cost(&billed)).max();
        usd.or_else(dearest).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_that_never_stated_its_usage_is_charged_by_its_size() {
        let line = LedgerLine {
            model: "gpt-5.5".into(),
            request_bytes: 400_000,
            usd: Some(Usd::ZERO),
            ..LedgerLine::default()
        };
        assert_eq!(PriceTable::built_in().charge(&line), Usd::from(0.5));
    }
}
