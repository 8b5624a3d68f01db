//! `regrade`: a batch's stored patches against changed hidden tests or checks.

use flow_bench_protocol::job::judge::{Giveaways, JudgeSource};
use flow_bench_protocol::stored::batch::{Batch, Derivation, LockedTask};
use flow_bench_protocol::stored::record::RunRecord;
use flow_bench_protocol::stored::run_files::PATCH_FILE;
use flow_bench_protocol::stored::score::Outcome;
use flow_bench_protocol::stored::usage::Usd;
use flow_bench_store::Attempt;
use flow_bench_worker::{Credentials, Login};

use super::args::{DeriveArgs, RegradeArgs};
use super::studies::{self, Show};
use super::{prompt, terminal};
use crate::checks::{Reuse, Scope};
use crate::engine::{
    self,
    pool::{self, PoolOptions},
};
use crate::failure::{Failure, Result};
use crate::plan::judging::{JudgeEstimate, Judges};
use crate::plan::{Choice, Original, Plan};
use crate::study::Study;
use crate::suite;
use crate::suite::packs::Refresh;

pub async fn run(RegradeArgs { derive, budget_usd, yes }: RegradeArgs) -> Result<()> {
    let DeriveArgs { batch: folder, out, suite, work, json } = derive;
    let choice = Choice::from(suite);
    let original = Original::read(&folder, &choice)?;
    let lock = &original.batch.lock;
    if lock.grading.is_none() && lock.tasks.values().all(|task| task.checks.is_none()) {
        return Err(Failure::at(&folder, "it is a selection batch, which has no hidden tests"));
    }
    // No agent runs, so the suite's configs and packs play no part.
    let choice = Choice { configs: Vec::new(), ..original.narrow(choice) };
    let mut suite = suite::load(choice.suite.as_deref())?;
    suite.configs.values_mut().for_each(|entry| entry.config.packs.clear());
    let plan = Plan::new(suite, &choice, None, Refresh::IfMissing)?;
    let batch = with_new_tests(original.successor(Derivation::Regrade), &plan)?;
    let giveaways = Giveaways::default();
    let judges = Judges {
        api: plan.suite.judge_api,
        prices: &plan.prices,
        giveaways: &giveaways,
        stored: &original.judgements,
        rehearsal: batch.rehearsal,
    };
    let mut unjudged = Vec::new();
    for (run, _) in original.runs.iter().filter(|(_, record)| has_work_to_grade(record)) {
        let files = original.files(&run.name, &[PATCH_FILE])?;
        let judge = judges.of_run(&run.task, &plan.suite.tasks[&run.task], &files);
        if judge.is_some_and(|judge| judge.source == JudgeSource::Live) {
            unjudged.push(run.clone());
        }
    }
    let options = PoolOptions::from(work);
    let mut credentials = Credentials::default();
    let mut budget = None;
    if let Some(estimate) =
        JudgeEstimate::new(&plan, &unjudged, original.judgements.exam()).filter(|_| !batch.rehearsal)
    {
        if options.redis.is_none() {
            credentials = pool::credentials(Login::Ignore)?;
            let lacking = |lack| Failure::input(format!("the judge has checks to answer, and {lack}"));
            credentials.require_a_key(plan.suite.judge_api.into()).map_err(lacking)?;
        }
        budget = budget_usd.or(plan.suite.budget);
        if yes {
            terminal::tell(&estimate.to_string());
        } else {
            prompt::confirm(&estimate.to_string(), "Spend it?", budget.is_some()).await?;
        }
    }

    let runs = original.planned_runs();
    let session = engine::derive_with(credentials, plan, batch, out.as_deref(), "regrade", &options).await?;
    let mut study = Study::new(session, studies::person(Show::Warnings));
    let graded = regrade(&mut study, &original, budget).await;
    studies::conclude(study, &runs, graded, json).await
}

fn with_new_tests(mut batch: Batch, plan: &Plan) -> Result<Batch> {
    let now = plan.lock();
    let locked = batch.lock.clone();
    batch.lock.grading.clone_from(&now.grading);
    for id in locked.tasks.keys() {
        let Some(mut task) = locked.whole_task(id) else { continue };
        if let Some(new) = now.whole_task(id) {
            if task.environment.as_ref().is_some_and(|was| was.upstream != plan.environment(id).upstream) {
                let folder = plan.suite.tasks[id].repo.upstream.as_ref().unwrap_or(&plan.suite.upstream);
                return Err(Failure::at(folder, "it is not the repo that the batch's patches were made on")
                    .hint(format!("put back the upstream that the task {id} ran on")));
            }
            task = LockedTask {
                hidden: new.hidden,
                reference: new.reference,
                checks: new.checks,
                grading: new.grading,
                ..task
            };
        }
        batch.lock.set_task(id, task);
    }
    Ok(batch)
}

async fn regrade(study: &mut Study, original: &Original, budget: Option<Usd>) -> Result<()> {
    study.session.judgements().inherit(&original.judgements)?;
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
        study.session.adopt(&Attempt::of(&record, files))?;
    }
    budget.map_or(Ok(()), |budget| study.session.allow(budget))?;
    study.check(Scope::Graders, Reuse::Earlier).await?;
    study.require_passed("")?;
    study.examine().await?;
    study.session.grade(&ungraded).await
}

fn has_work_to_grade(record: &RunRecord) -> bool {
    record.outcome.is_scored() || record.outcome == Outcome::Ungraded
}
