//! Begins a session: reads the suite, refuses what cannot work, and claims the batch's folder.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use flow_bench_protocol::PRODUCT_VERSION;
use flow_bench_protocol::batch::{BATCH_FILE, Batch, Lock};
use flow_bench_protocol::grading::GRADING_RULES;
use flow_bench_protocol::job::Config;
use flow_bench_protocol::prices::PriceTable;
use flow_bench_protocol::text::count;
use flow_bench_protocol::usage::Usd;
use flow_bench_store::{BatchFolder, RunStore, log};
use flow_bench_worker::{Credentials, Login};

use super::pool::{self, PoolOptions, WorkerPool};
use super::preflight;
use super::session::Session;
use crate::failure::{Failure, Result};
use crate::plan::{Choice, Plan, differences};
use crate::suite::Suite;
use crate::suite::packs::Refresh;

const ANOTHER_OUT: &str = "begin a new batch with another --out";

pub struct Request {
    pub choice: Choice,
    pub pool: PoolOptions,
    pub out: Option<PathBuf>,
    /// Ends the name of a new folder.
    pub label: &'static str,
    pub rehearse: bool,
    /// `None` when only free jobs will run.
    pub spending: Option<Spending>,
    pub refresh: Refresh,
    /// The batch to repeat.
    pub template: Option<Batch>,
}

#[derive(Clone, Copy)]
pub struct Spending {
    pub budget: Option<Usd>,
    pub login: Login,
}

/// The batch that `--out` holds already.
struct Earlier {
    folder: BatchFolder,
    batch: Batch,
    /// The models that have answered its requests.
    models: BTreeSet<String>,
    /// Nothing is lost or pooled if it takes a new lock.
    is_unspent: bool,
}

impl Session {
    /// Finds every fault that it can before a folder is made or a job sent.
    pub async fn open(request: Request) -> Result<Self> {
        let earlier = Earlier::claim(request.out.as_deref())?;
        let locked = earlier.as_ref().map(|earlier| &earlier.batch).or(request.template.as_ref());
        if let Some(batch) = locked {
            require_runnable(batch)?;
        }
        let suite =
            Suite::load(request.choice.suite.as_deref().or(locked.map(|batch| batch.suite.as_str())))?;
        let asked_budget = request.spending.and_then(|spending| spending.budget);
        let budget = asked_budget.or(locked.and_then(|batch| batch.budget_usd)).or(suite.budget);
        let (credentials, accounts) = prepare_to_spend(&request, &suite, budget)?;

        let binding = binding_lock(earlier.as_ref(), request.template.as_ref());
        let plan = Plan::new(suite, &request.choice, binding.as_ref(), request.refresh)?;
        if let Some(template) = &request.template {
            refuse_if_any(unlike(template, &BTreeSet::new(), &plan, &request))?;
        }
        let mut takes_a_new_lock = false;
        if let Some(earlier) = &earlier {
            let found = unlike(&earlier.batch, &earlier.models, &plan, &request);
            takes_a_new_lock = earlier.is_unspent && !found.is_empty();
            if !earlier.is_unspent {
                refuse_if_any(found)?;
            }
        }
        let pool = WorkerPool::start(&request.pool, &plan.suite, credentials).await?;

        let (folder, mut batch) = match earlier {
            Some(Earlier { folder, batch, .. }) if takes_a_new_lock => {
                tracing::info!("nothing was spent on this batch, so it takes the suite as it is now");
                folder.set_results_aside()?;
                (folder, Batch { id: batch.id, ..new_batch(&plan, &request) })
            }
            Some(Earlier { folder, batch, .. }) => (folder, batch),
            None => {
                (BatchFolder::claim_new(request.out.as_deref(), request.label)?, new_batch(&plan, &request))
            }
        };
        differences::extend(&mut batch.lock, plan.lock());
        batch.lock.platform = binding.and_then(|lock| lock.platform);
        batch.budget_usd = budget;
        if request.spending.is_some() {
            batch.rehearsal = request.rehearse;
        }
        let mut session = Self::begin(plan, folder, batch, pool)?;
        session.platform.clone_from(&session.batch.lock.platform);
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
    ) -> Result<Self> {
        let pool = WorkerPool::start(options, &plan.suite, Credentials::default()).await?;
        Self::begin(plan, BatchFolder::claim_new(out, label)?, batch, pool)
    }
}

impl Earlier {
    /// The folder is taken first, so that nobody changes the batch between reading it and working on it.
    fn claim(out: Option<&Path>) -> Result<Option<Self>> {
        let Some(out) = out.filter(|out| out.join(BATCH_FILE).exists()) else { return Ok(None) };
        let folder = BatchFolder::claim(out)?;
        let batch = log::read_batch(out)?;
        if batch.derived.is_some() {
            return Err(Failure::input("that batch is a replay or a regrade, and no runs are added to one")
                .hint(ANOTHER_OUT));
        }
        require_runnable(&batch)?;
        let mut store = RunStore::open(out, &batch)?;
        let restored = store.reconcile_spend()?;
        if restored > 0 {
            tracing::warn!(
                "spend.jsonl lacked {}, now restored from the ledgers",
                count(restored, "request")
            );
            store.sync()?;
        }
        let is_unspent = store.is_unspent() && !folder.has_queued_runs();
        Ok(Some(Self { models: store.models().clone(), is_unspent, folder, batch }))
    }
}

fn require_runnable(batch: &Batch) -> Result<()> {
    if batch.lock.selection.as_ref().is_some_and(|selection| selection.imported) {
        return Err(Failure::input("that batch was imported, so nothing can be run as its runs were")
            .hint(ANOTHER_OUT));
    }
    Ok(())
}

/// The credentials that this process needs, and a description of each.
fn prepare_to_spend(
    request: &Request,
    suite: &Suite,
    budget: Option<Usd>,
) -> Result<(Credentials, Vec<String>)> {
    let Some(spending) = request.spending else { return Ok(Default::default()) };
    let is_local = request.pool.redis.is_none();
    if !is_local {
        pool::refuse_shared_login(spending.login)?;
    }
    let chosen = suite.configs.iter().filter(|(id, _)| request.choice.has_config(id));
    let chosen: Vec<&Config> = chosen.map(|(_, entry)| &entry.config).collect();
    let mut credentials = Credentials::default();
    let mut accounts = Vec::new();
    if is_local && !request.rehearse {
        credentials = pool::credentials(spending.login)?;
        accounts = preflight::accounts(&credentials, &chosen)?;
    }
    preflight::require_prices(suite, &chosen, budget.is_some())?;
    Ok((credentials, accounts))
}

/// What the plan must keep to. A batch with no spend keeps only the choices that were made for it.
fn binding_lock(earlier: Option<&Earlier>, template: Option<&Batch>) -> Option<Lock> {
    match (earlier, template) {
        (Some(earlier), _) if !earlier.is_unspent => Some(earlier.batch.lock.clone()),
        (_, Some(template)) => Some(template.lock.clone()),
        (Some(earlier), None) => {
            let mut lock = earlier.batch.lock.clone();
            lock.platform = None;
            lock.prices = PriceTable::built_in();
            lock.packs.values_mut().for_each(|pack| pack.commit = None);
            Some(lock)
        }
        (None, None) => None,
    }
}

fn new_batch(plan: &Plan, request: &Request) -> Batch {
    let id = uuid::Uuid::new_v4().simple().to_string();
    let mut batch = Batch::new(id, plan.suite.location.name.clone(), plan.lock());
    // Small enough for every JSON reader to keep exactly.
    batch.seed = request.template.as_ref().map_or_else(|| rand::random::<u32>().into(), |batch| batch.seed);
    batch.rehearsal = request.rehearse;
    batch.baseline = plan.suite.baseline.clone();
    batch.phases = plan.suite.phases.clone();
    batch
}

/// Each way in which new runs would be unlike the batch's.
fn unlike(batch: &Batch, models: &BTreeSet<String>, plan: &Plan, request: &Request) -> Vec<String> {
    let mut found = differences::between(&batch.lock, &plan.lock(), models);
    if request.spending.is_some() {
        if batch.rehearsal && !request.rehearse {
            found.push("it is a rehearsal, and this is live".into());
        } else if !batch.rehearsal && request.rehearse && !batch.runs.is_empty() {
            found.push("it is live, and this is a rehearsal".into());
        }
    }
    found
}

fn refuse_if_any(differences: Vec<String>) -> Result<()> {
    if differences.is_empty() {
        return Ok(());
    }
    let list = differences.join("\n- ");
    Err(Failure::input(format!("this is not what the batch ran, and unlike runs are never pooled\n- {list}"))
        .hint(format!("undo that, or {ANOTHER_OUT}")))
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
