//! A finished batch that `regrade` or `replay` makes a new one from. It may be anybody's, and is only read.

use std::path::{Path, PathBuf};

use flow_bench_protocol::batch::{Batch, Derivation, Derived, PlannedRun, RUNS_FOLDER};
use flow_bench_protocol::bundle::Bundle;
use flow_bench_protocol::record::RunRecord;
use flow_bench_store::log;

use crate::cli::{DeriveArgs, SuiteArgs};
use crate::failure::{Failure, Result};
use crate::files::{self, Ignored};
use crate::suite::name_problem;

const NAMES_SHOWN: usize = 8;

pub struct Original {
    pub batch: Batch,
    /// The runs that `--config` and `--task` choose, each with its record.
    pub runs: Vec<(PlannedRun, RunRecord)>,
    folder: PathBuf,
}

impl Original {
    pub fn read(args: &DeriveArgs) -> Result<Self> {
        let (folder, batch) = (&args.batch, log::read_batch(&args.batch)?);
        let SuiteArgs { config: configs, task: tasks, .. } = &args.suite;
        let mut records = log::read_records(folder)?;
        let is_chosen = |names: &[String], name: &String| names.is_empty() || names.contains(name);
        let (mut runs, mut unfinished) = (Vec::new(), Vec::new());
        for run in
            batch.runs.iter().filter(|run| is_chosen(configs, &run.config) && is_chosen(tasks, &run.task))
        {
            if let Some(problem) = run.name.split('-').filter(|part| !part.is_empty()).find_map(name_problem)
            {
                return Err(Failure::at(
                    folder,
                    format!("the run `{}` has no usable name: {problem}", run.name),
                ));
            }
            match records.iter().position(|record| record.name == run.name && record.outcome.is_final()) {
                Some(index) => runs.push((run.clone(), records.swap_remove(index))),
                None => unfinished.push(run.name.as_str()),
            }
        }
        if !unfinished.is_empty() {
            let more = if unfinished.len() > NAMES_SHOWN { " and more" } else { "" };
            unfinished.truncate(NAMES_SHOWN);
            return Err(Failure::at(folder, format!("the batch is incomplete: {}{more} did not finish", unfinished.join(", ")))
                .hint("finish it with `matrix` and the same --out, or choose what is finished with --config and --task"));
        } else if runs.is_empty() {
            return Err(Failure::at(folder, "the batch has no such runs"));
        }
        Ok(Self { batch, runs, folder: folder.clone() })
    }

    /// `args`, narrowed to what the chosen runs need.
    pub fn choice(&self, args: &SuiteArgs) -> SuiteArgs {
        let (config, task) = self.runs.iter().map(|(run, _)| (run.config.clone(), run.task.clone())).unzip();
        SuiteArgs {
            suite: args.suite.clone().or(Some(self.batch.suite.clone())),
            config,
            task,
            ..args.clone()
        }
    }

    /// The batch to be made, before it has any result.
    pub fn successor(&self, by: Derivation) -> Batch {
        Batch {
            id: uuid::Uuid::new_v4().simple().to_string(),
            created: jiff::Timestamp::now(),
            budget_usd: None,
            derived: Some(Derived { by, from: self.batch.id.clone() }),
            runs: self.runs.iter().map(|(run, _)| run.clone()).collect(),
            ..self.batch.clone()
        }
    }

    /// A run's files, which must include `needed`.
    pub fn artefacts(&self, run: &str, needed: &[&str]) -> Result<Bundle> {
        let folder = self.folder.join(RUNS_FOLDER).join(run);
        let is_link = |path: &Path| path.symlink_metadata().is_ok_and(|meta| meta.is_symlink());
        let artefacts = match folder.ancestors().take(2).any(is_link) || !folder.exists() {
            true => Bundle::default(),
            false => files::read_tree(&folder, Ignored::Keep)?,
        };
        match needed.iter().find(|name| artefacts.get(name).is_none()) {
            Some(name) => Err(Failure::at(&folder.join(name), "it is missing, so the batch is incomplete")
                .hint("copy the batch's whole folder")),
            None => Ok(artefacts),
        }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }
}
