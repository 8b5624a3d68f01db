//! A pack in a sandbox.

use flow_bench_agents::cli::registry::{
    PLUGIN_DATA_VARIABLE, PLUGIN_MANIFEST, PLUGIN_ROOT_VARIABLE, added_skill, plugin_data,
};
use flow_bench_base::bundle::Bundle;
use flow_bench_protocol::job::pack::{Pack, Skill};
use serde_json::{Map, Value};

use crate::sandbox::{HOME, pack_root};

/// A pack with its files at hand.
pub struct LoadedPack {
    pub pack: Pack,
    pub files: Bundle,
    pub added_files: Bundle,
    /// The new files that its own installer left in the work copy.
    pub written: Vec<String>,
}

impl LoadedPack {
    /// Where its files are in the sandbox, whatever the kind of install.
    pub fn root(&self) -> String {
        pack_root(&self.pack.folder)
    }

    /// The variables that a plugin's hooks and servers have.
    pub fn variables(&self) -> [(&'static str, String); 2] {
        let data = format!("{HOME}/{}", plugin_data(&self.pack.plugin));
        [(PLUGIN_ROOT_VARIABLE, self.root()), (PLUGIN_DATA_VARIABLE, data)]
    }

    /// One of its texts, with those variables filled in.
    pub fn filled(&self, text: &str) -> String {
        let fill =
            |text: String, (name, value): (&str, String)| text.replace(&format!("${{{name}}}"), &value);
        self.variables().into_iter().fold(text.into(), fill)
    }

    /// The same, in each string of a hook or a server.
    pub fn filled_json(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.filled(text).into(),
            Value::Array(items) => items.iter().map(|item| self.filled_json(item)).collect(),
            Value::Object(fields) => {
                fields.iter().map(|(key, field)| (key.clone(), self.filled_json(field))).collect()
            }
            _ => value.clone(),
        }
    }

    pub fn text(&self, path: &str) -> String {
        self.files.text(path).unwrap_or_default()
    }

    /// As its author wrote it, even if the skill is muted.
    pub fn original_text(&self, path: &str) -> String {
        self.pack.muted.get(path).cloned().unwrap_or_else(|| self.text(path))
    }

    /// `None` if it is no plugin of its own accord.
    pub fn manifest(&self) -> Option<Map<String, Value>> {
        serde_json::from_str(&self.files.text(PLUGIN_MANIFEST)?).ok()
    }

    /// The name and path of each skill and command among the files that the suite adds with it.
    pub fn added_skills(&self) -> impl Iterator<Item = (&str, &str)> {
        self.added_files.paths().filter_map(|path| Some((added_skill(path)?, path)))
    }

    /// All that it put into the work copy, outside the CLIs' own folders.
    pub fn paths_in_the_repo(&self) -> impl Iterator<Item = &str> {
        self.added_files.paths().chain(self.written.iter().map(String::as_str))
    }
}

/// The skill that a step's command means: that of the first pack that has it, or of the plugin named.
pub fn skill_of_command<'a>(command: &str, packs: &'a [LoadedPack]) -> Option<(&'a LoadedPack, &'a Skill)> {
    packs.iter().find_map(|loaded| Some((loaded, loaded.pack.skill(command)?)))
}

/// A prompt that begins with the slash command of a pack.
pub struct Typed<'a> {
    pub name: &'a str,
    pub pack: &'a LoadedPack,
    pub rest: &'a str,
}

impl<'a> Typed<'a> {
    pub fn read(prompt: &'a str, packs: &'a [LoadedPack]) -> Option<Self> {
        let (word, rest) = prompt.split_at(prompt.find(char::is_whitespace).unwrap_or(prompt.len()));
        let command = word.strip_prefix('/')?;
        if let Some((pack, skill)) = skill_of_command(command, packs) {
            return Some(Self { name: &skill.name, pack, rest });
        }
        let adds_it = |loaded: &&LoadedPack| loaded.added_skills().any(|(name, _)| name == command);
        Some(Self { name: command, pack: packs.iter().find(adds_it)?, rest })
    }
}
