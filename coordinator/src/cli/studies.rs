//! A study at the terminal: what is shown of it as it goes, and at its end.

use std::path::Path;
use std::rc::Rc;

use flow_bench_base::text::count;
use flow_bench_protocol::stored::batch::PlannedRun;
use flow_bench_protocol::stored::score::Outcome;
use futures::future::LocalBoxFuture;

use super::{prompt, report, terminal};
use crate::checks::{Finding, Status};
use crate::engine::Session;
use crate::failure::{Failure, Kind, Result};
use crate::study::{Person, Study};

/// Which findings are shown as they come. Failures are in the error too.
#[derive(Clone, Copy)]
pub enum Show {
    Nothing,
    Warnings,
    AllOnStderr,
    AllOnStdout,
}

pub fn person(show: Show) -> Rc<dyn Person> {
    Rc::new(show)
}

impl Person for Show {
    fn tell(&self, text: &str) {
        terminal::tell(text);
    }

    fn show(&self, finding: &Finding) -> Result<()> {
        match self {
            Self::Nothing => {}
            Self::Warnings if finding.status != Status::Warn => {}
            Self::Warnings | Self::AllOnStderr => terminal::tell(&finding.to_string()),
            Self::AllOnStdout => terminal::print(&finding.to_string())?,
        }
        Ok(())
    }

    fn passed(&self, log: &Path) {
        if matches!(self, Self::Warnings) {
            terminal::tell(&format!("The tasks and packs passed their checks. The log is {}", log.display()));
        }
    }

    fn agree<'a>(&self, plan: &'a str, has_budget: bool) -> LocalBoxFuture<'a, Result<()>> {
        Box::pin(prompt::confirm(plan, "Spend it?", has_budget))
    }
}

/// Leaves the queue, reports what there is, and says how these runs stand.
pub async fn conclude(mut study: Study, runs: &[PlannedRun], ran: Result<()>, json: bool) -> Result<()> {
    let ran = study.session.close(ran).await;
    let session = &study.session;
    let is_logged =
        |run: &PlannedRun| session.store().outcome(&flow_bench_store::RunKey::counted(&run.name)).is_some();
    let mut reported = Ok(());
    if session.batch.runs.iter().any(is_logged) {
        reported = report::write_and_show(&session.folder.path, json).map(drop);
    }
    let outcomes: Vec<Option<Outcome>> = runs.iter().map(|run| session.outcome(run)).collect();
    match ran.and_then(|()| require_complete(&outcomes)) {
        Ok(()) => reported.map_err(|failure| Failure { kind: Kind::Incomplete, ..failure }),
        Err(failure) => Err(with_how_to_go_on(failure, session)),
    }
}

fn require_complete(outcomes: &[Option<Outcome>]) -> Result<()> {
    let with = |outcome| outcomes.iter().filter(|found| **found == Some(outcome)).count();
    let unfinished = outcomes.iter().filter(|outcome| !outcome.is_some_and(Outcome::is_final)).count();
    let (ungraded, invalid) = (with(Outcome::Ungraded), with(Outcome::Invalid));
    if unfinished > 0 {
        let mut problem = format!("{unfinished} of {} did not finish", count(outcomes.len(), "run"));
        if ungraded > 0 {
            problem += &format!(
                "; {ungraded} of them lack only their grade, which costs nothing but a judge's calls"
            );
        }
        return Err(Failure::incomplete(problem));
    }
    if invalid > 0 {
        let runs = count(invalid, "run");
        return Err(Failure::check(format!(
            "{runs} lacked the treatment; see treatment.json in each one's folder"
        )));
    }
    Ok(())
}

pub fn with_how_to_go_on(failure: Failure, session: &Session) -> Failure {
    if session.batch.derived.is_some() || matches!(failure.kind, Kind::CheckFailed | Kind::BadInput) {
        return failure;
    }
    let command = resume_command(&session.folder.path);
    match session.batch.budget_usd {
        Some(budget) if failure.kind == Kind::Incomplete && session.store().spent() >= budget => failure
            .hint(format!("the budget of {budget} is spent; to go on, raise --budget-usd in: {command}")),
        _ => failure.hint(format!("resume with: {command}")),
    }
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
