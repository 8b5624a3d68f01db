//! The parts of a batch that runs made elsewhere say nothing about.

use flow_bench_base::digest::Digest;
use flow_bench_protocol::FORMAT_VERSION;
use flow_bench_protocol::stored::batch::{Lock, LockedTask, PlannedRun};
use flow_bench_protocol::stored::config::{AgentKind, Config};
use flow_bench_protocol::stored::environment::Environment;
use flow_bench_protocol::stored::prices::PriceTable;
use flow_bench_protocol::stored::record::RunRecord;
use flow_bench_protocol::stored::score::{Outcome, Score};
use flow_bench_protocol::stored::stages::Stages;
use flow_bench_protocol::stored::treatment::Treatment;
use flow_bench_protocol::stored::usage::Usage;
use indexmap::IndexMap;

use crate::suite::selection::{DEFAULT_CAPS, plain_config};

pub fn config(agent: AgentKind, model: Option<&str>) -> Config {
    Config { packs: Vec::new(), ..plain_config(agent, model.unwrap_or("unknown"), DEFAULT_CAPS) }
}

pub fn lock<'a>(configs: IndexMap<String, Config>, tasks: impl IntoIterator<Item = &'a str>) -> Lock {
    let task = LockedTask::of_prompt("");
    Lock {
        tasks: tasks.into_iter().map(|id| (id.into(), task.clone())).collect(),
        packs: Default::default(),
        environment: Environment {
            upstream: Digest::of(""),
            setup: None,
            agents: configs.values().map(|config| config.agent).collect(),
            resources: Default::default(),
            base: None,
            task_base: None,
            install: None,
            toolchain: None,
        },
        configs,
        grading: None,
        platform: None,
        toolchains: Default::default(),
        prices: PriceTable { models: Default::default(), ..PriceTable::built_in() },
        selection: None,
    }
}

/// A completed run with no grade, cost or date. `tool` stands as its worker.
pub fn record(PlannedRun { name, config, task, rep }: PlannedRun, tool: &str) -> RunRecord {
    RunRecord {
        version: FORMAT_VERSION,
        name,
        config,
        task,
        rep,
        outcome: Outcome::Completed,
        rehearsal: false,
        tag: None,
        attempt: 1,
        worker: tool.into(),
        flow_bench: None,
        timestamp: jiff::Timestamp::UNIX_EPOCH,
        score: Score::new(Outcome::Completed, false),
        stages: Stages {
            version: FORMAT_VERSION,
            total: Usage { usd: None, ..Usage::default() },
            ..Stages::default()
        },
        treatment: Treatment { version: FORMAT_VERSION, ..Treatment::default() },
        selection: None,
    }
}
