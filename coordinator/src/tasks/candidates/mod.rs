//! Walks a repo's history, and keeps the changes that prove to be sound tasks.

mod proof;
mod wave;

use flow_bench_base::text::{clip, count};

use crate::engine::Signals;
use crate::engine::pool::PoolOptions;
use crate::failure::{Failure, Result};
use crate::tasks::history::{Candidate, Change, Source, Span, Target};
use proof::Verdict;

/// After so many candidates in a row are dropped, older ones are unlikely to do better.
const MOST_DROPPED_IN_A_ROW: usize = 40;
/// The same of candidates that could not be run at all.
const MOST_BROKEN_IN_A_ROW: usize = 8;
const DEFAULT_PARALLEL: u32 = 2;

#[derive(Default)]
pub struct Search {
    pub kept: Vec<Candidate>,
    /// Sound changes that the suite has already.
    pub known: usize,
    pub dropped: Vec<Dropped>,
    /// Why it did not go on to the first commit.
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
            for (candidate, verdict) in wave::prove(source, candidates, options).await? {
                search.note(source, candidate, verdict, wanted)?;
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
        verdict: Verdict,
        wanted: usize,
    ) -> Result<()> {
        self.broken_in_a_row = if let Verdict::Broken(_) = verdict { self.broken_in_a_row + 1 } else { 0 };
        match verdict {
            Verdict::Sound(tuning) => {
                let (id, subject) = (candidate.id(), subject(source, &candidate.change.span)?);
                let requirements = count(tuning.requirements, "requirement");
                tracing::info!("kept {id}, {} of {wanted}: {subject} ({requirements})", self.found() + 1);
                candidate.tuning = tuning;
                self.kept.push(candidate);
                self.dropped_in_a_row = 0;
                Ok(())
            }
            Verdict::Unsound(reason) | Verdict::Broken(reason) => {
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

fn subject(source: &Source, span: &Span) -> Result<String> {
    Ok(clip(&source.ask(&["log", "--max-count=1", "--no-show-signature", "--format=%s", &span.tip])?, 72))
}
