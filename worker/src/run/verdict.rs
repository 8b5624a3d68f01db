//! From how a run ended to its `score.json`.

use anyhow::Result;
use bytes::Bytes;
use flow_bench_protocol::FORMAT_VERSION;
use flow_bench_protocol::bundle::Bundle;
use flow_bench_protocol::job::{ModelSource, Run};
use flow_bench_protocol::score::{Grade, Outcome, Score};

use super::driver::RunLog;
use super::owner::requirement_ids;
use super::workspace::Deliverable;
use crate::environment::ReadyEnvironment;
use crate::gateway::Stop;
use crate::grade::{HiddenLog, grade};
use crate::link::Link;
use crate::sandbox::Sandbox;

/// Grading is free and the run was not, so a verifier that fails is replaced.
const GRADING_TRIES: u32 = 3;

pub struct Ended<'a> {
    pub run: &'a Run,
    pub environment: &'a ReadyEnvironment,
    pub hidden: &'a Bundle,
    /// The verifier that has waited for this run. It is taken if the run is graded.
    pub verifier: &'a mut Option<Sandbox>,
    pub link: &'a Link,
    pub stop: Option<Stop>,
    pub work: Result<Deliverable>,
    pub log: &'a RunLog,
}

pub async fn judge(mut ended: Ended<'_>, artefacts: &mut Bundle) -> Score {
    let (outcome, cap, reason) = match ended.stop.take() {
        None => (Outcome::Completed, None, None),
        Some(Stop::Capped(cap)) => (Outcome::Capped, Some(cap), None),
        Some(Stop::Invalid(reason)) => (Outcome::Invalid, None, Some(reason)),
        Some(Stop::Infrastructure(reason) | Stop::Halt(reason)) => {
            (Outcome::Infrastructure, None, Some(reason))
        }
        Some(Stop::Cancelled(reason)) => (Outcome::Cancelled, None, Some(reason)),
    };
    let mut score = Score {
        version: FORMAT_VERSION,
        rehearsal: ended.run.model_source != ModelSource::Live,
        outcome,
        cap,
        reason,
        pending: None,
        grade: Grade::default(),
        work: None,
        owner: ended.log.burden(),
        flags: ended.log.flags.clone(),
    };
    if let Err(error) = grade_work(ended, &mut score, artefacts).await
        && outcome.is_scored()
    {
        (score.outcome, score.cap, score.reason) =
            (Outcome::Infrastructure, None, Some(format!("{error:#}")));
    }
    score
}

/// The patch is kept whatever the outcome, and graded if the run counts.
async fn grade_work(ended: Ended<'_>, score: &mut Score, artefacts: &mut Bundle) -> Result<()> {
    let Deliverable { place, patch, flags, files } = ended.work?;
    score.flags.extend(flags);
    artefacts.add_tree("", &files)?;
    let patch = Bytes::from(patch);
    score.work = Some(place);
    artefacts.add("diff.patch", patch.clone())?;
    let Some(grading) = ended.run.grading.as_ref().filter(|_| score.outcome.is_scored()) else {
        return Ok(());
    };

    ended.link.doing("grading");
    let mut tries = 1..=GRADING_TRIES;
    let mut graded = loop {
        let attempt = async {
            let verifier = match ended.verifier.take() {
                Some(waiting) => waiting,
                None => ended.environment.verifier(ended.hidden).await?,
            };
            grade(ended.environment, verifier, grading, patch.clone(), HiddenLog::Drop, artefacts).await
        };
        match attempt.await {
            Ok(graded) => break graded,
            Err(error) if tries.next() == Some(GRADING_TRIES) => return Err(error.context("grading failed")),
            Err(error) => tracing::warn!("grading again: {error:#}"),
        }
    };
    let listed = requirement_ids(ended.run.brief.as_deref().unwrap_or_default());
    for check in &mut graded.grade.requirements {
        check.told = listed.contains(&check.id).then(|| ended.log.told.contains(&check.id));
    }
    score.grade = graded.grade;
    score.flags.extend(graded.flags);
    Ok(())
}
