//! The prices that a batch's runs are metered at.

use flow_bench_protocol::stored::prices::PriceTable;

/// A batch keeps the prices that it began with, whatever a later release lists. Only the suite's own replace them.
pub fn in_force(suite: &PriceTable, locked: Option<&PriceTable>) -> PriceTable {
    let Some(locked) = locked else { return suite.clone() };
    let built_in = PriceTable::built_in();
    let mut prices = locked.clone();
    for (model, price) in &suite.models {
        let is_the_suites_own = built_in.models.get(model) != Some(price);
        if is_the_suites_own || locked.price(model).is_none() {
            prices.models.insert(model.clone(), *price);
        }
    }
    prices
}

#[cfg(test)]
mod tests {
    use super::*;

    const MODEL: &str = "gpt-5.5";

    fn with_input_price(input: f64) -> PriceTable {
        let mut prices = PriceTable::built_in();
        prices.models.get_mut(MODEL).unwrap().input = input;
        prices
    }

    #[test]
    fn a_new_list_price_leaves_a_batch_alone_and_the_suites_own_does_not() {
        let locked = with_input_price(1.25);
        assert_eq!(in_force(&PriceTable::built_in(), Some(&locked)).models[MODEL].input, 1.25);
        assert_eq!(in_force(&with_input_price(77.0), Some(&locked)).models[MODEL].input, 77.0);
    }
}
