//! Made-up batches, for tests, the browser's fixtures and the benchmark.

#![allow(dead_code, clippy::unwrap_used, reason = "test support, of which each user needs a different part")]

pub mod examples;
pub mod judging;
mod run_files;
pub mod selection;

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use flow_bench_base::digest::Digest;
use flow_bench_base::text::{json_document, json_line};
use flow_bench_protocol::FORMAT_VERSION;
use flow_bench_protocol::job::grading::GRADING_RULES;
use flow_bench_protocol::stored::batch::{
    BATCH_FILE, Batch, Lock, LockedTask, PlannedRun, RESULTS_LOG, SPEND_LOG,
};
use flow_bench_protocol::stored::config::{Caps, Config, OwnerKind, Step};
use flow_bench_protocol::stored::environment::{Environment, Platform};
use flow_bench_protocol::stored::prices::PriceTable;
use flow_bench_protocol::stored::record::{RunRecord, SpendLine};
use flow_bench_protocol::stored::score::{Check, CheckStatus, Grade, Outcome, Score, Tally};
use flow_bench_protocol::stored::stages::{Activity, DIRECT, Departure, Fork, Stage, Stages};
use flow_bench_protocol::stored::usage::{Tokens, Usage};

pub use self::run_files::write_run_files;

pub const MODEL: &str = "made-up-model";
pub const REQUIREMENTS: u32 = 5;

pub struct Fixture {
    pub batch: Batch,
    pub records: Vec<RunRecord>,
    /// The content of `trim.json`.
    pub trim: Option<serde_json::Value>,
}

impl Fixture {
    /// Without runs, and with `bare` as its baseline.
    pub fn new() -> Self {
        let phases = [
            ("clarify", &["brainstorming", "interview"][..]),
            ("specify", &["to-spec"]),
            ("plan", &["writing-plans", "to-tickets"]),
            ("build", &["executing-plans", "implement"]),
            ("review", &["code-review"]),
            ("finish", &["finishing-a-branch", "pr"]),
        ];
        let phases = phases.map(|(phase, stages)| (phase.into(), stages.iter().map(|&s| s.into()).collect()));
        let lock = Lock {
            configs: Default::default(),
            tasks: Default::default(),
            packs: Default::default(),
            environment: Environment {
                upstream: Digest::of("upstream"),
                setup: None,
                agents: Default::default(),
                resources: Default::default(),
                base: None,
                task_base: None,
                install: None,
                toolchain: None,
            },
            grading: None,
            platform: Some(Platform {
                architecture: None,
                sandbox: "docker".into(),
                image: Digest::of("image"),
                versions: [("claude".into(), "2.1.0".into())].into(),
            }),
            toolchains: Default::default(),
            prices: PriceTable::built_in(),
            selection: None,
        };
        let batch = Batch {
            created: jiff::Timestamp::UNIX_EPOCH,
            flow_bench: "0.1.0".into(),
            seed: 1,
            baseline: Some("bare".into()),
            phases: phases.into(),
            ..Batch::new("made-up".into(), "made-up".into(), lock)
        };
        Self { batch, records: Vec::new(), trim: None }
    }

    /// Plans the config's next repetition on the task.
    pub fn plan(&mut self, config: &str, task: &str) -> PlannedRun {
        self.batch.lock.configs.entry(config.into()).or_insert_with(plain_config);
        let locked = LockedTask::of_prompt(task);
        self.batch.lock.tasks.entry(task.into()).or_insert(locked);
        let last = self.batch.runs.iter().rev().find(|run| run.config == config && run.task == task);
        let rep = last.map_or(1, |run| run.rep + 1);
        let name = if task == "F1" { format!("{config}-r{rep}") } else { format!("{config}-{task}-r{rep}") };
        let planned = PlannedRun { name, config: config.into(), task: task.into(), rep };
        self.batch.runs.push(planned.clone());
        planned
    }

    /// A completed run of the task `F1`, all in the stage `direct`, at 100 seconds a dollar.
    pub fn run(&mut self, config: &str, passed: u32, usd: f64) -> &mut RunRecord {
        self.staged_run(config, "F1", passed, &[(DIRECT, usd)])
    }

    pub fn runs(&mut self, config: &str, passed_and_usd: &[(u32, f64)]) {
        for &(passed, usd) in passed_and_usd {
            self.run(config, passed, usd);
        }
    }

    pub fn staged_run(
        &mut self,
        config: &str,
        task: &str,
        passed: u32,
        stages: &[(&str, f64)],
    ) -> &mut RunRecord {
        let PlannedRun { name, config, task, rep } = self.plan(config, task);
        let stages: Vec<_> = stages.iter().map(|&(name, usd)| stage(name, usd)).collect();
        let total = stages.iter().map(|stage| stage.usage).sum();
        let rehearsal = self.batch.rehearsal;
        self.records.push(RunRecord {
            version: FORMAT_VERSION,
            name,
            config,
            task,
            rep,
            outcome: Outcome::Completed,
            rehearsal,
            tag: None,
            attempt: 1,
            worker: "local".into(),
            flow_bench: None,
            timestamp: jiff::Timestamp::UNIX_EPOCH,
            score: score(passed, rehearsal),
            stages: Stages {
                version: FORMAT_VERSION,
                rehearsal,
                total,
                stages,
                models: [(MODEL.into(), total)].into(),
                ..Stages::default()
            },
            treatment: Default::default(),
            selection: None,
        });
        self.records.last_mut().unwrap()
    }

    /// A fork of `parent`'s first run on the task that `config` has not forked yet. With `rest`, it meets its change
    /// in the last stage, and then passes so many requirements at such a cost of that stage.
    pub fn fork(
        &mut self,
        config: &str,
        parent: &str,
        task: &str,
        rest: Option<(u32, f64)>,
    ) -> &mut RunRecord {
        let PlannedRun { name, rep, .. } = self.plan(config, task);
        self.batch.lock.configs[config].fork = Some(parent.into());
        let is_parent = |run: &&RunRecord| run.config == parent && run.task == task && run.rep == rep;
        let parent = self.records.iter().find(is_parent).unwrap();
        let mut record = RunRecord { name, config: config.into(), ..parent.clone() };
        let stages = &mut record.stages;
        let last = rest.and_then(|_| stages.stages.pop());
        let mut fork = Fork {
            from: parent.name.clone(),
            shared_requests: stages.stages.iter().map(|stage| stage.activity.requests).sum(),
            shared_usd: stages.stages.iter().filter_map(|stage| stage.usage.usd).sum(),
            met_change: rest.is_some(),
            ..Fork::default()
        };
        if let Some(((passed, usd), last)) = rest.zip(last) {
            stages.stages.push(stage(&last.name, usd));
            stages.total = stages.stages.iter().map(|stage| stage.usage).sum();
            fork.left_parent = Some(Departure {
                seq: fork.shared_requests + 1,
                turn: stages.stages.len() as u32,
                difference: format!("the text of the skill `{}`", last.name),
                stage: last.name,
            });
            record.score = score(passed, record.rehearsal);
        }
        record.stages.fork = Some(fork);
        self.records.push(record);
        self.records.last_mut().unwrap()
    }

    /// `batch.json` and both logs.
    pub fn write(&self, dir: &Path) {
        fs::create_dir_all(dir).unwrap();
        fs::write(dir.join(BATCH_FILE), json_document(&self.batch)).unwrap();
        if let Some(trim) = &self.trim {
            fs::write(dir.join("trim.json"), json_document(trim)).unwrap();
        }
        let [mut results, mut spend] =
            [RESULTS_LOG, SPEND_LOG].map(|name| BufWriter::new(File::create(dir.join(name)).unwrap()));
        for record in &self.records {
            results.write_all(json_line(record).as_bytes()).unwrap();
            for request in run_files::ledger(record).into_iter().filter(|line| !line.shared) {
                let line =
                    SpendLine { run: record.name.clone(), lease: format!("{}/1", record.name), request };
                spend.write_all(json_line(&line).as_bytes()).unwrap();
            }
        }
    }
}

/// Gives the run another outcome, and takes away the grade of one that is not scored.
pub fn end_as(record: &mut RunRecord, outcome: Outcome) {
    record.outcome = outcome;
    record.score.outcome = outcome;
    if !outcome.is_scored() {
        record.score.grade = Grade::default();
        record.score.reason = Some("the grader never started".into());
    }
}

pub fn measure(record: &mut RunRecord, name: &str, value: impl Into<Option<f64>>) {
    record.score.grade.measures.insert(name.into(), value.into());
}

pub fn unprice(record: &mut RunRecord) {
    let stages = &mut record.stages;
    let parts = stages.stages.iter_mut().map(|stage| &mut stage.usage).chain(stages.models.values_mut());
    parts.chain([&mut stages.total]).for_each(|usage| usage.usd = None);
}

fn plain_config() -> Config {
    Config {
        agent: Default::default(),
        model: MODEL.into(),
        packs: Vec::new(),
        steps: vec![Step { text: "{task}".into(), ..Step::default() }],
        owner: OwnerKind::Model,
        owner_model: MODEL.into(),
        provider: None,
        owner_provider: None,
        allowed_tools: None,
        caps: Caps {
            driver_turns: Some(12),
            max_turns: Some(60),
            wall_minutes: Some(40.0),
            usd: None,
            requests: None,
            stall_minutes: 5.0,
        },
        cache_ttl: Default::default(),
        web_tools: false,
        skill_descriptions: false,
        repo_instructions: true,
        effort: None,
        model_aliases: Default::default(),
        fork: None,
    }
}

fn stage(name: &str, usd: f64) -> Stage {
    let share = |per_dollar: f64| (usd * per_dollar).round() as u64;
    let tokens =
        Tokens { input: share(1e3), output: share(19e3), cache_read: share(9e5), cache_write: share(8e4) };
    let requests = (usd * 12.0).ceil().min(50.0) as u32;
    Stage {
        name: name.into(),
        usage: Usage { tokens, usd: Some(usd.into()), wall_s: usd * 100.0 },
        activity: Activity { requests, tool_calls: requests, ..Activity::default() },
    }
}

fn score(passed: u32, rehearsal: bool) -> Score {
    let check = |number: u32| Check {
        id: format!("R{number}"),
        status: if number <= passed { CheckStatus::Passed } else { CheckStatus::Failed },
        told: Some(false),
        tests: vec![format!("R{number} holds for an invoice that is paid in parts")],
        message: None,
    };
    Score {
        version: FORMAT_VERSION,
        rehearsal,
        outcome: Outcome::Completed,
        cap: None,
        reason: None,
        pending: None,
        grade: Grade {
            grading_rules: Some(GRADING_RULES),
            hidden: Some(Tally { passed, total: REQUIREMENTS }),
            bugs: Some(0),
            suite: Some(true),
            requirements: (1..=REQUIREMENTS).map(check).collect(),
            ..Grade::default()
        },
        progress: Vec::new(),
        passed_untouched: Some(0),
        work: None,
        owner: Default::default(),
        flags: Vec::new(),
    }
}
