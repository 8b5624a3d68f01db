//! One run of a dataset.

use flow_bench_protocol::stored::batch::{Batch, ImportedRun};
use flow_bench_protocol::stored::record::RunRecord;
use flow_bench_protocol::stored::usage::Usd;

pub struct Run {
    /// The run's place in the dataset's runs.
    pub index: usize,
    /// The place of the run's task among the batch's tasks.
    pub task: usize,
    /// The place of the run's batch in the dataset's sources.
    pub source: usize,
    /// Under `runs/` in its own batch.
    pub folder: String,
    pub record: RunRecord,
    pub imported: Option<ImportedRun>,
    /// The least and the most that the config's own cost can be. `None` when unpriced.
    pub usd: Option<[f64; 2]>,
    /// Giving the same command again would not grade it.
    pub lacks_work_to_grade: bool,
}

impl Run {
    pub(crate) fn new(record: RunRecord, batch: &Batch) -> Self {
        let stages = &record.stages;
        let at_most = if stages.incomplete_requests > 0 { stages.usd_at_most } else { stages.total.usd };
        Self {
            index: 0,
            task: 0,
            source: 0,
            folder: record.name.clone(),
            imported: batch
                .imported
                .as_ref()
                .map(|table| table.runs.get(&record.name).copied().unwrap_or_default()),
            usd: stages.total.usd.map(|least| usd_bounds(least, at_most)),
            lacks_work_to_grade: batch.imported.is_some(),
            record,
        }
    }

    /// Whether it is in its config's figures, as far as it has them.
    pub fn is_scored(&self) -> bool {
        self.record.outcome.is_scored()
    }

    /// What it cost to buy, with the owner: a fork pays for its cold cache, and not for what it shared.
    pub fn price(&self) -> Option<Usd> {
        let stages = &self.record.stages;
        let whole = stages.total.usd? + stages.owner.usd?;
        Some(match &stages.fork {
            Some(fork) => whole - fork.shared_usd - fork.shared_owner_usd + stages.provider.cold_cache_usd,
            None => whole,
        })
    }

    /// The requirements that the judge could not decide, and that are therefore in no tally.
    pub fn unsure_answers(&self) -> usize {
        self.record.score.grade.judged.as_ref().map_or(0, |judged| judged.unsure())
    }

    /// The run's score if every undecided requirement had failed, and if each had passed. `None` if there is none.
    pub(crate) fn score_bounds(&self) -> Option<[f64; 2]> {
        let score = &self.record.score;
        let unsure = self.unsure_answers() as f64;
        let tally = score.grade.hidden.filter(|_| unsure > 0.0 && score.breakage().is_none())?;
        Some([0.0, unsure].map(|more| (f64::from(tally.passed) + more) / (f64::from(tally.total) + unsure)))
    }

    pub fn has_inexact_cost(&self) -> bool {
        self.usd.is_some_and(|[least, most]| least < most)
    }

    pub(crate) fn has_score(&self) -> bool {
        match self.imported {
            Some(imported) => imported.score.is_some(),
            None => self.record.score.share().is_some() || self.record.skill_grade().is_some(),
        }
    }
}

pub fn usd_bounds(least: Usd, most: Option<Usd>) -> [f64; 2] {
    [least.dollars(), most.map_or(f64::INFINITY, |most| most.max(least).dollars())]
}
