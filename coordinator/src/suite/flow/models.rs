//! The owner's model and the judge's, and their APIs. Left unnamed, they need no credential that no agent needs.

use flow_bench_agents::cli::api;
use flow_bench_agents::cli::registry::{self, DEFAULT_MODEL};
use flow_bench_protocol::stored::config::{Api, Config, OwnerKind};
use indexmap::IndexMap;

use super::file::ConfigsFile;
use crate::failure::Result;
use crate::suite::contents::SuiteConfig;
use crate::suite::settings::json::JsonFile;

/// Never empty.
type Configs = IndexMap<String, SuiteConfig>;

/// The owner's model in a suite that uses Anthropic's API.
pub fn for_claude_code(file: &ConfigsFile) -> &str {
    let of_the_suite = file.model.as_deref().filter(|model| registry::is_anthropic_model(model));
    file.owner_model.as_deref().or(of_the_suite).unwrap_or(DEFAULT_MODEL)
}

/// Every config gets the same owner, so that it favours none.
pub fn choose_the_owner(file: &ConfigsFile, configs: &mut Configs) {
    let uses_anthropic = all(configs).any(|config| config.api() == Api::Anthropic);
    let named = match &file.owner_model {
        Some(model) => model,
        None if uses_anthropic => for_claude_code(file),
        None => suites_model(file, configs),
    };
    let api = if file.owner_model.is_none() && uses_anthropic {
        Api::Anthropic
    } else {
        api_of(named, file, configs)
    };
    // Claude Code passes a name on as it is, and a proxy may want its prefix.
    let is_of_another_cli =
        all(configs).any(|config| config.model == named && config.agent != registry::OWNER);
    let model =
        if api != Api::Anthropic || is_of_another_cli { api::name_in(api, named) } else { named }.to_owned();
    for entry in configs.values_mut().filter(|entry| entry.config.owner == OwnerKind::Model) {
        let config = Config { owner_model: model.clone(), ..entry.config.clone() };
        entry.config = config.with_apis(entry.config.api(), api);
    }
}

/// No CLI stands between the judge and the API, so a name that only a CLI knows, such as `sonnet`, will not do.
pub fn judge(json: &JsonFile, file: &ConfigsFile, configs: &Configs) -> Result<(String, Api)> {
    match file.judge_model.as_deref().map(str::trim) {
        Some("") => return Err(json.error_at(&["judge_model"], "it is empty")),
        Some(model) => return Ok((model.into(), api_of(model, file, configs))),
        None => {}
    }
    let mut models =
        [suites_model(file, configs)].into_iter().chain(all(configs).map(|config| &*config.model));
    let Some(model) = models.find(|model| !registry::is_short_name(model)) else {
        return Ok((DEFAULT_MODEL.into(), Api::Anthropic));
    };
    let api = api_of(model, file, configs);
    Ok((api::name_in(api, model.trim_end_matches("[1m]")).into(), api))
}

fn all(configs: &Configs) -> impl Iterator<Item = &Config> {
    configs.values().map(|entry| &entry.config)
}

fn suites_model<'a>(file: &'a ConfigsFile, configs: &'a Configs) -> &'a str {
    file.model.as_deref().map(str::trim).filter(|model| !model.is_empty()).unwrap_or(&configs[0].config.model)
}

/// For a model that has no CLI to go by.
fn api_of(model: &str, file: &ConfigsFile, configs: &Configs) -> Api {
    let of_a_config = all(configs).find(|config| config.model == model).map(Config::api);
    of_a_config.or(file.provider).or(api::of_maker(model)).unwrap_or(configs[0].config.api())
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use serde_json::{Value, json};

    use super::*;

    /// The owner and the judge of a suite with these keys, and with a config for each of `entries`.
    fn chosen(mut suite: Value, entries: &[Value]) -> [String; 2] {
        suite["owner"] = "model".into();
        for (index, entry) in entries.iter().enumerate() {
            suite["configs"][index.to_string()] = entry.clone();
            suite["configs"][index.to_string()]["steps"] = json!(["{task}"]);
        }
        let json = JsonFile::new(Path::new("configs.json"), suite.to_string());
        let file: ConfigsFile = json.parse().unwrap();
        let read =
            |(id, entry): (&String, _)| (id.clone(), super::super::config(&json, &file, id, entry).unwrap());
        let mut configs: Configs = file.configs.iter().map(read).collect();
        choose_the_owner(&file, &mut configs);
        let (judge, judges_api) = judge(&json, &file, &configs).unwrap();
        let config = &configs[0].config;
        [format!("{} {}", config.owner_model, config.owners_api()), format!("{judge} {judges_api}")]
    }

    #[test]
    fn the_owner_and_the_judge_use_an_api_that_an_agent_uses() {
        for (agent, model, provider, expected) in [
            ("claude", "sonnet", None, "claude-sonnet-5-5 anthropic"),
            ("codex", "gpt-5.5", None, "gpt-5.5 openai"),
            ("opencode", "openai/gpt-5.4", None, "gpt-5.4 openai"),
            ("opencode", "anthropic/claude-opus-5-5", None, "claude-opus-5-5 anthropic"),
            ("opencode", "smol", None, "smol openai-chat"),
            ("opencode", "anthropic/claude-x", Some("openai-chat"), "anthropic/claude-x openai-chat"),
        ] {
            let found = chosen(json!({"agent": agent, "model": model}), &[json!({"provider": provider})]);
            assert_eq!(found, [expected; 2], "{agent} {model}");
        }
    }

    #[test]
    fn a_named_model_has_its_makers_api_and_a_mixed_suite_has_one_owner() {
        let codex = json!({"agent": "codex", "model": "gpt-5.5"});
        let named = json!({"owner_model": "haiku", "judge_model": "other"});
        assert_eq!(chosen(named, std::slice::from_ref(&codex)), ["haiku anthropic", "other openai"]);
        let mixed = chosen(json!({}), &[codex, json!({"model": "claude-opus-5-5"})]);
        assert_eq!(mixed, ["claude-sonnet-5-5 anthropic", "gpt-5.5 openai"]);
    }
}
