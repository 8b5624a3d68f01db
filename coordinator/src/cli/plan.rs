//! `plan`. It takes `matrix`'s arguments, and needs no credential, sandbox or queue.

use flow_bench_base::text::json_document;
use flow_bench_store::RunKey;

use super::args::{BatchArgs, MatrixArgs};
use super::{options, terminal};
use crate::engine::{self, Draft};
use crate::failure::Result;
use crate::plan::{Estimate, order, waves};

pub fn run(MatrixArgs { batch: args, lock, until_decided, mut like }: MatrixArgs) -> Result<()> {
    let BatchArgs { suite, repeat, work, spend, .. } = args;
    let mut request = options::with_lock(options::request(suite, work, &spend), lock.as_deref())?;
    options::go_on_if_unfinished(&mut request);
    let draft = Draft::new(&request, |suite, budget| engine::require_prices(&request, suite, budget))?;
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
    terminal::print(&if spend.json { json_document(&estimate) } else { estimate.to_string() })
}
