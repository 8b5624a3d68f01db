//! What a batch's remaining runs are, can cost and can tell, as a person sees it before agreeing to them.

use std::fmt;
use std::path::PathBuf;

use flow_bench_base::text::count;
use flow_bench_protocol::FORMAT_VERSION;
use flow_bench_protocol::stored::batch::{Batch, PlannedRun};
use flow_bench_protocol::stored::config::Config;
use flow_bench_protocol::stored::usage::Usd;
use flow_bench_report::forecast_sentences;
use flow_bench_store::{RunStore, dataset};
use flow_bench_verdict::forecast::{Design, Forecast, forecast};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::fork_cost::ParentRun;
use super::forks;
use super::inputs::Plan;
use super::judging::JudgeEstimate;
use super::limits::{self, ATTEMPTS};
use crate::failure::Result;
use crate::suite::marks::EDIT_ME;

/// What `plan --json` prints.
#[derive(Serialize, JsonSchema)]
pub struct Estimate {
    version: u32,
    /// The runs that are still to be made, in their order.
    runs: Vec<PlannedRun>,
    /// The most that their caps allow; null if a config has no cap in dollars.
    ceiling_usd: Option<Usd>,
    /// What is left of the budget; null without one.
    budget_usd: Option<Usd>,
    /// Null if no task has checks in plain words. Its ceiling is part of `ceiling_usd`.
    judge: Option<JudgeEstimate>,
    /// Null for smoke runs, which are in no figure.
    forecast: Option<Forecast>,
    /// The texts of these runs that are still marked `EDIT ME`.
    unedited: Vec<String>,
    /// The configs among these runs that are forks, by id.
    forks: IndexMap<String, ForkEstimate>,
    #[serde(skip)]
    configs: IndexMap<String, (Config, usize)>,
}

#[derive(Default, Serialize, JsonSchema)]
struct ForkEstimate {
    parent: String,
    /// What it will share, in words.
    shares: String,
    /// The fork's runs that have no run of the parent's to share responses with.
    whole_runs: usize,
    /// The fork's runs whose cost is known from the parent's stored run.
    priced_runs: Vec<String>,
    /// What those would buy if they went on as the parent's did, with a cold cache where each leaves its parent.
    expected_usd: Option<Usd>,
    /// What the parent's runs cost.
    parent_usd: Option<Usd>,
    /// The parent was not chosen, and some of its runs are bought for this fork's sake.
    #[serde(skip)]
    buys_parent: bool,
}

impl ForkEstimate {
    fn new(
        plan: &Plan,
        batch: &Batch,
        id: &str,
        runs: &[PlannedRun],
        store: Option<&RunStore>,
    ) -> Option<Self> {
        let parent = plan.configs.get(id)?.fork.clone()?;
        let changes = plan.changes(&parent, id);
        let configs = [&plan.configs[&parent], &plan.configs[id]];
        let mut estimate = Self { parent, ..Self::default() };
        let mut costs = Vec::new();
        for run in runs.iter().filter(|run| run.config == id) {
            match (forks::parent_of(batch, run), store) {
                (Some(parent), _) if runs.contains(parent) => {
                    estimate.buys_parent = plan.ancestors.contains(&parent.config)
                }
                (Some(parent), Some(store)) if forks::can_be_forked(store, parent) => {
                    let Some(stored) = ParentRun::read(store, &parent.name) else { continue };
                    if let Some(cost) = stored.usd_of_fork(configs, &changes, &plan.prices).zip(stored.usd())
                    {
                        estimate.priced_runs.push(run.name.clone());
                        costs.push(cost);
                    }
                }
                _ => estimate.whole_runs += 1,
            }
        }
        estimate.expected_usd = costs.iter().map(|(fork, _)| *fork).reduce(|sum, usd| sum + usd);
        estimate.parent_usd = costs.iter().map(|(_, parent)| *parent).reduce(|sum, usd| sum + usd);
        Some(estimate)
    }
}

impl fmt::Display for ForkEstimate {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { parent, shares, .. } = self;
        write!(out, "{shares}.")?;
        if let Some((expected, whole)) = self.expected_usd.zip(self.parent_usd) {
            let runs = count(self.priced_runs.len(), "stored run");
            write!(out, " Going by {runs} of {parent}, which cost {whole}, forking costs about {expected}.")?;
        }
        if self.whole_runs > 0 {
            let runs = count(self.whole_runs, "run");
            write!(out, " With no recorded run of {parent} to share, {runs} will be bought whole.")?;
        }
        if self.buys_parent {
            write!(
                out,
                " The runs of {parent} that it needs are bought too; to use stored ones, add --from BATCH."
            )?;
        }
        Ok(())
    }
}

impl Estimate {
    pub fn new(batch: &Batch, plan: &Plan, runs: &[PlannedRun], store: Option<&RunStore>) -> Self {
        let spent = store.map(RunStore::spent).unwrap_or_default();
        let judge = JudgeEstimate::new(plan, runs, store.and_then(|store| store.judgements.exam()));
        let has_runs = |(id, _): &(&String, _)| runs.iter().any(|run| run.task == **id);
        let unedited = plan.suite.tasks.iter().filter(has_runs).flat_map(|(_, task)| task.unedited.clone());
        let mut configs: IndexMap<String, (Config, usize)> = IndexMap::new();
        for run in runs {
            let config = || (batch.lock.configs[&run.config].clone(), 0);
            configs.entry(run.config.clone()).or_insert_with(config).1 += 1;
        }
        let fork = |(id, shares): (String, String)| {
            let estimate = ForkEstimate::new(plan, batch, &id, runs, store)?;
            Some((id, ForkEstimate { shares, ..estimate }))
        };
        let forks = plan.fork_notes().into_iter().filter(|(id, _)| configs.contains_key(id)).filter_map(fork);
        Self {
            forks: forks.collect(),
            version: FORMAT_VERSION,
            runs: runs.to_vec(),
            ceiling_usd: runs
                .iter()
                .map(|run| limits::most_for_one(&configs[&run.config].0))
                .chain(judge.as_ref().map(|judge| judge.ceiling_usd))
                .sum(),
            judge,
            budget_usd: batch.budget_usd.map(|budget| (budget - spent).max(Usd::ZERO)),
            forecast: None,
            unedited: unedited.collect(),
            configs,
        }
    }

    /// Adds what the design can show, and what the `earlier` batches say of cost and time.
    pub fn forecast(&mut self, batch: &Batch, parallel: usize, earlier: &[PathBuf]) -> Result<()> {
        // The forks that have a figure of their own are left out of the means of whole runs, and added after.
        let priced = || self.forks.values().filter(|_| !batch.rehearsal);
        let of_forks = priced().filter_map(|fork| fork.expected_usd).reduce(|sum, usd| sum + usd);
        let mut to_run = self.runs.clone();
        to_run.retain(|run| !priced().any(|fork| fork.priced_runs.contains(&run.name)));
        let budget = self.budget_usd.map(|budget| budget - of_forks.unwrap_or_default());
        let earlier =
            earlier.iter().map(|folder| dataset::read(folder)).collect::<std::result::Result<_, _>>()?;
        let mut forecast = forecast(&Design { batch, to_run: &to_run, budget, parallel }, earlier);
        if let Some(of_forks) = of_forks {
            forecast.expected_usd = Some(forecast.expected_usd.unwrap_or_default() + of_forks.dollars());
            forecast.expected_s = None;
            forecast.budget_usd = self.budget_usd;
        }
        self.forecast = Some(forecast);
        Ok(())
    }

    fn ceiling(&self) -> String {
        let in_flight = "plus the requests under way when a limit is reached";
        let with_retries = self.ceiling_usd.map(|once| (0..ATTEMPTS).map(|_| once).sum::<Usd>());
        match (self.budget_usd, self.ceiling_usd.zip(with_retries)) {
            (Some(budget), Some((once, most))) if once < budget && budget < most => {
                format!(
                    "It can cost at most {once}, or the budget's {budget} if runs fail and are retried, {in_flight}."
                )
            }
            (Some(budget), caps) if caps.is_none_or(|(_, most)| budget <= most) => {
                format!("It can cost at most {budget}, what the budget allows, {in_flight}.")
            }
            (_, Some((once, most))) => {
                format!(
                    "It can cost at most {once}, or {most} if every run fails and is retried, {in_flight}."
                )
            }
            _ => "Nothing limits its cost in dollars: set --budget-usd, or `caps.usd` in the suite.".into(),
        }
    }
}

impl fmt::Display for Estimate {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "Plan: {}", count(self.runs.len(), "run"))?;
        let width = self.configs.keys().map(String::len).max().unwrap_or(0);
        for (id, (config, times)) in &self.configs {
            let Config { agent, model, packs, caps, .. } = config;
            let packs: String = if packs.is_empty() { "no pack".into() } else { packs.join(" + ") };
            let packs =
                if config.repo_instructions { packs } else { packs + ", without the repo's instructions" };
            let caps = limits::describe(caps);
            writeln!(out, "  {id:<width$}  {times:>3} × {agent} on {model}, {packs}; each at most {caps}")?;
        }
        for (id, fork) in &self.forks {
            writeln!(out, "{id} is a fork: {fork}")?;
        }
        if let Some(judge) = &self.judge {
            writeln!(out, "{judge}")?;
        }
        write!(out, "{}", self.ceiling())?;
        // A rehearsed fork has a figure above, and the forecast's first sentence would deny it.
        let is_told = self.forks.values().any(|fork| fork.expected_usd.is_some())
            && self.forecast.as_ref().is_some_and(|forecast| forecast.expected_usd.is_none());
        for sentence in self.forecast.iter().flat_map(forecast_sentences).skip(is_told.into()) {
            write!(out, "\n{sentence}")?;
        }
        if !self.unedited.is_empty() {
            write!(out, "\nStill marked {EDIT_ME}: {}", self.unedited.join(", "))?;
        }
        Ok(())
    }
}
