//! `try`.

use flow_bench_protocol::stored::record::SMOKE_TAG;
use flow_bench_protocol::stored::usage::Usd;
use flow_bench_store::log;

use super::args::init::MiningArgs;
use super::args::try_pack::TryArgs;
use super::args::{BatchArgs, MatrixArgs};
use super::studies::{self, Show};
use super::{options, terminal};
use crate::failure::{Failure, Result};
use crate::study::try_pack::{Asked, Ready, Settings, Try};

pub async fn run(TryArgs { source, tasks, step, mining, matrix }: TryArgs) -> Result<()> {
    let MatrixArgs { batch: BatchArgs { mut suite, repeat, tag, work, spend }, lock, like, .. } = matrix;
    if lock.is_some() || spend.from.is_some() || tag.as_deref() == Some(SMOKE_TAG) {
        return Err(Failure::input("`try` makes a new suite, so it takes no --lock, --from or smoke tag")
            .hint("give those to `matrix --suite BATCH/suite`"));
    }
    like.iter().try_for_each(|batch| log::read_batch(batch).map(drop))?;
    let MiningArgs { min_lines, install } = mining;
    let (repo, bundled) = (suite.repo.take(), suite.suite.take());
    let asked =
        Asked { pack: source, repo, bundled, steps: step, min_lines, install, rehearse: spend.rehearse };
    let mut request = options::request(suite, work, &spend);
    request.tag = tag.filter(|tag| !tag.is_empty());
    let settings = Settings { tasks, repeat, like, asks: !spend.yes };
    let mut trying = Try::begin(asked, settings, request, studies::person(Show::Nothing))?;

    let Ready { mut study, runs, until_decided } = trying.prepare().await?;
    let ran = study.complete(&runs, until_decided).await;
    let needed = study.needed(&runs, until_decided).unwrap_or(runs);
    let drafts = trying.spent_on_tasks()?;
    if drafts > Usd::ZERO {
        terminal::tell(&format!("Drafting and auditing the tasks cost {drafts}, beside the report's spend."));
    }
    if !spend.rehearse {
        terminal::tell(&format!(
            "The suite is {}, to edit and to run with `matrix`.",
            trying.suite.display()
        ));
    }
    studies::conclude(study, &needed, ran, spend.json).await?;
    // These are what a rehearsal can teach, and they have scrolled away by now.
    for warning in trying.warnings.iter().filter(|_| spend.rehearse) {
        terminal::tell(&format!("Before you spend: {warning}"));
    }
    trying.finish()
}
