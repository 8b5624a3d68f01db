//! The plan of a request, with no credential, sandbox or queue.

use std::path::PathBuf;

use flow_bench_store::RunKey;

use crate::engine::{self, Draft, Request};
use crate::failure::Result;
use crate::plan::{Estimate, order, waves};

/// `like` are batches to learn cost, time and spread from.
pub fn estimate(
    request: &Request,
    repeat: Option<u32>,
    until_decided: bool,
    mut like: Vec<PathBuf>,
) -> Result<Estimate> {
    let draft = Draft::new(request, |suite, budget| engine::require_prices(request, suite, budget))?;
    let mut batch = draft.batch.clone();
    let runs = order::runs(&draft.plan, repeat, request.template.as_ref())?;
    let mut runs = waves::add_runs(&mut batch, draft.store(), runs, until_decided)?;
    if let Some((store, folder)) =
        draft.store().zip(draft.earlier.as_ref().map(|earlier| earlier.folder.path.clone()))
    {
        if until_decided {
            runs = waves::needed(&folder, &draft.batch, &runs)?;
        }
        runs.retain(|run| order::needs_the_model(store.outcome(&RunKey::counted(&run.name))));
        like.insert(0, folder);
    }
    let mut estimate = Estimate::new(&batch, &draft.plan, &runs, draft.store());
    estimate.forecast(&batch, request.pool.parallel(&draft.plan.suite), &like)?;
    Ok(estimate)
}
