//! The steps of every command that works on a batch: check, ask and run, in one round or in several.

mod estimate;
pub mod fair;
pub mod mining;
pub mod trim;
pub mod try_pack;
mod waves;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use flow_bench_base::text::count;
use flow_bench_protocol::REHEARSAL_NOTICE;
use flow_bench_protocol::stored::batch::PlannedRun;
use flow_bench_protocol::stored::score::Outcome;
use flow_bench_store::log;
use futures::future::LocalBoxFuture;

use crate::checks::{self, Finding, Reuse, Scope, smoke};
use crate::engine::{self, Request, Session};
use crate::failure::{Failure, Result};
use crate::plan::{self, Estimate, Mode, order};

pub use estimate::estimate;

/// Whoever gave the command.
pub trait Person {
    fn tell(&self, text: &str);
    fn show(&self, finding: &Finding) -> Result<()>;
    /// Every free check has passed, as this log says.
    fn passed(&self, log: &Path);
    /// An error unless they agree to what the plan may cost.
    fn agree<'a>(&self, plan: &'a str, has_budget: bool) -> LocalBoxFuture<'a, Result<()>>;
}

pub struct Study {
    pub session: Session,
    pub person: Rc<dyn Person>,
    /// Whether the person is asked before money is spent.
    pub asks: bool,
    /// False where the person has seen a plan for more than this batch.
    pub tells_its_plan: bool,
    /// Batches to learn cost, time and spread from.
    pub like: Vec<PathBuf>,
    /// All that its checks have found.
    pub findings: Vec<Finding>,
}

impl Study {
    pub fn new(session: Session, person: Rc<dyn Person>) -> Self {
        Self { session, person, asks: true, tells_its_plan: true, like: Vec::new(), findings: Vec::new() }
    }

    pub async fn open(request: &Request, person: Rc<dyn Person>) -> Result<Self> {
        let session = engine::open(request).await?;
        if request.rehearse {
            person.tell(REHEARSAL_NOTICE);
        }
        Ok(Self::new(session, person))
    }

    /// Checks the suite, and then brings these runs of the batch to their end.
    pub async fn complete(&mut self, runs: &[PlannedRun], until_decided: bool) -> Result<()> {
        if self.is_done(&self.needed(runs, until_decided)?) {
            self.person.tell("Every run is already done.");
            return Ok(());
        }
        self.check(Scope::All, Reuse::Earlier).await?;
        self.require_passed(", and nothing was spent")?;
        if until_decided { waves::finish(self, runs).await } else { self.finish(runs).await }
    }

    /// With `until_decided`, that is not the runs of a config whose answer is settled.
    pub fn needed(&self, runs: &[PlannedRun], until_decided: bool) -> Result<Vec<PlannedRun>> {
        let Session { folder, batch, .. } = &self.session;
        if until_decided { plan::waves::needed(&folder.path, batch, runs) } else { Ok(runs.to_vec()) }
    }

    /// A check that fails is a finding, and no error.
    pub async fn check(&mut self, scope: Scope, reuse: Reuse) -> Result<()> {
        if scope == Scope::All {
            self.person.tell("Checking the suite, which is free.");
        }
        let findings = checks::free(&mut self.session, scope, reuse).await?;
        self.note(findings)?;
        if scope == Scope::All && self.require_passed("").is_ok() {
            self.person.passed(&self.session.folder.validation_log());
        }
        Ok(())
    }

    /// Follows [`Self::check`].
    pub async fn plant_faults(&mut self) -> Result<()> {
        let findings = checks::strength::check(&mut self.session).await?;
        if findings.is_empty() { Ok(()) } else { self.note(findings) }
    }

    /// Does nothing after a check has failed.
    pub async fn smoke(&mut self) -> Result<()> {
        if self.require_passed("").is_err() {
            return Ok(());
        }
        let runs = smoke::runs(&self.session.plan);
        let announced = self.announce(&runs, true).await;
        // A judge that fails its exam is a finding like any other.
        if self.require_passed("").is_err() {
            return Ok(());
        }
        announced?;
        let findings = smoke::check(&mut self.session, &runs).await?;
        self.note(findings)
    }

    /// An error if a judge is needed, and fails its exam.
    pub async fn examine(&mut self) -> Result<()> {
        if self.session.plan.unexamined(self.session.store().judgements.exam()).is_empty() {
            return Ok(());
        }
        self.person.tell("Testing the judge on work whose right answers are known.");
        let findings = checks::exam::sit(&mut self.session).await?;
        self.note(findings)?;
        self.require_passed(", and no agent was started")
    }

    /// `consequence` says what a failure has prevented.
    pub fn require_passed(&self, consequence: &str) -> Result<()> {
        checks::conclude(&self.findings, &self.session.plan.tasks, consequence)
    }

    pub fn is_done(&self, runs: &[PlannedRun]) -> bool {
        let is_done = |run: &PlannedRun| {
            !self.session.key(run).is_smoke && self.session.outcome(run).is_some_and(Outcome::is_final)
        };
        runs.iter().all(is_done)
    }

    /// Brings these runs to their end: those that lack only their grade for free, and the others with the model.
    pub async fn finish(&mut self, runs: &[PlannedRun]) -> Result<()> {
        self.grade_stored(runs).await?;
        let missing = self.missing(runs);
        if missing.is_empty() {
            return Ok(());
        }
        let is_smoke = self.session.key(&missing[0]).is_smoke;
        self.announce(&missing, is_smoke).await?;
        self.session.run(&missing, Mode::Whole).await
    }

    /// The runs that need the model. One from before a restart may have ended during the checks.
    fn missing(&self, runs: &[PlannedRun]) -> Vec<PlannedRun> {
        let needs_the_model = |run: &&PlannedRun| {
            self.session.key(run).is_smoke || order::needs_the_model(self.session.outcome(run))
        };
        runs.iter().filter(needs_the_model).cloned().collect()
    }

    async fn grade_stored(&mut self, runs: &[PlannedRun]) -> Result<()> {
        let ungraded = runs.iter().filter(|run| self.session.outcome(run) == Some(Outcome::Ungraded));
        let names: HashSet<&str> = ungraded.map(|run| run.name.as_str()).collect();
        if names.is_empty() {
            return Ok(());
        }
        let is_judged = self.session.store().judgements.exam().is_some();
        let cost = if is_judged { "pays only for the judge's missing answers" } else { "is free" };
        self.person.tell(&format!("Grading the stored work of {}, which {cost}.", count(names.len(), "run")));
        let mut records = log::read_records(&self.session.folder.path)?;
        records.retain(|record| names.contains(record.name.as_str()));
        self.session.grade(&records).await
    }

    /// Says what is about to run, has a person agree to what it may cost, and has the judge sit its exam.
    async fn announce(&mut self, runs: &[PlannedRun], is_smoke: bool) -> Result<()> {
        let session = &self.session;
        let spent = session.store().spent();
        if let Some(budget) = session.batch.budget_usd
            && spent >= budget
        {
            return Err(Failure::incomplete(format!(
                "the batch has spent {spent} of its budget of {budget}"
            )));
        }
        if !session.batch.rehearsal && self.tells_its_plan {
            let mut estimate = Estimate::new(&session.batch, &session.plan, runs, Some(session.store()));
            if !is_smoke {
                let earlier = [std::slice::from_ref(&session.folder.path), &self.like].concat();
                if let Err(failure) = estimate.forecast(&session.batch, session.pool.parallel, &earlier) {
                    tracing::warn!("there is no forecast: {}", failure.message);
                }
            }
            let mut plan = estimate.to_string();
            for account in &session.accounts {
                plan += &format!("\nCredential: {account}");
            }
            if self.asks {
                let has_budget = session.batch.budget_usd.is_some();
                session.signals.unless_stopped(self.person.agree(&plan, has_budget)).await?;
            } else {
                self.person.tell(&plan);
            }
        }
        self.examine().await?;
        let session = &self.session;
        let place =
            session.pool.local_sandbox.map_or("on the workers".into(), |sandbox| format!("in {sandbox}"));
        let noun = if is_smoke { "smoke run" } else { "run" };
        let folder = session.folder.path.display();
        self.person.tell(&format!("Starting {} {place}, into {folder}", count(runs.len(), noun)));
        Ok(())
    }

    fn note(&mut self, findings: Vec<Finding>) -> Result<()> {
        checks::log(&self.session, &findings)?;
        findings.iter().try_for_each(|finding| self.person.show(finding))?;
        self.findings.extend(findings);
        Ok(())
    }
}
