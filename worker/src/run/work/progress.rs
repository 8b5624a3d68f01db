//! What each stage delivered: the work as the stage left it, graded once the agent is gone.

use std::collections::HashMap;

use bytes::Bytes;
use flow_bench_base::limits::DIFF_BYTES;
use flow_bench_protocol::stored::ledger::{Actor, LedgerLine};
use flow_bench_protocol::stored::score::StageResult;

use crate::grade::HiddenTests;

/// Each grading takes a verifier, and an agent can change its stage as often as it likes.
const MOST_GRADINGS: usize = 20;
const MOST_BYTES_KEPT: usize = 2 * DIFF_BYTES;

/// A point between two requests of a run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    pub turn: u32,
    /// The first request that came after it.
    pub next_seq: u32,
}

impl Moment {
    pub fn end_of(turn: u32) -> Self {
        Self { turn, next_seq: u32::MAX }
    }
}

struct StageEnd {
    stage: String,
    at: Moment,
    /// `None` if it could not be taken or kept.
    patch: Option<Bytes>,
}

pub struct StageEnds {
    ends: Vec<StageEnd>,
    latest: Option<Bytes>,
    /// Whether the work may have changed since `latest` was taken.
    is_stale: bool,
}

impl Default for StageEnds {
    fn default() -> Self {
        Self { ends: Vec::new(), latest: Some(Bytes::new()), is_stale: false }
    }
}

impl StageEnds {
    /// The end of a turn is noted too, and forgotten if its stage goes on.
    pub fn note(&mut self, stage: &str, at: Moment, may_have_changed: bool) {
        self.is_stale |= may_have_changed;
        self.ends.pop_if(|last| last.stage == stage);
        let patch = if self.is_stale { None } else { self.latest.clone() };
        self.ends.push(StageEnd { stage: stage.into(), at, patch });
    }

    pub fn wants_a_patch(&self) -> bool {
        self.is_stale
    }

    /// The work at the end that was noted last.
    pub fn keep(&mut self, patch: Option<Bytes>) {
        let mut kept: Vec<&Bytes> = self.ends.iter().filter_map(|end| end.patch.as_ref()).collect();
        kept.dedup_by_key(|patch| patch.as_ptr());
        let bytes: usize = kept.iter().map(|patch| patch.len()).sum();
        self.latest = patch.filter(|patch| bytes + patch.len() <= MOST_BYTES_KEPT);
        self.is_stale = self.latest.is_none();
        if let Some(last) = self.ends.last_mut() {
            last.patch.clone_from(&self.latest);
        }
    }

    /// With no grades yet. The last stage left the run's own patch.
    pub fn results(&mut self, patch: &Bytes, ledger: &[LedgerLine]) -> Vec<StageResult> {
        if let Some(last) = self.ends.last_mut() {
            last.patch = Some(patch.clone());
        }
        let mut before = Some(Bytes::new());
        let mut results = Vec::new();
        for end in &self.ends {
            let came_before = |line: &&LedgerLine| {
                line.actor == Actor::Agent && Moment { turn: line.turn, next_seq: line.seq } < end.at
            };
            results.push(StageResult {
                stage: end.stage.clone(),
                usd: ledger.iter().filter(came_before).map(|line| line.usd).sum(),
                passed: None,
                changed: end.patch.is_none() || end.patch != before,
                broke: false,
            });
            before.clone_from(&end.patch);
        }
        results
    }

    /// Fills in `results`, whose last has its grade. No patch is graded twice.
    pub async fn grade(&self, results: &mut [StageResult], tests: &HiddenTests<'_>) {
        let mut known: HashMap<&[u8], (Option<u32>, bool)> = HashMap::new();
        known.insert(b"", (tests.passed_untouched(), false));
        if let Some((patch, last)) = self.ends.last().and_then(|end| end.patch.as_ref()).zip(results.last()) {
            known.insert(patch, (last.passed, last.broke));
        }
        let mut gradings = 0;
        for (end, result) in self.ends.iter().zip(results) {
            let Some(patch) = &end.patch else { continue };
            if !known.contains_key(&patch[..]) && gradings < MOST_GRADINGS {
                gradings += 1;
                let graded = tests.grade_stage(patch).await;
                let grade = graded
                    .inspect_err(|error| tracing::warn!("a stage was not graded: {error:#}"))
                    .unwrap_or_default();
                let broke = grade.broken.is_some_and(|broken| !broken.is_empty());
                known.insert(patch, (grade.hidden.map(|tally| tally.passed), broke));
            }
            (result.passed, result.broke) = known.get(&patch[..]).copied().unwrap_or_default();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stage_ends_once_however_many_turns_it_takes_and_has_the_spend_until_then() {
        let line = |(turn, seq, actor)| LedgerLine {
            turn,
            seq,
            actor,
            usd: Some(1.0.into()),
            ..LedgerLine::default()
        };
        let agent = Actor::Agent;
        let ledger =
            [(1, 1, agent), (1, 2, agent), (1, 3, Actor::Owner), (2, 4, agent), (2, 5, agent)].map(line);
        let mut ends = StageEnds::default();
        ends.note("direct", Moment { turn: 1, next_seq: 2 }, false);
        assert!(!ends.wants_a_patch());
        ends.note("build", Moment::end_of(1), true);
        ends.keep(Some("half".into()));
        ends.note("build", Moment { turn: 2, next_seq: 5 }, true);
        ends.keep(Some("whole".into()));
        ends.note("review", Moment::end_of(2), false);

        let results = ends.results(&"whole".into(), &ledger);
        let found: Vec<_> =
            results.iter().map(|it| (it.stage.as_str(), it.usd.unwrap().dollars(), it.changed)).collect();
        assert_eq!(found, [("direct", 1.0, false), ("build", 3.0, true), ("review", 4.0, false)]);
    }
}
