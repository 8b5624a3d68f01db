//! Reads a flow suite's `configs.json`.

mod checks;
mod file;
mod forks;
mod models;
mod pack;
mod repo;
mod task;

use flow_bench_agents::cli::api;
use flow_bench_base::limits::MOST_REPEATS;
use flow_bench_protocol::FORMAT_VERSION;
use flow_bench_protocol::job::pack::plain_name;
use flow_bench_protocol::stored::config::{Api, Caps, Config, OwnerKind};
use indexmap::IndexMap;

pub use self::file::ConfigsFile;
use self::file::{ConfigEntry, TextOr};
use super::contents::{Suite, SuiteConfig};
use super::location::Location;
use super::settings::document::Document;
use super::settings::entries::StepEntry;
use super::settings::json::JsonFile;
use crate::failure::{Result, suggest};

const DEFAULT_CAPS: Caps = Caps {
    driver_turns: Some(12),
    max_turns: Some(60),
    wall_minutes: Some(40.0),
    usd: None,
    requests: Some(5_000),
    // Longer than the ten minutes that a CLI allows one shell command.
    stall_minutes: 15.0,
};

const EFFORTS: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];

pub fn load(location: Location) -> Result<Suite> {
    let json = JsonFile::read(&location.main_file)?;
    let mut file: ConfigsFile = json.parse()?;
    check(&json, &file)?;
    file.configs = forks::inherit(&json, &file.configs)?;
    let mut configs = IndexMap::new();
    for (id, entry) in &file.configs {
        configs.insert(id.clone(), config(&json, &file, id, entry)?);
    }
    models::choose_the_owner(&file, &mut configs);
    let (judge_model, judge_api) = models::judge(&json, &file, &configs)?;
    let uses_brief = |entry: &SuiteConfig| {
        entry.config.owner == OwnerKind::Model || entry.steps.iter().any(|step| step.say.contains("{brief}"))
    };
    let needs_brief = configs.values().any(uses_brief);
    let folder = &location.folder;
    let image = repo::image(&json, &["repo"], &file.repo, folder)?;
    let repo_of = |id: &str, has_hidden_tests| repo::of_task(&json, &file, folder, id, has_hidden_tests);
    let (tasks, unreadable) = task::load_all(folder, needs_brief, &judge_model, repo_of)?;
    // One whose text has been deleted is left out; a slip in a name would leave its task on the wrong base.
    let is_known = |id: &&String| {
        let has_files = task::reference_file(folder, id).exists() || task::checks_file(folder, id).exists();
        tasks.contains_key(*id) || unreadable.contains_key(*id) || has_files
    };
    if let Some(id) = file.tasks.keys().find(|id| !is_known(id)) {
        return Err(json
            .error_at(&["tasks", id], format!("there is no tasks/{id}.md"))
            .hint(suggest(id, tasks.keys().map(String::as_str))));
    }
    let prices = json.prices(file.prices)?;
    let bare =
        configs.iter().min_by_key(|(_, entry)| (entry.config.fork.is_some(), !entry.config.packs.is_empty()));
    let plain = |names: Vec<String>| names.iter().map(|name| plain_name(name).to_owned()).collect();
    Ok(Suite {
        tasks,
        unreadable,
        baseline: file.baseline.or_else(|| bare.map(|(id, _)| id.clone())),
        packs: pack::name_after_parents(file.packs.into_iter().collect(), &configs),
        configs,
        upstream: location.folder.join("upstream"),
        image,
        prices,
        phases: file.phases.into_iter().map(|(phase, names)| (phase, plain(names))).collect(),
        budget: file.budget_usd.map(Into::into),
        worth: file.worth,
        keep_hidden_output: file.keep_hidden_output,
        judge_api,
        selection: None,
        location,
    })
}

fn check(json: &JsonFile, file: &ConfigsFile) -> Result<()> {
    if let Some(version) = file.version.filter(|version| *version != FORMAT_VERSION) {
        return Err(json
            .error_at(&["version"], format!("this flow-bench reads format {FORMAT_VERSION}, not {version}"))
            .hint("upgrade flow-bench"));
    }
    if file.configs.is_empty() {
        return Err(json
            .error_at(&["configs"], "there are no configs")
            .hint(r#"add one: "bare": { "steps": ["{task}"] }"#));
    }
    json.check_names("configs", file.configs.keys())?;
    json.check_names("packs", file.packs.keys())?;
    if let Some(baseline) = file.baseline.as_ref().filter(|id| !file.configs.contains_key(*id)) {
        return Err(json
            .error_at(&["baseline"], format!("there is no config named `{baseline}`"))
            .hint(suggest(baseline, file.configs.keys().map(String::as_str))));
    }
    if let Some(problem) = file.worth.as_ref().and_then(|rule| rule.problem()) {
        return Err(json.error_at(&["worth"], problem));
    }
    for (name, entry) in &file.packs {
        super::settings::pack::check(json, name, entry)?;
    }
    repo::check(json, &["repo"], &file.repo)?;
    json.check_positive(&["budget_usd"], file.budget_usd)?;
    json.check_resources(&["resources"], file.resources)
}

fn config(json: &JsonFile, file: &ConfigsFile, id: &str, entry: &ConfigEntry) -> Result<SuiteConfig> {
    let at = |key: &str, problem: String| json.error_at(&["configs", id, key], problem);
    let reps = entry.reps.unwrap_or(1);
    if !(1..=MOST_REPEATS).contains(&reps) {
        return Err(at("reps", format!("it must be from 1 to {MOST_REPEATS}")));
    }
    let packs = entry.packs.clone().unwrap_or_default();
    for (index, name) in packs.iter().enumerate() {
        if !file.packs.contains_key(name) {
            return Err(at("packs", format!("there is no pack named `{name}`"))
                .hint(suggest(name, file.packs.keys().map(String::as_str))));
        } else if packs[..index].contains(name) {
            return Err(at("packs", format!("`{name}` is listed twice")));
        }
    }
    let model = entry
        .model
        .as_ref()
        .or(file.model.as_ref())
        .map(|model| model.trim())
        .filter(|model| !model.is_empty());
    let model = model.ok_or_else(|| {
        json.error_at(&["configs", id], "it has no model").hint("set `model` here or for the whole suite")
    })?;
    let allowed_tools = match entry.permissions.as_ref().or(file.permissions.as_ref()) {
        None => None,
        Some(TextOr::Text(all)) if all == "all" => None,
        Some(TextOr::Full(tools)) => Some(tools.clone()),
        Some(TextOr::Text(other)) => {
            let keys: &[&str] =
                if entry.permissions.is_some() { &["configs", id, "permissions"] } else { &["permissions"] };
            return Err(json.error_at(keys, format!("`{other}` is neither \"all\" nor a list of tools")));
        }
    };
    let suite_caps = json.caps(&["caps"], file.caps, DEFAULT_CAPS)?;
    let agent = entry.agent.or(file.agent).unwrap_or_default();
    let steps = steps(json, id, entry)?;
    let of_steps: Vec<&str> = steps.iter().filter_map(|step| Some(step.model.as_deref()?.trim())).collect();
    let api = api::choose(agent, entry.provider.or(file.provider), model, &of_steps)
        .map_err(|mismatch| json.error_at(&["configs", id], mismatch.problem).hint(mismatch.hint))?;
    let config = Config {
        agent,
        model: model.into(),
        packs,
        steps: Vec::new(),
        owner: entry.owner.or(file.owner).unwrap_or(OwnerKind::None),
        owner_model: models::for_claude_code(file).into(),
        provider: None,
        owner_provider: None,
        allowed_tools,
        caps: json.caps(&["configs", id, "caps"], entry.caps, suite_caps)?,
        cache_ttl: file.cache_ttl,
        web_tools: file.web_tools,
        skill_descriptions: entry.skill_descriptions.unwrap_or(false),
        repo_instructions: entry.repo_instructions.unwrap_or(true),
        effort: effort(json, file, id, entry)?,
        model_aliases: Default::default(),
        fork: entry.fork.clone(),
    };
    Ok(SuiteConfig { reps, config: config.with_apis(api, Api::Anthropic), steps })
}

/// Which levels a model has is left to the free checks, which see what the CLI makes of it.
fn effort(json: &JsonFile, file: &ConfigsFile, id: &str, entry: &ConfigEntry) -> Result<Option<String>> {
    let Some(written) = entry.effort.as_ref().or(file.effort.as_ref()) else { return Ok(None) };
    let effort = written.trim().to_lowercase();
    if !EFFORTS.contains(&effort.as_str()) {
        let keys: &[&str] = if entry.effort.is_some() { &["configs", id, "effort"] } else { &["effort"] };
        return Err(json.error_at(keys, format!("`{written}` is no effort")).hint(suggest(&effort, EFFORTS)));
    }
    Ok(Some(effort))
}

fn steps(json: &JsonFile, id: &str, entry: &ConfigEntry) -> Result<Vec<StepEntry>> {
    let mut steps = Vec::new();
    for (index, step) in entry.steps.iter().flatten().enumerate() {
        let step = match step {
            TextOr::Text(say) => StepEntry { say: say.clone(), ..StepEntry::default() },
            TextOr::Full(step) => step.clone(),
        };
        let problem = match step.say.trim() {
            "" | "/" => Some("the step says nothing"),
            say if !say.starts_with('/') && (step.optional || !step.or.is_empty()) => {
                Some("only a slash command can be `optional` or have other names")
            }
            _ if step.model.as_ref().is_some_and(|model| model.trim().is_empty()) => {
                Some("its `model` is empty")
            }
            _ if step.rep == Some(0) => Some("repetitions count from 1"),
            _ => None,
        };
        if let Some(problem) = problem {
            return Err(json.error_at(&["configs", id, "steps", &index.to_string()], problem));
        }
        steps.push(step);
    }
    if steps.is_empty() {
        return Err(json
            .error_at(&["configs", id, "steps"], "there are no steps")
            .hint(r#"the simplest flow is ["{task}"]"#));
    }
    Ok(steps)
}
