//! One invocation's work on a batch, from reading the suite to leaving the queue.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use flow_bench_protocol::batch::{BATCH_FILE, Batch, PlannedRun};
use flow_bench_protocol::digest::Digest;
use flow_bench_protocol::job::{AgentKind, Config, Job, OwnerKind, Platform};
use flow_bench_protocol::record::SMOKE_TAG;
use flow_bench_protocol::{FORMAT_VERSION, PRODUCT_VERSION, REHEARSAL_NOTICE};
use flow_bench_report::log::read_batch;
use flow_bench_worker::{Credentials, provider_of};

use super::collector::{Answer, Collector, Desk};
use crate::batch::{self, BatchFolder, RunStore, SMOKE_FOLDER, differences, plan};
use crate::checks::memo::{self, Reuse};
use crate::checks::{Finding, smoke};
use crate::cli::{BatchArgs, DeriveArgs};
use crate::dispatch::Dispatcher;
use crate::failure::{Failure, Result};
use crate::inputs::Inputs;
use crate::packs::Refresh;
use crate::signals::Signals;
use crate::suite::Suite;
use crate::terminal;
use crate::workforce::{self, LONG_LIVED_TOKEN, SHARED_LOGIN, Workforce};

/// superpowers-bench's default.
const SELECTION_PARALLEL: u32 = 4;

pub struct Sitting {
    pub inputs: Inputs,
    pub folder: BatchFolder,
    pub batch: Batch,
    pub store: RunStore,
    dispatcher: Dispatcher,
    signals: Signals,
    desk: Desk,
    /// Which credentials a live run will use.
    accounts: Vec<String>,
    asks_first: bool,
}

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

    pub fn lock_platform(&mut self, platform: Platform) -> Result<()> {
        self.inputs.platform = Some(platform.clone());
        self.batch.lock.platform = Some(platform);
        self.folder.save(&self.batch)
    }

    /// The answers to free jobs, in their order.
    pub async fn ask(&mut self, jobs: Vec<Job>, reuse: Reuse) -> Result<Vec<Answer>> {
        let mut ids = Vec::new();
        for job in &jobs {
            match memo::recall(job).filter(|_| reuse == Reuse::Earlier) {
                Some(report) => drop(
                    self.desk
                        .answers
                        .insert(job.name.clone(), Answer { report, artefacts: Default::default() }),
                ),
                None => {
                    ids.push(format!("{}#{}", job.name, Digest::of_json(job).short()));
                    self.desk.checks.extend(ids.last().map(|id| (id.clone(), job.clone())));
                }
            }
        }
        let (dispatcher, mut collector) = self.parts();
        dispatcher.run(ids, &mut collector).await?;
        let answer = |job: &Job| {
            let answer = self
                .desk
                .answers
                .remove(&job.name)
                .ok_or_else(|| Failure::incomplete(format!("{} brought no answer", job.name)))?;
            memo::remember(job, &answer.report);
            Ok(answer)
        };
        jobs.iter().map(answer).collect()
    }

    pub fn log(&self, findings: &[Finding]) -> Result<()> {
        let notice = if self.batch.rehearsal { format!("{REHEARSAL_NOTICE}\n") } else { String::new() };
        let lines: String = findings.iter().map(|finding| format!("{finding}\n")).collect();
        let heading = format!(
            "# {:.0} flow-bench {PRODUCT_VERSION}, suite {}",
            jiff::Timestamp::now(),
            self.batch.suite
        );
        self.folder
            .log_validation(&flow_bench_protocol::text::printable(&format!("{heading}\n{notice}{lines}\n")))
    }

    /// Adds runs to the batch, and returns those of them that still have to run, in their order.
    pub fn plan(&mut self, mut runs: Vec<PlannedRun>) -> Result<Vec<PlannedRun>> {
        plan::interleave(&mut runs, self.batch.seed);
        if self.is_smoke() {
            return Ok(runs);
        }
        let identity = |run: &PlannedRun| (run.config.clone(), run.task.clone(), run.rep);
        let known: HashSet<_> = self.batch.runs.iter().map(identity).collect();
        self.batch.runs.extend(runs.iter().filter(|run| !known.contains(&identity(run))).cloned());
        self.folder.save(&self.batch)?;
        // By the batch's names, since a suite that has gained a task names its runs differently.
        let wanted: HashSet<_> = runs.iter().map(identity).collect();
        let is_missing = |run: &&PlannedRun| {
            wanted.contains(&identity(run))
                && !self.store.outcome(&run.name).is_some_and(|outcome| outcome.is_final())
        };
        Ok(self.batch.runs.iter().filter(is_missing).cloned().collect())
    }

    pub async fn run(&mut self, runs: Vec<PlannedRun>) -> Result<()> {
        self.execute(runs, self.is_smoke()).await
    }

    /// A validation's smoke runs, judged.
    pub async fn smoke(&mut self) -> Result<Vec<Finding>> {
        let runs = smoke::plan(&self.inputs);
        self.desk.is_validating = true;
        let ran = self.execute(runs.clone(), true).await;
        self.desk.is_validating = false;
        ran?;
        let assess = |run: &PlannedRun| match self.desk.answers.remove(&smoke_key(run))?.report {
            flow_bench_protocol::job::JobReport::Ran(report) => {
                Some(smoke::assess(&run.config, &self.inputs.configs[&run.config], &report))
            }
            _ => None,
        };
        Ok(runs.iter().filter_map(assess).collect())
    }

    pub fn is_smoke(&self) -> bool {
        self.desk.tag.as_deref() == Some(SMOKE_TAG)
    }

    pub async fn close(&mut self) {
        let (dispatcher, mut collector) = self.parts();
        dispatcher.close(&mut collector).await;
    }

    async fn execute(&mut self, runs: Vec<PlannedRun>, as_smoke: bool) -> Result<()> {
        let left = self.batch.budget_usd.map(|budget| budget - self.store.spent());
        if let Some(budget) = self.batch.budget_usd.filter(|budget| self.store.spent() >= *budget) {
            return Err(Failure::incomplete(format!(
                "the batch has spent {} of its budget of {budget}",
                self.store.spent()
            )));
        }
        let configs: Vec<(&str, &Config)> =
            runs.iter().map(|run| (run.config.as_str(), &self.inputs.configs[&run.config])).collect();
        if !self.batch.rehearsal {
            terminal::tell(&plan::describe(&configs, left));
            self.accounts.iter().for_each(|account| terminal::tell(&format!("Credential: {account}")));
            if self.asks_first {
                self.signals.unless_stopped(terminal::confirm("Spend it?")).await?;
            }
        }
        let sandbox = self
            .dispatcher
            .local_sandbox()
            .map_or("on the workers".into(), |sandbox| format!("in {sandbox}"));
        let kind = if as_smoke { "smoke run" } else { "run" };
        terminal::tell(&format!(
            "Starting {} {sandbox}, into {}",
            flow_bench_protocol::text::count(runs.len(), kind),
            self.folder.path.display()
        ));
        self.desk.tally = (0, runs.len());
        let mut ids = Vec::new();
        for run in runs {
            let key = if as_smoke { smoke_key(&run) } else { run.name.clone() };
            // One from before a restart may have ended during the free checks.
            if as_smoke || !self.store.outcome(&key).is_some_and(|outcome| outcome.is_final()) {
                ids.push(format!("{key}#{}", self.store.attempts(&key) + 1));
                self.desk.runs.insert(key, run);
            }
        }
        let (dispatcher, mut collector) = self.parts();
        dispatcher.run(ids, &mut collector).await
    }

    fn parts(&mut self) -> (&mut Dispatcher, Collector<'_>) {
        let Self { inputs, batch, store, desk, dispatcher, .. } = self;
        (dispatcher, Collector { inputs, batch, store, desk })
    }
}

fn smoke_key(run: &PlannedRun) -> String {
    format!("{SMOKE_FOLDER}/{}", run.name)
}

fn new_batch(inputs: &Inputs, template: Option<&Batch>) -> Batch {
    Batch {
        version: FORMAT_VERSION,
        id: uuid::Uuid::new_v4().simple().to_string(),
        created: jiff::Timestamp::now(),
        flow_bench: PRODUCT_VERSION.into(),
        suite: inputs.suite.location.name.clone(),
        rehearsal: false,
        // Small enough for every JSON reader to keep exactly.
        seed: template.map_or_else(|| rand::random::<u32>().into(), |batch| batch.seed),
        budget_usd: None,
        baseline: inputs.suite.baseline.clone(),
        phases: inputs.suite.phases.clone(),
        derived: None,
        runs: Vec::new(),
        lock: inputs.lock(),
    }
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

/// The command line again, with the folder named.
pub fn resume_command(folder: &Path) -> String {
    let mut words: Vec<String> =
        std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    if !words.iter().any(|word| word == "--out" || word.starts_with("--out=")) {
        words.extend(["--out".into(), folder.display().to_string()]);
    }
    let hide_password = |word: String| {
        if word.contains("://") && word.contains('@') { flow_bench_queue::redact(&word) } else { word }
    };
    words.into_iter().map(hide_password).map(|word| terminal::quote(&word)).collect::<Vec<_>>().join(" ")
}
