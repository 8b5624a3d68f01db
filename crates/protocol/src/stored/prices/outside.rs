//! The built-in prices against other people's.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::stored::prices::{Billed, Price, PriceTable};

const VARIABLE: &str = "FLOW_BENCH_LITELLM_PRICES";
const LITELLM_KEYS: [&str; 7] = [
    "input_cost_per_token",
    "output_cost_per_token",
    "cache_read_input_token_cost",
    "cache_creation_input_token_cost",
    "cache_creation_input_token_cost_above_1hr",
    "input_cost_per_token_above_272k_tokens",
    "output_cost_per_token_above_272k_tokens",
];
/// In neither source. The first is from OpenCode's catalogue, and the second from OpenAI's page for it.
const UNCHECKED: [&str; 2] = ["gpt-5.3-codex-spark", "gpt-6.3-astra"];

/// In the order of `LITELLM_KEYS`, in USD per million tokens.
type Rates = [Option<f64>; 7];

fn facts() -> Value {
    serde_json::from_str(include_str!("outside.json")).unwrap()
}

fn rates(price: &Price) -> Rates {
    let long = price.long_context.filter(|long| long.above == 272_000);
    [
        Some(price.input),
        Some(price.output),
        Some(price.cache_read),
        Some(price.cache_write),
        price.cache_write_1h,
        long.map(|long| price.input * long.input_factor),
        long.map(|long| price.output * long.output_factor),
    ]
}

fn assert_agrees(outside: &BTreeMap<String, Rates>) {
    let table = PriceTable::built_in();
    assert!(outside.len() > table.models.len() / 2, "only {} models were compared", outside.len());
    for (model, theirs) in outside {
        let ours = rates(&table.models[model]);
        for ((key, ours), theirs) in LITELLM_KEYS.iter().zip(ours).zip(theirs) {
            let agrees = theirs.is_none_or(|theirs| ours.is_some_and(|ours| (ours - theirs).abs() < 1e-6));
            assert!(agrees, "{model}, {key}: ours is {ours:?}, and theirs {theirs:?}");
        }
    }
}

#[test]
fn the_table_agrees_with_a_copy_of_litellms_figures() {
    assert_agrees(&serde_json::from_value(facts()["litellm"]["models"].take()).unwrap());
}

#[test]
fn a_request_costs_what_the_cli_states_for_every_model_that_it_prices() {
    let mut stated = facts()["stated"].take();
    let request: Billed = serde_json::from_value(stated["request"].take()).unwrap();
    let table = PriceTable::built_in();
    for (model, usd) in stated["models"].as_object().unwrap() {
        assert_eq!(table.cost(model, &request), usd.as_f64().map(Into::into), "{model}");
    }
}

#[test]
fn no_price_goes_unchecked_unawares() {
    let facts = facts();
    let is_checked = |model: &&String| {
        ["litellm", "stated"].iter().any(|source| !facts[source]["models"][model].is_null())
    };
    let table = PriceTable::built_in();
    assert_eq!(table.models.keys().filter(|model| !is_checked(model)).collect::<Vec<_>>(), UNCHECKED);
}

#[test]
#[ignore = "needs LiteLLM's model_prices_and_context_window.json, named by FLOW_BENCH_LITELLM_PRICES"]
fn the_whole_table_agrees_with_litellms_file() {
    let path =
        std::env::var_os(VARIABLE).unwrap_or_else(|| panic!("nothing was checked: {VARIABLE} is not set"));
    let file: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let mut outside = BTreeMap::new();
    for model in PriceTable::built_in().models.into_keys().filter(|model| file[model].is_object()) {
        let rates = LITELLM_KEYS.map(|key| file[&model][key].as_f64().map(|each| each * 1e6));
        outside.insert(model, rates);
    }
    assert_agrees(&outside);
}
