//! All that a batch's jobs are made from: the chosen configs and tasks, their packs, and the repo.

use std::collections::{BTreeMap, HashMap};

use bytes::Bytes;
use flow_bench_agents::cli::registry;
use flow_bench_base::digest::Digest;
use flow_bench_protocol::job::pack::Pack;
use flow_bench_protocol::stored::batch::{Lock, LockedPack, LockedTask, PlannedRun};
use flow_bench_protocol::stored::config::Config;
use flow_bench_protocol::stored::environment::Environment;
use flow_bench_protocol::stored::prices::PriceTable;
use flow_bench_protocol::stored::selection::Selection;
use indexmap::IndexMap;

use super::choice::{Choice, about_task};
use super::environments::Environments;
use super::{prices, selection};
use crate::failure::{Failure, Result};
use crate::suite::packs::{self, Origin, Refresh, ResolvedPack};
use crate::suite::{PackEntry, Suite, SuiteConfig, Task};

pub struct Plan {
    pub suite: Suite,
    pub configs: IndexMap<String, Config>,
    /// The `configs` that are there only because a chosen fork descends from them.
    pub ancestors: Vec<String>,
    pub tasks: Vec<String>,
    pub packs: BTreeMap<String, ResolvedPack>,
    pub prices: PriceTable,
    /// The chosen conditions and tasks of a selection suite.
    pub selection: Option<Selection>,
    pub(super) environments: Environments,
}

impl Plan {
    /// `locked` is what an earlier batch ran, whose packs are taken at the same commits.
    pub fn new(suite: Suite, choice: &Choice, locked: Option<&Lock>, refresh: Refresh) -> Result<Self> {
        let config_ids = choose_configs(&suite, choice)?;
        let tasks = choose_tasks(&suite, choice)?;
        check_pack_choice(&suite, choice)?;
        let selection = selection::lock(&suite, &config_ids, &tasks, choice.detection, locked)?;
        let environments = Environments::new(&suite, &tasks, choice.repo.as_deref(), locked)?;

        let mut packs = BTreeMap::new();
        for (name, entry) in &suite.packs {
            if config_ids.iter().any(|id| suite.configs[id].config.packs.contains(name)) {
                let locked = locked.and_then(|lock| lock.packs.get(name));
                packs.insert(name.clone(), resolve_pack(name, entry, &suite, choice, locked, refresh)?);
            }
        }
        let with_steps = |id: &String| {
            let locked = locked.and_then(|lock| lock.configs.get(id));
            (id.clone(), config(&suite.configs[id], &packs, locked))
        };
        Ok(Self {
            configs: config_ids.iter().map(with_steps).collect(),
            ancestors: config_ids.iter().filter(|id| !choice.has_config(id)).cloned().collect(),
            prices: prices::in_force(&suite.prices, locked.map(|lock| &lock.prices)),
            suite,
            tasks,
            packs,
            selection,
            environments,
        })
    }

    /// What the sandboxes of a task start from.
    pub fn environment(&self, task: &str) -> &Environment {
        &self.environments.by_task[task]
    }

    /// The lock has no platform and no toolchains, since only a worker can tell.
    pub fn lock(&self) -> Lock {
        let first = &self.tasks[0];
        let mut lock = Lock {
            configs: self.configs.clone(),
            tasks: IndexMap::new(),
            packs: self.packs.iter().map(|(name, resolved)| (name.clone(), resolved.lock.clone())).collect(),
            environment: self.environment(first).clone(),
            grading: self.suite.tasks[first].repo.grading.clone(),
            platform: None,
            toolchains: BTreeMap::new(),
            prices: self.prices.clone(),
            selection: self.selection.clone(),
        };
        for id in &self.tasks {
            let Task { prompt, brief, hidden, reference, checks, repo, .. } = &self.suite.tasks[id];
            let task = LockedTask {
                prompt: Digest::of(prompt),
                brief: brief.as_ref().map(Digest::of),
                hidden: repo.grading.as_ref().map(|_| hidden.digest()),
                reference: repo.grading.as_ref().map(|_| Digest::of(reference)),
                checks: checks.as_ref().map(Digest::of_json),
                environment: Some(self.environment(id).clone()),
                grading: repo.grading.clone(),
            };
            lock.set_task(id, task);
        }
        lock
    }

    /// The inputs that its jobs share, which they name by digest.
    pub fn blobs(&self) -> HashMap<Digest, Bytes> {
        let mut contents = Vec::new();
        for id in &self.tasks {
            let task = &self.suite.tasks[id];
            contents.push(task.hidden.encode());
            contents.extend(task.rehearsal.work.iter().cloned());
        }
        for pack in self.packs.values() {
            contents.push(pack.files.encode());
            contents.push(pack.added_files.encode());
        }
        let mut blobs: HashMap<_, _> = contents.into_iter().map(|blob| (Digest::of(&blob), blob)).collect();
        blobs.extend(self.environments.blobs.clone());
        blobs
    }

    pub fn planned_run(&self, config: &str, task: &str, rep: u32) -> PlannedRun {
        let name = if self.suite.tasks.len() + self.suite.unreadable.len() > 1 {
            format!("{config}-{task}-r{rep}")
        } else {
            format!("{config}-r{rep}")
        };
        PlannedRun { name, config: config.into(), task: task.into(), rep }
    }
}

/// In the suite's order, like the tasks.
fn choose_configs(suite: &Suite, choice: &Choice) -> Result<Vec<String>> {
    if let Some(id) = choice.configs.iter().find(|id| !suite.configs.contains_key(*id)) {
        return Err(Failure::unknown("config", id, suite.configs.keys().map(String::as_str)));
    }
    Ok(suite.configs.keys().filter(|id| choice.needs_config(suite, id)).cloned().collect())
}

fn choose_tasks(suite: &Suite, choice: &Choice) -> Result<Vec<String>> {
    let known = || suite.tasks.keys().chain(suite.unreadable.keys());
    let mut named = choice.tasks.iter().chain(&choice.skipped_tasks);
    if let Some(id) = named.find(|id| !known().any(|known| known == *id)) {
        return Err(Failure::unknown("task", id, known().map(String::as_str)));
    }
    if let Some((id, failure)) = suite.unreadable.iter().find(|(id, _)| choice.has_task(id)) {
        return Err(about_task(id, failure.clone()));
    }
    let tasks: Vec<String> = suite.tasks.keys().filter(|id| choice.has_task(id)).cloned().collect();
    if tasks.is_empty() {
        return Err(Failure::input("--skip-task leaves no task").hint("leave one in"));
    }
    Ok(tasks)
}

fn check_pack_choice(suite: &Suite, choice: &Choice) -> Result<()> {
    if let Some((name, _)) = choice.packs.iter().find(|(name, _)| !suite.packs.contains_key(name)) {
        return Err(Failure::unknown("pack", name, suite.packs.keys().map(String::as_str)));
    }
    let has_stand_ins = suite.packs.values().any(|entry| entry.stand_in.is_some());
    if choice.stand_ins && choice.packs.is_empty() && !has_stand_ins {
        return Err(Failure::input("--stand-ins: no pack of this suite has a `stand_in`")
            .hint("leave it out, or take a pack from a folder with --pack NAME=PATH"));
    }
    Ok(())
}

fn resolve_pack(
    name: &str,
    entry: &PackEntry,
    suite: &Suite,
    choice: &Choice,
    locked: Option<&LockedPack>,
    refresh: Refresh,
) -> Result<ResolvedPack> {
    let wants_stand_in = choice.stand_ins || locked.is_some_and(|pack| pack.stand_in);
    let origin = if let Some((_, path)) = choice.packs.iter().rfind(|(given, _)| given == name) {
        Origin::Path(path)
    } else if wants_stand_in && entry.stand_in.is_some() {
        Origin::StandIn
    } else if let Some(locked) = locked.filter(|pack| pack.commit.is_some() || pack.plugin_commit.is_some()) {
        Origin::Locked(locked)
    } else {
        Origin::Entry
    };
    let resolve = |entry: &PackEntry| packs::resolve(name, entry, &suite.location.folder, origin, refresh);
    let resolved = resolve(entry).map_err(|failure| match origin {
        Origin::Entry if entry.stand_in.is_some() => {
            failure.hint("to rehearse without the real packs, add --stand-ins")
        }
        _ => failure,
    })?;
    if let Some(locked) = locked.filter(|locked| locked.files != resolved.lock.files)
        && let Ok(whole) = resolve(&PackEntry { keeps_evals: true, ..entry.clone() })
        && whole.lock.files == locked.files
    {
        return Ok(whole);
    }
    Ok(resolved)
}

/// A config with its steps, under the names that its packs have for their commands.
fn config(entry: &SuiteConfig, resolved: &BTreeMap<String, ResolvedPack>, locked: Option<&Config>) -> Config {
    let mut config = entry.with_steps();
    let packs: Vec<&Pack> = entry.config.packs.iter().map(|name| &resolved[name].pack).collect();
    // What an installer brings, only a worker can tell.
    if !packs.iter().any(|pack| pack.runs_commands()) {
        let packs_have = |command: &str| packs.iter().any(|pack| pack.skill(command).is_some());
        config.steps.iter_mut().for_each(|step| step.settle(packs_have));
    }
    // A batch keeps its aliases, so that another machine can resume or replay it.
    config.model_aliases =
        locked.map_or_else(|| model_aliases(&config), |locked| locked.model_aliases.clone());
    config
}

fn model_aliases(config: &Config) -> BTreeMap<String, String> {
    let set = |name: &&str| Some((name.to_string(), std::env::var(name).ok()?.trim().to_owned()));
    let variables = registry::cli(config.agent).profile().alias_variables;
    variables.iter().filter_map(set).filter(|(_, model)| !model.is_empty()).collect()
}
