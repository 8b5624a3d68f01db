//! Makes every job that a worker is given.

use std::collections::{BTreeMap, HashMap};

use bytes::Bytes;
use flow_bench_base::bundle::Bundle;
use flow_bench_base::digest::Digest;
use flow_bench_protocol::PRODUCT_VERSION;
use flow_bench_protocol::job::fork::Parent;
use flow_bench_protocol::job::grading::{Graders, Grading, Oracle};
use flow_bench_protocol::job::judge::{Giveaways, JudgeSource};
use flow_bench_protocol::job::{Job, ModelSource, Run, Work};
use flow_bench_protocol::stored::batch::{Batch, PlannedRun};
use flow_bench_protocol::stored::environment::{Platform, Versions};
use flow_bench_protocol::stored::ledger::{Actor, LedgerLine};
use flow_bench_protocol::stored::record::RunRecord;
use flow_bench_protocol::stored::run_files::{LEDGER_FILE, PATCH_FILE};
use flow_bench_store::{RunKey, RunStore};

use super::inputs::Plan;
use super::judging::Judges;
use super::original::Original;
use super::programs::Programs;
use super::{forks, selection};
use crate::failure::Result;

/// Enough for a smoke run to see a pack's first skill at work, and the owner answer it.
const SMOKE_TURNS: u32 = 2;

/// The hidden tests that count, by task.
pub type Oracles = HashMap<String, Oracle>;

/// What the free checks have found out, and later jobs need.
#[derive(Default)]
pub struct Prepared {
    /// What the workers must be. Known once one has prepared an environment, or from the batch's lock.
    pub platform: Option<Platform>,
    /// The same of each task's toolchain.
    pub toolchains: BTreeMap<String, Versions>,
    pub programs: Programs,
    pub oracles: Oracles,
    pub giveaways: Giveaways,
}

#[derive(Clone, Copy)]
pub enum Mode<'a> {
    Whole,
    /// A run with no pack goes from end to end. One with a pack stops after its opening.
    Smoke,
    /// From the responses that this batch recorded.
    Replay(&'a Original),
}

/// A job, with the inputs that only it needs.
#[derive(Clone)]
pub struct Submission {
    pub job: Job,
    pub blobs: Vec<Bytes>,
}

pub struct JobMaker<'a> {
    pub plan: &'a Plan,
    pub prepared: &'a Prepared,
    pub batch: &'a Batch,
    pub mode: Mode<'a>,
}

impl JobMaker<'_> {
    pub fn run(&self, key: &RunKey, planned: &PlannedRun, store: &RunStore) -> Result<Submission> {
        let mut run = self.plan.run(planned, self.batch.rehearsal);
        run.graders = self.plan.graders(&planned.task, &self.prepared.oracles);
        run.graders.selection =
            selection::grader(self.plan.selection.as_ref(), &planned.task, run.config.agent);
        let task = &self.plan.suite.tasks[&planned.task];
        let rehearsed =
            task.rehearsal.work.iter().cycle().nth(planned.rep as usize - 1).cloned().unwrap_or_default();
        run.graders.judge = self.prepared.judges(self.plan, store, self.batch.rehearsal).of_task(
            &planned.task,
            task,
            &rehearsed,
        );
        let mut blobs = Vec::new();
        match self.mode {
            Mode::Smoke if !run.packs.is_empty() => {
                run.config.steps.truncate(1);
                run.config.caps.driver_turns = Some(SMOKE_TURNS);
                run.graders = Graders { selection: run.graders.selection, ..Graders::default() };
            }
            Mode::Whole if run.config.fork.is_some() && !key.is_smoke => {
                run.parent = self.parent(planned, store, &mut blobs)?;
            }
            Mode::Smoke | Mode::Whole => {}
            Mode::Replay(original) => {
                let recording = original.recording(&planned.name)?;
                replay_from(&recording, &mut run);
                blobs.push(recording.encode());
                if let Some(judge) = &mut run.graders.judge {
                    judge.source = JudgeSource::Stored;
                }
            }
        }
        if run.model_source == ModelSource::Live
            && let Some(journal) = store.journal(key)?
        {
            run.journal = Some(Digest::of(&journal));
            blobs.push(journal.into());
        }
        let job = self.plan.job_in(&planned.task, &key.to_string(), Work::Run(Box::new(run))).job;
        Ok(self.prepared.complete(Submission { job, blobs }))
    }

    fn parent(&self, fork: &PlannedRun, store: &RunStore, blobs: &mut Vec<Bytes>) -> Result<Option<Parent>> {
        let parent = forks::parent_of(self.batch, fork).filter(|parent| forks::can_be_forked(store, parent));
        let Some(PlannedRun { name, config, .. }) = parent else {
            tracing::warn!(
                run = fork.name,
                "there is no recorded run of its parent to share, so it runs whole"
            );
            return Ok(None);
        };
        let recording = Bytes::from(store.recording(&RunKey::counted(name))?);
        let changes = self.plan.changes(config, &fork.config);
        let parent = Parent { run: name.clone(), recording: Digest::of(&recording), changes };
        blobs.push(recording);
        Ok(Some(parent))
    }
}

impl Prepared {
    pub fn judges<'a>(&'a self, plan: &'a Plan, store: &'a RunStore, rehearsal: bool) -> Judges<'a> {
        Judges {
            api: plan.suite.judge_api,
            prices: &plan.prices,
            giveaways: &self.giveaways,
            stored: &store.judgements,
            rehearsal,
        }
    }

    /// Ties a job to the batch's platform and toolchain, and gives a run its packs' programs.
    pub fn complete(&self, mut submission: Submission) -> Submission {
        submission.job.platform.clone_from(&self.platform);
        submission.job.toolchain = self.toolchains.get(&submission.job.task).cloned().unwrap_or_default();
        self.programs.add_to(&mut submission.job, &mut submission.blobs);
        submission
    }
}

impl Plan {
    /// Any work in a task's environment.
    pub fn job_in(&self, task: &str, name: &str, work: Work) -> Submission {
        let job = Job {
            flow_bench: PRODUCT_VERSION.into(),
            name: name.into(),
            task: task.into(),
            environment: self.environment(task).clone(),
            objects: self.environments.objects.get(task).cloned(),
            platform: None,
            toolchain: Versions::new(),
            work,
        };
        Submission { job, blobs: Vec::new() }
    }

    /// Grades a patch that no run made.
    pub fn grading_job(&self, name: &str, task: &str, graders: Graders, patch: Bytes) -> Submission {
        let work = Work::Grade { patch: Digest::of(&patch), files: None, graders: Box::new(graders) };
        Submission { blobs: vec![patch], ..self.job_in(task, name, work) }
    }

    /// Grades a stored run as a new one is graded.
    pub fn regrading_job(
        &self,
        run: &RunRecord,
        oracles: &Oracles,
        judges: &Judges<'_>,
        files: &Bundle,
    ) -> Submission {
        let patch = files.get(PATCH_FILE).cloned().unwrap_or_default();
        let mut graders = self.graders(&run.task, oracles);
        graders.judge = judges.of_run(&run.task, &self.suite.tasks[&run.task], files);
        self.stored_work_job(&run.name, &run.task, graders, patch, files)
    }

    pub fn stored_work_job(
        &self,
        name: &str,
        task: &str,
        graders: Graders,
        patch: Bytes,
        files: &Bundle,
    ) -> Submission {
        let work = Work::Grade {
            patch: Digest::of(&patch),
            files: Some(files.digest()),
            graders: Box::new(graders),
        };
        Submission { blobs: vec![patch, files.encode()], ..self.job_in(task, name, work) }
    }

    fn graders(&self, task: &str, oracles: &Oracles) -> Graders {
        let rules = self.suite.tasks[task].checks.as_ref().map(|checks| checks.rules.clone());
        let rules = rules.filter(|rules| !rules.is_empty());
        let tests = self.grading(task, oracles.get(task));
        let conduct = tests.is_some().then(|| self.phases_by_stage());
        Graders { tests, measures: true, conduct, rules, ..Graders::default() }
    }

    fn phases_by_stage(&self) -> BTreeMap<String, String> {
        let phases = self.suite.phases.iter();
        phases.flat_map(|(phase, names)| names.iter().map(|name| (name.clone(), phase.clone()))).collect()
    }

    /// `None` in a suite without hidden tests.
    pub fn grading(&self, task: &str, oracle: Option<&Oracle>) -> Option<Grading> {
        Some(Grading {
            task: task.into(),
            hidden_files: self.suite.tasks[task].hidden.digest(),
            commands: self.suite.tasks[task].repo.grading.clone()?,
            oracle: oracle.cloned(),
            hidden_only: false,
            trial_runs: None,
            keep_hidden_output: self.suite.keep_hidden_output,
        })
    }

    /// As the suite describes it, ungraded, and from its beginning.
    pub fn run(&self, planned: &PlannedRun, rehearsal: bool) -> Run {
        let config = &self.configs[&planned.config];
        let task = &self.suite.tasks[&planned.task];
        let mut run = Run {
            config: config.clone(),
            packs: config.packs.iter().map(|name| self.packs[name].pack.clone()).collect(),
            rep: planned.rep,
            task: task.prompt.clone(),
            brief: task.brief.clone(),
            phases: self.phases_by_stage(),
            prices: self.prices.clone(),
            model_source: ModelSource::Live,
            journal: None,
            parent: None,
            graders: Graders::default(),
        };
        if rehearsal {
            let script = &task.rehearsal;
            let patch = script.work.iter().cycle().nth(planned.rep as usize - 1).map(Digest::of);
            run.model_source = ModelSource::Rehearsal { questions: script.questions.clone(), patch };
        }
        selection::adapt(&mut run, planned, &self.suite);
        run
    }
}

/// A replay's clock says nothing, so a run that time ended is ended where its recording does.
fn replay_from(recording: &Bundle, run: &mut Run) {
    let ledger: Vec<LedgerLine> = recording.lines(LEDGER_FILE);
    let agents: Vec<_> = ledger
        .iter()
        .filter(|line| line.actor == Actor::Agent && line.complete && line.spend_only.is_none())
        .collect();
    let ends_by_itself = run.graders.selection.as_ref().is_some_and(|choice| choice.task.trigger.is_some());
    if !ends_by_itself && agents.last().is_some_and(|last| !last.tool_calls.is_empty()) {
        run.config.caps.requests = Some(agents.len() as u32);
    }
    run.config.caps.wall_minutes = None;
    run.model_source = ModelSource::Replay { recording: recording.digest() };
}
