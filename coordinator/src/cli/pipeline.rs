//! The steps of every command that works on a batch: check, ask, run, conclude.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use flow_bench_base::text::count;
use flow_bench_protocol::REHEARSAL_NOTICE;
use flow_bench_protocol::stored::batch::PlannedRun;
use flow_bench_protocol::stored::score::Outcome;
use flow_bench_store::log;

use super::{prompt, report, terminal};
use crate::checks::{self, Finding, Reuse, Scope, Status, smoke};
use crate::engine::{self, Request, Session};
use crate::failure::{Failure, Kind, Result};
use crate::plan::{Estimate, Mode, Oracles, order, waves};

pub struct Pipeline {
    pub session: Session,
    pub show: Show,
    /// Whether a person is asked before money is spent.
    pub asks: bool,
    /// Batches to learn cost, time and spread from.
    pub like: Vec<PathBuf>,
    /// All that its checks have found.
    pub findings: Vec<Finding>,
    oracles: Oracles,
}

/// Which findings are shown as they come. Failures are in the error too.
#[derive(Clone, Copy)]
pub enum Show {
    Warnings,
    AllOnStderr,
    AllOnStdout,
}

impl Pipeline {
    pub fn new(session: Session) -> Self {
        Self {
            session,
            show: Show::Warnings,
            asks: true,
            like: Vec::new(),
            findings: Vec::new(),
            oracles: Oracles::new(),
        }
    }

    pub async fn open(request: &Request) -> Result<Self> {
        let session = engine::open(request).await?;
        if request.rehearse {
            terminal::tell(REHEARSAL_NOTICE);
        }
        Ok(Self::new(session))
    }

    /// A check that fails is a finding, and no error.
    pub async fn check(&mut self, scope: Scope, reuse: Reuse) -> Result<()> {
        if scope == Scope::All {
            terminal::tell("Checking the suite, which is free.");
        }
        let (findings, oracles) = checks::free(&mut self.session, scope, reuse).await?;
        self.oracles = oracles;
        self.note(findings)?;
        if scope == Scope::All && matches!(self.show, Show::Warnings) && self.require_passed("").is_ok() {
            let log = self.session.folder.validation_log();
            terminal::tell(&format!("The tasks and packs passed their checks. The log is {}", log.display()));
        }
        Ok(())
    }

    /// Does nothing after a check has failed.
    pub async fn smoke(&mut self) -> Result<()> {
        if self.require_passed("").is_err() {
            return Ok(());
        }
        let runs = smoke::runs(&self.session.plan);
        self.announce(&runs, true).await?;
        let findings = smoke::check(&mut self.session, &runs, &self.oracles).await?;
        self.note(findings)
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
        self.run_with_the_model(missing).await
    }

    /// As [`Self::finish`], but wave by wave, and a config gets no more runs once its answer is settled.
    pub async fn finish_in_waves(&mut self, runs: &[PlannedRun]) -> Result<()> {
        self.grade_stored(runs).await?;
        let folder = self.session.folder.path.clone();
        let missing = self.missing(&waves::needed(&folder, &self.session.batch, runs)?);
        if !missing.is_empty() {
            self.announce(&missing, false).await?;
        }
        let mut untried: HashSet<String> = missing.into_iter().map(|run| run.name).collect();
        let mut stopped = HashSet::new();
        loop {
            let mut wave = waves::next(&folder)?;
            for stop in wave.stopped.iter().filter(|stop| stopped.insert(stop.config.clone())) {
                terminal::tell(&flow_bench_report::stop_sentence(stop));
                self.session.stop_config(&stop.config);
            }
            wave.next.retain(|run| untried.remove(&run.name));
            if wave.next.is_empty() {
                return Ok(());
            }
            order::interleave(&mut wave.next, self.session.batch.seed);
            terminal::tell(&format!("The next wave has {}.", count(wave.next.len(), "run")));
            self.run_with_the_model(wave.next).await?;
        }
    }

    async fn run_with_the_model(&mut self, runs: Vec<PlannedRun>) -> Result<()> {
        let rehearses = self.session.batch.rehearsal;
        self.run(runs, &|_| Ok(if rehearses { Mode::Rehearsal } else { Mode::Live })).await
    }

    pub async fn run(
        &mut self,
        runs: Vec<PlannedRun>,
        mode: &dyn Fn(&PlannedRun) -> Result<Mode>,
    ) -> Result<()> {
        let plan = self.session.plan.clone();
        let runs = runs.into_iter().map(|run| (self.session.key(&run), run)).collect();
        self.session.run(runs, &|run| Ok(plan.job(run, &mode(run)?, &self.oracles))).await
    }

    pub fn oracles(&self) -> Oracles {
        self.oracles.clone()
    }

    /// Leaves the queue, reports what there is, and says how these runs stand.
    pub async fn conclude(mut self, runs: &[PlannedRun], ran: Result<()>, json: bool) -> Result<()> {
        let ran = self.session.close(ran).await;
        let session = &self.session;
        let is_logged = |run: &PlannedRun| {
            session.store().outcome(&flow_bench_store::RunKey::counted(&run.name)).is_some()
        };
        let mut reported = Ok(());
        if session.batch.runs.iter().any(is_logged) {
            reported = report::write_and_show(&session.folder.path, json).map(drop);
        }
        let outcomes: Vec<Option<Outcome>> = runs.iter().map(|run| session.outcome(run)).collect();
        match ran.and_then(|()| require_complete(&outcomes)) {
            Ok(()) => reported.map_err(|failure| Failure { kind: Kind::Incomplete, ..failure }),
            Err(failure) => Err(with_how_to_go_on(failure, session)),
        }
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
        terminal::tell(&format!("Grading the stored work of {}, which is free.", count(names.len(), "run")));
        let mut records = log::read_records(&self.session.folder.path)?;
        records.retain(|record| names.contains(record.name.as_str()));
        self.session.grade(&records, &self.oracles).await
    }

    /// Says what is about to run, and has a person agree to what it may cost.
    async fn announce(&self, runs: &[PlannedRun], is_smoke: bool) -> Result<()> {
        let session = &self.session;
        let spent = session.store().spent();
        if let Some(budget) = session.batch.budget_usd
            && spent >= budget
        {
            return Err(Failure::incomplete(format!(
                "the batch has spent {spent} of its budget of {budget}"
            )));
        }
        if !session.batch.rehearsal {
            let mut estimate = Estimate::new(&session.batch, &session.plan.suite, runs, spent);
            if !is_smoke {
                let earlier = [std::slice::from_ref(&session.folder.path), &self.like].concat();
                if let Err(failure) = estimate.forecast(&session.batch, session.parallel(), &earlier) {
                    tracing::warn!("there is no forecast: {}", failure.message);
                }
            }
            let mut plan = estimate.to_string();
            for account in &session.accounts {
                plan += &format!("\nCredential: {account}");
            }
            if self.asks {
                let has_budget = session.batch.budget_usd.is_some();
                session.signals.unless_stopped(prompt::confirm(&plan, "Spend it?", has_budget)).await?;
            } else {
                terminal::tell(&plan);
            }
        }
        let place =
            session.local_sandbox().map_or("on the workers".into(), |sandbox| format!("in {sandbox}"));
        let noun = if is_smoke { "smoke run" } else { "run" };
        let folder = session.folder.path.display();
        terminal::tell(&format!("Starting {} {place}, into {folder}", count(runs.len(), noun)));
        Ok(())
    }

    fn note(&mut self, findings: Vec<Finding>) -> Result<()> {
        checks::log(&self.session, &findings)?;
        for finding in &findings {
            match self.show {
                Show::Warnings if finding.status != Status::Warn => {}
                Show::Warnings | Show::AllOnStderr => terminal::tell(&finding.to_string()),
                Show::AllOnStdout => terminal::print(&finding.to_string())?,
            }
        }
        self.findings.extend(findings);
        Ok(())
    }
}

fn require_complete(outcomes: &[Option<Outcome>]) -> Result<()> {
    let with = |outcome| outcomes.iter().filter(|found| **found == Some(outcome)).count();
    let unfinished = outcomes.iter().filter(|outcome| !outcome.is_some_and(Outcome::is_final)).count();
    let (ungraded, invalid) = (with(Outcome::Ungraded), with(Outcome::Invalid));
    if unfinished > 0 {
        let mut problem = format!("{unfinished} of {} did not finish", count(outcomes.len(), "run"));
        if ungraded > 0 {
            problem += &format!("; {ungraded} of them lack only their grade, which costs nothing");
        }
        return Err(Failure::incomplete(problem));
    }
    if invalid > 0 {
        let runs = count(invalid, "run");
        return Err(Failure::check(format!(
            "{runs} lacked the treatment; see treatment.json in each one's folder"
        )));
    }
    Ok(())
}

fn with_how_to_go_on(failure: Failure, session: &Session) -> Failure {
    if session.batch.derived.is_some() || matches!(failure.kind, Kind::CheckFailed | Kind::BadInput) {
        return failure;
    }
    let command = resume_command(&session.folder.path);
    match session.batch.budget_usd {
        Some(budget) if failure.kind == Kind::Incomplete && session.store().spent() >= budget => failure
            .hint(format!("the budget of {budget} is spent; to go on, raise --budget-usd in: {command}")),
        _ => failure.hint(format!("resume with: {command}")),
    }
}

/// The command line again, with the folder named.
fn resume_command(folder: &Path) -> String {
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
