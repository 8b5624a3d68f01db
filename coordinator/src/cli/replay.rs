//! `replay`: a batch run again from its recorded responses, with the real CLIs and tools.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use flow_bench_base::text::{count, json_document};
use flow_bench_protocol::stored::batch::Derivation;
use flow_bench_protocol::stored::environment::Platform;
use flow_bench_protocol::stored::record::RunRecord;
use flow_bench_protocol::{FORMAT_VERSION, REPLAY_NOTICE};
use flow_bench_store::{folder, log, read_run_files};
use schemars::JsonSchema;
use serde::Serialize;

use super::args::DeriveArgs;
use super::studies::{self, Show};
use super::terminal;
use crate::checks::divergence::Comparison;
use crate::checks::{Reuse, Scope};
use crate::engine;
use crate::failure::{Failure, Kind, Result};
use crate::plan::{Choice, Mode, Original, Plan, differences};
use crate::study::{Study, trim};
use crate::suite;
use crate::suite::packs::Refresh;

/// `replay.json`.
#[derive(Serialize, JsonSchema)]
pub struct ReplayFile {
    version: u32,
    notice: &'static str,
    runs: Vec<Comparison>,
}

pub async fn run(DeriveArgs { batch: folder, out, suite, work, json }: DeriveArgs) -> Result<()> {
    let choice = Choice::from(suite);
    let original = Original::read(&folder, &choice)?;
    let plan = the_same_plan(&folder, &original, original.narrow(choice))?;
    original.runs.iter().try_for_each(|(run, _)| original.recording(&run.name).map(drop))?;

    let mut batch = original.successor(Derivation::Replay);
    batch.rehearsal = true;
    // Any sandbox will do.
    let then = batch.lock.platform.take();
    let runs = original.planned_runs();
    let session = engine::derive(plan, batch, out.as_deref(), "replay", &work.into()).await?;
    let mut study = Study::new(session, studies::person(Show::Warnings));
    let ran = async {
        study.session.judgements().inherit(&original.judgements)?;
        study.check(Scope::Graders, Reuse::Earlier).await?;
        study.require_passed("")?;
        if let Some((then, now)) = then.zip(study.session.prepared.platform.clone()) {
            for difference in then.differences(&Platform { sandbox: then.sandbox.clone(), ..now }) {
                tracing::warn!("the replay is not what the batch ran on: {difference}");
            }
        }
        terminal::tell(&format!(
            "Replaying {} into {}",
            count(runs.len(), "run"),
            study.session.folder.path.display()
        ));
        study.session.run(&runs, Mode::Replay(&original)).await
    };
    let ran = ran.await;
    study.session.close(ran).await?;
    conclude(&original, &study.session.folder.path, json)
}

fn the_same_plan(folder: &Path, original: &Original, choice: Choice) -> Result<Plan> {
    let lock = &original.batch.lock;
    let mut suite = suite::load(choice.suite.as_deref())?;
    suite.prices = lock.prices.clone();
    let (suite, choice) = trim::with_its_configs(folder, lock, suite, choice)?;
    let plan = Plan::new(suite, &choice, Some(lock), Refresh::IfMissing)?;
    let unlike = differences::between(lock, &plan.lock(), &BTreeSet::new());
    if !unlike.is_empty() {
        return Err(Failure::input(format!(
            "this is not the suite that the batch ran\n- {}",
            unlike.join("\n- ")
        ))
        .hint("name that suite with --suite, and its packs with --pack"));
    }
    Ok(plan)
}

fn conclude(original: &Original, replay: &Path, json: bool) -> Result<()> {
    flow_bench_report::Report::load(replay)?.write(replay)?;
    let records = log::read_records(replay)?.into_iter();
    let replayed: HashMap<String, RunRecord> = records.map(|record| (record.name.clone(), record)).collect();
    let mut runs = Vec::new();
    for (run, then) in &original.runs {
        let now = replayed.get(&run.name);
        let now = now.ok_or_else(|| Failure::incomplete(format!("{} was not replayed", run.name)))?;
        let (old, new) = (original.files(&run.name, &[])?, read_run_files(replay, &run.name, &[])?);
        runs.push(Comparison::of((then, &old), (now, &new)));
    }
    let diverged = runs.iter().filter(|run| run.diverged.is_some()).count();
    let lines: Vec<String> = runs.iter().map(|run| format!("{:<24} {}", run.name, run.describe())).collect();
    let document = json_document(&ReplayFile { version: FORMAT_VERSION, notice: REPLAY_NOTICE, runs });
    let written = folder::replace(replay, "replay.json", &document);
    written.map_err(|error| Failure { kind: Kind::Incomplete, ..error.into() })?;
    terminal::print(&if json { document } else { format!("{REPLAY_NOTICE}\n{}", lines.join("\n")) })?;
    if diverged > 0 {
        return Err(Failure::check(format!("{diverged} of {} diverged", count(lines.len(), "run"))));
    }
    Ok(())
}
