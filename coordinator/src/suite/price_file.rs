//! Prices in a file of their own, for `inspect`.

use std::collections::BTreeMap;
use std::path::Path;

use flow_bench_protocol::stored::prices::{Price, PriceTable};
use serde::Deserialize;

use super::settings::document::Document;
use super::settings::json::JsonFile;
use crate::failure::Result;

type Prices = BTreeMap<String, Price>;

#[derive(Deserialize)]
struct Wrapped {
    prices: Option<Prices>,
}

/// The built-in prices with those of the file, which has them by model at its top or under `prices`.
pub fn read(path: &Path) -> Result<PriceTable> {
    let json = JsonFile::read(path)?;
    let own = match json.parse::<Wrapped>()?.prices {
        Some(prices) => prices,
        None => json.parse::<Prices>()?,
    };
    json.prices(own)
}
