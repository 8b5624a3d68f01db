//! `regrade`: a batch's stored patches against changed hidden tests.

use flow_bench_protocol::batch::{Batch, Derivation};
use flow_bench_protocol::record::RunRecord;
use flow_bench_protocol::score::Outcome;
use flow_bench_store::Attempt;

use super::args::DeriveArgs;
use super::pipeline::Pipeline;
use crate::checks::{Reuse, Scope};
use crate::engine::{self, PATCH_FILE};
use crate::failure::{Failure, Result};
use crate::plan::{Choice, Original, Plan};
use crate::suite;
use crate::suite::packs::Refresh;

pub async fn run(DeriveArgs { batch: folder, out, suite, work, json }: DeriveArgs) -> Result<()> {
    let choice = Choice::from(suite);
    let original = Original::read(&folder, &choice)?;
    if original.batch.lock.grading.is_none() {
        return Err(Failure::at(&folder, "it is a selection batch, which has no hidden tests"));
    }
    // No agent runs, so the suite's configs and packs play no part.
    let choice = Choice { configs: Vec::new(), ..original.narrow(choice) };
    let mut suite = suite::load(choice.suite.as_deref())?;
    suite.configs.values_mut().for_each(|entry| entry.config.packs.clear());
    let plan = Plan::new(suite, &choice, None, Refresh::IfMissing)?;
    let batch = with_new_tests(original.successor(Derivation::Regrade), &plan)?;
    for (run, _) in original.runs.iter().filter(|(_, record)| has_work_to_grade(record)) {
        original.files(&run.name, &[PATCH_FILE])?;
    }

    let runs = original.planned_runs();
    let mut pipeline =
        Pipeline::new(engine::derive(plan, batch, out.as_deref(), "regrade", &work.into()).await?);
    let graded = regrade(&mut pipeline, &original).await;
    pipeline.conclude(&runs, graded, json).await
}

fn with_new_tests(mut batch: Batch, plan: &Plan) -> Result<Batch> {
    let now = plan.lock();
    if now.environment.upstream != batch.lock.environment.upstream {
        return Err(Failure::at(
            &plan.suite.upstream,
            "it is not the repo that the batch's patches were made on",
        )
        .hint("put back the upstream that the batch ran on"));
    }
    batch.lock.grading = now.grading;
    for (id, task) in now.tasks {
        if let Some(locked) = batch.lock.tasks.get_mut(&id) {
            locked.hidden = task.hidden;
            locked.reference = task.reference;
        }
    }
    Ok(batch)
}

async fn regrade(pipeline: &mut Pipeline, original: &Original) -> Result<()> {
    pipeline.check(Scope::Graders, Reuse::Earlier).await?;
    pipeline.require_passed("")?;
    let mut ungraded = Vec::new();
    for (run, record) in &original.runs {
        let mut record = record.clone();
        let mut files = original.files(&run.name, &[])?;
        if has_work_to_grade(&record) {
            let checks = record.score.grade.requirements.iter();
            let told = checks.filter_map(|check| Some((check.id.clone(), check.told?))).collect();
            record.score.await_grade(told, "the regrade has not come to it".into());
            record.outcome = Outcome::Ungraded;
            files = files.filter(|path| !path.ends_with(".log"));
            ungraded.push(record.clone());
        }
        pipeline.session.adopt(&Attempt::of(&record, files))?;
    }
    let oracles = pipeline.oracles();
    pipeline.session.grade(&ungraded, &oracles).await
}

fn has_work_to_grade(record: &RunRecord) -> bool {
    record.outcome.is_scored() || record.outcome == Outcome::Ungraded
}
