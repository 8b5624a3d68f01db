//! `trim`: finds what a config can do without, by forks of its runs, and confirms that on fresh ones.

mod evidence;
mod output;
mod part;
mod search;
mod shares;
#[cfg(test)]
mod simulation;
mod state;
mod summary;
mod variants;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flow_bench_base::text::count;
use flow_bench_protocol::FORMAT_VERSION;
use flow_bench_protocol::stored::batch::{Lock, PlannedRun, WorthRule};
use flow_bench_protocol::stored::record::SMOKE_TAG;
use flow_bench_protocol::stored::score::Outcome;
use flow_bench_protocol::stored::usage::Usd;
use flow_bench_store::log;

use self::evidence::Evidence;
use self::part::Part;
use self::search::{Next, Search, Trial};
use self::shares::Shares;
use self::state::{Confirmation, State, Variant};
pub use self::summary::Summary;
use self::variants::Variants;
use super::{Study, waves};
use crate::checks::{Reuse, Scope};
use crate::failure::{Failure, Result};
use crate::plan::{Choice, Plan};
use crate::suite::Suite;
use crate::suite::packs::Refresh;

/// By default the lighter config must be cheaper, and at most 10 points worse.
const MAX_COST: f64 = 1.0;
const MIN_GAIN: f64 = -10.0;

pub struct Settings {
    /// The request names one config.
    pub choice: Choice,
    pub repeat: Option<u32>,
    pub confirm_repeat: Option<u32>,
    pub max_cost: Option<f64>,
    pub min_gain: Option<f64>,
    pub until_decided: bool,
    /// The batch began as a copy of another, which keeps its own report.
    pub is_a_copy: bool,
}

pub struct Trim<'a> {
    study: &'a mut Study,
    settings: Settings,
    /// The user's plan, without the configs that are added for each round.
    plan: Arc<Plan>,
    folder: PathBuf,
    state: State,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Round {
    Search,
    Confirmation,
}

/// Whether `trim` has begun on this config in the batch, and not come to its end.
pub fn is_unfinished(batch: &Path, config: &str) -> bool {
    matches!(State::read(batch), Ok(Some(state)) if state.config == config && !state.is_finished)
}

/// Adds the configs that `trim` made in this batch, if any, so that `choice` can name them.
pub fn with_its_configs(batch: &Path, lock: &Lock, suite: Suite, choice: Choice) -> Result<(Suite, Choice)> {
    let Some(state) = State::read(batch)? else { return Ok((suite, choice)) };
    let whole = Choice { configs: vec![state.config.clone()], ..choice.clone() };
    let plan = Plan::new(suite, &whole, Some(lock), Refresh::IfMissing)?;
    let mut variants = Variants::new(&plan, &whole, &state.config);
    variants.add_trials(&state.trials);
    state.confirmation.iter().for_each(|confirmation| variants.add_confirmation(confirmation));
    Ok((variants.suite, Choice { configs: choice.configs, ..variants.choice }))
}

impl Settings {
    /// The flags replace the halves of an `earlier` rule, or of the default.
    pub fn rule(&self, earlier: Option<WorthRule>) -> Result<WorthRule> {
        let mut rule = earlier.unwrap_or_default();
        rule.max_cost = self.max_cost.or(rule.max_cost).or(Some(MAX_COST));
        rule.min_gain = self.min_gain.or(earlier.map(|rule| rule.min_gain)).unwrap_or(MIN_GAIN);
        rule.problem().map_or(Ok(rule), |problem| Err(Failure::input(problem)))
    }
}

impl<'a> Trim<'a> {
    /// Refuses what cannot be trimmed, before anything is spent.
    pub fn begin(study: &'a mut Study, mut settings: Settings) -> Result<Self> {
        let session = &study.session;
        let (plan, folder) = (session.plan.clone(), session.folder.path.clone());
        let config = settings.choice.configs[0].clone();
        if plan.selection.is_some() {
            return Err(Failure::input(
                "a selection suite scores no work, so it cannot say what a pack can do without",
            )
            .hint("choose a flow suite with --suite"));
        }
        if part::parts(&plan.setup(&config)).is_empty() {
            return Err(Failure::input(format!(
                "the config `{config}` has no skill, step or hook to go without"
            ))
            .hint("choose a config with a pack; what a pack's own installer brings cannot be trimmed"));
        }
        let mut state = match State::read(&folder)?.filter(|_| !session.store().is_unspent()) {
            Some(state) => state,
            None => State {
                version: FORMAT_VERSION,
                rule: settings.rule(None)?,
                rule_given_afterwards: false,
                owns_the_report: settings.is_a_copy
                    || session.batch.runs.iter().all(|run| plan.configs.contains_key(&run.config)),
                config: config.clone(),
                spent_before: session.store().spent(),
                trials: Vec::new(),
                confirmation: None,
                is_finished: false,
            },
        };
        if state.config != config {
            return Err(Failure::at(&folder, format!("this batch trims `{}`", state.config))
                .hint("begin a new batch with another --out"));
        }
        if settings.until_decided && !state.owns_the_report {
            return Err(Failure::at(&folder, "--until-decided needs a batch that compares no other configs")
                .hint("name this batch with --from, and a new one with --out"));
        }
        let rule = settings.rule(Some(state.rule))?;
        state.rule_given_afterwards |= rule != state.rule && state.confirmation.is_some();
        state.rule = rule;
        state.is_finished = false;
        state.save(&folder)?;
        settings.choice.stand_ins |= plan.packs.values().any(|resolved| resolved.lock.stand_in);
        Ok(Self { study, settings, plan, folder, state })
    }

    pub async fn run(&mut self) -> Result<()> {
        let batch = &self.study.session.batch;
        if !batch.rehearsal {
            let limit =
                batch.budget_usd.map_or("with no budget".into(), |usd| format!("within the budget of {usd}"));
            self.study.person.tell(&format!(
                "trim runs {}, then forks of it, then a confirmation, {limit}. A yes to the first round is a yes to all.",
                self.state.config
            ));
        }
        if self.state.confirmation.is_none() {
            let dropped = self.search().await?;
            if !dropped.is_empty() {
                self.plan_the_confirmation(dropped)?;
            }
        }
        if let Some(confirmation) = self.state.confirmation.clone() {
            output::write_packs(
                &self.folder,
                &self.plan.setup(&self.state.config),
                &confirmation.lighter.without,
            )?;
            self.confirm(confirmation).await?;
        }
        self.state.is_finished = true;
        self.state.save(&self.folder)
    }

    /// Writes what is known so far. `None` before the first trial.
    pub fn summary(&self) -> Result<Option<Summary>> {
        if self.state.trials.is_empty() && !self.state.is_finished {
            return Ok(None);
        }
        let spent = self.study.session.store().spent() - self.state.spent_before;
        let summary = Summary::of(&self.plan, &self.state, &self.evidence()?, spent);
        output::write_summary(&self.folder, &summary)?;
        Ok(Some(summary))
    }

    async fn search(&mut self) -> Result<BTreeSet<Part>> {
        let whole = self.state.config.clone();
        // The first repetition shows what the others will cost.
        self.complete(&[(&whole, 1)], Round::Search).await?;
        let evidence = self.evidence()?;
        let wanted = self.settings.repeat.unwrap_or(self.plan.suite.configs[&whole].reps);
        let first_reps = self.shares(&evidence)?.first_reps(wanted, evidence.complete_reps(&whole));
        self.complete(&[(&whole, first_reps)], Round::Search).await?;
        let mut round = self.state.trials.clone();
        loop {
            self.run_trials(&round).await?;
            match self.next(first_reps)? {
                Next::Try(trials) => round = trials.into_iter().map(|trial| self.note(trial)).collect(),
                Next::Drop(parts) => return Ok(parts),
            }
            self.state.save(&self.folder)?;
        }
    }

    fn next(&self, first_reps: u32) -> Result<Next> {
        let State { config: whole, trials, rule, .. } = &self.state;
        let evidence = self.evidence()?;
        let shares = self.shares(&evidence)?;
        let candidates = part::candidates(&self.plan.setup(whole), &evidence.runs(whole));
        let with_effect = |trial: &Variant| {
            let contest = evidence.trial(trial, whole, trials.len());
            let effect = contest.and_then(|contest| evidence.effect(trial, whole, &contest));
            (Trial { without: trial.without.clone(), reps: trial.reps }, effect)
        };
        let search = Search {
            candidates: &candidates,
            tried: &trials.iter().map(with_effect).collect::<Vec<_>>(),
            min_gain: rule.min_gain / 100.0,
            first_reps,
            most_reps: self.most_reps(&evidence),
            whole_reps: evidence.complete_reps(whole).max(first_reps),
            whole_usd: shares.whole_usd,
            usd: shares.for_the_search(self.confirming_reps(&evidence)),
        };
        match search.next() {
            Next::Drop(_) if trials.is_empty() && !candidates.is_empty() => {
                let enough = Usd::from(shares.enough_for_a_trial() + self.state.spent_before.dollars());
                Err(Failure::incomplete("the budget does not do for one trial and its confirmation")
                    .hint(format!("raise --budget-usd to {enough} or more")))
            }
            next => Ok(next),
        }
    }

    /// Adds a trial to the state, or gives one that it has more repetitions.
    fn note(&mut self, Trial { without, reps }: Trial) -> Variant {
        if let Some(known) = self.state.trials.iter_mut().find(|trial| trial.without == without) {
            known.reps = reps;
            return known.clone();
        }
        let ending = match without.first() {
            Some(part) if without.len() == 1 => format!("no-{}", part.slug()),
            _ => format!("no-{}-parts", without.len()),
        };
        let variant = Variant { config: self.free_name(&ending), without, reps };
        self.state.trials.push(variant.clone());
        variant
    }

    async fn run_trials(&mut self, trials: &[Variant]) -> Result<()> {
        let Some(most_reps) = trials.iter().map(|trial| trial.reps).max() else { return Ok(()) };
        let whole = self.state.config.clone();
        let mut variants = Variants::new(&self.plan, &self.settings.choice, &whole);
        variants.add_trials(trials);
        self.study.session.add_configs(variants.suite, &variants.choice)?;
        let names: Vec<String> = trials.iter().map(|trial| part::list(&trial.without)).collect();
        self.study.person.tell(&format!("Trying {whole} without: {}.", names.join("; ")));
        let forks = trials.iter().map(|trial| (trial.config.as_str(), trial.reps));
        self.complete(
            &[(whole.as_str(), most_reps)].into_iter().chain(forks).collect::<Vec<_>>(),
            Round::Search,
        )
        .await
    }

    fn plan_the_confirmation(&mut self, without: BTreeSet<Part>) -> Result<()> {
        let State { config: whole, trials, .. } = &self.state;
        let evidence = self.evidence()?;
        let trial = trials.iter().find(|trial| trial.without == without);
        let bill = trial.and_then(|trial| evidence.trial(trial, whole, 1)?.bill()).unwrap_or(1.0);
        let reps = self.shares(&evidence)?.confirming_reps(self.confirming_reps(&evidence), bill);
        let lighter = Variant { config: self.free_name("trimmed"), without, reps };
        self.state.confirmation = Some(Confirmation { whole: self.free_name("whole"), lighter });
        self.settings.confirm_repeat = None;
        self.state.save(&self.folder)
    }

    async fn confirm(&mut self, mut confirmation: Confirmation) -> Result<()> {
        // More repetitions of a confirmation are another look at it, which the verdict allows for.
        confirmation.lighter.reps = confirmation.lighter.reps.max(self.settings.confirm_repeat.unwrap_or(0));
        self.state.confirmation = Some(confirmation.clone());
        self.state.save(&self.folder)?;
        let Confirmation { whole, lighter } = &confirmation;
        let mut variants = Variants::new(&self.plan, &self.settings.choice, &self.state.config);
        variants.add_confirmation(&confirmation);
        let session = &mut self.study.session;
        session.add_configs(variants.suite, &variants.choice)?;

        let batch = &mut session.batch;
        batch.searched.extend(self.state.trials.iter().map(|trial| trial.config.clone()));
        if self.state.owns_the_report {
            let others = batch.lock.configs.keys().filter(|id| *id != whole && **id != lighter.config);
            batch.searched.extend(others.cloned());
            batch.baseline = Some(whole.clone());
            batch.worth = Some(self.state.rule);
            batch.worth_given_afterwards = self.state.rule_given_afterwards;
            if !batch.runs.iter().any(|run| run.config == *whole) {
                batch.looks = None;
            }
        }
        session.folder.save(&session.batch)?;
        self.study.person.tell(&format!(
            "Confirming {} without {}, on {} of each task.",
            self.state.config,
            part::list(&lighter.without),
            count(lighter.reps as usize, "fresh pair"),
        ));
        let both = [(whole.as_str(), lighter.reps), (lighter.config.as_str(), lighter.reps)];
        self.complete(&both, Round::Confirmation).await
    }

    /// Brings so many repetitions of each config to their end.
    async fn complete(&mut self, configs: &[(&str, u32)], round: Round) -> Result<()> {
        let until_decided = self.settings.until_decided && round == Round::Confirmation;
        let plan = self.study.session.plan.clone();
        let mut runs: Vec<PlannedRun> = Vec::new();
        for (config, reps) in configs {
            for task in &plan.tasks {
                runs.extend((1..=*reps).map(|rep| plan.planned_run(config, task, rep)));
            }
        }
        let runs = self.study.session.add_runs(runs, until_decided)?;
        let spent = self.study.session.store().spent();
        if !self.study.is_done(&self.study.needed(&runs, until_decided)?) {
            // A trial differs from a checked config only by what it lacks, and each run proves its own treatment.
            if round == Round::Confirmation || self.study.findings.is_empty() {
                self.study.check(Scope::All, Reuse::Earlier).await?;
            } else if plan.packs.values().any(|resolved| resolved.pack.setup.is_some()) {
                self.study.check(Scope::Graders, Reuse::Earlier).await?;
            }
            self.study.require_passed("")?;
            if until_decided {
                waves::finish(self.study, &runs).await?;
            } else {
                self.study.finish(&runs).await?;
            }
        }
        self.study.asks &= self.study.session.store().spent() == spent;
        let runs = self.study.needed(&runs, until_decided)?;
        let is_open = |run: &&PlannedRun| !self.study.session.outcome(run).is_some_and(Outcome::is_final);
        match runs.iter().filter(is_open).count() {
            0 => Ok(()),
            open => {
                Err(Failure::incomplete(format!("{open} of {} did not finish", count(runs.len(), "run"))))
            }
        }
    }

    fn evidence(&self) -> Result<Evidence> {
        let mut records = log::read_records(&self.folder)?;
        records.retain(|record| record.tag.as_deref() != Some(SMOKE_TAG));
        Ok(Evidence { batch: self.study.session.batch.clone(), records, tasks: self.plan.tasks.clone() })
    }

    fn shares(&self, evidence: &Evidence) -> Result<Shares> {
        let State { config, spent_before, .. } = &self.state;
        if evidence.runs(config).is_empty() {
            return Err(Failure::check(format!("no run of `{config}` has a score"))
                .hint("see treatment.json in each one's folder"));
        }
        let whole_usd = evidence.usd_a_rep(config).ok_or_else(|| {
            Failure::input(format!("a run of `{config}` has no price, so no saving can be measured"))
                .hint("add its models to the suite's `prices`, and begin a new batch")
        })?;
        let session = &self.study.session;
        Ok(Shares {
            budget: session
                .batch
                .budget_usd
                .map_or(f64::INFINITY, |budget| (budget - *spent_before).dollars()),
            spent: (session.store().spent() - *spent_before).dollars(),
            whole_usd,
        })
    }

    /// More repetitions than were asked for are bought only within a budget, and where they can show something.
    fn most_reps(&self, evidence: &Evidence) -> u32 {
        let State { config, rule, .. } = &self.state;
        let (batch, usual) = (&evidence.batch, self.plan.suite.configs[config].reps);
        match self.settings.repeat {
            Some(repeat) => repeat,
            None if batch.rehearsal || batch.budget_usd.is_none() => usual,
            None => evidence.reps_to_confirm(config, *rule),
        }
    }

    fn confirming_reps(&self, evidence: &Evidence) -> u32 {
        self.settings.confirm_repeat.unwrap_or_else(|| self.most_reps(evidence))
    }

    fn free_name(&self, ending: &str) -> String {
        let (suite, lock) = (&self.plan.suite, &self.study.session.batch.lock);
        let of_the_suite = suite.configs.keys().chain(suite.packs.keys());
        let of_the_batch = lock.configs.keys().chain(lock.packs.keys()).chain(self.state.configs());
        let taken: BTreeSet<String> =
            of_the_suite.chain(of_the_batch).map(|name| name.to_lowercase()).collect();
        let stem: String = self.state.config.chars().take(30).collect();
        variants::free_name(&format!("{stem}-{ending}"), |name| taken.contains(name))
    }
}
