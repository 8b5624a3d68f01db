//! Reads a selection suite. A condition becomes a config with one step, a canned owner and one pack.

pub mod files;

use flow_bench_agents::cli::{api, registry};
use flow_bench_base::digest::Digest;
use flow_bench_protocol::job::pack::plain_name;
use flow_bench_protocol::stored::config::{Api, Caps, Config, OwnerKind};
use flow_bench_protocol::stored::environment::Language;
use flow_bench_protocol::stored::selection::{Condition, Expectation, META_SKILL, Trigger};
use indexmap::IndexMap;

use self::files::{
    ConditionEntry, ConditionsFile, FINGERPRINTS_FILE, FingerprintsFile, TASKS_FILE, TaskEntry, TasksFile,
};
use super::contents::{Repo, SelectionSuite, Suite, SuiteConfig, Task};
use super::location::Location;
use super::settings::document::Document;
use super::settings::entries::{PackEntry, StepEntry};
use super::settings::yaml::YamlFile;
use crate::failure::{Result, suggest};

/// The name of the pack in a suite that names none.
/// As in the other bundled suites, which say so under `repo`.
const BUNDLED_NODE: &str = "20";
const SUBJECT: &str = "superpowers";
const DEFAULT_SOURCE: &str = "https://github.com/obra/superpowers";

/// An agent often looks around before it picks a skill, and one that has not by then is doing the work without.
const TRIGGER_WITHIN: u32 = 5;

pub const DEFAULT_CAPS: Caps = Caps {
    // The canned owner stops after three replies.
    driver_turns: None,
    max_turns: None,
    // superpowers-bench allows five minutes for each of four turns.
    wall_minutes: Some(20.0),
    usd: None,
    requests: Some(1_000),
    stall_minutes: 15.0,
};

pub fn load(location: Location) -> Result<Suite> {
    let yaml = YamlFile::read(&location.main_file)?;
    let file: ConditionsFile = yaml.parse()?;
    yaml.check_names("conditions", file.conditions.keys())?;
    yaml.check_resources(&["resources"], file.resources)?;
    yaml.check_positive(&["budget_usd"], file.budget_usd)?;
    if file.conditions.is_empty() {
        return Err(yaml.problem_at(&["conditions"], "there are no conditions"));
    }
    let caps = yaml.caps(&["caps"], file.caps, DEFAULT_CAPS)?;
    yaml.check_positive(&["trigger_within"], file.trigger_within.map(f64::from))?;
    let packs = packs(&yaml, &file)?;
    let (mut configs, mut conditions) = (IndexMap::new(), IndexMap::new());
    for (id, entry) in &file.conditions {
        let steps = vec![StepEntry { say: "{task}".into(), ..StepEntry::default() }];
        let config =
            Config { packs: vec![pack_of(&yaml, id, entry, &packs)?], ..config(&yaml, id, entry, caps)? };
        configs.insert(id.clone(), SuiteConfig { reps: 1, config, steps });
        conditions.insert(id.clone(), Condition { triggered: entry.triggered, hook: entry.hook });
    }

    let tasks_file = YamlFile::read(&location.main_file.with_file_name(TASKS_FILE))?;
    let entries = tasks_file.parse::<TasksFile>()?.tasks;
    tasks_file.check_names("tasks", entries.keys())?;
    if entries.is_empty() {
        return Err(tasks_file.problem_at(&["tasks"], "there are no tasks"));
    }
    let (mut tasks, mut expectations, mut hints) = (IndexMap::new(), IndexMap::new(), IndexMap::new());
    let mut repo = Repo { setup: file.setup, resources: file.resources, ..Repo::default() };
    if location.is_bundled() {
        repo.toolchain.insert(Language::Node, vec![BUNDLED_NODE.into()]);
    }
    for (id, entry) in &entries {
        let prompt = prompt(&tasks_file, id, entry)?;
        tasks.insert(id.clone(), Task { prompt, repo: repo.clone(), ..Task::default() });
        expectations.insert(id.clone(), expectation(&tasks_file, id, entry, file.trigger_within)?);
        hints.extend(hint(entry).map(|hint| (id.clone(), hint.to_owned())));
    }

    let fingerprints = fingerprints(&location)?;
    Ok(Suite {
        configs,
        tasks,
        packs,
        upstream: location.folder.join("upstream"),
        image: None,
        unreadable: IndexMap::new(),
        prices: yaml.prices(file.prices)?,
        phases: IndexMap::new(),
        baseline: None,
        budget: file.budget_usd.map(Into::into),
        worth: None,
        keep_hidden_output: false,
        judge_api: Api::Anthropic,
        selection: Some(SelectionSuite { conditions, tasks: expectations, hints, fingerprints, tasks_file }),
        location,
    })
}

/// The config of any condition, but for its steps.
pub fn plain_config(
    agent: flow_bench_protocol::stored::config::AgentKind,
    model: &str,
    caps: Caps,
) -> Config {
    Config {
        agent,
        model: model.into(),
        packs: vec![SUBJECT.into()],
        steps: Vec::new(),
        owner: OwnerKind::Canned,
        owner_model: String::new(),
        provider: None,
        owner_provider: None,
        allowed_tools: None,
        caps,
        cache_ttl: Default::default(),
        web_tools: false,
        skill_descriptions: false,
        repo_instructions: true,
        effort: None,
        model_aliases: Default::default(),
        fork: None,
    }
}

fn config(yaml: &YamlFile, id: &str, entry: &ConditionEntry, caps: Caps) -> Result<Config> {
    let lacks = |key: &str| yaml.problem_at(&["conditions", id], &format!("it has no `{key}`"));
    let known: Vec<String> = registry::ALL.iter().map(|cli| cli.profile().kind.to_string()).collect();
    let agent =
        entry.agent.ok_or_else(|| lacks("agent").hint(format!("choose from {}", known.join(", "))))?;
    let model = entry.model.as_deref().map(str::trim).filter(|model| !model.is_empty());
    let model = model.ok_or_else(|| lacks("model").hint("give the model's full id"))?;
    let api = api::choose(agent, entry.provider, model, &[])
        .map_err(|mismatch| yaml.problem_at(&["conditions", id], &mismatch.problem).hint(mismatch.hint))?;
    let config = Config { skill_descriptions: entry.skill_descriptions, ..plain_config(agent, model, caps) };
    Ok(config.with_apis(api, Api::Anthropic))
}

fn packs(yaml: &YamlFile, file: &ConditionsFile) -> Result<IndexMap<String, PackEntry>> {
    if file.packs.is_empty() {
        let mut pack = file.pack.clone().unwrap_or_default();
        pack.source.get_or_insert_with(|| DEFAULT_SOURCE.into());
        return Ok([(SUBJECT.into(), pack)].into());
    }
    if file.pack.is_some() {
        return Err(yaml
            .problem_at(&["pack"], "the file has `packs` too")
            .hint("list every pack under `packs`"));
    }
    yaml.check_names("packs", file.packs.keys())?;
    for (name, entry) in &file.packs {
        super::settings::pack::check(yaml, name, entry)?;
    }
    Ok(file.packs.clone())
}

fn pack_of(
    yaml: &YamlFile,
    id: &str,
    entry: &ConditionEntry,
    packs: &IndexMap<String, PackEntry>,
) -> Result<String> {
    let names = || packs.keys().map(String::as_str);
    match entry.pack.as_deref().or(names().next().filter(|_| packs.len() == 1)) {
        Some(name) if packs.contains_key(name) => Ok(name.into()),
        Some(name) => Err(yaml
            .problem_at(&["conditions", id, "pack"], &format!("there is no pack named `{name}`"))
            .hint(suggest(name, names()))),
        None => Err(yaml.problem_at(&["conditions", id], "it has no `pack`").hint(suggest("", names()))),
    }
}

fn prompt(yaml: &YamlFile, id: &str, entry: &TaskEntry) -> Result<String> {
    let at = |problem: &str| yaml.problem_at(&["tasks", id, "prompt"], problem);
    match entry.prompt.as_deref().filter(|prompt| !prompt.trim().is_empty()) {
        None => Err(at("the task has no prompt").hint("write what a person would ask of the agent")),
        Some(prompt) if prompt.trim_start().starts_with('/') => {
            Err(at("a CLI takes a prompt that begins with `/` for a command").hint("put a word before it"))
        }
        Some(prompt) => Ok(prompt.into()),
    }
}

fn hint(entry: &TaskEntry) -> Option<&str> {
    entry.trigger_hint.as_deref().map(str::trim).filter(|hint| !hint.is_empty())
}

fn expectation(yaml: &YamlFile, id: &str, entry: &TaskEntry, within: Option<u32>) -> Result<Expectation> {
    let at = |key: &str, problem: &str| yaml.problem_at(&["tasks", id, key], problem);
    let (expected, trigger) = match (&entry.expected_skills, &entry.skill, entry.should_trigger) {
        (Some(expected), None, None) => (expected.clone(), None),
        (None, Some(skill), Some(should_trigger)) if entry.allowed_skills.is_empty() => {
            let trigger =
                Trigger { skill: plain_name(skill).into(), within: within.unwrap_or(TRIGGER_WITHIN) };
            (if should_trigger { vec![skill.clone()] } else { Vec::new() }, Some(trigger))
        }
        (None, None, None) => {
            let problem = "the task does not say which skills it expects";
            return Err(at("expected_skills", problem).hint("write [] for none"));
        }
        _ => {
            return Err(at(
                "skill",
                "a trigger has both `skill` and `should_trigger`, and no list of skills",
            ));
        }
    };
    let [expected_skills, allowed_skills] = [&expected, &entry.allowed_skills]
        .map(|names| names.iter().map(|name| plain_name(name).to_owned()).collect::<Vec<_>>());
    if expected_skills.iter().any(|skill| skill == META_SKILL) {
        let problem = format!("{META_SKILL} never counts as loaded, so no run could pass");
        return Err(at("expected_skills", &problem).hint("remove it"));
    }
    let mut seen = std::collections::HashSet::new();
    for (key, skills) in [("expected_skills", &expected_skills), ("allowed_skills", &allowed_skills)] {
        if let Some(twice) = skills.iter().find(|skill| !seen.insert(*skill)) {
            return Err(at(key, &format!("the task lists `{twice}` twice")).hint("remove one"));
        }
    }
    Ok(Expectation { expected_skills, allowed_skills, trigger_hint: hint(entry).map(Digest::of), trigger })
}

fn fingerprints(location: &Location) -> Result<IndexMap<String, Vec<String>>> {
    let path = location.main_file.with_file_name(FINGERPRINTS_FILE);
    if !path.exists() {
        return Ok(IndexMap::new());
    }
    let yaml = YamlFile::read(&path)?;
    let fingerprints = yaml.parse::<FingerprintsFile>()?.fingerprints;
    match fingerprints.iter().find(|(_, phrases)| phrases.iter().any(|phrase| phrase.trim().is_empty())) {
        Some((skill, _)) => Err(yaml
            .problem_at(&["fingerprints", skill], "an empty phrase would match every run")
            .hint("remove it")),
        None => Ok(fingerprints),
    }
}
