//! The batch that a request comes to, new or resumed, before anything is written or started.

use std::collections::BTreeSet;
use std::path::Path;

use flow_bench_base::text::count;
use flow_bench_protocol::stored::batch::{BATCH_FILE, Batch, Copied, Lock, PlannedRun};
use flow_bench_protocol::stored::prices::PriceTable;
use flow_bench_protocol::stored::usage::Usd;
use flow_bench_store::{BatchFolder, RunKey, RunStore, log};

use super::request::Request;
use crate::failure::{Failure, Result};
use crate::plan::{Plan, differences, forks};
use crate::suite::{self, Suite};

const ANOTHER_OUT: &str = "begin a new batch with another --out";

type Phases = indexmap::IndexMap<String, Vec<String>>;

pub struct Draft {
    pub plan: Plan,
    pub batch: Batch,
    pub earlier: Option<Earlier>,
    /// The earlier batch has spent nothing, and this one replaces it.
    pub takes_a_new_lock: bool,
}

/// What `--out` holds already, or else `--from`.
pub struct Earlier {
    pub folder: BatchFolder,
    pub store: RunStore,
    /// The folder is that of `--from`, and the batch goes on in a copy of it.
    pub is_to_be_copied: bool,
    batch: Batch,
    /// Nothing is lost or pooled if it takes a new lock.
    is_unspent: bool,
}

impl Draft {
    /// `preflight` is given the suite and the budget before any pack is fetched, and may refuse them.
    pub fn new(request: &Request, preflight: impl FnOnce(&Suite, Option<Usd>) -> Result<()>) -> Result<Self> {
        let earlier = Earlier::of(request)?;
        let template = request.template.as_ref();
        template.map_or(Ok(()), require_runnable)?;
        let locked = earlier.as_ref().map(|earlier| &earlier.batch).or(template);
        let mut suite =
            suite::load(request.choice.suite.as_deref().or(locked.map(|batch| batch.suite.as_str())))?;
        if let Some(adapt) = &request.adapt {
            adapt(&mut suite);
        }
        let has_spent = earlier.as_ref().is_some_and(|earlier| !earlier.is_unspent);
        let copied = earlier.as_ref().and_then(|earlier| earlier.batch.copied.as_ref());
        let on_top = |budget: Usd| budget + copied.map(|copied| copied.spent_usd).unwrap_or_default();
        let mut budget = locked.and_then(|batch| batch.budget_usd).or(suite.budget.map(on_top));
        match &earlier {
            Some(earlier) if has_spent => suite.phases = extended(&earlier.batch.phases, &suite.phases),
            Some(_) => budget = [budget, suite.budget].into_iter().flatten().min(),
            None => {}
        }
        let budget = request.spending.and_then(|spending| spending.budget).map(on_top).or(budget);
        preflight(&suite, budget)?;

        let binding = binding_lock(earlier.as_ref(), request);
        let plan = Plan::new(suite, &request.choice, binding.as_ref(), request.refresh)?;
        if let Some(template) = template {
            refuse_if_any(unlike(template, &BTreeSet::new(), &plan, request), None)?;
        }
        let mut batch = new_batch(&plan, request);
        let mut takes_a_new_lock = false;
        if let Some(earlier) = &earlier {
            let found = unlike(&earlier.batch, earlier.store.models(), &plan, request);
            takes_a_new_lock = earlier.is_unspent && !found.is_empty();
            if takes_a_new_lock {
                batch.id.clone_from(&earlier.batch.id);
                batch.copied.clone_from(&earlier.batch.copied);
            } else {
                let way_out = match earlier.is_to_be_copied {
                    true if earlier.batch.rehearsal && !request.rehearse => {
                        Some("add --rehearse, as the stored batch did")
                    }
                    true => Some(
                        "leave out --from; to test an edit, keep the parent's pack as it ran and edit a copy",
                    ),
                    false => request.way_out.as_deref(),
                };
                refuse_if_any(found, way_out)?;
                if request.spending.is_some() {
                    forks::require_parents(&plan, &earlier.batch, &earlier.store)?;
                }
                batch = earlier.batch.clone();
                differences::extend(&mut batch.lock, plan.lock());
            }
        }
        // The looks of a batch that may stop early are fixed once it has spent.
        if let Some(earlier) = &earlier
            && !earlier.folder.has_queued_runs()
            && (batch.looks.is_none() || !has_spent)
        {
            forget_untried(&mut batch, &request.choice.skipped_tasks, &earlier.store);
        }
        if !has_spent {
            batch.baseline.clone_from(&plan.suite.baseline);
        }
        batch.phases.clone_from(&plan.suite.phases);
        batch.set_worth(plan.suite.worth, has_spent);
        batch.lock.toolchains = binding.as_ref().map(|lock| lock.toolchains.clone()).unwrap_or_default();
        batch.lock.platform = binding.and_then(|lock| lock.platform);
        batch.budget_usd = budget;
        if request.spending.is_some() {
            batch.rehearsal = request.rehearse;
        }
        Ok(Self { plan, batch, earlier, takes_a_new_lock })
    }

    /// The runs and spend that the batch has already.
    pub fn store(&self) -> Option<&RunStore> {
        if self.takes_a_new_lock { None } else { self.earlier.as_ref().map(|earlier| &earlier.store) }
    }
}

impl Earlier {
    /// The batch, if it has spent.
    pub fn begun(&self) -> Option<&Batch> {
        if self.is_unspent { None } else { Some(&self.batch) }
    }

    fn of(request: &Request) -> Result<Option<Self>> {
        let resumed = Self::claim(request.out.as_deref())?;
        let Some(from) = &request.from else { return Ok(resumed) };
        if let Some(resumed) = resumed {
            if is_copy_of(&resumed.batch, from) {
                return Ok(Some(resumed));
            }
            let problem = format!("it holds a batch that is no copy of {}", from.display());
            return Err(Failure::at(&resumed.folder.path, problem)
                .hint(format!("leave out --from, or {ANOTHER_OUT}")));
        }
        let stored = Self::claim(Some(from))?;
        let mut stored = stored.ok_or_else(|| {
            Failure::at(from, "there is no batch in it").hint("give --from a folder that `matrix` wrote")
        })?;
        if stored.folder.has_queued_runs() {
            return Err(
                Failure::at(from, "workers of a Redis may still be running it").hint("finish it first")
            );
        }
        let id = uuid::Uuid::new_v4().simple().to_string();
        stored.batch.copied = Some(Copied { id, spent_usd: stored.store.spent() });
        stored.batch.created = jiff::Timestamp::now();
        stored.batch.budget_usd = None;
        Ok(Some(Self { is_to_be_copied: true, ..stored }))
    }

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
        Ok(Some(Self { folder, store, batch, is_unspent, is_to_be_copied: false }))
    }
}

/// A copy can go on after the stored batch is gone.
pub fn is_copy_of(batch: &Batch, from: &Path) -> bool {
    batch.copied.is_some() && log::read_batch(from).ok().is_none_or(|stored| stored.id == batch.id)
}

fn require_runnable(batch: &Batch) -> Result<()> {
    if batch.imported.is_some() || batch.lock.selection.as_ref().is_some_and(|selection| selection.imported) {
        return Err(Failure::input("that batch was imported, so nothing can be run as its runs were")
            .hint(ANOTHER_OUT));
    }
    Ok(())
}

/// What the plan must keep to. A batch with no spend keeps only the choices that were made for it.
fn binding_lock(earlier: Option<&Earlier>, request: &Request) -> Option<Lock> {
    match (earlier, &request.template) {
        (Some(earlier), _) if !earlier.is_unspent => Some(earlier.batch.lock.clone()),
        (_, Some(template)) => Some(template.lock.clone()),
        (Some(earlier), None) => {
            let mut lock = earlier.batch.lock.clone();
            lock.platform = None;
            lock.toolchains.clear();
            lock.prices = PriceTable::built_in();
            for pack in lock.packs.values_mut() {
                pack.commit = None;
                pack.plugin_commit = None;
                pack.stand_in &= request.rehearse;
            }
            Some(lock)
        }
        (None, None) => None,
    }
}

/// A task that proved unsound must not leave the batch incomplete for ever, and may come back mended.
fn forget_untried(batch: &mut Batch, tasks: &[String], store: &RunStore) {
    for task in tasks {
        let was_tried =
            |run: &PlannedRun| run.task == *task && store.attempts(&RunKey::counted(&run.name)) > 0;
        if !batch.runs.iter().any(was_tried) && batch.lock.tasks.shift_remove(task).is_some() {
            batch.runs.retain(|run| run.task != *task);
            batch.looks = None;
        }
    }
}

/// A name stays in the phase that the batch's runs had it in, since some phases change how a run is observed.
fn extended(locked: &Phases, now: &Phases) -> Phases {
    let mut phases = locked.clone();
    for (phase, names) in now {
        let new_names = names.iter().filter(|name| !locked.values().flatten().any(|known| known == *name));
        phases.entry(phase.clone()).or_default().extend(new_names.cloned());
    }
    phases
}

fn new_batch(plan: &Plan, request: &Request) -> Batch {
    let id = uuid::Uuid::new_v4().simple().to_string();
    let mut batch = Batch::new(id, plan.suite.location.name.clone(), plan.lock());
    // Small enough for every JSON reader to keep exactly.
    batch.seed = request.template.as_ref().map_or_else(|| rand::random::<u32>().into(), |batch| batch.seed);
    batch.rehearsal = request.rehearse;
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

pub fn refuse_if_any(differences: Vec<String>, way_out: Option<&str>) -> Result<()> {
    if differences.is_empty() {
        return Ok(());
    }
    let list = differences.join("\n- ");
    Err(Failure::input(format!("this is not what the batch ran, so new runs cannot join it\n- {list}"))
        .hint(format!("undo that, or {}", way_out.unwrap_or(ANOTHER_OUT))))
}
