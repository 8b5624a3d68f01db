//! Turns a run that has ended into its report and its files. Nothing here can fail.

use std::collections::BTreeMap;

use anyhow::Result;
use bytes::Bytes;
use flow_bench_base::bundle::Bundle;
use flow_bench_base::text::json_line;
use flow_bench_protocol::job::grading::HIDDEN_LOG;
use flow_bench_protocol::job::{Run, RunReport};
use flow_bench_protocol::stored::ledger::LedgerLine;
use flow_bench_protocol::stored::recording::RECORDING_FILE;
use flow_bench_protocol::stored::run_files::{
    CONVERSATION_FILE, EDITS_FILE, EXCHANGES_FILE, LEDGER_FILE, PATCH_FILE,
};
use flow_bench_protocol::stored::score::{Outcome, OwnerBurden, Score};
use flow_bench_protocol::stored::selection::UNSENT_LOADS_FILE;
use flow_bench_protocol::stored::treatment::Treatment;

use super::artefacts::Artefacts;
use super::calls::{Calls, Stop};
use super::turns::{Left, RunLog, blame};
use super::work::{Deliverable, StageEnds};
use crate::grade::{Evidence, Findings, Panel};
use crate::link::{Link, STOPPED};

/// The phase whose command may only print its pull request's text.
const FINISH: &str = "finish";

pub async fn finish(
    run: &Run,
    calls: &Calls,
    link: &Link,
    mut log: RunLog,
    left: Left,
    graders: &Panel<'_>,
) -> (RunReport, Bundle) {
    let Left { work, mut treatment, pull_request } = left;
    let (stop, deliverable) = stop_and_work(calls, link, work.deliverable, work.snapshot, &treatment).await;
    let halt = if let Some(Stop::Halt(reason)) = &stop { Some(reason.clone()) } else { None };
    treatment.takeovers = std::mem::take(&mut log.takeovers);
    log.timeline.touches = work.touches;
    let booked = calls.finish(std::mem::take(&mut log.timeline));

    let mut artefacts = Artefacts::default();
    if let Some(Stop::Decided(loads)) = &stop {
        artefacts.add(UNSENT_LOADS_FILE, loads.iter().map(json_line).collect::<String>());
    }
    let mut score = score_of(stop, booked.stages.rehearsal);
    score.owner =
        OwnerBurden { replies: log.owner_replies(), words_read: log.message_words() + work.document_words };
    score.flags = [std::mem::take(&mut log.flags), booked.flags].concat();
    artefacts.add(LEDGER_FILE, booked.ledger.iter().map(json_line).collect::<String>());
    // The patch is kept whatever the outcome, and graded if the run counts.
    let mut patch = None;
    if let Some(deliverable) = deliverable {
        artefacts.add(PATCH_FILE, patch.insert(Bytes::from(deliverable.patch)).clone());
        score.work = Some(deliverable.place);
        score.flags.extend(deliverable.flags);
        artefacts.add_all(&deliverable.files);
    }

    if let Some(text) = pull_request.or_else(|| closing_text(run, &log)) {
        artefacts.add("pr.md", text);
    }
    artefacts.add(EDITS_FILE, work.edits);
    artefacts.add(EXCHANGES_FILE, booked.exchanges);
    artefacts.add(CONVERSATION_FILE, log.conversation.iter().map(json_line).collect::<String>());
    match booked.recording {
        Some(recording) => artefacts.add(RECORDING_FILE, recording),
        None => artefacts.leave_out(RECORDING_FILE),
    }
    for (path, content) in log.outputs {
        artefacts.add(&path, content);
    }
    if let Some(patch) = patch.filter(|_| score.outcome.is_scored() && !graders.is_empty()) {
        let told = log.told.by_requirement(run.brief.as_deref().unwrap_or_default());
        let evidence = Evidence { patch, files: artefacts.bundle.clone() };
        artefacts.add_all(
            &grade(&mut score, graders, &evidence, told, work.stage_ends, &booked.ledger, link).await,
        );
    }
    let (files, left_out) = artefacts.finish();
    score.flags.extend(left_out);
    (RunReport { score, stages: booked.stages, treatment, halt }, files)
}

/// Settles whose doing a dead sandbox was, and which work stands for the run then.
async fn stop_and_work(
    calls: &Calls,
    link: &Link,
    work: Result<Deliverable>,
    snapshot: Option<Deliverable>,
    treatment: &Treatment,
) -> (Option<Stop>, Option<Deliverable>) {
    if let Err(error) = &work
        && !matches!(calls.stop_reason(), Some(Stop::Invalid(_)))
    {
        calls.stop(Stop::SandboxFailed(format!("{error:#}")));
    }
    // What stops a batch may reach its sandboxes first.
    if matches!(calls.stop_reason(), Some(Stop::SandboxFailed(_))) && link.is_stopped().await {
        calls.stop(Stop::Cancelled(STOPPED.into()));
    }
    let Some(Stop::SandboxFailed(reason)) = calls.stop_reason() else {
        return (calls.stop_reason(), work.ok());
    };
    let came_again = calls.note_sandbox_failed();
    let work = work.ok().or(snapshot);
    let stop = match treatment.problems.first() {
        Some(problem) if came_again => Stop::Invalid(problem.clone()),
        _ => blame::sandbox_failure(reason, came_again && work.is_some()),
    };
    (Some(stop), work)
}

/// The score has no grade yet.
fn score_of(stop: Option<Stop>, rehearsal: bool) -> Score {
    let (outcome, cap, reason) = match stop {
        None | Some(Stop::Decided(_)) => (Outcome::Completed, None, None),
        Some(Stop::Capped(cap)) => (Outcome::Capped, Some(cap), None),
        Some(Stop::Failed(reason)) => (Outcome::Failed, None, Some(reason)),
        Some(Stop::Invalid(reason)) => (Outcome::Invalid, None, Some(reason)),
        Some(Stop::SandboxFailed(reason) | Stop::Infrastructure(reason) | Stop::Halt(reason)) => {
            (Outcome::Infrastructure, None, Some(reason))
        }
        Some(Stop::Cancelled(reason)) => (Outcome::Cancelled, None, Some(reason)),
    };
    Score { cap, reason, ..Score::new(outcome, rehearsal) }
}

/// Returns the graders' files.
async fn grade(
    score: &mut Score,
    graders: &Panel<'_>,
    run: &Evidence,
    told: BTreeMap<String, bool>,
    mut stage_ends: StageEnds,
    ledger: &[LedgerLine],
    link: &Link,
) -> Bundle {
    link.doing("grading");
    let mut found = Findings::default();
    let why = graders.grade(run, &mut found).await.err().map(|error| format!("grading failed: {error:#}"));
    let own: Vec<LedgerLine> = ledger.iter().filter_map(LedgerLine::own).collect();
    score.progress = stage_ends.results(&run.patch, &own);
    score.await_grade(told, why.clone().unwrap_or_default());
    if why.is_none() {
        score.set_grade(found.graded);
    }
    let Some(tests) = &graders.tests else { return found.files };
    if why.is_none() && !graders.has_checks {
        score.passed_untouched = tests.passed_untouched();
        // A batch that is stopping does not wait for the stages' grades.
        tokio::select! {
            biased;
            () = stage_ends.grade(&mut score.progress, tests) => {}
            () = link.stopped() => {}
        }
    }
    // The hidden tests' output quotes them.
    found.files.filter(|path| path != HIDDEN_LOG || tests.grading.keep_hidden_output)
}

fn closing_text(run: &Run, log: &RunLog) -> Option<Vec<u8>> {
    let finishes = |step: u32| {
        let command = run.config.steps.get(step as usize - 1).and_then(|step| step.command.as_ref());
        command.and_then(|command| run.phases.get(command)).is_some_and(|phase| phase == FINISH)
    };
    let turn = log.conversation.iter().find(|turn| finishes(turn.step))?;
    Some(turn.message.clone().into_bytes())
}
