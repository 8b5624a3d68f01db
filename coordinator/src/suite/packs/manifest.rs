//! What a pack has, read from its own files: its plugin manifest, skills, commands and hooks.

use std::collections::BTreeMap;
use std::path::Path;

use flow_bench_agents::registry::PLUGIN_MANIFEST;
use flow_bench_protocol::bundle::Bundle;
use flow_bench_protocol::pack::{Skill, split_front_matter};
use serde::Deserialize;
use serde_json::Value;

use crate::failure::{Failure, Result};
use crate::suite::settings::json::JsonFile;

pub const HOOKS: &str = "hooks/hooks.json";

pub type Hooks = BTreeMap<String, Vec<Value>>;

pub struct Contents {
    /// The plugin manifest; empty if there is none.
    pub manifest: serde_json::Map<String, Value>,
    /// Every skill and command in the pack.
    pub all_skills: Vec<Skill>,
    /// Those that the pack itself installs.
    pub listed_skills: Vec<Skill>,
    pub hooks: Hooks,
}

#[derive(Deserialize)]
struct HooksFile {
    #[serde(default)]
    hooks: Hooks,
}

/// `folder` is where the files came from, for messages.
pub fn read(files: &Bundle, folder: &Path) -> Result<Contents> {
    let json = |path: &str| files.text(path).map(|text| JsonFile::new(&folder.join(path), text));
    let manifest: serde_json::Map<String, Value> =
        json(PLUGIN_MANIFEST).map(|file| file.parse()).transpose()?.unwrap_or_default();
    let listed = |key: &str| -> Vec<&Value> {
        match manifest.get(key) {
            Some(Value::Array(entries)) => entries.iter().collect(),
            entry => entry.into_iter().collect(),
        }
    };
    let paths =
        |key: &str| listed(key).into_iter().filter_map(Value::as_str).map(tidy).collect::<Vec<&str>>();
    let below = |path: &str, folder: &str| {
        folder.is_empty()
            || path == folder
            || path.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'))
    };

    let skill_folders = paths("skills");
    let command_paths = paths("commands");
    let has_skills_folder = files.paths().any(|path| path.starts_with("skills/"));
    let mut all_skills = Vec::new();
    let mut listed_skills = Vec::new();
    for path in files.paths() {
        let in_manifest = skill_folders.iter().any(|folder| below(path, folder));
        let is_skill = path.rsplit('/').next() == Some("SKILL.md")
            && (in_manifest || below(path, "skills") || (path == "SKILL.md" && !has_skills_folder));
        let is_command = path.ends_with(".md")
            && (below(path, "commands") || command_paths.iter().any(|listed| below(path, listed)));
        let is_inside_a_skill = all_skills.iter().filter_map(Skill::folder).any(|folder| below(path, folder));
        if (is_skill || is_command) && !is_inside_a_skill {
            let skill = skill(path, &files.text(path).unwrap_or_default(), folder)?;
            // The CLI loads `skills/<name>` whatever the manifest says, but no deeper folder.
            let by_default = !is_skill || skill_folders.is_empty() || path.matches('/').count() == 2;
            if in_manifest || by_default {
                listed_skills.push(skill.clone());
            }
            all_skills.push(skill);
        }
    }

    let mut hook_files = paths("hooks");
    if files.get(HOOKS).is_some() && !hook_files.contains(&HOOKS) {
        hook_files.push(HOOKS);
    }
    let mut hooks = Hooks::new();
    let mut add = |more: Hooks| {
        for (event, groups) in more {
            hooks.entry(event).or_default().extend(groups);
        }
    };
    for path in hook_files {
        let file = json(path).ok_or_else(|| {
            Failure::at(&folder.join(PLUGIN_MANIFEST), format!("it names hooks in {path}, which is missing"))
        })?;
        add(file.parse::<HooksFile>()?.hooks);
    }
    for inline in listed("hooks").into_iter().filter(|entry| entry.is_object()) {
        let events = serde_json::from_value(inline.get("hooks").unwrap_or(inline).clone());
        add(events
            .map_err(|error| Failure::at(&folder.join(PLUGIN_MANIFEST), format!("`hooks`: {error}")))?);
    }
    Ok(Contents { manifest, all_skills, listed_skills, hooks })
}

fn tidy(path: &str) -> &str {
    let path = path.trim_start_matches("./").trim_end_matches('/');
    if path == "." { "" } else { path }
}

/// Front matter is read line by line, as many real skills' is not valid YAML and the CLIs take it anyway.
fn skill(path: &str, text: &str, folder: &Path) -> Result<Skill> {
    let (front_matter, _) = split_front_matter(text);
    let field = |key: &str| {
        let value =
            front_matter.lines().find_map(|line| line.strip_prefix(key)?.trim_start().strip_prefix(':'))?;
        Some(value.split(" #").next()?.trim().trim_matches(['"', '\'']))
    };
    let is = |key: &str, wanted: &str| field(key).is_some_and(|value| value.eq_ignore_ascii_case(wanted));
    let is_name = |name: &&str| {
        !name.is_empty()
            && !name.starts_with(['.', '-'])
            && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
    };
    let mut parts = path.rsplit('/');
    let name = match parts.next() {
        Some("SKILL.md") => field("name").filter(is_name).or(parts.next()),
        file => file.and_then(|file| file.strip_suffix(".md")),
    };
    let name = name.filter(is_name).ok_or_else(|| {
        Failure::at(&folder.join(path), "the skill has no usable name")
            .hint("give it a `name:` of letters, digits and hyphens")
    })?;
    Ok(Skill {
        name: name.into(),
        file: path.into(),
        model_invocable: !is("disable-model-invocation", "true"),
        user_invocable: !is("user-invocable", "false"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn contents(files: &[(&str, &str)]) -> Contents {
        let mut bundle = Bundle::default();
        files.iter().for_each(|(path, text)| bundle.add(*path, text.to_string()).unwrap());
        read(&bundle, Path::new("pack")).unwrap()
    }

    fn names(skills: &[Skill]) -> Vec<&str> {
        skills.iter().map(|skill| skill.name.as_str()).collect()
    }

    #[test]
    fn the_manifest_chooses_among_nested_skills() {
        let pack = contents(&[
            (PLUGIN_MANIFEST, r#"{"name": "p", "skills": ["./skills/good/plan/"]}"#),
            ("skills/good/plan/SKILL.md", ""),
            ("skills/good/plan/examples/x/SKILL.md", ""),
            ("skills/old/qa/SKILL.md", ""),
            ("commands/ship.md", ""),
        ]);
        assert_eq!(names(&pack.listed_skills), ["ship", "plan"]);
        assert_eq!(names(&pack.all_skills), ["ship", "plan", "qa"]);
    }

    #[test]
    fn front_matter_is_read_as_people_save_it() {
        let text = "\u{feff}---\r\nname: \"sketch\" # short\r\ndescription: Use when: ever\r\ndisable-model-invocation: True\r\n---\r\nBody";
        let skill = &contents(&[("skills/folder/SKILL.md", text)]).listed_skills[0];
        assert_eq!(
            (skill.name.as_str(), skill.model_invocable, skill.user_invocable),
            ("sketch", false, true)
        );
    }

    #[test]
    fn hooks_come_from_the_default_file_and_the_manifest() {
        let pack = contents(&[
            (PLUGIN_MANIFEST, r#"{"hooks": {"Stop": [{}]}}"#),
            (HOOKS, r#"{"hooks": {"SessionStart": [{}]}}"#),
        ]);
        assert_eq!(pack.hooks.keys().collect::<Vec<_>>(), ["SessionStart", "Stop"]);
    }
}
