//! `run` and `matrix`.

use flow_bench_protocol::stored::record::SMOKE_TAG;
use flow_bench_store::log;

use super::args::{BatchArgs, MatrixArgs};
use super::options;
use super::studies::{self, Show};
use crate::failure::{Failure, Result};
use crate::plan::order;
use crate::study::Study;
use crate::suite;

pub async fn one_config(mut args: BatchArgs) -> Result<()> {
    let resumed =
        args.spend.out.iter().chain(&args.spend.from).find_map(|folder| log::read_batch(folder).ok());
    let suite =
        suite::load(args.suite.suite.as_deref().or(resumed.as_ref().map(|batch| batch.suite.as_str())))?;
    require_choice("--config", &args.suite.config, suite.configs.keys())?;
    if suite.selection.is_some() {
        require_choice("--task", &args.suite.task, suite.tasks.keys())?;
    }
    args.repeat.get_or_insert(1);
    all_configs(MatrixArgs { batch: args, lock: None, until_decided: false, like: Vec::new() }).await
}

pub async fn all_configs(MatrixArgs { batch: args, lock, until_decided, like }: MatrixArgs) -> Result<()> {
    let BatchArgs { suite, repeat, tag, work, spend } = args;
    if until_decided && tag.as_deref() == Some(SMOKE_TAG) {
        return Err(Failure::input("smoke runs are in no figure, so they decide nothing")
            .hint("leave out --until-decided"));
    }
    like.iter().try_for_each(|batch| log::read_batch(batch).map(drop))?;
    let mut request = options::with_lock(options::request(suite, work, &spend), lock.as_deref())?;
    request.tag = tag.filter(|tag| !tag.is_empty());
    options::go_on_if_unfinished(&mut request);
    let mut study = Study::open(&request, studies::person(Show::Warnings)).await?;
    study.asks = !spend.yes;
    study.like = like;
    let runs = order::runs(&study.session.plan, repeat, request.template.as_ref())?;
    let runs = study.session.add_runs(runs, until_decided)?;
    let ran = study.complete(&runs, until_decided).await;
    let needed = study.needed(&runs, until_decided).unwrap_or(runs);
    studies::conclude(study, &needed, ran, spend.json).await
}

fn require_choice<'a>(flag: &str, chosen: &[String], known: impl Iterator<Item = &'a String>) -> Result<()> {
    let ids: Vec<&str> = known.map(String::as_str).collect();
    if chosen.is_empty() && ids.len() > 1 {
        return Err(Failure::input(format!("`run` needs {flag}"))
            .hint(format!("choose from {}, or run them all with `matrix`", ids.join(", "))));
    }
    Ok(())
}
