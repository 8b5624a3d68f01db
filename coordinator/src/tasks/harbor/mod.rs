//! Makes a suite of tasks in Harbor's format, and keeps those that prove sound.

mod context;
mod dockerfile;
mod find;
mod layout;
mod manifest;
mod proof;
mod reasons;
mod task;
mod variables;

use std::path::Path;

use flow_bench_base::text::{count, printable};
use flow_bench_protocol::job::Fault;
use flow_bench_protocol::stored::environment::Resources;
use flow_bench_store::folder;
use flow_bench_worker::SandboxChoice;

use crate::checks::prover::{self, NotRun};
use crate::engine::Signals;
use crate::engine::pool::PoolOptions;
use crate::failure::{Failure, Kind, Result};
use crate::plan::Choice;
use crate::suite::{self, new_suite::NewSuite};
use proof::{LoadedTask, Proven};
use task::HarborTask;

pub const LEFT_OUT_FILE: &str = "left-out.txt";
/// Each task that is being proven has its files in memory.
const DEFAULT_AT_ONCE: usize = 4;
/// Of the others, an error gives only the first line.
const REASONS_SHOWN: usize = 5;

#[derive(Default)]
pub struct ImportedTasks {
    pub kept: usize,
    pub left_out: Vec<LeftOut>,
    /// What the person should know about the tasks that were kept.
    pub notes: Vec<String>,
}

pub struct LeftOut {
    pub id: String,
    why: Failure,
}

/// `chosen` are the only tasks wanted, if there are any.
pub async fn import(
    source: &Path,
    chosen: &[String],
    out: &Path,
    options: PoolOptions,
) -> Result<ImportedTasks> {
    if options.sandbox == SandboxChoice::Bubblewrap {
        return Err(Failure::input("a Harbor task runs in its own image, and bubblewrap has no images")
            .hint("use --sandbox docker"));
    }
    let options = PoolOptions { sandbox: SandboxChoice::Docker, ..options };
    let mut imported = ImportedTasks::default();
    let mut tasks = Vec::new();
    for (id, folder) in find::tasks(source, chosen)? {
        match HarborTask::read(&id, &folder) {
            Ok(task) => tasks.push(task),
            Err(why) => imported.left_out.push(LeftOut { id, why }),
        }
    }
    if tasks.is_empty() {
        return Err(imported.nothing_kept(source));
    }

    let suite = NewSuite::begin(out)?;
    let kept =
        imported.keep_the_sound(&tasks, &suite.staged, &options).await.map_err(|failure| {
            match failure.kind {
                Kind::Interrupted => {
                    failure.hint("nothing was written; the images that were built are used again")
                }
                _ => failure,
            }
        })?;
    if kept.is_empty() {
        return Err(imported.nothing_kept(source));
    }
    layout::write_configs(&kept, &suite.staged)?;
    if !imported.left_out.is_empty() {
        let reasons: String = imported.left_out.iter().map(LeftOut::in_full).collect();
        folder::replace(&suite.staged, LEFT_OUT_FILE, &printable(&reasons))?;
    }
    // Together, the tasks may be past a limit that each is within.
    suite::load(Some(&suite.staged.to_string_lossy()))
        .map_err(|failure| failure.hint("choose fewer tasks with --task"))?;
    suite.finish()?;
    Ok(imported)
}

impl ImportedTasks {
    /// Writes each task that proves sound into `suite`, and returns those with their limits.
    async fn keep_the_sound<'a>(
        &mut self,
        tasks: &'a [HarborTask],
        suite: &Path,
        options: &PoolOptions,
    ) -> Result<Vec<(&'a HarborTask, Resources)>> {
        let signals = Signals::listen()?;
        for task in &self.left_out {
            tracing::info!("left out {}: {}", task.id, task.summary());
        }
        tracing::info!("building and proving {}, which is free", count(tasks.len(), "task"));
        let mut kept = Vec::new();
        for wave in tasks.chunks(options.parallel.map_or(DEFAULT_AT_ONCE, |parallel| 2 * parallel as usize)) {
            if signals.any.is_cancelled() {
                return Err(Failure::interrupted());
            }
            let mut loaded = Vec::new();
            for task in wave {
                match LoadedTask::new(task) {
                    Ok(task) => loaded.push(task),
                    Err(why) => self.leave_out(task, why),
                }
            }
            let all = loaded.iter().collect();
            let proven =
                prover::prove_new(proof::stage, &Choice::default(), options, all, proof::prove).await?;
            for (LoadedTask { task, files, .. }, proven) in loaded.into_iter().zip(proven) {
                match proven {
                    Ok(Proven::Sound { reference, resources }) => {
                        layout::write_task(task, &files, reference, suite)?;
                        tracing::info!("kept {}", task.id);
                        self.kept += 1;
                        self.notes.extend(task.notes.iter().map(|note| format!("{}: {note}.", task.id)));
                        kept.push((task, resources));
                    }
                    Ok(Proven::Unsound(reason)) | Err(NotRun { reason, fault: Fault::Input }) => {
                        self.leave_out(task, Failure::at(&task.folder, reason));
                    }
                    Err(NotRun { reason, .. }) => {
                        return Err(Failure::incomplete(format!("{} could not be run: {reason}", task.id))
                            .hint("nothing was written; try again, or choose the other tasks with --task"));
                    }
                }
            }
        }
        Ok(kept)
    }

    fn leave_out(&mut self, task: &HarborTask, why: Failure) {
        let task = LeftOut { id: task.id.clone(), why };
        tracing::info!("left out {}: {}", task.id, task.summary());
        self.left_out.push(task);
    }

    fn nothing_kept(&self, source: &Path) -> Failure {
        if let [only] = &self.left_out[..] {
            return Failure {
                message: format!("{} cannot be imported: {}", only.id, only.why.message),
                ..only.why.clone()
            };
        }
        let mut problem = format!("none of its {} can be imported\n", count(self.left_out.len(), "task"));
        for (index, task) in self.left_out.iter().enumerate() {
            problem += &if index < REASONS_SHOWN {
                task.in_full()
            } else {
                format!("{}: {}\n", task.id, task.summary())
            };
        }
        Failure::at(source, problem.trim_end())
    }
}

impl LeftOut {
    pub fn summary(&self) -> &str {
        self.why.message.lines().next().unwrap_or_default()
    }

    fn in_full(&self) -> String {
        let hints: String = self.why.hints.iter().map(|hint| format!("  hint: {hint}\n")).collect();
        format!("{}: {}\n{hints}", self.id, self.why.message.trim_end().replace('\n', "\n  "))
    }
}
