//! `run` and `matrix`.

use std::path::Path;

use flow_bench_protocol::batch::Batch;
use flow_bench_store::log;

use super::args::{BatchArgs, MatrixArgs};
use super::pipeline::Pipeline;
use super::{options, terminal};
use crate::checks::{Reuse, Scope};
use crate::engine::Request;
use crate::failure::{Failure, Result};
use crate::plan::order;
use crate::suite::Suite;
use crate::suite::json::JsonFile;

pub async fn one_config(mut args: BatchArgs) -> Result<()> {
    let resumed = args.spend.out.as_deref().and_then(|out| log::read_batch(out).ok());
    let suite =
        Suite::load(args.suite.suite.as_deref().or(resumed.as_ref().map(|batch| batch.suite.as_str())))?;
    require_choice("--config", &args.suite.config, suite.configs.keys())?;
    if suite.selection.is_some() {
        require_choice("--task", &args.suite.task, suite.tasks.keys())?;
    }
    args.repeat.get_or_insert(1);
    run_batch(args, None).await
}

pub async fn all_configs(MatrixArgs { batch: mut args, lock }: MatrixArgs) -> Result<()> {
    let template = lock.as_deref().map(read_lock).transpose()?;
    if let Some(template) = &template {
        args.suite.config = template.lock.configs.keys().cloned().collect();
        args.suite.task = template.lock.tasks.keys().cloned().collect();
        args.spend.rehearse |= template.rehearsal;
    }
    run_batch(args, template).await
}

async fn run_batch(
    BatchArgs { suite, repeat, tag, work, spend }: BatchArgs,
    template: Option<Batch>,
) -> Result<()> {
    let template_runs = template.as_ref().map(|template| template.runs.clone());
    let mut pipeline = Pipeline::open(Request { template, ..options::request(suite, work, &spend) }).await?;
    pipeline.asks = !spend.yes;
    pipeline.session.tag_runs(tag.filter(|tag| !tag.is_empty()));
    let runs = match template_runs {
        Some(runs) => order::repeated(&pipeline.session.plan, &runs),
        None => order::runs(&pipeline.session.plan, repeat)?,
    };
    let runs = pipeline.session.add_runs(runs)?;
    let ran = async {
        if pipeline.is_done(&runs) {
            terminal::tell("Every run is already done.");
            return Ok(());
        }
        pipeline.check(Scope::All, Reuse::Earlier).await?;
        pipeline.require_passed(", and nothing was spent")?;
        pipeline.finish(&runs).await
    };
    let ran = ran.await;
    pipeline.conclude(&runs, ran, spend.json).await
}

fn require_choice<'a>(flag: &str, chosen: &[String], known: impl Iterator<Item = &'a String>) -> Result<()> {
    let ids: Vec<&str> = known.map(String::as_str).collect();
    if chosen.is_empty() && ids.len() > 1 {
        return Err(Failure::input(format!("`run` needs {flag}"))
            .hint(format!("choose from {}, or run them all with `matrix`", ids.join(", "))));
    }
    Ok(())
}

fn read_lock(path: &Path) -> Result<Batch> {
    if path.is_dir() { Ok(log::read_batch(path)?) } else { JsonFile::read(path)?.parse() }
}
