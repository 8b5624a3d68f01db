//! Walks a repo's history, and keeps the changes that prove to be sound tasks.

mod proof;

use flow_bench_base::text::{clip, count};
use flow_bench_protocol::stored::environment::Resources;

use crate::cache::Memo;
use crate::checks::prover;
use crate::engine::Signals;
use crate::engine::pool::PoolOptions;
use crate::failure::{Failure, Result};
use crate::plan::Choice;
use crate::tasks::history::{Candidate, Change, Source, Span, Target, Tuning, stage};
use proof::Rejection;

/// After so many candidates in a row are dropped, older ones are unlikely to do better.
const MOST_DROPPED_IN_A_ROW: usize = 40;
/// The same of candidates that could not be run at all.
const MOST_BROKEN_IN_A_ROW: usize = 8;
const DEFAULT_PARALLEL: u32 = 2;
/// Far more than a sound task needs. The suite gets limits from what was used.
const ROOM: Resources = Resources { memory_mb: 16_384, disk_mb: 12_288, processes: 1024 };

type Proven = Result<Tuning, Rejection>;

#[derive(Default)]
pub struct Search {
    pub kept: Vec<Candidate>,
    /// Sound changes that the suite has already.
    pub known: usize,
    pub dropped: Vec<Dropped>,
    /// Why the search did not go on to the first commit.
    pub gave_up: Option<String>,
    dropped_in_a_row: usize,
    broken_in_a_row: usize,
}

pub struct Dropped {
    pub commit: String,
    pub subject: String,
    pub reason: String,
    /// As against one that changes no tests, or nothing else.
    pub was_a_candidate: bool,
}

impl Search {
    /// Finds the newest `wanted` tasks.
    pub async fn run(source: &Source, target: &Target, wanted: usize, options: &PoolOptions) -> Result<Self> {
        let signals = Signals::listen()?;
        let at_once = 2 * options.parallel.unwrap_or(DEFAULT_PARALLEL) as usize;
        let mut search = Self::default();
        let mut spans = source.recent_spans()?.into_iter();
        while search.found() < wanted && spans.len() > 0 && !search.gives_up() {
            let mut candidates = Vec::new();
            while candidates.len() < at_once.min(wanted - search.found())
                && !search.gives_up()
                && let Some(span) = spans.next()
            {
                if signals.any.is_cancelled() {
                    return Err(Failure::interrupted());
                }
                if target.has_task(span.task()) {
                    search.known += 1;
                } else {
                    candidates.extend(search.read(source, &span)?);
                }
            }
            let proven = prove(source, &mut candidates, options).await?;
            for (candidate, proven) in candidates.into_iter().zip(proven) {
                search.note(source, candidate, proven, wanted)?;
            }
        }
        Ok(search)
    }

    pub fn found(&self) -> usize {
        self.kept.len() + self.known
    }

    fn read(&mut self, source: &Source, span: &Span) -> Result<Option<Candidate>> {
        match Change::read(source, span)?.map(Candidate::new) {
            Ok(candidate) if candidate.recipe.is_some() => return Ok(Some(candidate)),
            Ok(_) => self.drop_change(source, span, Candidate::no_runner(), true)?,
            Err(unfit) => self.drop_change(source, span, format!("it {unfit}"), false)?,
        }
        Ok(None)
    }

    fn note(
        &mut self,
        source: &Source,
        mut candidate: Candidate,
        proven: Proven,
        wanted: usize,
    ) -> Result<()> {
        self.broken_in_a_row =
            if let Err(Rejection::NotRun(_)) = proven { self.broken_in_a_row + 1 } else { 0 };
        match proven {
            Ok(tuning) => {
                let (id, subject) = (candidate.id(), subject(source, &candidate.change.span)?);
                let requirements = count(tuning.requirements, "requirement");
                tracing::info!("kept {id}, {} of {wanted}: {subject} ({requirements})", self.found() + 1);
                candidate.tuning = tuning;
                self.kept.push(candidate);
                self.dropped_in_a_row = 0;
                Ok(())
            }
            Err(Rejection::Unsound(reason) | Rejection::NotRun(reason)) => {
                self.drop_change(source, &candidate.change.span, reason, true)
            }
        }
    }

    fn drop_change(
        &mut self,
        source: &Source,
        span: &Span,
        reason: String,
        was_a_candidate: bool,
    ) -> Result<()> {
        if was_a_candidate {
            self.dropped_in_a_row += 1;
            tracing::info!("dropped {}: {}", span.task(), reason.lines().next().unwrap_or_default());
        }
        self.dropped.push(Dropped {
            commit: span.task().into(),
            subject: subject(source, span)?,
            reason,
            was_a_candidate,
        });
        Ok(())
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

/// Proves a few candidates side by side, and remembers each result, so that a stopped search goes on.
async fn prove(source: &Source, candidates: &mut [Candidate], options: &PoolOptions) -> Result<Vec<Proven>> {
    let place = format!("{:?} {:?}", options.sandbox, options.redis);
    let memo = |span: &Span| Memo::new("candidates", &(&span.base, &span.tip, &place));
    let known: Vec<Option<Proven>> =
        candidates.iter().map(|candidate| memo(&candidate.change.span).recall()).collect();
    let open = candidates.iter_mut().zip(&known).filter(|(_, known)| known.is_none());
    let choice = Choice { repo: Some(source.folder.clone()), ..Choice::default() };
    let fresh = prover::prove_new(
        |open: &[&mut Candidate], folder| stage(open.iter().map(|candidate| &**candidate), ROOM, folder),
        &choice,
        options,
        open.map(|(candidate, _)| candidate).collect(),
        async |prover, candidate| {
            let proven = proof::prove(prover, candidate).await;
            // An install that failed may work the next time.
            if !matches!(proven, Err(Rejection::NotRun(_))) {
                memo(&candidate.change.span).remember(&proven);
            }
            proven
        },
    );
    let mut fresh = fresh.await?.into_iter();
    Ok(known.into_iter().filter_map(|known| known.or_else(|| fresh.next())).collect())
}

fn subject(source: &Source, span: &Span) -> Result<String> {
    Ok(clip(&source.ask(&["log", "--max-count=1", "--no-show-signature", "--format=%s", &span.tip])?, 72))
}
