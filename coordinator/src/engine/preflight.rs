//! Refuses, before a folder is made, the spending that could not be done or could not be held to its limits.

use std::collections::BTreeSet;

use flow_bench_agents::registry;
use flow_bench_protocol::job::{Config, OwnerKind};
use flow_bench_worker::Credentials;

use crate::failure::{Failure, Result};
use crate::suite::Suite;

/// Describes each credential that these configs need.
pub fn accounts(credentials: &Credentials, configs: &[&Config]) -> Result<Vec<String>> {
    let mut providers = BTreeSet::new();
    for config in configs {
        providers.insert(registry::cli(config.agent).profile().provider);
        if config.owner == OwnerKind::Model {
            providers.insert(registry::cli(registry::OWNER).profile().provider);
        }
    }
    let lacking = |missing| Failure::input(missing).hint("or add --rehearse, which is free and needs none");
    providers.into_iter().map(|provider| credentials.describe(provider).map_err(lacking)).collect()
}

pub fn require_prices(suite: &Suite, configs: &[&Config], has_budget: bool) -> Result<()> {
    for config in configs {
        let Some(model) = config.models().into_iter().find(|model| suite.prices.price(model).is_none())
        else {
            continue;
        };
        if has_budget || config.caps.usd.is_some() {
            let problem = format!("the model {model} has no price, so no dollar cap or budget can hold it");
            let example = format!(
                r#""prices": {{ "{model}": {{ "input": 3, "output": 15, "cache_read": 0.3, "cache_write": 3.75 }} }}"#
            );
            return Err(Failure::at(&suite.location.main_file, problem)
                .hint(format!("use its full id, or give its dollars per million tokens: {example}")));
        }
        tracing::warn!("the model {model} has no price, so its runs will have tokens but no cost");
    }
    Ok(())
}
