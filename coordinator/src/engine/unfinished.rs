//! Finds the batch that a command without `--out` began earlier, so that giving it again buys nothing twice.

use std::path::{Path, PathBuf};

use flow_bench_protocol::stored::batch::{Batch, PlannedRun};
use flow_bench_protocol::stored::score::Outcome;
use flow_bench_store::{RunKey, RunStore};

use super::draft::{Draft, is_copy_of};
use super::request::Request;
use crate::failure::Result;
use crate::plan::waves;
use crate::suite::location::Location;

/// The newest batch under `./results` that `has_work_left`, and would take the request.
pub fn find(
    request: &Request,
    has_work_left: impl Fn(&Path, &Batch, &Request) -> Result<bool>,
) -> Option<PathBuf> {
    if request.is_smoke() {
        return None;
    }
    let named = request.choice.suite.as_ref().or(request.template.as_ref().map(|batch| &batch.suite));
    let suite = Location::name_or_default(named.map(String::as_str));
    for (folder, batch) in flow_bench_store::newest_first() {
        let is_alike = is_same_suite(&batch.suite, suite)
            && batch.rehearsal == request.rehearse
            && request.from.as_ref().is_none_or(|from| is_copy_of(&batch, from))
            && batch.derived.is_none()
            && batch.imported.is_none();
        // A damaged batch does not stand in the way of a new one.
        if !is_alike || !has_work_left(&folder, &batch, request).unwrap_or(false) {
            continue;
        }
        let going_on = Request { out: Some(folder.clone()), ..request.clone() };
        match Draft::new(&going_on, |_, _| Ok(())) {
            Ok(_) => return Some(folder),
            Err(failure) => {
                tracing::warn!("{} is unfinished, and cannot go on: {}", folder.display(), failure.message)
            }
        }
    }
    None
}

fn is_same_suite(ours: &str, theirs: &str) -> bool {
    let place = |name: &str| Path::new(name).canonicalize().unwrap_or_else(|_| name.into());
    place(ours) == place(theirs)
}

/// Whether the batch has spent, and lacks a run that the request asks for.
pub fn lacks_a_chosen_run(folder: &Path, batch: &Batch, request: &Request) -> Result<bool> {
    let store = RunStore::open(folder, batch)?;
    let is_lacking = |run: &PlannedRun| {
        request.choice.has_config(&run.config)
            && request.choice.has_task(&run.task)
            && !store.outcome(&RunKey::counted(&run.name)).is_some_and(Outcome::is_final)
    };
    Ok(!store.is_unspent() && waves::needed(folder, batch, &batch.runs)?.iter().any(is_lacking))
}
