//! What `matrix --until-decided` is to do next.

use std::path::Path;

use flow_bench_protocol::batch::PlannedRun;
use flow_bench_store::StoreError;

use crate::analysis::dataset::Dataset;
use crate::analysis::stopping::{StoppedConfig, Stopping};
use crate::view::worth;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wave {
    /// The unfinished runs up to each open config's next look. In a batch without looks, every unfinished run.
    pub runs: Vec<PlannedRun>,
    /// Every config that has been stopped so far.
    pub stops: Vec<Stop>,
    /// Planned runs that no config needs any more.
    pub saved: Vec<PlannedRun>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stop {
    pub config: String,
    /// When and why, for a person.
    pub sentence: String,
}

pub fn next_wave(batch_dir: &Path) -> Result<Wave, StoreError> {
    let stopping = Stopping::of(&Dataset::load(batch_dir)?);
    let stop =
        |stopped: &StoppedConfig| Stop { config: stopped.config.clone(), sentence: worth::stop(stopped) };
    Ok(Wave {
        runs: stopping.next,
        stops: stopping.stopped.iter().map(stop).collect(),
        saved: stopping.saved,
    })
}
