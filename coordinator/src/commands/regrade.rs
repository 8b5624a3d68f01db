//! `regrade`: a batch's stored patches against changed hidden tests.

use flow_bench_protocol::batch::{Derivation, PlannedRun};
use flow_bench_protocol::digest::Digest;
use flow_bench_protocol::job::{JobReport, RunReport, Work};
use flow_bench_protocol::record::RunRecord;
use flow_bench_protocol::score::{FlagKind, Grade, Outcome, Score};

use super::original::Original;
use super::{Answer, Sitting, matrix};
use crate::batch::Finished;
use crate::checks::{self, JOB_PREFIX, memo::Reuse};
use crate::cli::DeriveArgs;
use crate::failure::{Failure, Result};
use crate::inputs::Inputs;
use crate::suite::Suite;
use crate::suite::packs::Refresh;

const PATCH: &str = "diff.patch";
/// Runs graded between two writes to the batch.
const AT_A_TIME: usize = 32;

pub async fn run(args: DeriveArgs) -> Result<()> {
    let original = Original::read(&args)?;
    if original.batch.lock.grading.is_none() {
        return Err(Failure::at(&args.batch, "it is a selection batch, which has no hidden tests"));
    }
    // No agent runs, so the suite's configs and packs play no part.
    let mut choice = original.choice(&args.suite);
    let mut suite = Suite::load(choice.suite.as_deref())?;
    suite.configs.values_mut().for_each(|entry| entry.config.packs.clear());
    choice.config.clear();
    let mut inputs = Inputs::gather(suite, &choice, None, Refresh::IfMissing)?;

    let (mut batch, now) = (original.successor(Derivation::Regrade), inputs.lock());
    if now.environment.upstream != batch.lock.environment.upstream {
        return Err(Failure::at(
            &inputs.suite.upstream,
            "it is not the repo that the batch's patches were made on",
        )
        .hint("put back the upstream that the batch ran on"));
    }
    batch.lock.grading = now.grading;
    for (id, task) in batch.lock.tasks.iter_mut().filter_map(|(id, task)| Some((now.tasks.get(id)?, task))) {
        (task.hidden, task.reference) = (id.hidden.clone(), id.reference.clone());
    }
    for (run, _) in original.runs.iter().filter(|(_, record)| record.outcome.is_scored()) {
        inputs.supplied.extend(
            original
                .artefacts(&run.name, &[PATCH])?
                .get(PATCH)
                .map(|patch| (run.name.clone(), patch.clone())),
        );
    }

    let mut sitting = Sitting::derive(inputs, batch, &args, "regrade").await?;
    let graded = regrade(&mut sitting, &original).await;
    let runs = sitting.batch.runs.clone();
    matrix::conclude(sitting, &runs, graded, args.json).await
}

async fn regrade(sitting: &mut Sitting, original: &Original) -> Result<()> {
    let findings = checks::graders_only(sitting).await?;
    sitting.log(&findings)?;
    checks::conclude(&findings, "")?;
    // The batch describes where the agents ran, and what they cost.
    sitting.batch.lock.platform.clone_from(&original.batch.lock.platform);
    sitting.folder.save(&sitting.batch)?;

    for chunk in original.runs.chunks(AT_A_TIME) {
        let inputs = &sitting.inputs;
        let job = |(run, _): &(PlannedRun, RunRecord)| {
            let work = Work::Grade {
                patch: Digest::of(inputs.supplied.get(&run.name)?),
                grading: inputs.grading(&run.task)?.into(),
            };
            Some(inputs.job(&format!("{JOB_PREFIX}{}", run.name), work))
        };
        let mut answers =
            sitting.ask(chunk.iter().filter_map(job).collect(), Reuse::Never).await?.into_iter();
        for (run, record) in chunk {
            let mut artefacts = original.artefacts(&run.name, &[])?;
            let RunRecord { mut score, stages, treatment, tag, worker, .. } = record.clone();
            if let Some(Answer { report, artefacts: logs }) =
                score.outcome.is_scored().then(|| answers.next()).flatten()
            {
                score = rescored(score, report);
                artefacts = artefacts.filter(|path| !path.ends_with(".log"));
                let logs = logs.filter(|path| path != "hidden.log");
                artefacts.add_tree("", &logs).map_err(|error| Failure::at(original.folder(), error))?;
            }
            let report = RunReport { score, stages, treatment, halt: None };
            let finished = Finished {
                run: run.clone(),
                tag,
                attempt: 1,
                worker,
                lease: run.name.clone(),
                report,
                artefacts,
            };
            let kept = sitting.store.keep_result(&run.name, &finished);
            kept.map_err(|error| Failure::at(&sitting.folder.path, format!("cannot write there: {error}")))?;
        }
    }
    Ok(())
}

fn rescored(mut score: Score, report: JobReport) -> Score {
    let before = std::mem::take(&mut score.grade);
    match report {
        JobReport::Graded(graded) => score.grade = with_what_was_told(graded.grade, &before),
        failed => {
            let reason = if let JobReport::Failed { reason, .. } = failed {
                reason
            } else {
                "the patch was not graded".into()
            };
            (score.outcome, score.cap, score.reason) = (Outcome::Infrastructure, None, Some(reason));
        }
    }
    let is_still_red = score.grade.suite == Some(false);
    score.flags.retain(|flag| match flag.kind {
        FlagKind::GradingTimedOut => false,
        FlagKind::OriginalTestsFail => is_still_red,
        _ => true,
    });
    score
}

fn with_what_was_told(mut grade: Grade, before: &Grade) -> Grade {
    for check in &mut grade.requirements {
        check.told = before.requirements.iter().find(|old| old.id == check.id).and_then(|old| old.told);
    }
    grade
}
