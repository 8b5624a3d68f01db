//! Begins a session: refuses what cannot work, starts the workers, and claims the batch's folder.

use std::path::Path;

use flow_bench_protocol::PRODUCT_VERSION;
use flow_bench_protocol::job::grading::GRADING_RULES;
use flow_bench_protocol::stored::batch::Batch;
use flow_bench_store::BatchFolder;
use flow_bench_worker::Credentials;

use super::draft::{Draft, Earlier};
use super::pool::{PoolOptions, WorkerPool};
use super::preflight;
use super::request::Request;
use super::session::Session;
use crate::failure::{Failure, Result};
use crate::plan::Plan;

/// Finds every fault that it can before a folder is made or a job sent.
pub async fn open(request: &Request) -> Result<Session> {
    let mut credentials = Credentials::default();
    let mut accounts = Vec::new();
    let Draft { plan, batch, earlier, takes_a_new_lock } = Draft::new(request, |suite, budget| {
        (credentials, accounts) = preflight::credentials(request, suite)?;
        preflight::require_prices(request, suite, budget)
    })?;
    if let Some(earlier) = &earlier
        && earlier.folder.has_queued_runs()
        && request.pool.redis.is_none()
        && request.spending.is_some()
        && !batch.rehearsal
    {
        let problem = "workers of a Redis may still be running this batch, so its runs could be bought twice";
        return Err(Failure::at(&earlier.folder.path, problem).hint(
            "resume with the same --redis; if that Redis is gone for good, delete .queued in this folder",
        ));
    }
    preflight::require_written_tasks(request, &plan, earlier.as_ref().and_then(Earlier::begun))?;
    let pool = WorkerPool::start(&request.pool, &plan.suite, credentials).await?;
    if request.is_live() {
        pool.require_memory(&plan)?;
    }
    let folder = match earlier {
        Some(stored) if stored.is_to_be_copied => {
            let folder = BatchFolder::claim_new(request.out.as_deref(), request.label)?;
            folder.copy_from(&stored.folder)?;
            let (from, spent) = (stored.folder.path.display(), stored.store.spent());
            tracing::info!("the batch begins as a copy of {from}, whose {spent} is added to any budget");
            folder
        }
        Some(earlier) => earlier.folder,
        None => BatchFolder::claim_new(request.out.as_deref(), request.label)?,
    };
    if takes_a_new_lock {
        tracing::info!("nothing was spent on this batch, so it takes the suite as it is now");
        folder.set_results_aside()?;
    }
    let mut session = Session::begin(plan, folder, batch, pool, request.tag.clone())?;
    if session.batch.flow_bench == PRODUCT_VERSION {
        session.prepared.platform.clone_from(&session.batch.lock.platform);
    } else {
        session.prepared.platform.clone_from(&session.batch.resumed_on);
    }
    session.prepared.toolchains.clone_from(&session.batch.lock.toolchains);
    session.accounts = accounts;
    warn_of_older_runs(&session);
    Ok(session)
}

/// For a batch that is made from another, in one session and without a credential.
pub async fn derive(
    plan: Plan,
    batch: Batch,
    out: Option<&Path>,
    label: &str,
    options: &PoolOptions,
) -> Result<Session> {
    derive_with(Credentials::default(), plan, batch, out, label, options).await
}

/// For a regrade whose judge has answers to buy.
pub async fn derive_with(
    credentials: Credentials,
    plan: Plan,
    batch: Batch,
    out: Option<&Path>,
    label: &str,
    options: &PoolOptions,
) -> Result<Session> {
    let pool = WorkerPool::start(options, &plan.suite, credentials).await?;
    Session::begin(plan, BatchFolder::claim_new(out, label)?, batch, pool, None)
}

fn warn_of_older_runs(session: &Session) {
    let began_with = &session.batch.flow_bench;
    if session.store().grading_rules().iter().any(|rules| *rules != GRADING_RULES) {
        tracing::warn!(
            "this batch has runs that flow-bench {began_with} graded by other rules than new runs get; \
             when it is complete, `flow-bench regrade` grades them all alike, for free"
        );
    } else if began_with != PRODUCT_VERSION && !session.store().is_unspent() {
        tracing::warn!("this batch was begun by flow-bench {began_with}, and this is {PRODUCT_VERSION}");
    }
}
