//! `demo`.

use flow_bench_worker::Login;

use super::args::DemoArgs;
use super::pipeline::{Pipeline, Show};
use crate::checks::{Reuse, Scope};
use crate::engine::{Request, Spending};
use crate::failure::Result;
use crate::plan::{Choice, order};
use crate::suite::packs::Refresh;

pub async fn run(DemoArgs { out, work, json }: DemoArgs) -> Result<()> {
    let request = Request {
        choice: Choice { suite: Some("flow".into()), stand_ins: true, ..Choice::default() },
        adapt: None,
        pool: work.into(),
        out,
        label: "demo",
        rehearse: true,
        spending: Some(Spending { budget: None, login: Login::Ignore }),
        refresh: Refresh::IfMissing,
        template: None,
        tag: None,
    };
    let mut pipeline = Pipeline::open(&request).await?;
    pipeline.show = Show::AllOnStderr;
    let runs = order::runs(&pipeline.session.plan, None, None)?;
    let runs = pipeline.session.add_runs(runs, false)?;
    let ran = async {
        if pipeline.is_done(&runs) {
            return Ok(());
        }
        pipeline.check(Scope::All, Reuse::Earlier).await?;
        pipeline.smoke().await?;
        pipeline.require_passed("")?;
        pipeline.finish(&runs).await
    };
    let ran = ran.await;
    pipeline.conclude(&runs, ran, json).await
}
