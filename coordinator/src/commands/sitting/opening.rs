//! Begins a sitting: reads the suite, refuses what cannot work, and claims the batch's folder.

use std::collections::BTreeSet;

use flow_bench_protocol::REHEARSAL_NOTICE;
use flow_bench_protocol::batch::{BATCH_FILE, Batch};
use flow_bench_protocol::job::{AgentKind, Config, OwnerKind};
use flow_bench_store::log::read_batch;
use flow_bench_worker::{Credentials, provider_of};

use super::Sitting;
use crate::batch::{self, BatchFolder, RunStore, differences};
use crate::cli::{BatchArgs, DeriveArgs};
use crate::commands::collector::Desk;
use crate::dispatch::Dispatcher;
use crate::failure::{Failure, Result};
use crate::inputs::Inputs;
use crate::signals::Signals;
use crate::suite::Suite;
use crate::suite::packs::Refresh;
use crate::terminal;
use crate::workforce::{self, LONG_LIVED_TOKEN, SHARED_LOGIN, Workforce};

/// superpowers-bench's default.
const SELECTION_PARALLEL: u32 = 4;

pub struct Opening<'a> {
    pub args: &'a BatchArgs,
    /// Ends the name of a new folder.
    pub label: &'a str,
    /// False when only free checks will run.
    pub spends: bool,
    pub refresh: Refresh,
    /// The batch to repeat.
    pub template: Option<&'a Batch>,
}

impl Sitting {
    /// Finds every fault that it can before a folder is made or a job sent.
    pub async fn open(Opening { args, label, spends, refresh, template }: Opening<'_>) -> Result<Self> {
        let BatchArgs { spend, work, .. } = args;
        let existing = spend.out.as_deref().filter(|out| out.join(BATCH_FILE).exists());
        // Taken first, so that nobody changes the batch between reading it and working on it.
        let claimed = existing.map(BatchFolder::claim).transpose()?;
        let earlier = existing.map(read_batch).transpose()?;
        let locked = earlier.as_ref().or(template);
        if locked
            .is_some_and(|batch| batch.lock.selection.as_ref().is_some_and(|selection| selection.imported))
        {
            return Err(Failure::input("that batch was imported, so nothing can be run as its runs were")
                .hint("begin a new batch with another --out"));
        }
        if earlier.as_ref().is_some_and(|batch| batch.derived.is_some()) {
            return Err(Failure::input("that batch is a replay or a regrade, and no runs are added to one")
                .hint("begin a new batch with another --out"));
        }
        let suite = Suite::load(args.suite.suite.as_deref().or(locked.map(|batch| batch.suite.as_str())))?;
        let budget_usd = spend.budget_usd.or(locked.and_then(|batch| batch.budget_usd)).or(suite.budget);

        if spend.claude_login && work.redis.is_some() {
            return Err(Failure::input(SHARED_LOGIN).hint(LONG_LIVED_TOKEN));
        }
        let chosen = suite
            .configs
            .iter()
            .filter(|(id, _)| args.suite.config.is_empty() || args.suite.config.contains(id));
        let chosen: Vec<&Config> = chosen.map(|(_, entry)| &entry.config).collect();
        let is_live = spends && !spend.rehearse;
        let credentials = if is_live && work.redis.is_none() {
            workforce::credentials(spend.claude_login)?
        } else {
            Credentials::default()
        };
        let accounts =
            if is_live && work.redis.is_none() { accounts(&credentials, &chosen)? } else { Vec::new() };
        if spends {
            require_prices(&suite, &chosen, budget_usd.is_some())?;
        }

        let inputs = Inputs::gather(suite, &args.suite, locked.map(|batch| &batch.lock), refresh)?;
        for batch in earlier.iter().chain(template) {
            require_sameness(batch, &inputs, spends.then_some(spend.rehearse))?;
        }
        let mut work = work.clone();
        if inputs.selection.is_some() && work.redis.is_none() {
            work.parallel.get_or_insert(SELECTION_PARALLEL);
        }
        let workforce = Workforce::hire(&work, &inputs.suite, credentials).await?;
        let folder = match (claimed, &spend.out) {
            (Some(folder), _) => folder,
            (None, Some(out)) => BatchFolder::claim(out)?,
            (None, None) => BatchFolder::claim(&batch::new_path(label)?)?,
        };
        let mut batch = earlier.unwrap_or_else(|| new_batch(&inputs, template));
        differences::extend(&mut batch.lock, inputs.lock());
        batch.budget_usd = budget_usd;
        if spends || existing.is_none() {
            batch.rehearsal = spend.rehearse;
        }
        let mut sitting = Self::begin(inputs, folder, batch, workforce)?;
        sitting.desk.tag = args.tag.clone().filter(|tag| !tag.is_empty());
        (sitting.accounts, sitting.asks_first) = (accounts, !spend.yes);
        sitting.parts().1.take_rescued()?;
        if spend.rehearse {
            terminal::tell(REHEARSAL_NOTICE);
        }
        Ok(sitting)
    }

    /// For a batch that is made from another, in one sitting and without a credential.
    pub async fn derive(inputs: Inputs, batch: Batch, args: &DeriveArgs, label: &str) -> Result<Self> {
        if let Some(out) = args.out.as_deref().filter(|out| out.join(BATCH_FILE).exists()) {
            return Err(Failure::at(out, "it holds a batch already").hint("choose a new folder with --out"));
        }
        let workforce = Workforce::hire(&args.work, &inputs.suite, Credentials::default()).await?;
        let folder = BatchFolder::claim(&args.out.clone().map_or_else(|| batch::new_path(label), Ok)?)?;
        Self::begin(inputs, folder, batch, workforce)
    }

    fn begin(inputs: Inputs, folder: BatchFolder, batch: Batch, workforce: Workforce) -> Result<Self> {
        folder.save(&batch)?;
        let signals = Signals::listen()?;
        let mut desk = Desk::default();
        desk.runs = batch.runs.iter().map(|run| (run.name.clone(), run.clone())).collect();
        Ok(Self {
            store: RunStore::open(&folder.path, &batch)?,
            dispatcher: Dispatcher::new(workforce, &batch.id, inputs.blobs(), signals.clone()),
            accounts: Vec::new(),
            asks_first: true,
            inputs,
            folder,
            batch,
            signals,
            desk,
        })
    }
}

fn new_batch(inputs: &Inputs, template: Option<&Batch>) -> Batch {
    let id = uuid::Uuid::new_v4().simple().to_string();
    let mut batch = Batch::new(id, inputs.suite.location.name.clone(), inputs.lock());
    // Small enough for every JSON reader to keep exactly.
    batch.seed = template.map_or_else(|| rand::random::<u32>().into(), |batch| batch.seed);
    batch.baseline = inputs.suite.baseline.clone();
    batch.phases = inputs.suite.phases.clone();
    batch
}

fn accounts(credentials: &Credentials, configs: &[&Config]) -> Result<Vec<String>> {
    let agents = configs.iter().flat_map(|config| {
        [Some(config.agent), (config.owner == OwnerKind::Model).then_some(AgentKind::Claude)]
    });
    let providers: BTreeSet<_> = agents.flatten().map(provider_of).collect();
    let describe = |provider| {
        credentials.describe(provider).map_err(|missing| {
            Failure::input(missing).hint("or add --rehearse, which is free and needs none")
        })
    };
    providers.into_iter().map(describe).collect()
}

fn require_prices(suite: &Suite, configs: &[&Config], has_budget: bool) -> Result<()> {
    for config in configs {
        let models = [Some(&config.model), (config.owner == OwnerKind::Model).then_some(&config.owner_model)];
        let Some(model) = models.into_iter().flatten().find(|model| suite.prices.price(model).is_none())
        else {
            continue;
        };
        if has_budget || config.caps.usd.is_some() {
            let example = format!(
                r#""prices": {{ "{model}": {{ "input": 3, "output": 15, "cache_read": 0.3, "cache_write": 3.75 }} }}"#
            );
            return Err(Failure::at(
                &suite.location.main_file,
                format!("the model {model} has no price, so no dollar cap or budget can hold it"),
            )
            .hint(format!("use its full id, or give its dollars per million tokens: {example}")));
        }
        tracing::warn!("the model {model} has no price, so its runs will have tokens but no cost");
    }
    Ok(())
}

/// `rehearse` is `None` when nothing will be spent either way.
fn require_sameness(batch: &Batch, inputs: &Inputs, rehearse: Option<bool>) -> Result<()> {
    let mut found = differences::between(&batch.lock, &inputs.lock());
    if rehearse.is_some_and(|rehearse| rehearse != batch.rehearsal)
        && (batch.rehearsal || !batch.runs.is_empty())
    {
        found.push(
            if batch.rehearsal {
                "it is a rehearsal, and this is live"
            } else {
                "it is live, and this is a rehearsal"
            }
            .into(),
        );
    }
    if found.is_empty() {
        return Ok(());
    }
    Err(Failure::input(format!(
        "this is not what the batch ran, and unlike runs are never pooled\n- {}",
        found.join("\n- ")
    ))
    .hint("undo that, or begin a new batch with another --out"))
}
