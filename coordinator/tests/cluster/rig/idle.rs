//! An executor with no sandbox. It pays for requests as the gateway does, and keeps books of its own.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use flow_bench_base::bundle::Bundle;
use flow_bench_base::digest::Digest;
use flow_bench_base::text::json_line;
use flow_bench_protocol::job::grading::GRADING_RULES;
use flow_bench_protocol::job::{Fault, Job, JobReport, ModelSource, Run, RunReport, Work};
use flow_bench_protocol::stored::environment::Platform;
use flow_bench_protocol::stored::ledger::LedgerLine;
use flow_bench_protocol::stored::recording::JournalLine;
use flow_bench_protocol::stored::score::{Check, CheckStatus, Grade, Graded, Outcome, Score, Tally};
use flow_bench_protocol::stored::stages::Stages;
use flow_bench_protocol::stored::treatment::Treatment;
use flow_bench_protocol::stored::usage::{Usage, Usd};
use flow_bench_protocol::{FORMAT_VERSION, PRODUCT_VERSION};
use flow_bench_queue::{LeaseState, Timing, WorkerInfo};
use flow_bench_worker::{Executor, Link};
use tokio::sync::Semaphore;

/// A run is two requests of a cent each. A fork shares the first.
pub const CENTS_PER_RUN: usize = 2;

/// What the workers really did, whatever the coordinator has on record.
pub struct Books {
    starts: Mutex<Vec<Start>>,
    cents: Mutex<usize>,
    /// Each request that was bought, by run and `seq`, and whether the queue is known to have had its response.
    purchases: Mutex<Vec<((String, u32), bool)>>,
    may_finish: Semaphore,
}

#[derive(Clone, Debug)]
pub struct Start {
    pub run: String,
    pub worker: String,
    /// Without the list of hidden tests, its score would not compare with the others.
    pub has_oracle: bool,
    /// The recording that it was given as its parent's. An idle run records only its name.
    pub parent: Option<String>,
}

impl Default for Books {
    fn default() -> Self {
        Self {
            starts: Mutex::default(),
            cents: Mutex::default(),
            purchases: Mutex::default(),
            may_finish: Semaphore::new(0),
        }
    }
}

impl Books {
    pub fn starts(&self) -> Vec<Start> {
        self.starts.lock().unwrap().clone()
    }

    pub fn cents(&self) -> usize {
        *self.cents.lock().unwrap()
    }

    /// The requests that were bought again although the queue had their response.
    pub fn bought_again(&self) -> Vec<(String, u32)> {
        let (mut kept, mut again) = (HashSet::new(), Vec::new());
        for (request, is_kept) in self.purchases.lock().unwrap().iter() {
            if *is_kept {
                kept.insert(request.clone());
            } else if kept.contains(request) {
                again.push(request.clone());
            }
        }
        again
    }

    pub fn let_finish(&self, runs: usize) {
        self.may_finish.add_permits(runs);
    }

    pub fn let_all_finish(&self) {
        self.may_finish.close();
    }
}

pub struct Idle {
    pub url: String,
    pub info: WorkerInfo,
    pub timing: Timing,
    /// The worker refuses runs for this reason.
    pub refusal: Option<&'static str>,
    /// The worker refuses runs of any other model.
    pub only_model: Option<&'static str>,
    /// How its runs end, if nothing stops them.
    pub outcome: Outcome,
    /// Every attempt at this run fails through no fault of the agent's.
    pub loses: Option<&'static str>,
    /// What a run is said to have cost.
    pub usd: fn(&Run) -> f64,
    /// The worker keeps a journal, and buys no request that a run's journal has.
    pub carries_on: bool,
    /// The worker makes no request, and its runs end at once.
    pub is_free: bool,
    books: Arc<Books>,
}

impl Idle {
    pub fn new(url: String, books: Arc<Books>, name: &str, slots: u32) -> Self {
        let (version, sandbox) = (PRODUCT_VERSION.into(), "idle".into());
        let info = WorkerInfo { name: name.into(), version, slots, sandbox, draining: false };
        Self {
            url,
            info,
            timing: Timing::default(),
            refusal: None,
            only_model: None,
            outcome: Outcome::Completed,
            loses: None,
            usd: |_| 0.02,
            carries_on: false,
            is_free: false,
            books,
        }
    }

    async fn run(&self, name: String, run: &Run, link: &Link, artefacts: &mut Bundle) -> Outcome {
        let has_oracle = run.graders.tests.as_ref().is_some_and(|grading| grading.oracle.is_some());
        let mut parent = None;
        if let Some(given) = &run.parent {
            parent = Some(String::from_utf8(link.blob(&given.recording).await.unwrap().into()).unwrap());
        }
        self.books.starts.lock().unwrap().push(Start {
            run: name.clone(),
            worker: self.info.name.clone(),
            has_oracle,
            parent,
        });
        let mut journal = Vec::new();
        if let Some(digest) = &run.journal {
            let lines = link.blob(digest).await.unwrap();
            let lines = serde_json::Deserializer::from_slice(&lines).into_iter::<JournalLine>();
            journal = lines.map(|line| line.unwrap().entry.as_u64().unwrap() as u32).collect();
        }
        let mut ledger = String::new();
        for seq in 1..=CENTS_PER_RUN as u32 {
            if link.lease_state().await != LeaseState::Held {
                return Outcome::Cancelled;
            }
            let cent = Usd::from(0.01);
            let mut line =
                LedgerLine { seq, stage: "build".into(), usd: Some(cent), ..LedgerLine::default() };
            line.complete = true;
            line.rebuilt = journal.contains(&seq);
            line.shared = seq == 1 && run.parent.is_some();
            ledger += &json_line(&line);
            if !line.rebuilt && !line.shared {
                *self.books.cents.lock().unwrap() += 1;
                link.spent(line, cent);
                if self.carries_on {
                    self.books.purchases.lock().unwrap().push(((name.clone(), seq), false));
                    link.journal(seq.into());
                    link.lease_state().await;
                    self.books.purchases.lock().unwrap().push(((name.clone(), seq), true));
                }
            }
            if seq == 1 {
                tokio::select! {
                    permit = self.books.may_finish.acquire() => permit.into_iter().for_each(|permit| permit.forget()),
                    () = link.stopped() => {}
                }
            }
        }
        artefacts.add("ledger.jsonl", ledger).unwrap();
        artefacts.add("diff.patch", "work").unwrap();
        artefacts.add("recording.jsonl", name.clone()).unwrap();
        if self.loses == Some(&name) { Outcome::Infrastructure } else { self.outcome }
    }
}

#[async_trait]
impl Executor for Idle {
    async fn execute(&self, job: Job, link: &Link, artefacts: &mut Bundle) -> JobReport {
        match (job.work, self.refusal) {
            (Work::Prepare | Work::Clean | Work::SetUpPack(_), _) => JobReport::Prepared(
                Platform {
                    architecture: None,
                    sandbox: "idle".into(),
                    image: Digest::of("idle"),
                    versions: Default::default(),
                },
                Default::default(),
            ),
            (Work::Solve(_), _) => unreachable!("no test of the cluster imports a task"),
            (Work::Grade { patch, .. }, _) => JobReport::Graded(
                Graded { grade: grade(patch != Digest::of("")), ..Graded::default() }.into(),
            ),
            (Work::Run(run), _) if self.is_free || run.model_source == ModelSource::TreatmentCheck => {
                report(Outcome::Completed, 0.02)
            }
            (Work::Run(_), Some(reason)) => {
                JobReport::Failed { reason: reason.into(), fault: Fault::Refused }
            }
            (Work::Run(run), None) if self.only_model.is_some_and(|model| model != run.config.model) => {
                JobReport::Failed { reason: "it has no credential for that".into(), fault: Fault::Refused }
            }
            (Work::Run(run), None) => {
                report(self.run(job.name, &run, link, artefacts).await, (self.usd)(&run))
            }
        }
    }
}

fn grade(passes: bool) -> Grade {
    let status = if passes { CheckStatus::Passed } else { CheckStatus::Failed };
    Grade {
        hidden: Some(Tally { passed: passes.into(), total: 1 }),
        bugs: Some(0),
        suite: Some(true),
        requirements: vec![Check {
            id: "R1".into(),
            status,
            told: None,
            tests: vec!["R1".into()],
            message: None,
        }],
        grading_rules: Some(GRADING_RULES),
        ..Grade::default()
    }
}

fn report(outcome: Outcome, usd: f64) -> JobReport {
    let version = FORMAT_VERSION;
    let mut score = Score::new(outcome, false);
    match outcome {
        Outcome::Ungraded => {
            score.outcome = Outcome::Completed;
            score.await_grade([("R1".into(), true)].into(), "the verifier did not start".into());
        }
        Outcome::Infrastructure => score.reason = Some("the sandbox is gone".into()),
        _ if outcome.is_scored() => score.grade = grade(true),
        _ => {}
    }
    let total = Usage { usd: Some(Usd::from(usd)), ..Usage::default() };
    JobReport::Ran(Box::new(RunReport {
        score,
        stages: Stages { version, total, ..Stages::default() },
        treatment: Treatment { version, ..Treatment::default() },
        halt: None,
    }))
}
