//! `run` and `matrix`.

use std::path::Path;

use flow_bench_protocol::batch::{Batch, PlannedRun};
use flow_bench_protocol::score::Outcome;
use flow_bench_protocol::text::count;

use super::report;
use super::sitting::{Opening, Sitting};
use crate::batch::plan;
use crate::checks::memo::Reuse;
use crate::checks::{self, Status};
use crate::cli::{BatchArgs, MatrixArgs};
use crate::failure::{Failure, Kind, Result};
use crate::suite::Suite;
use crate::suite::json::JsonFile;
use crate::suite::packs::Refresh;
use crate::terminal;

pub async fn one_config(mut args: BatchArgs) -> Result<()> {
    let resumed = args.spend.out.as_deref().and_then(|out| flow_bench_store::log::read_batch(out).ok());
    let suite =
        Suite::load(args.suite.suite.as_deref().or(resumed.as_ref().map(|batch| batch.suite.as_str())))?;
    require_choice("--config", &args.suite.config, suite.configs.keys())?;
    if suite.selection.is_some() {
        require_choice("--task", &args.suite.task, suite.tasks.keys())?;
    }
    args.repeat.get_or_insert(1);
    batch(&args, None).await
}

fn require_choice<'a>(flag: &str, chosen: &[String], known: impl Iterator<Item = &'a String>) -> Result<()> {
    let ids: Vec<&str> = known.map(String::as_str).collect();
    if chosen.is_empty() && ids.len() > 1 {
        return Err(Failure::input(format!("`run` needs {flag}"))
            .hint(format!("choose from {}, or run them all with `matrix`", ids.join(", "))));
    }
    Ok(())
}

pub async fn all_configs(MatrixArgs { batch: mut args, lock }: MatrixArgs) -> Result<()> {
    let template = lock.as_deref().map(read_lock).transpose()?;
    if let Some(template) = &template {
        args.suite.config = template.lock.configs.keys().cloned().collect();
        args.suite.task = template.lock.tasks.keys().cloned().collect();
        args.spend.rehearse |= template.rehearsal;
    }
    batch(&args, template.as_ref()).await
}

fn read_lock(path: &Path) -> Result<Batch> {
    if path.is_dir() { Ok(flow_bench_store::log::read_batch(path)?) } else { JsonFile::read(path)?.parse() }
}

async fn batch(args: &BatchArgs, template: Option<&Batch>) -> Result<()> {
    let label = if args.spend.rehearse { "rehearsal" } else { "live" };
    let mut sitting =
        Sitting::open(Opening { args, label, spends: true, refresh: Refresh::IfMissing, template }).await?;
    let inputs = &sitting.inputs;
    // Names are made afresh: a lock file may be anybody's.
    let again = |run: &PlannedRun| {
        let is_known =
            inputs.configs.contains_key(&run.config) && inputs.tasks.contains(&run.task) && run.rep > 0;
        is_known.then(|| inputs.plan_run(&run.config, &run.task, run.rep))
    };
    let runs = match template {
        Some(template) => template.runs.iter().filter_map(again).collect(),
        None => plan::runs(inputs, args.repeat)?,
    };
    let missing = sitting.plan(runs.clone())?;
    let ran = async {
        if missing.is_empty() {
            terminal::tell("Every run is already done.");
            return Ok(());
        }
        terminal::tell("Checking the suite, which is free.");
        let findings = checks::free(&mut sitting, Reuse::Earlier).await?;
        sitting.log(&findings)?;
        checks::conclude(&findings, ", and nothing was spent")?;
        findings
            .iter()
            .filter(|finding| finding.status == Status::Warn)
            .for_each(|warning| terminal::tell(&warning.to_string()));
        sitting.run(missing).await
    };
    let ran = ran.await;
    conclude(sitting, &runs, ran, args.spend.json).await
}

/// Leaves the queue, reports what there is, and says how the batch stands.
pub async fn conclude(mut sitting: Sitting, runs: &[PlannedRun], ran: Result<()>, json: bool) -> Result<()> {
    sitting.close().await;
    let Sitting { batch, store, folder, .. } = &sitting;
    let asked_for: std::collections::HashSet<_> =
        runs.iter().map(|run| (&run.config, &run.task, run.rep)).collect();
    let outcomes: Vec<Option<Outcome>> = match sitting.is_smoke() {
        true => runs
            .iter()
            .map(|run| store.outcome(&format!("{}/{}", crate::batch::SMOKE_FOLDER, run.name)))
            .collect(),
        false => batch
            .runs
            .iter()
            .filter(|run| asked_for.contains(&(&run.config, &run.task, run.rep)))
            .map(|run| store.outcome(&run.name))
            .collect(),
    };
    let has_results = batch.runs.iter().any(|run| store.outcome(&run.name).is_some());
    let reported = if has_results { report::write_and_show(&folder.path, json).map(drop) } else { Ok(()) };

    let unfinished = outcomes.iter().filter(|outcome| !outcome.is_some_and(Outcome::is_final)).count();
    let invalid = outcomes.iter().filter(|outcome| **outcome == Some(Outcome::Invalid)).count();
    let failure = match ran {
        Err(failure) => failure,
        Ok(()) if unfinished > 0 => {
            Failure::incomplete(format!("{unfinished} of {} did not finish", count(outcomes.len(), "run")))
        }
        Ok(()) if invalid > 0 => Failure::check(format!(
            "{} lacked the treatment; see treatment.json in each one's folder",
            count(invalid, "run")
        )),
        Ok(()) => return reported.map_err(|failure| Failure { kind: Kind::Incomplete, ..failure }),
    };
    Err(match (failure.kind, batch.budget_usd.filter(|budget| store.spent() >= *budget)) {
        (Kind::Incomplete, Some(budget)) => failure.hint(format!(
            "the budget of {budget} is spent; to go on, raise --budget-usd in: {}",
            resume_command(&folder.path)
        )),
        _ if batch.derived.is_some() => failure,
        (Kind::Incomplete | Kind::Interrupted, _) => {
            failure.hint(format!("resume with: {}", resume_command(&folder.path)))
        }
        (Kind::CheckFailed | Kind::BadInput, _) => failure,
    })
}

/// The command line again, with the folder named.
fn resume_command(folder: &Path) -> String {
    let mut words: Vec<String> =
        std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    if !words.iter().any(|word| word == "--out" || word.starts_with("--out=")) {
        words.extend(["--out".into(), folder.display().to_string()]);
    }
    let hide_password = |word: String| {
        if word.contains("://") && word.contains('@') { flow_bench_queue::redact(&word) } else { word }
    };
    words.into_iter().map(hide_password).map(|word| terminal::quote(&word)).collect::<Vec<_>>().join(" ")
}
