//! Proves a few tasks side by side, in the sandboxes that their runs will have: the solution becomes a patch, that
//! earns the reward twice, and the untouched files do not.

use bytes::Bytes;
use flow_bench_base::bundle::Bundle;
use flow_bench_protocol::job::grading::Oracle;
use flow_bench_protocol::job::{Fault, JobReport, SOLUTION_PATCH, Solution, Work};
use flow_bench_protocol::stored::batch::Batch;
use flow_bench_protocol::stored::environment::Resources;

use super::layout;
use super::task::Task;
use super::verdict::{Attempt, earns_its_reward};
use crate::engine::pool::PoolOptions;
use crate::engine::{self, JobResult, Session};
use crate::failure::{Failure, Result};
use crate::plan::{Choice, Plan, Submission};
use crate::suite::{self, packs::Refresh};

/// Far more than a task needs. The suite gets limits from what was used.
const ROOM: Resources = Resources { memory_mb: 32_768, disk_mb: 16_384, processes: 1024 };
/// What an agent's CLI takes, beside the memory that the task asks for.
const CLI_MB: u32 = 1024;

pub struct Proof<'a> {
    pub task: &'a Task,
    /// Those of [`layout::files_of`].
    pub files: Bundle,
    pub reference: Bytes,
    pub resources: Resources,
    solution: Bundle,
    step: Step,
}

enum Step {
    Solve,
    Reference(Attempt),
    Untouched(Oracle),
    Sound,
    Unsound(String),
}

pub async fn prove(proofs: &mut [Proof<'_>], options: &PoolOptions) -> Result<()> {
    if proofs.is_empty() {
        return Ok(());
    }
    let scratch = tempfile::tempdir()
        .map_err(|error| Failure::input(format!("cannot make a temporary folder: {error}")))?;
    let staged = scratch.path().join("suite");
    for proof in proofs.iter() {
        layout::write_task(proof.task, &proof.files, Bytes::new(), &staged)?;
    }
    layout::write_configs(&proofs.iter().map(|proof| (proof.task, ROOM)).collect::<Vec<_>>(), &staged)?;
    let suite = suite::load(Some(&staged.to_string_lossy()))?;
    let plan = Plan::new(suite, &Choice::default(), None, Refresh::IfMissing)?;
    let batch = Batch::new(uuid::Uuid::new_v4().simple().to_string(), "import".into(), plan.lock());
    let mut session =
        engine::derive(plan, batch, Some(&scratch.path().join("batch")), "import", options).await?;
    let proven = run(&mut session, proofs).await;
    session.close(proven).await
}

async fn run(session: &mut Session, proofs: &mut [Proof<'_>]) -> Result<()> {
    let plan = session.plan.clone();
    loop {
        let open = proofs.iter_mut().filter_map(|proof| Some((proof.next_job(&plan)?, proof)));
        let (jobs, open): (Vec<_>, Vec<_>) = open.unzip();
        if jobs.is_empty() {
            return Ok(());
        }
        for (proof, result) in open.into_iter().zip(session.run_free(jobs).await?) {
            proof.step = proof.after(result)?;
        }
    }
}

impl<'a> Proof<'a> {
    pub fn new(task: &'a Task) -> Result<Self> {
        Ok(Self {
            task,
            files: layout::files_of(task)?,
            reference: Bytes::new(),
            resources: ROOM,
            solution: task.files("solution")?,
            step: Step::Solve,
        })
    }

    /// Why the task must be left out.
    pub fn problem(&self) -> Option<&str> {
        match &self.step {
            Step::Sound => None,
            Step::Unsound(problem) => Some(problem),
            Step::Solve | Step::Reference(_) | Step::Untouched(_) => Some("it was not proven"),
        }
    }

    fn next_job(&self, plan: &Plan) -> Option<Submission> {
        let id = &self.task.id;
        let mut submission = match &self.step {
            Step::Solve => {
                let solution = Solution {
                    files: self.solution.digest(),
                    command: format!(
                        "env{} bash /solution/solve.sh",
                        self.task.solution_variables.for_shell()
                    ),
                    timeout_minutes: self.task.solution_minutes,
                };
                let job = plan.job_in(id, &format!("{id}:solution"), Work::Solve(solution));
                Submission { blobs: vec![self.solution.encode()], ..job }
            }
            Step::Reference(_) => {
                plan.grading_job(&format!("{id}:reference"), plan.grading(id, None)?, self.reference.clone())
            }
            Step::Untouched(oracle) => {
                plan.grading_job(&format!("{id}:untouched"), plan.grading(id, Some(oracle))?, Bytes::new())
            }
            Step::Sound | Step::Unsound(_) => return None,
        };
        submission.job.environment.resources = self.resources;
        Some(submission)
    }

    /// `result` is that of [`Self::next_job`]. What is not the task's own fault is an error.
    fn after(&mut self, JobResult { report, artefacts }: JobResult) -> Result<Step> {
        Ok(match (&self.step, report) {
            (Step::Solve, JobReport::Solved(solved)) => {
                self.reference = artefacts.get(SOLUTION_PATCH).cloned().unwrap_or_default();
                self.resources = resources(self.task.memory_mb, solved.used_mb);
                let attempt = Attempt { solved, artefacts };
                if self.reference.is_empty() {
                    Step::Unsound(attempt.changed_nothing())
                } else {
                    Step::Reference(attempt)
                }
            }
            (Step::Reference(attempt), JobReport::Graded(graded)) => {
                match attempt.problem(&graded, &artefacts) {
                    Some(problem) => Step::Unsound(problem),
                    None => Step::Untouched(Oracle::new(&graded)),
                }
            }
            (Step::Untouched(_), JobReport::Graded(graded)) if earns_its_reward(&graded) => {
                Step::Unsound("it earns its reward with no change at all".into())
            }
            (Step::Untouched(_), JobReport::Graded(_)) => Step::Sound,
            (_, JobReport::Failed { reason, fault: Fault::Input }) => Step::Unsound(reason),
            (_, JobReport::Failed { reason, .. }) => {
                let id = &self.task.id;
                return Err(Failure::incomplete(format!("{id} could not be run: {reason}"))
                    .hint("nothing was written; try again, or choose the other tasks with --task"));
            }
            _ => return Err(Failure::incomplete("the worker did another kind of job")),
        })
    }
}

/// The work copy is in memory, and a run may make a second in a worktree.
fn resources(memory_mb: u32, used_mb: u32) -> Resources {
    let default = Resources::default();
    let disk_mb = (3 * used_mb).next_multiple_of(512).max(default.disk_mb);
    let memory_mb = default.memory_mb.max(memory_mb + CLI_MB + disk_mb);
    Resources { memory_mb, disk_mb, ..default }
}
