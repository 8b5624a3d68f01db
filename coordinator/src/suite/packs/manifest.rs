//! What a pack has, read from its own files: skills, commands, subagents, hooks and servers.

use std::path::Path;

use flow_bench_agents::cli::registry::{PLUGIN_HOOKS, PLUGIN_MANIFEST, SERVERS_FILE};
use flow_bench_base::bundle::Bundle;
use flow_bench_protocol::job::pack::{Hooks, Servers, Subagent};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::skills::{Skills, is_below};
use crate::failure::{Failure, Result};
use crate::suite::settings::json::JsonFile;

const LANGUAGE_SERVERS_FILE: &str = ".lsp.json";

pub struct Contents {
    /// The plugin manifest; empty if there is none.
    pub manifest: Map<String, Value>,
    /// The files and folders that it names for skills, commands and subagents.
    pub named_paths: Vec<String>,
    pub skills: Skills,
    pub subagents: Vec<Subagent>,
    pub hooks: Hooks,
    pub servers: Servers,
    /// The programs of the pack's language servers.
    pub language_servers: Vec<String>,
}

struct Reader<'a> {
    files: &'a Bundle,
    /// Where the files came from, for messages.
    folder: &'a Path,
    manifest: Map<String, Value>,
}

/// `listing` is what a marketplace adds to the manifest.
pub fn read(files: &Bundle, folder: &Path, listing: &Map<String, Value>) -> Result<Contents> {
    let mut reader = Reader { files, folder, manifest: Map::new() };
    reader.manifest = reader.json(PLUGIN_MANIFEST)?.unwrap_or_default();
    for (key, value) in listing {
        reader.manifest.entry(key).or_insert_with(|| value.clone());
    }
    let mut hooks = Hooks::new();
    for (event, groups) in reader.parts::<Hooks>("hooks", PLUGIN_HOOKS)?.into_iter().flatten() {
        hooks.entry(event).or_default().extend(groups);
    }
    let language_servers =
        reader.parts::<Servers>("lspServers", LANGUAGE_SERVERS_FILE)?.into_iter().flatten();
    // Plugins that share a folder have only the skills that their marketplace names.
    let is_exclusive = listing.contains_key("skills");
    let command_roots = reader.paths_or("commands");
    let named_paths = ["skills", "commands", "agents"].into_iter().flat_map(|key| reader.paths(key));
    Ok(Contents {
        named_paths: named_paths.map(Into::into).collect(),
        skills: Skills::find(files, folder, &reader.paths("skills"), is_exclusive, &command_roots)?,
        subagents: reader.subagents(),
        hooks,
        servers: reader.parts::<Servers>("mcpServers", SERVERS_FILE)?.into_iter().flatten().collect(),
        language_servers: language_servers
            .filter_map(|(_, server)| Some(server["command"].as_str()?.into()))
            .collect(),
        manifest: reader.manifest,
    })
}

impl Contents {
    pub fn is_empty(&self) -> bool {
        self.skills.all.is_empty()
            && self.subagents.is_empty()
            && self.hooks.is_empty()
            && self.servers.is_empty()
            && self.language_servers.is_empty()
    }
}

impl Reader<'_> {
    fn json<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        self.files.text(path).map(|text| JsonFile::new(&self.folder.join(path), text).parse()).transpose()
    }

    fn listed(&self, key: &str) -> Vec<&Value> {
        match self.manifest.get(key) {
            Some(Value::Array(entries)) => entries.iter().collect(),
            entry => entry.into_iter().collect(),
        }
    }

    fn paths(&self, key: &str) -> Vec<&str> {
        self.listed(key).into_iter().filter_map(Value::as_str).map(tidy).collect()
    }

    /// The manifest's paths replace the folder that has the key's name.
    fn paths_or(&self, key: &'static str) -> Vec<&str> {
        let paths = self.paths(key);
        if paths.is_empty() { vec![key] } else { paths }
    }

    fn subagents(&self) -> Vec<Subagent> {
        let roots = self.paths_or("agents");
        let is_one = |path: &&str| path.ends_with(".md") && roots.iter().any(|root| is_below(path, root));
        let paths = self.files.paths().filter(is_one);
        paths.filter_map(|path| Subagent::read(path, &self.files.text(path)?)).collect()
    }

    /// What the manifest's files, the default file and the manifest itself hold, each bare or under `key`.
    fn parts<T: DeserializeOwned>(&self, key: &str, default_file: &str) -> Result<Vec<T>> {
        let mut paths = self.paths(key);
        if self.files.get(default_file).is_some() && !paths.contains(&default_file) {
            paths.push(default_file);
        }
        let mut documents = Vec::new();
        for path in paths {
            let document: Value = self.json(path)?.ok_or_else(|| {
                Failure::at(
                    &self.folder.join(PLUGIN_MANIFEST),
                    format!("it names {key} in {path}, which is missing"),
                )
            })?;
            documents.push((path, document));
        }
        let inline = self.listed(key).into_iter().filter(|entry| entry.is_object());
        documents.extend(inline.map(|entry| (PLUGIN_MANIFEST, entry.clone())));

        let mut parts = Vec::new();
        for (path, mut document) in documents {
            let mut part = document.get_mut(key).map(Value::take).unwrap_or(document);
            if let Some(entries) = part.as_object_mut() {
                // Such as `description` and `$schema`.
                entries.retain(|_, entry| entry.is_array() || entry.is_object());
            }
            let unreadable = |error| Failure::at(&self.folder.join(path), format!("`{key}`: {error}"));
            parts.push(serde_json::from_value(part).map_err(unreadable)?);
        }
        Ok(parts)
    }
}

fn tidy(path: &str) -> &str {
    let path = path.trim_start_matches("./").trim_end_matches('/');
    if path == "." { "" } else { path }
}

#[cfg(test)]
mod tests {
    use flow_bench_protocol::job::pack::Skill;

    use super::*;

    fn contents(files: &[(&str, &str)]) -> Contents {
        let mut bundle = Bundle::default();
        files.iter().for_each(|(path, text)| bundle.add(*path, text.to_string()).unwrap());
        read(&bundle, Path::new("pack"), &Map::new()).unwrap()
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
        assert_eq!(names(&pack.skills.listed), ["ship", "plan"]);
        assert_eq!(names(&pack.skills.all), ["ship", "plan", "qa"]);
    }

    #[test]
    fn skills_are_found_wherever_a_pack_keeps_them() {
        let named = "---\nname: kit\n---\n";
        let top = contents(&[
            ("SKILL.md", named),
            ("tidy/SKILL.md", ""),
            ("tidy/x/SKILL.md", ""),
            ("a/b/SKILL.md", ""),
        ]);
        assert_eq!(names(&top.skills.listed), ["kit", "tidy"]);
        assert_eq!(top.skills.strays, ["a/b/SKILL.md"]);
        let deep = contents(&[("src/core/plan/SKILL.md", ""), ("test/fixtures/x/SKILL.md", "")]);
        assert_eq!((names(&deep.skills.listed), deep.skills.are_buried), (vec!["plan"], true));
    }

    #[test]
    fn the_manifests_subagents_replace_the_folder_and_servers_may_be_bare() {
        let described = "---\ndescription: d\n---\n";
        let pack = contents(&[
            (PLUGIN_MANIFEST, r#"{"agents": ["./more/b.md"], "mcpServers": {"x": {"command": "x"}}}"#),
            ("agents/a.md", described),
            ("more/b.md", described),
            (SERVERS_FILE, r#"{"y": {"command": "y"}}"#),
        ]);
        assert_eq!(pack.subagents, [Subagent { name: "b".into(), file: "more/b.md".into() }]);
        assert_eq!(pack.servers.keys().collect::<Vec<_>>(), ["x", "y"]);
    }

    #[test]
    fn front_matter_is_read_as_people_save_it() {
        let text = "\u{feff}---\r\nname: \"sketch\" # short\r\ndescription: Use when: ever\r\ndisable-model-invocation: True\r\n---\r\nBody";
        let skill = &contents(&[("skills/folder/SKILL.md", text)]).skills.listed[0];
        assert_eq!(
            (skill.name.as_str(), skill.model_invocable, skill.user_invocable),
            ("sketch", false, true)
        );
    }

    #[test]
    fn hooks_come_from_the_default_file_and_the_manifest() {
        let pack = contents(&[
            (PLUGIN_MANIFEST, r#"{"hooks": {"Stop": [{}]}}"#),
            (PLUGIN_HOOKS, r#"{"hooks": {"SessionStart": [{}]}}"#),
        ]);
        assert_eq!(pack.hooks.keys().collect::<Vec<_>>(), ["SessionStart", "Stop"]);
    }
}
