//! Refuses, before a folder is made, the spending that could not be done or could not be held to its limits.

use std::collections::BTreeSet;

use flow_bench_protocol::stored::batch::Batch;
use flow_bench_protocol::stored::config::{AgentKind, Config, OwnerKind};
use flow_bench_protocol::stored::usage::Usd;
use flow_bench_wire::Provider;
use flow_bench_worker::Credentials;

use super::pool;
use super::request::Request;
use crate::failure::{Failure, Result};
use crate::plan::Plan;
use crate::suite::Suite;
use crate::suite::marks::EDIT_ME;

/// The credentials that this process needs for the request, and a description of each.
pub fn credentials(request: &Request, suite: &Suite) -> Result<(Credentials, Vec<String>)> {
    let Some(spending) = request.spending else { return Ok(Default::default()) };
    if request.pool.redis.is_some() {
        pool::refuse_shared_login(spending.login)?;
    }
    if request.pool.redis.is_some() || request.rehearse {
        return Ok(Default::default());
    }
    let credentials = pool::credentials(spending.login)?;
    let lacking = |missing| Failure::input(missing).hint("or add --rehearse, which is free and needs none");
    let mut providers = BTreeSet::<Provider>::new();
    for config in chosen_configs(request, suite) {
        providers.insert(config.api().into());
        if config.agent != AgentKind::Claude {
            credentials.require_a_key(config.api().into()).map_err(lacking)?;
        }
        if config.owner == OwnerKind::Model {
            providers.insert(config.owners_api().into());
        }
    }
    if let Some(model) = judge_model(request, suite) {
        providers.insert(suite.judge_api.into());
        credentials
            .require_a_key(suite.judge_api.into())
            .map_err(|lack| lacking(lack.context(format!("the judge is {model}"))))?;
    }
    let mut accounts: Vec<String> = providers
        .into_iter()
        .map(|provider| credentials.describe(provider).map_err(lacking))
        .collect::<Result<_>>()?;
    // OpenAI's two APIs have one account.
    accounts.dedup();
    Ok((credentials, accounts))
}

pub fn require_prices(request: &Request, suite: &Suite, budget: Option<Usd>) -> Result<()> {
    if request.spending.is_none() {
        return Ok(());
    }
    let configs: Vec<Config> = chosen_configs(request, suite).collect();
    let payers = configs.iter().map(|config| (config.models(), config.caps.usd));
    for (models, cap) in payers.chain([(Vec::from_iter(judge_model(request, suite)), None)]) {
        let Some(model) = models.into_iter().find(|model| suite.prices.price(model).is_none()) else {
            continue;
        };
        if budget.is_some() || cap.is_some() {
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

/// A task that nobody has written may give its solution away or ask for too little, so its runs tell nothing.
/// `begun` is a batch that has spent: its tasks can no longer change, and its paid runs must not be stranded.
pub fn require_written_tasks(request: &Request, plan: &Plan, begun: Option<&Batch>) -> Result<()> {
    if !request.is_live() {
        return Ok(());
    }
    let is_new = |id: &&String| begun.is_none_or(|batch| !batch.lock.tasks.contains_key(*id));
    let new_tasks = plan.tasks.iter().filter(is_new);
    let files: Vec<&str> =
        new_tasks.flat_map(|id| &plan.suite.tasks[id].unedited).map(String::as_str).collect();
    if files.is_empty() {
        return Ok(());
    }
    let problem = format!("nothing was spent, since these are still marked {EDIT_ME}: {}", files.join(", "));
    Err(Failure::at(&plan.suite.location.folder, problem)
        .hint("rewrite each and delete its mark, or have a model do it: flow-bench init SUITE --draft")
        .hint("or add --rehearse, which is free and takes them as they are"))
}

fn judge_model<'a>(request: &Request, suite: &'a Suite) -> Option<&'a str> {
    let mut chosen = suite.tasks.iter().filter(|(id, _)| request.choice.has_task(id));
    Some(&chosen.find_map(|(_, task)| task.for_the_judge())?.judge_model)
}

fn chosen_configs(request: &Request, suite: &Suite) -> impl Iterator<Item = Config> {
    suite
        .configs
        .iter()
        .filter(|(id, _)| request.choice.needs_config(suite, id))
        .map(|(_, entry)| entry.with_steps())
}
