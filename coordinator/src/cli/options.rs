//! From the arguments that commands share to what the engine takes.

use std::path::Path;

use flow_bench_protocol::stored::batch::Batch;
use flow_bench_store::log;
use flow_bench_worker::Login;

use super::args::{SpendArgs, SuiteArgs, WorkArgs};
use super::terminal;
use crate::engine::pool::PoolOptions;
use crate::engine::{Request, Spending, unfinished};
use crate::failure::Result;
use crate::plan::Choice;
use crate::suite::settings::json::JsonFile;

impl From<SuiteArgs> for Choice {
    fn from(SuiteArgs { suite, config, task, skip_task, pack, stand_ins, repo, detect }: SuiteArgs) -> Self {
        Self {
            suite,
            configs: config,
            tasks: task,
            skipped_tasks: skip_task,
            packs: pack,
            stand_ins,
            repo,
            detection: detect.map(Into::into),
        }
    }
}

impl From<WorkArgs> for PoolOptions {
    fn from(WorkArgs { sandbox, redis, parallel }: WorkArgs) -> Self {
        Self { sandbox: sandbox.into(), redis, parallel }
    }
}

pub fn login(is_asked_for: bool) -> Login {
    if is_asked_for { Login::Use } else { Login::Ignore }
}

pub fn request(suite: SuiteArgs, work: WorkArgs, spend: &SpendArgs) -> Request {
    let label = if spend.rehearse { "rehearsal" } else { "live" };
    Request {
        from: spend.from.clone(),
        rehearse: spend.rehearse,
        spending: Some(Spending { budget: spend.budget_usd, login: login(spend.own_login) }),
        ..Request::new(label, suite.into(), work.into(), spend.out.clone())
    }
}

/// Without `--out`, a command goes on with the batch that it left unfinished.
pub fn go_on_if_unfinished(request: &mut Request) {
    go_on_if(request, unfinished::lacks_a_chosen_run);
}

pub fn go_on_if(request: &mut Request, has_work_left: impl Fn(&Path, &Batch, &Request) -> Result<bool>) {
    if request.out.is_none()
        && let Some(folder) = unfinished::find(request, has_work_left)
    {
        terminal::tell(&format!(
            "Going on with the unfinished batch {}. For a new one, name its folder with --out.",
            folder.display()
        ));
        request.out = Some(folder);
    }
}

/// Makes it a request to repeat the batch that `--lock` names.
pub fn with_lock(mut request: Request, lock: Option<&Path>) -> Result<Request> {
    let template: Batch = match lock {
        None => return Ok(request),
        Some(folder) if folder.is_dir() => log::read_batch(folder)?,
        Some(file) => JsonFile::read(file)?.parse()?,
    };
    request.choice.configs = template.lock.configs.keys().cloned().collect();
    request.choice.tasks = template.lock.tasks.keys().cloned().collect();
    if template.rehearsal {
        request.rehearse = true;
        request.label = "rehearsal";
    }
    request.template = Some(template);
    Ok(request)
}
