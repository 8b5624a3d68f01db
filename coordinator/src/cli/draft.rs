//! `init --draft`.

use std::path::Path;
use std::sync::Arc;

use flow_bench_base::text::count;
use flow_bench_protocol::stored::batch::PlannedRun;
use flow_bench_protocol::stored::record::ConversationTurn;
use flow_bench_protocol::stored::run_files::CONVERSATION_FILE;
use flow_bench_protocol::stored::usage::Usd;
use flow_bench_store::read_run_files;
use flow_bench_worker::Login;

use super::studies::{self, Show};
use super::terminal;
use crate::checks::{Reuse, Scope};
use crate::engine::pool::PoolOptions;
use crate::engine::{Request, Session, Spending};
use crate::failure::{Failure, Result};
use crate::plan::{Choice, order};
use crate::study::Study;
use crate::suite::marks::EDIT_ME;
use crate::suite::{self, Suite};
use crate::tasks::history::draft;

/// The batch of the drafting runs, inside the suite. It keeps what was paid for.
const DRAFTS: &str = "drafts";

pub async fn run(folder: &Path, budget: Option<Usd>, yes: bool, pool: PoolOptions) -> Result<()> {
    // So that a folder called `flow` is not taken for the bundled suite.
    let name = Path::new(".").join(folder).to_string_lossy().into_owned();
    let suite = suite::load(Some(&name))?;
    let unedited = suite.tasks.iter().filter(|(_, task)| !task.unedited.is_empty());
    let tasks: Vec<String> = unedited.map(|(id, _)| id.clone()).collect();
    if tasks.is_empty() {
        return terminal::print(&format!(
            "No task or brief is marked {EDIT_ME}, so there is nothing to draft."
        ));
    }
    let choice = Choice { suite: Some(name), tasks, ..Choice::default() };
    let mut request = Request::new(DRAFTS, choice, pool, Some(folder.join(DRAFTS)));
    request.adapt = Some(Arc::new(draft::adapt));
    request.spending = Some(Spending { budget, login: Login::Ignore });
    let mut study = Study::open(&request, studies::person(Show::Warnings)).await?;
    study.asks = !yes;
    let runs = study.session.add_runs(order::runs(&study.session.plan, None, None)?, false)?;
    let mut ran = study.check(Scope::Environments, Reuse::Earlier).await;
    if ran.is_ok() {
        ran = study.finish(&runs).await;
    }
    let ran = study.session.close(ran).await;

    let lacking = apply(&study.session, &suite, &runs)?;
    let (drafted, spent) = (count(runs.len() - lacking.len(), "task"), study.session.store().spent());
    terminal::print(&format!(
        "A model drafted {drafted}; read them before you spend. All drafts have cost {spent}."
    ))?;
    let go_on = "the same command goes on; raise --budget-usd if that is spent";
    ran.map_err(|failure| failure.hint(go_on))?;
    if lacking.is_empty() {
        return Ok(());
    }
    Err(Failure::incomplete(format!("there is no draft of {}", lacking.join(", "))).hint(go_on).hint(
        format!("a finished reply that was of no use is in {DRAFTS}/runs; delete {DRAFTS}/ to ask again"),
    ))
}

/// Returns the tasks that got no draft.
fn apply<'a>(session: &Session, suite: &Suite, runs: &'a [PlannedRun]) -> Result<Vec<&'a str>> {
    let mut lacking = Vec::new();
    for run in runs {
        let conversation =
            read_run_files(&session.folder.path, &run.name, &[])?.text(CONVERSATION_FILE).unwrap_or_default();
        let last =
            conversation.lines().last().and_then(|line| serde_json::from_str::<ConversationTurn>(line).ok());
        let reply = last.map(|turn| turn.message).unwrap_or_default();
        let model = &session.plan.configs[&run.config].model;
        if !draft::apply(&suite.location.folder, &suite.tasks[&run.task], model, &reply)? {
            lacking.push(run.task.as_str());
        }
    }
    Ok(lacking)
}
