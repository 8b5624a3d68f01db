//! A batch folder as the dataset that is decided on. The engine and the reports both read it from here.

use std::collections::HashMap;
use std::path::Path;

use flow_bench_protocol::stored::batch::{BATCH_FILE, Batch, ImportedRun, RESULTS_LOG};
use flow_bench_protocol::stored::ledger::{Actor, LedgerLine, cost_bounds, own_lines};
use flow_bench_protocol::stored::run_files::LEDGER_FILE;
use flow_bench_protocol::stored::stages::Stages;
use flow_bench_protocol::stored::usage::{Usage, Usd};
use flow_bench_verdict::dataset::{Dataset, usd_bounds};

use crate::error::StoreError;
use crate::log;

pub fn read(dir: &Path) -> Result<Dataset, StoreError> {
    of_batch(dir, log::read_batch(dir)?)
}

/// Also has the runs of `trim`'s search, which are in no figure, for a look at one of them.
pub fn read_with_search(dir: &Path) -> Result<Dataset, StoreError> {
    of_batch(dir, Batch { searched: Default::default(), looks: None, ..log::read_batch(dir)? })
}

fn of_batch(dir: &Path, batch: Batch) -> Result<Dataset, StoreError> {
    let (records, torn) = log::records(dir)?;
    let mut data = Dataset { sources: vec![dir.to_owned()], torn, ..Dataset::new(batch, records) };
    check_batch_file(&data, dir)?;
    check_records(&data, dir)?;
    check_totals(&data)?;
    bound_costs(&mut data, dir);
    Ok(data)
}

/// Releases 1 and 2 left a run's cost without an upper bound if a response broke off. Its ledger gives one.
fn bound_costs(data: &mut Dataset, dir: &Path) {
    for run in data.runs.iter_mut().filter(|run| run.usd.is_some_and(|[_, most]| most.is_infinite())) {
        // Without a readable ledger the cost stays a lower bound, which is still true.
        let ledger = log::read_run_lines(dir, &run.folder, LEDGER_FILE, |line: &LedgerLine| line.version);
        if let Some(ledger) = ledger.ok().flatten().filter(|lines| lines.iter().any(|line| !line.complete)) {
            let (least, most) = cost_bounds(&ledger, &data.batch.lock.prices);
            run.usd = Some(usd_bounds(least, most));
            let counted = ledger.iter().filter(|line| line.actor == Actor::Agent).filter_map(LedgerLine::own);
            let (own, _) = own_lines(&ledger, &data.batch.lock.prices);
            leave_out_broken(&mut run.record.stages, &Vec::from_iter(counted), &own);
        }
    }
}

/// Those releases also `counted` what the provider broke. Every figure gets the run's `own` requests instead.
fn leave_out_broken(stages: &mut Stages, counted: &[LedgerLine], own: &[LedgerLine]) {
    let Some(before) = stages.total.usd.filter(|&usd| usd > Usd::ZERO && own.len() < counted.len()) else {
        return;
    };
    let restate = |usage: &mut Usage, is_part: &dyn Fn(&LedgerLine) -> bool| {
        let [counted, own] = [counted, own].map(|lines| lines.iter().filter(|line| is_part(line)));
        let broken = counted.clone().count().saturating_sub(own.clone().count()) as u32;
        let [counted, own] = [counted, own].map(|lines| lines.map(LedgerLine::usage).sum::<Usage>());
        *usage += own;
        usage.tokens = usage.tokens.beyond(counted.tokens);
        usage.usd = usage.usd.zip(counted.usd).map(|(usd, counted)| usd - counted);
        broken
    };
    stages.provider.broken_requests += restate(&mut stages.total, &|_| true);
    for stage in &mut stages.stages {
        let broken = restate(&mut stage.usage, &|line| line.stage == stage.name);
        stage.activity.requests = stage.activity.requests.saturating_sub(broken);
    }
    for (model, usage) in &mut stages.models {
        restate(usage, &|line| line.model == *model);
    }
    let after = stages.total.usd.unwrap_or(before);
    stages.provider.broken_usd += before - after;
    stages.usd_cold = stages.usd_cold.map(|usd| usd + after - before);
    stages.incomplete_requests = own.iter().filter(|line| !line.complete).count() as u32;
    // A stored bill does not say which request carried an item.
    let shrink = |usd: Usd| Usd::from(usd.dollars() * after.dollars() / before.dollars());
    for item in &mut stages.items {
        item.usd = item.usd.map(shrink);
        item.reread_usd = item.reread_usd.map(shrink);
        item.estimated = true;
    }
}

fn check_batch_file(data: &Dataset, dir: &Path) -> Result<(), StoreError> {
    let mut imported = data.runs.iter().filter_map(|run| run.imported);
    let is_possible = |run: ImportedRun| {
        run.score.is_none_or(|score| (0.0..=1.0).contains(&score))
            && run.wall_s.is_none_or(|time| (0.0..1e9).contains(&time))
    };
    let problem = if !imported.all(is_possible) {
        Some("an imported score or time is out of range".into())
    } else if data.batch.looks.as_ref().is_some_and(|looks| !looks.is_sound()) {
        Some("its `looks` do not grow from one to the next".into())
    } else {
        data.batch.worth.and_then(|rule| rule.problem())
    };
    match problem {
        Some(cause) => Err(StoreError::new(&dir.join(BATCH_FILE), cause, "restore the file from a copy")),
        None => Ok(()),
    }
}

fn check_records(data: &Dataset, dir: &Path) -> Result<(), StoreError> {
    let lock = &data.batch.lock;
    let records = || data.runs.iter().map(|run| &run.record);
    let planned = data.missing.iter().map(|run| (BATCH_FILE, &run.name, &run.config, &run.task));
    let finished = records().map(|run| (RESULTS_LOG, &run.name, &run.config, &run.task));
    for (file, name, config, task) in planned.chain(finished) {
        if !lock.configs.contains_key(config) || !lock.tasks.contains_key(task) {
            let cause = format!("run `{name}` is of `{config}` on `{task}`, which the batch does not define");
            return Err(StoreError::new(&dir.join(file), cause, "keep each batch's runs in its own folder"));
        }
    }
    // A selection run's fields are read as a whole or not at all, so one that is damaged shows here.
    if let Some(record) = records().find(|record| record.selection.is_some() != lock.selection.is_some()) {
        let cause = format!("the line of `{}` is damaged, or is from another kind of suite", record.name);
        return Err(StoreError::new(
            &dir.join(RESULTS_LOG),
            cause,
            "restore the line from a copy, or delete it",
        ));
    }
    Ok(())
}

/// Runs that were graded against different lists of requirements cannot be pooled. Other grading rules may
/// split the same tests differently: each run then has its own share, and a caveat says so.
pub fn check_totals(data: &Dataset) -> Result<(), StoreError> {
    let mut first_of_task = HashMap::new();
    for run in data.runs.iter().filter(|run| run.is_scored()) {
        let Some(tally) = run.record.score.grade.hidden else { continue };
        let name = &run.record.name;
        let own =
            tally.total as usize + run.record.score.grade.judged.as_ref().map_or(0, |judged| judged.unsure());
        let (first, total) =
            *first_of_task.entry((run.task, run.record.score.grade.rules())).or_insert((name, own));
        if total != own {
            let cause = format!("`{first}` has {total} requirements, and `{name}` on the same task {own}");
            let fix = "grade all runs against the same hidden tests with `flow-bench regrade`";
            return Err(StoreError::new(&data.sources[run.source].join(RESULTS_LOG), cause, fix));
        }
    }
    Ok(())
}
