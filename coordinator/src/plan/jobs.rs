//! From a plan to the jobs that workers are given.

use std::collections::HashMap;

use bytes::Bytes;
use flow_bench_base::bundle::Bundle;
use flow_bench_base::digest::Digest;
use flow_bench_protocol::PRODUCT_VERSION;
use flow_bench_protocol::job::grading::{Grading, Oracle};
use flow_bench_protocol::job::{Job, ModelSource, Run, Work};
use flow_bench_protocol::stored::batch::PlannedRun;
use flow_bench_protocol::stored::ledger::{Actor, LedgerLine};
use flow_bench_protocol::stored::run_files::LEDGER_FILE;

use super::inputs::Plan;
use super::selection;

/// The hidden tests that count, by task.
pub type Oracles = HashMap<String, Oracle>;

/// Who answers a run's requests.
pub enum Mode {
    Live,
    Rehearsal,
    /// With the run's recording.
    Replay(Bundle),
}

/// A job, with the inputs that only it needs.
#[derive(Clone)]
pub struct Submission {
    pub job: Job,
    pub blobs: Vec<Bytes>,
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
            work,
        };
        Submission { job, blobs: Vec::new() }
    }

    pub fn job(&self, planned: &PlannedRun, mode: &Mode, oracles: &Oracles) -> Submission {
        let run = self.run(planned, mode, oracles);
        let mut submission = self.job_in(&planned.task, &planned.name, Work::Run(Box::new(run)));
        if let Mode::Replay(recording) = mode {
            submission.blobs.push(recording.encode());
        }
        submission
    }

    pub fn grading_job(&self, name: &str, grading: Grading, patch: Bytes) -> Submission {
        let task = grading.task.clone();
        let work = Work::Grade { patch: Digest::of(&patch), grading: Box::new(grading) };
        Submission { blobs: vec![patch], ..self.job_in(&task, name, work) }
    }

    /// `None` in a suite without hidden tests.
    pub fn grading(&self, task: &str, oracle: Option<&Oracle>) -> Option<Grading> {
        Some(Grading {
            task: task.into(),
            hidden_files: self.suite.tasks[task].hidden.digest(),
            commands: self.suite.tasks[task].repo.grading.clone()?,
            oracle: oracle.cloned(),
            hidden_only: false,
            keep_hidden_output: self.suite.keep_hidden_output,
        })
    }

    pub fn run(&self, planned: &PlannedRun, mode: &Mode, oracles: &Oracles) -> Run {
        let config = &self.configs[&planned.config];
        let task = &self.suite.tasks[&planned.task];
        let mut run = Run {
            config: config.clone(),
            packs: config.packs.iter().map(|name| self.packs[name].pack.clone()).collect(),
            rep: planned.rep,
            task: task.prompt.clone(),
            brief: task.brief.clone(),
            phases: Default::default(),
            prices: self.prices.clone(),
            model_source: ModelSource::Live,
            journal: None,
            parent: None,
            grading: self.grading(&planned.task, oracles.get(&planned.task)),
        };
        for (phase, names) in &self.suite.phases {
            run.phases.extend(names.iter().map(|name| (name.clone(), phase.clone())));
        }
        if let Mode::Rehearsal = mode {
            let script = &task.rehearsal;
            let patch = script.work.iter().cycle().nth(planned.rep as usize - 1).map(Digest::of);
            run.model_source = ModelSource::Rehearsal { questions: script.questions.clone(), patch };
        }
        selection::adapt(&mut run, planned, &self.suite);
        if let Mode::Replay(recording) = mode {
            replay_from(recording, &mut run);
        }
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
    if agents.last().is_some_and(|last| !last.tool_calls.is_empty()) {
        run.config.caps.requests = Some(agents.len() as u32);
    }
    run.config.caps.wall_minutes = None;
    run.model_source = ModelSource::Replay { recording: recording.digest() };
}
