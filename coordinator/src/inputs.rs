//! All that a batch's jobs are made from: the chosen configs and tasks, their packs, and the repo.

use std::collections::{BTreeMap, HashMap};

use bytes::Bytes;
use flow_bench_protocol::PRODUCT_VERSION;
use flow_bench_protocol::batch::{Lock, LockedTask, PlannedRun};
use flow_bench_protocol::bundle::Bundle;
use flow_bench_protocol::digest::Digest;
use flow_bench_protocol::grading::{Grading, Oracle};
use flow_bench_protocol::job::{Config, Environment, Job, ModelSource, Platform, Run, Step, Work};
use flow_bench_protocol::ledger::Actor;
use flow_bench_protocol::pack::plain_name;
use flow_bench_protocol::recording::recorded;
use flow_bench_protocol::selection::Selection;
use indexmap::IndexMap;

use crate::cli::SuiteArgs;
use crate::failure::{Failure, Result};
use crate::selection;
use crate::suite::packs::{self, Origin, Refresh, ResolvedPack};
use crate::suite::{StepEntry, Suite, Task, upstream};

/// Where the CLIs find a repo's own skills and hooks, which would compete with a selection suite's pack.
const AGENT_FOLDERS: [&str; 4] = [".claude", ".agents", ".codex", ".opencode"];

pub struct Inputs {
    pub suite: Suite,
    pub configs: IndexMap<String, Config>,
    pub tasks: Vec<String>,
    pub packs: BTreeMap<String, ResolvedPack>,
    /// The chosen conditions and tasks of a selection suite.
    pub selection: Option<Selection>,
    environment: Environment,
    upstream: Bytes,
    /// Known once a worker has prepared the environment.
    pub platform: Option<Platform>,
    /// The hidden tests that count, by task; known once the reference patch is graded.
    pub oracles: HashMap<String, Oracle>,
    /// What an earlier batch supplies, by run: a patch to grade again, or a recording to replay.
    pub supplied: HashMap<String, Bytes>,
}

impl Inputs {
    /// `locked` is what an earlier batch ran, whose packs are taken at the same commits.
    pub fn gather(suite: Suite, args: &SuiteArgs, locked: Option<&Lock>, refresh: Refresh) -> Result<Self> {
        let (config_ids, tasks) =
            (choose("config", &args.config, &suite.configs)?, choose("task", &args.task, &suite.tasks)?);
        if let Some((name, _)) = args.pack.iter().find(|(name, _)| !suite.packs.contains_key(name)) {
            return Err(Failure::unknown("pack", name, suite.packs.keys().map(String::as_str)));
        }
        if args.stand_ins
            && args.pack.is_empty()
            && suite.packs.values().all(|entry| entry.stand_in.is_none())
        {
            return Err(Failure::input("--stand-ins: no pack of this suite has a `stand_in`")
                .hint("leave it out, or take a pack from a folder with --pack NAME=PATH"));
        }
        let selection = selection::lock(&suite, &config_ids, &tasks, args.detect.map(Into::into), locked)?;
        let left_out = if selection.is_some() { &AGENT_FOLDERS[..] } else { &[] };
        let upstream =
            Bytes::from(upstream::stream(args.repo.as_ref().unwrap_or(&suite.upstream), left_out)?);
        let is_needed =
            |name: &String| config_ids.iter().any(|id| suite.configs[id].config.packs.contains(name));
        let mut packs = BTreeMap::new();
        for (name, entry) in suite.packs.iter().filter(|(name, _)| is_needed(name)) {
            let locked = locked.and_then(|lock| lock.packs.get(name));
            let origin = match (args.pack.iter().rfind(|(given, _)| given == name), locked) {
                (Some((_, path)), _) => Origin::Path(path),
                _ if entry.stand_in.is_some()
                    && (args.stand_ins || locked.is_some_and(|pack| pack.stand_in)) =>
                {
                    Origin::StandIn
                }
                (None, locked) => {
                    locked.and_then(|pack| pack.commit.as_deref()).map_or(Origin::Entry, Origin::Commit)
                }
            };
            let resolved =
                packs::resolve(name, entry, &suite.location.folder, origin, refresh).map_err(|failure| {
                    match origin {
                        Origin::Entry if entry.stand_in.is_some() => {
                            failure.hint("to rehearse without the real packs, add --stand-ins")
                        }
                        _ => failure,
                    }
                })?;
            packs.insert(name.clone(), resolved);
        }
        let resolve = |id: &String| {
            let entry = &suite.configs[id];
            let has = |command: &str| {
                let mut skills = entry.config.packs.iter().flat_map(|name| &packs[name].pack.skills);
                skills.any(|skill| skill.name == plain_name(command))
            };
            (
                id.clone(),
                Config {
                    steps: entry.steps.iter().map(|entry| step(entry, has)).collect(),
                    ..entry.config.clone()
                },
            )
        };
        let configs = config_ids.iter().map(resolve).collect();
        let environment = Environment {
            upstream: Digest::of(&upstream),
            setup: suite.setup.clone(),
            agents: suite.agents(),
            resources: suite.resources,
            base: suite.base.as_ref().map(|(base, _)| base.clone()),
        };
        let platform = locked.and_then(|lock| lock.platform.clone());
        Ok(Self {
            suite,
            configs,
            tasks,
            packs,
            selection,
            environment,
            upstream,
            platform,
            oracles: HashMap::new(),
            supplied: HashMap::new(),
        })
    }

    pub fn lock(&self) -> Lock {
        let task = |id: &String| {
            let Task { prompt, brief, hidden, reference, .. } = &self.suite.tasks[id];
            let (hidden, reference) =
                self.suite.grading.as_ref().map(|_| (hidden.digest(), Digest::of(reference))).unzip();
            (
                id.clone(),
                LockedTask {
                    prompt: Digest::of(prompt),
                    brief: brief.as_ref().map(Digest::of),
                    hidden,
                    reference,
                },
            )
        };
        Lock {
            configs: self.configs.clone(),
            tasks: self.tasks.iter().map(task).collect(),
            packs: self.packs.iter().map(|(name, resolved)| (name.clone(), resolved.lock.clone())).collect(),
            environment: self.environment.clone(),
            grading: self.suite.grading.clone(),
            platform: self.platform.clone(),
            prices: self.suite.prices.clone(),
            selection: self.selection.clone(),
        }
    }

    /// Everything that a job names by digest.
    pub fn blobs(&self) -> HashMap<Digest, Bytes> {
        let tasks = || self.tasks.iter().map(|id| &self.suite.tasks[id]);
        let patches = tasks().flat_map(|task| {
            task.variants
                .iter()
                .map(|variant| &variant.patch)
                .chain(&task.rehearsal.work)
                .chain([&task.reference])
        });
        let bundles = self
            .packs
            .values()
            .flat_map(|pack| [&pack.files, &pack.added_files])
            .chain(tasks().map(|task| &task.hidden))
            .chain(self.suite.base.iter().map(|(_, context)| context));
        let mut blobs: HashMap<_, _> = patches
            .chain(self.supplied.values())
            .cloned()
            .chain([Bytes::new()])
            .map(|patch| (Digest::of(&patch), patch))
            .collect();
        blobs.extend(bundles.map(|bundle| (bundle.digest(), bundle.encode())));
        blobs.insert(self.environment.upstream.clone(), self.upstream.clone());
        blobs
    }

    pub fn job(&self, name: &str, work: Work) -> Job {
        Job {
            flow_bench: PRODUCT_VERSION.into(),
            name: name.into(),
            environment: self.environment.clone(),
            platform: self.platform.clone(),
            work,
        }
    }

    pub fn grading(&self, task: &str) -> Option<Grading> {
        Some(Grading {
            task: task.into(),
            hidden_files: self.suite.tasks[task].hidden.digest(),
            commands: self.suite.grading.clone()?,
            oracle: self.oracles.get(task).cloned(),
            hidden_only: false,
        })
    }

    pub fn run(&self, planned: &PlannedRun, rehearse: bool) -> Run {
        let (config, task) = (&self.configs[&planned.config], &self.suite.tasks[&planned.task]);
        let script = &task.rehearsal;
        let patch = script.work.iter().cycle().nth(planned.rep as usize - 1).map(Digest::of);
        let phases = self
            .suite
            .phases
            .iter()
            .flat_map(|(phase, names)| names.iter().map(|name| (name.clone(), phase.clone())));
        let mut run = Run {
            config: config.clone(),
            packs: config.packs.iter().map(|name| self.packs[name].pack.clone()).collect(),
            rep: planned.rep,
            task: task.prompt.clone(),
            brief: task.brief.clone(),
            phases: phases.collect(),
            prices: self.suite.prices.clone(),
            model_source: if rehearse {
                ModelSource::Rehearsal { questions: script.questions.clone(), patch }
            } else {
                ModelSource::Live
            },
            journal: None,
            grading: self.grading(&planned.task),
        };
        if let Some(suite) = &self.suite.selection {
            selection::adapt(&mut run, planned, suite);
        }
        if let Some(recording) = self.supplied.get(&planned.name) {
            replay_from(recording, &mut run);
        }
        run
    }

    pub fn plan_run(&self, config: &str, task: &str, rep: u32) -> PlannedRun {
        let name = if self.suite.tasks.len() > 1 {
            format!("{config}-{task}-r{rep}")
        } else {
            format!("{config}-r{rep}")
        };
        PlannedRun { name, config: config.into(), task: task.into(), rep }
    }
}

/// A replay's clock says nothing, so a run that time ended is ended where its recording does.
fn replay_from(recording: &Bytes, run: &mut Run) {
    let (ledger, _) = recorded(&Bundle::decode(recording.clone()).unwrap_or_default());
    let agents: Vec<_> = ledger.iter().filter(|line| line.actor == Actor::Agent && line.complete).collect();
    if agents.last().is_some_and(|last| !last.tool_calls.is_empty()) {
        run.config.caps.requests = Some(agents.len() as u32);
    }
    run.config.caps.wall_minutes = None;
    run.model_source = ModelSource::Replay { recording: Digest::of(recording) };
}

/// Those named, in the suite's order; all if none is.
fn choose<T>(what: &str, names: &[String], known: &IndexMap<String, T>) -> Result<Vec<String>> {
    match names.iter().find(|name| !known.contains_key(*name)) {
        Some(name) => Err(Failure::unknown(what, name, known.keys().map(String::as_str))),
        None => Ok(known.keys().filter(|id| names.is_empty() || names.contains(id)).cloned().collect()),
    }
}

/// A required command that no pack has stays as written, and the free checks refuse it by name.
fn step(entry: &StepEntry, packs_have: impl Fn(&str) -> bool) -> Step {
    let say = entry.say.trim();
    let plain =
        Step { text: say.into(), only_rep: entry.rep, expects: entry.expects.clone(), ..Step::default() };
    let Some(typed) = say.strip_prefix('/') else { return plain };
    let (written, text) = typed.split_once(char::is_whitespace).unwrap_or((typed, ""));
    let mut names =
        [written].into_iter().chain(entry.or.iter().map(|name| name.trim().trim_start_matches('/')));
    let found = names.find(|name| packs_have(name));
    Step {
        command: Some(found.unwrap_or(written).into()),
        text: text.into(),
        absent: entry.optional && found.is_none(),
        ..plain
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_takes_the_first_name_that_the_release_has() {
        let entry = StepEntry {
            say: "/implement-spec all {task}".into(),
            or: vec!["/implement".into()],
            optional: true,
            ..Default::default()
        };
        let older = step(&entry, |name| name == "implement");
        assert_eq!(
            (older.command.as_deref(), older.text.as_str(), older.absent),
            (Some("implement"), "all {task}", false)
        );
        assert!(step(&entry, |_| false).absent);
    }
}
