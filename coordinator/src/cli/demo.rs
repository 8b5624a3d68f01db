//! `demo`.

use flow_bench_worker::Login;

use super::args::DemoArgs;
use super::studies::{self, Show};
use crate::checks::{Reuse, Scope};
use crate::engine::{Request, Spending};
use crate::failure::Result;
use crate::plan::{Choice, order};
use crate::study::Study;

pub async fn run(DemoArgs { out, work, json }: DemoArgs) -> Result<()> {
    let choice = Choice { suite: Some("flow".into()), stand_ins: true, ..Choice::default() };
    let spending = Some(Spending { budget: None, login: Login::Ignore });
    let request = Request { rehearse: true, spending, ..Request::new("demo", choice, work.into(), out) };
    let mut study = Study::open(&request, studies::person(Show::AllOnStderr)).await?;
    let runs = order::runs(&study.session.plan, None, None)?;
    let runs = study.session.add_runs(runs, false)?;
    let ran = async {
        if study.is_done(&runs) {
            return Ok(());
        }
        study.check(Scope::All, Reuse::Earlier).await?;
        study.smoke().await?;
        study.require_passed("")?;
        study.finish(&runs).await
    };
    let ran = ran.await;
    studies::conclude(study, &runs, ran, json).await
}
