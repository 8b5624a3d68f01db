//! Walks a repo's history, and keeps the changes that prove to be sound tasks.

mod order;
mod proof;

use std::collections::HashMap;
use std::path::Path;

use flow_bench_base::digest::Digest;
use flow_bench_base::text::count;
use flow_bench_protocol::job::Work;
use flow_bench_protocol::stored::environment::Resources;

use crate::cache::Memo;
use crate::checks::prover::{self, Prover};
use crate::engine::Signals;
use crate::engine::pool::PoolOptions;
use crate::failure::{Failure, Result};
use crate::plan::Choice;
use crate::tasks::history::{Candidate, Change, Outline, Source, Target, Tuning, stage};
use order::Changes;
use proof::Rejection;

/// After so many candidates in a row are dropped, others are unlikely to do better.
const MOST_DROPPED_IN_A_ROW: usize = 40;
/// The same of candidates that could not be run at all.
const MOST_BROKEN_IN_A_ROW: usize = 8;
const DEFAULT_PARALLEL: u32 = 2;
/// Far more than a sound task needs. The suite gets limits from what was used.
const ROOM: Resources = Resources { memory_mb: 16_384, disk_mb: 12_288, processes: 1024 };

type Proven = Result<Tuning, Rejection>;

/// What is to be found.
#[derive(Clone, Default)]
pub struct Wanted {
    pub tasks: usize,
    /// The fewest lines of source that a change must have.
    pub min_lines: u64,
    /// The user's own command for installing the repo.
    pub install: Option<String>,
}

pub struct Search<'a> {
    source: &'a Source,
    wanted: &'a Wanted,
    changes: Changes<'a>,
    pub kept: Vec<Candidate>,
    /// Sound changes that the suite has already.
    pub known: usize,
    pub dropped: Vec<Dropped>,
    /// Why the search did not go on to the first commit.
    pub gave_up: Option<String>,
    /// The dropped and spare candidates that may have left an environment.
    left_over: Vec<Candidate>,
    /// Why each install has failed, so that it is not tried for the next commit too.
    broken_installs: HashMap<Digest, String>,
    dropped_in_a_row: usize,
    broken_in_a_row: usize,
}

pub struct Dropped {
    pub outline: Outline,
    pub reason: String,
    /// As against one that changes no tests, or nothing else.
    pub was_a_candidate: bool,
}

impl<'a> Search<'a> {
    pub fn new(source: &'a Source, wanted: &'a Wanted) -> Self {
        Self {
            source,
            wanted,
            changes: Changes::of(source),
            kept: Vec::new(),
            known: 0,
            dropped: Vec::new(),
            gave_up: None,
            left_over: Vec::new(),
            broken_installs: HashMap::new(),
            dropped_in_a_row: 0,
            broken_in_a_row: 0,
        }
    }

    /// After an error, what it has kept is still sound.
    pub async fn run(&mut self, target: &Target, options: &PoolOptions) -> Result<()> {
        let slots = options.parallel.unwrap_or(DEFAULT_PARALLEL) as usize;
        let signals = Signals::listen()?;
        loop {
            let mut round = Vec::new();
            while round.len() < self.round_size(slots) && !self.gives_up() {
                if signals.any.is_cancelled() {
                    return Err(Failure::interrupted());
                }
                let Some(outline) = self.changes.take()? else { break };
                if target.has_task(outline.span.task()) {
                    self.known += 1;
                } else if target.has_set_aside(outline.span.task()) {
                    self.drop_change(outline, "it was set aside".into(), false);
                } else if let Some(candidate) = self.read(&outline)? {
                    round.push((outline, candidate));
                }
            }
            if round.is_empty() {
                return self.clean_up(options).await;
            }
            self.prove(round, options).await?;
        }
    }

    /// While candidates are being dropped, the search for a last task keeps every slot at work.
    fn round_size(&self, slots: usize) -> usize {
        match self.wanted.tasks.saturating_sub(self.found()) {
            lacking @ 1.. if self.dropped_in_a_row > 0 => lacking.clamp(slots, 2 * slots),
            lacking => lacking.min(2 * slots),
        }
    }

    /// The changes that would be tried first, of which nothing is run.
    pub fn list(mut self) -> Result<Vec<Outline>> {
        let mut listed = Vec::new();
        while listed.len() < self.wanted.tasks
            && let Some(outline) = self.changes.take()?
        {
            if self.read(&outline)?.is_some() {
                listed.push(outline);
            }
        }
        Ok(listed)
    }

    pub fn found(&self) -> usize {
        self.kept.len() + self.known
    }

    /// The checks that need nothing run.
    fn read(&mut self, outline: &Outline) -> Result<Option<Candidate>> {
        if outline.lines < self.wanted.min_lines {
            let reason = format!("it changes only {} of source", count(outline.lines as usize, "line"));
            self.drop_change(outline.clone(), reason, false);
            return Ok(None);
        }
        let candidate = |change| Candidate::new(change, self.wanted.install.as_deref());
        let (reason, was_a_candidate) = match Change::read(self.source, &outline.span)?.map(candidate) {
            Err(unfit) => (format!("it {unfit}"), false),
            Ok(candidate) if candidate.recipe.is_none() => (Candidate::no_runner(), true),
            Ok(candidate) => match candidate.install_digest().and_then(|it| self.broken_installs.get(&it)) {
                Some(reason) => (reason.clone(), true),
                None => return Ok(Some(candidate)),
            },
        };
        self.drop_change(outline.clone(), reason, was_a_candidate);
        Ok(None)
    }

    /// Proves a few candidates side by side. Each result is remembered at once, so that a stopped search goes on.
    async fn prove(&mut self, mut round: Vec<(Outline, Candidate)>, options: &PoolOptions) -> Result<()> {
        let place = format!("{:?} {:?} {:?}", options.sandbox, options.redis, self.wanted.install);
        let memo =
            |it: &Candidate| Memo::new("candidates", &(&it.change.span.base, &it.change.span.tip, &place));
        let proofs =
            Vec::from_iter(round.iter().map(|(_, it)| (it.id().to_owned(), memo(it).recall::<Proven>())));
        let proofs = std::cell::RefCell::new(HashMap::<_, _>::from_iter(proofs));
        let open =
            round.iter_mut().map(|(_, it)| it).filter(|it| proofs.borrow()[it.id()].is_none()).collect();
        let ended = self
            .with_provers(open, options, async |prover, candidate| {
                let proven = proof::prove(prover, self.source, candidate).await;
                // An install that failed may work the next time.
                if !matches!(proven, Err(Rejection::NotRun(_))) {
                    memo(candidate).remember(&proven);
                }
                proofs.borrow_mut().insert(candidate.id().into(), Some(proven));
            })
            .await;
        let mut proofs = proofs.into_inner();
        for (outline, candidate) in round {
            match proofs.remove(candidate.id()).flatten() {
                Some(_) if self.found() >= self.wanted.tasks => self.left_over.push(candidate),
                Some(proven) => self.note(outline, candidate, proven),
                None => {}
            }
        }
        ended
    }

    async fn clean_up(&mut self, options: &PoolOptions) -> Result<()> {
        let mut left_over = std::mem::take(&mut self.left_over);
        // A sandbox that could not delete has only left a cache behind.
        let delete = async |prover: Prover, candidate: &mut Candidate| {
            let job = prover.plan.job_in(candidate.id(), &format!("{}:clean", candidate.id()), Work::Clean);
            let _ = prover.run(job).await;
        };
        self.with_provers(left_over.iter_mut().collect(), options, delete).await
    }

    async fn with_provers(
        &self,
        candidates: Vec<&mut Candidate>,
        options: &PoolOptions,
        work: impl AsyncFn(Prover, &mut Candidate),
    ) -> Result<()> {
        let choice = Choice { repo: Some(self.source.folder.clone()), ..Choice::default() };
        let write = |all: &[&mut Candidate], folder: &Path| stage(all.iter().map(|it| &**it), ROOM, folder);
        prover::prove_new(write, &choice, options, candidates, work).await.map(drop)
    }

    fn note(&mut self, outline: Outline, mut candidate: Candidate, proven: Proven) {
        self.broken_in_a_row =
            if let Err(Rejection::NotRun(_)) = proven { self.broken_in_a_row + 1 } else { 0 };
        match proven {
            Ok(tuning) => {
                let (id, lines) = (candidate.id(), count(outline.lines as usize, "line"));
                let (nth, wanted) = (self.found() + 1, self.wanted.tasks);
                tracing::info!("kept {id}, {nth} of {wanted}: {} ({lines})", outline.subject);
                candidate.tuning = tuning;
                self.kept.push(candidate);
                self.dropped_in_a_row = 0;
            }
            Err(Rejection::Unsound(reason) | Rejection::NotRun(reason)) => {
                if reason.starts_with("setting up the repo with `repo.install`") {
                    self.broken_installs.extend(candidate.install_digest().zip(Some(reason.clone())));
                }
                self.drop_change(outline, reason, true);
                self.left_over.push(candidate);
            }
        }
    }

    fn drop_change(&mut self, outline: Outline, reason: String, was_a_candidate: bool) {
        if was_a_candidate {
            self.dropped_in_a_row += 1;
            tracing::info!("dropped {}: {}", outline.span.task(), reason.lines().next().unwrap_or_default());
        }
        self.dropped.push(Dropped { outline, reason, was_a_candidate });
    }

    fn gives_up(&mut self) -> bool {
        if self.broken_in_a_row >= MOST_BROKEN_IN_A_ROW {
            self.gave_up = Some(format!("{MOST_BROKEN_IN_A_ROW} candidates in a row could not be run"));
        } else if self.dropped_in_a_row >= MOST_DROPPED_IN_A_ROW {
            self.gave_up = Some(format!("{MOST_DROPPED_IN_A_ROW} candidates in a row were dropped"));
        }
        self.gave_up.is_some()
    }
}
