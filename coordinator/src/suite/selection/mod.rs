//! Reads a selection suite. A condition becomes a config with one step, a canned owner and the one pack.

pub mod files;

use flow_bench_agents::cli::registry;
use flow_bench_base::digest::Digest;
use flow_bench_protocol::job::pack::plain_name;
use flow_bench_protocol::stored::config::{Caps, Config, OwnerKind};
use flow_bench_protocol::stored::selection::{Condition, Expectation, META_SKILL};
use indexmap::IndexMap;

use self::files::{
    ConditionEntry, ConditionsFile, FINGERPRINTS_FILE, FingerprintsFile, SubjectPack, TASKS_FILE, TaskEntry,
    TasksFile,
};
use super::contents::{Repo, SelectionSuite, Suite, SuiteConfig, Task};
use super::location::Location;
use super::settings::document::Document;
use super::settings::entries::{PackEntry, StepEntry};
use super::settings::yaml::YamlFile;
use crate::failure::Result;

/// The name of the pack under test, whichever it is.
pub const SUBJECT: &str = "superpowers";
const DEFAULT_SOURCE: &str = "https://github.com/obra/superpowers";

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
    let (mut configs, mut conditions) = (IndexMap::new(), IndexMap::new());
    for (id, entry) in &file.conditions {
        let steps = vec![StepEntry { say: "{task}".into(), ..StepEntry::default() }];
        configs.insert(id.clone(), SuiteConfig { reps: 1, config: config(&yaml, id, entry, caps)?, steps });
        conditions.insert(id.clone(), Condition { triggered: entry.triggered, hook: entry.hook });
    }

    let tasks_file = YamlFile::read(&location.main_file.with_file_name(TASKS_FILE))?;
    let entries = tasks_file.parse::<TasksFile>()?.tasks;
    tasks_file.check_names("tasks", entries.keys())?;
    if entries.is_empty() {
        return Err(tasks_file.problem_at(&["tasks"], "there are no tasks"));
    }
    let (mut tasks, mut expectations, mut hints) = (IndexMap::new(), IndexMap::new(), IndexMap::new());
    let repo = Repo { setup: file.setup, resources: file.resources, ..Repo::default() };
    for (id, entry) in &entries {
        let prompt = prompt(&tasks_file, id, entry)?;
        tasks.insert(id.clone(), Task { prompt, repo: repo.clone(), ..Task::default() });
        expectations.insert(id.clone(), expectation(&tasks_file, id, entry)?);
        hints.extend(hint(entry).map(|hint| (id.clone(), hint.to_owned())));
    }

    let fingerprints = fingerprints(&location)?;
    Ok(Suite {
        configs,
        tasks,
        packs: [(SUBJECT.into(), pack(file.pack.unwrap_or_default()))].into(),
        upstream: location.folder.join("upstream"),
        image: None,
        unreadable: IndexMap::new(),
        prices: yaml.prices(file.prices)?,
        phases: IndexMap::new(),
        baseline: None,
        budget: file.budget_usd.map(Into::into),
        worth: None,
        keep_hidden_output: false,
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
    Ok(Config { skill_descriptions: entry.skill_descriptions, ..plain_config(agent, model, caps) })
}

fn pack(SubjectPack { source, reference, skills, stand_in }: SubjectPack) -> PackEntry {
    let source = Some(source.unwrap_or_else(|| DEFAULT_SOURCE.into()));
    PackEntry { source, reference, skills, stand_in, ..PackEntry::default() }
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

fn expectation(yaml: &YamlFile, id: &str, entry: &TaskEntry) -> Result<Expectation> {
    let at = |key: &str, problem: &str| yaml.problem_at(&["tasks", id, key], problem);
    let expected = entry.expected_skills.as_ref().ok_or_else(|| {
        at("expected_skills", "the task does not say which skills it expects").hint("write [] for none")
    })?;
    let [expected_skills, allowed_skills] = [expected, &entry.allowed_skills]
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
    Ok(Expectation { expected_skills, allowed_skills, trigger_hint: hint(entry).map(Digest::of) })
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
