//! `trim`.

use std::path::Path;

use flow_bench_base::text::json_document;
use flow_bench_protocol::stored::record::SMOKE_TAG;
use flow_bench_report::Report;
use flow_bench_store::log;

use super::args::trim::TrimArgs;
use super::args::{BatchArgs, MatrixArgs};
use super::studies::{self, Show};
use super::{options, terminal};
use crate::failure::{Failure, Result};
use crate::study::Study;
use crate::study::trim::{self, Settings, Summary, Trim};

pub async fn run(TrimArgs { matrix, confirm_repeat, max_cost, min_gain }: TrimArgs) -> Result<()> {
    let MatrixArgs { batch: BatchArgs { suite, repeat, tag, work, spend }, until_decided, like, .. } = matrix;
    let [config] = &suite.config.clone()[..] else {
        return Err(Failure::input("`trim` needs exactly one config").hint("name it with --config"));
    };
    if tag.as_deref() == Some(SMOKE_TAG) {
        return Err(
            Failure::input("smoke runs are in no figure, so they decide nothing").hint("leave out --tag")
        );
    }
    like.iter().try_for_each(|batch| log::read_batch(batch).map(drop))?;
    let mut request = options::request(suite, work, &spend);
    request.tag = tag.filter(|tag| !tag.is_empty());
    let settings = Settings {
        choice: request.choice.clone(),
        repeat,
        confirm_repeat,
        max_cost,
        min_gain,
        until_decided,
        is_a_copy: request.from.is_some(),
    };
    settings.rule(None)?;
    options::go_on_if(&mut request, |folder, _, _| Ok(trim::is_unfinished(folder, config)));

    let mut study = Study::open(&request, studies::person(Show::Warnings)).await?;
    study.asks = !spend.yes;
    study.like = like;
    let (ran, summary) = match Trim::begin(&mut study, settings) {
        Ok(mut trim) => (trim.run().await, trim.summary()),
        Err(failure) => (Err(failure), Ok(None)),
    };
    let ran = study.session.close(ran).await;
    let shown = summary
        .and_then(|summary| summary.map_or(Ok(()), |it| show(&it, &study.session.folder.path, spend.json)));
    ran.map_err(|failure| studies::with_how_to_go_on(failure, &study.session)).and(shown)
}

fn show(summary: &Summary, folder: &Path, json: bool) -> Result<()> {
    terminal::print(&if json { json_document(summary) } else { summary.to_string() })?;
    Report::load(folder)?.write(folder)?;
    terminal::tell(&format!("\nThis is trim.md in {}, beside report.html.", folder.display()));
    if json { Ok(()) } else { terminal::print(&format!("\n{}\n", summary.heading())) }
}
