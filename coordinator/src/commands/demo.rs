//! `demo`.

use super::sitting::{Opening, Sitting};
use super::{matrix, validate};
use crate::batch::plan;
use crate::checks::{self, memo::Reuse};
use crate::cli::{BatchArgs, DemoArgs, SpendArgs, SuiteArgs};
use crate::failure::Result;
use crate::suite::packs::Refresh;
use crate::terminal;

pub async fn run(DemoArgs { out, work, json }: DemoArgs) -> Result<()> {
    let args = BatchArgs {
        suite: SuiteArgs { suite: Some("flow".into()), stand_ins: true, ..SuiteArgs::default() },
        spend: SpendArgs { out, rehearse: true, json, ..SpendArgs::default() },
        work,
        ..BatchArgs::default()
    };
    let opening =
        Opening { args: &args, label: "demo", spends: true, refresh: Refresh::IfMissing, template: None };
    let mut sitting = Sitting::open(opening).await?;
    let runs = plan::runs(&sitting.inputs, None)?;
    let missing = sitting.plan(runs.clone())?;
    let ran = async {
        if missing.is_empty() {
            return Ok(());
        }
        checks::conclude(&validate::all(&mut sitting, Reuse::Earlier, false, terminal::tell).await?, "")?;
        sitting.run(missing).await
    };
    let ran = ran.await;
    matrix::conclude(sitting, &runs, ran, json).await
}
