//! The proof of a Harbor task, in the sandboxes that its runs will have: the solution becomes a patch, that earns the
//! reward twice, and the untouched files do not.

use std::path::Path;

use bytes::Bytes;
use flow_bench_base::bundle::Bundle;
use flow_bench_protocol::job::grading::Oracle;
use flow_bench_protocol::job::{JobReport, SOLUTION_PATCH, Solution, Work};
use flow_bench_protocol::stored::environment::Resources;

use super::layout;
use super::reasons::{SolutionRun, earns_its_reward};
use super::task::HarborTask;
use crate::checks::prover::{NotRun, Prover};
use crate::engine::JobResult;
use crate::failure::Result;
use crate::plan::Submission;

/// Far more than a task needs. The suite gets limits from what was used.
const ROOM: Resources = Resources { memory_mb: 32_768, disk_mb: 16_384, processes: 1024 };
/// What an agent's CLI takes, beside the memory that the task asks for.
const CLI_MB: u32 = 1024;

/// A task with its files in memory.
pub struct LoadedTask<'a> {
    pub task: &'a HarborTask,
    /// The files of [`layout::files_of`].
    pub files: Bundle,
    solution: Bundle,
}

pub enum Proven {
    Sound { reference: Bytes, resources: Resources },
    Unsound(String),
}

impl<'a> LoadedTask<'a> {
    pub fn new(task: &'a HarborTask) -> Result<Self> {
        Ok(Self { task, files: layout::files_of(task)?, solution: task.files("solution")? })
    }
}

/// A suite in which the tasks can be tried.
pub fn stage(tasks: &[&LoadedTask<'_>], folder: &Path) -> Result<()> {
    for loaded in tasks {
        layout::write_task(loaded.task, &loaded.files, Bytes::new(), folder)?;
    }
    layout::write_configs(&tasks.iter().map(|loaded| (loaded.task, ROOM)).collect::<Vec<_>>(), folder)
}

pub async fn prove(mut prover: Prover, loaded: &LoadedTask<'_>) -> Result<Proven, NotRun> {
    let LoadedTask { task, solution, .. } = loaded;
    let solve = Work::Solve(Solution {
        files: solution.digest(),
        command: format!("env{} bash /solution/solve.sh", task.solution_variables.for_shell()),
        timeout_minutes: task.solution_minutes,
    });
    let job = prover.plan.job_in(&task.id, &format!("{}:solution", task.id), solve);
    let (result, _) = prover.run(Submission { blobs: vec![solution.encode()], ..job }).await?;
    let JobResult { report: JobReport::Solved(solved), artefacts } = result else {
        return Err(NotRun::another_job());
    };
    let reference = artefacts.get(SOLUTION_PATCH).cloned().unwrap_or_default();
    let resources = resources(task.memory_mb, solved.used_mb);
    let solution = SolutionRun { solved, artefacts };
    if reference.is_empty() {
        return Ok(Proven::Unsound(solution.changed_nothing()));
    }

    prover.resources = Some(resources);
    let mut grading = prover.plan.grading(&task.id, None).expect("a Harbor task has a verifier");
    let trial = prover.grade("reference", grading.clone(), reference.clone()).await?;
    if let Some(problem) = solution.problem(&trial) {
        return Ok(Proven::Unsound(problem));
    }
    grading.oracle = Some(Oracle::new(&trial.graded));
    if earns_its_reward(&prover.grade("untouched", grading, Bytes::new()).await?) {
        return Ok(Proven::Unsound("it earns its reward with no change at all".into()));
    }
    Ok(Proven::Sound { reference, resources })
}

/// The work copy is in memory, and a run may make a second in a worktree.
fn resources(memory_mb: u32, used_mb: u32) -> Resources {
    let default = Resources::default();
    let disk_mb = (3 * used_mb).next_multiple_of(512).max(default.disk_mb);
    let memory_mb = default.memory_mb.max(memory_mb + CLI_MB + disk_mb);
    Resources { memory_mb, disk_mb, ..default }
}
