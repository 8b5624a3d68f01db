//! A finished batch that `regrade` or `replay` makes a new one from. It may be anybody's, and is only read.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use flow_bench_base::bundle::Bundle;
use flow_bench_protocol::stored::batch::{Batch, Derivation, Derived, PlannedRun};
use flow_bench_protocol::stored::record::RunRecord;
use flow_bench_protocol::stored::recording::{EARLIER_RECORDING_FILES, RECORDING_FILE};
use flow_bench_store::{Judgements, log};

use super::choice::Choice;
use super::{order, waves};
use crate::failure::{Failure, Result};
use crate::suite::name_problem;

const NAMES_SHOWN: usize = 8;

pub struct Original {
    pub batch: Batch,
    /// The chosen runs, each with its record.
    pub runs: Vec<(PlannedRun, RunRecord)>,
    /// The chosen runs that `--until-decided` did not need.
    saved: Vec<PlannedRun>,
    pub judgements: Judgements,
    folder: PathBuf,
}

impl Original {
    pub fn read(folder: &Path, choice: &Choice) -> Result<Self> {
        let batch = log::read_batch(folder)?;
        let agent_has_finished = |record: &RunRecord| !order::needs_the_model(Some(record.outcome));
        let records = log::read_records(folder)?.into_iter().filter(agent_has_finished);
        let mut records: HashMap<_, _> = records.map(|record| (record.name.clone(), record)).collect();
        let not_needed: HashSet<String> =
            waves::saved(folder, &batch).unwrap_or_default().into_iter().map(|run| run.name).collect();
        let mut runs = Vec::new();
        let mut saved = Vec::new();
        let mut unfinished = Vec::new();
        for run in
            batch.runs.iter().filter(|run| choice.has_config(&run.config) && choice.has_task(&run.task))
        {
            if let Some(problem) = run.name.split('-').filter(|part| !part.is_empty()).find_map(name_problem)
            {
                return Err(Failure::at(
                    folder,
                    format!("the run `{}` has no usable name: {problem}", run.name),
                ));
            }
            match records.remove(&run.name) {
                Some(record) => runs.push((run.clone(), record)),
                None if not_needed.contains(&run.name) => saved.push(run.clone()),
                None => unfinished.push(run.name.as_str()),
            }
        }
        if !unfinished.is_empty() {
            let more = if unfinished.len() > NAMES_SHOWN { " and more" } else { "" };
            unfinished.truncate(NAMES_SHOWN);
            let problem = format!("the batch is incomplete: {}{more} did not finish", unfinished.join(", "));
            let fix = "finish it with `matrix` and the same --out, or choose what is finished with --config and --task";
            return Err(Failure::at(folder, problem).hint(fix));
        }
        if runs.is_empty() {
            return Err(Failure::at(folder, "the batch has no such runs"));
        }
        Ok(Self { batch, runs, saved, judgements: Judgements::read(folder)?, folder: folder.into() })
    }

    pub fn planned_runs(&self) -> Vec<PlannedRun> {
        self.runs.iter().map(|(run, _)| run.clone()).collect()
    }

    /// `choice`, narrowed to what the chosen runs need.
    pub fn narrow(&self, choice: Choice) -> Choice {
        Choice {
            suite: choice.suite.or(Some(self.batch.suite.clone())),
            configs: self.runs.iter().map(|(run, _)| run.config.clone()).collect(),
            tasks: self.runs.iter().map(|(run, _)| run.task.clone()).collect(),
            ..choice
        }
    }

    /// The batch to be made, before it has any result.
    pub fn successor(&self, by: Derivation) -> Batch {
        Batch {
            id: uuid::Uuid::new_v4().simple().to_string(),
            created: jiff::Timestamp::now(),
            budget_usd: None,
            copied: None,
            derived: Some(Derived { by, from: self.batch.id.clone() }),
            runs: [self.planned_runs(), self.saved.clone()].concat(),
            ..self.batch.clone()
        }
    }

    /// The files that a run is replayed from.
    pub fn recording(&self, run: &str) -> Result<Bundle> {
        let files = self.files(run, &EARLIER_RECORDING_FILES)?;
        Ok(files.filter(|path| path == RECORDING_FILE || EARLIER_RECORDING_FILES.contains(&path)))
    }

    /// A run's files, which must include `needed`.
    pub fn files(&self, run: &str, needed: &[&str]) -> Result<Bundle> {
        Ok(flow_bench_store::read_run_files(&self.folder, run, needed)?)
    }
}
