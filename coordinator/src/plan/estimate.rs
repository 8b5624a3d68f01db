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
    #[serde(skip)]
    configs: IndexMap<String, (Config, usize)>,
}

impl Estimate {
    pub fn new(batch: &Batch, plan: &Plan, runs: &[PlannedRun], store: Option<&RunStore>) -> Self {
        let suite = &plan.suite;
        let spent = store.map(RunStore::spent).unwrap_or_default();
        let judge = JudgeEstimate::new(plan, runs, store.and_then(|store| store.judgements.exam()));
        let has_runs = |(id, _): &(&String, _)| runs.iter().any(|run| run.task == **id);
        let unedited = suite.tasks.iter().filter(has_runs).flat_map(|(_, task)| task.unedited.clone());
        let mut configs: IndexMap<String, (Config, usize)> = IndexMap::new();
        for run in runs {
            let config = || (batch.lock.configs[&run.config].clone(), 0);
            configs.entry(run.config.clone()).or_insert_with(config).1 += 1;
        }
        Self {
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
        let design = Design { batch, to_run: &self.runs, budget: self.budget_usd, parallel };
        let earlier =
            earlier.iter().map(|folder| dataset::read(folder)).collect::<std::result::Result<_, _>>()?;
        self.forecast = Some(forecast(&design, earlier));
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
        if let Some(judge) = &self.judge {
            writeln!(out, "{judge}")?;
        }
        write!(out, "{}", self.ceiling())?;
        for sentence in self.forecast.iter().flat_map(forecast_sentences) {
            write!(out, "\n{sentence}")?;
        }
        if !self.unedited.is_empty() {
            write!(out, "\nStill marked {EDIT_ME}: {}", self.unedited.join(", "))?;
        }
        Ok(())
    }
}
