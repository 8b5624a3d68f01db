//! A pack in a sandbox.

use flow_bench_agents::registry::{PLUGIN_ROOT_VARIABLE, added_skill};
use flow_bench_protocol::bundle::Bundle;
use flow_bench_protocol::pack::{Pack, plain_name};

use crate::sandbox::HOME;

/// The folder of the packs' files, in the home folder.
pub const PACKS: &str = "packs";

/// A pack with its files at hand.
pub struct LoadedPack {
    pub pack: Pack,
    pub files: Bundle,
    pub added_files: Bundle,
}

impl LoadedPack {
    /// Where its files are in the sandbox, whatever the kind of install.
    pub fn root(&self) -> String {
        format!("{HOME}/{PACKS}/{}", self.pack.name)
    }

    /// One of its texts, with the variable that stands for its root filled in.
    pub fn with_root(&self, text: &str) -> String {
        text.replace(&format!("${{{PLUGIN_ROOT_VARIABLE}}}"), &self.root())
    }

    /// The name and path of each skill and command among the files that the suite adds with it.
    pub fn added_skills(&self) -> impl Iterator<Item = (&str, &str)> {
        self.added_files.paths().filter_map(|path| Some((added_skill(path)?, path)))
    }

    pub fn added_skill_names(&self) -> impl Iterator<Item = &str> {
        self.added_skills().map(|(name, _)| name)
    }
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
        let plugin = word.strip_prefix('/')?.rsplit_once(':');
        let name = plain_name(word);
        let has_it = |loaded: &&LoadedPack| {
            loaded.pack.skills.iter().any(|skill| skill.name == name)
                || loaded.added_skill_names().any(|added| added == name)
        };
        let is_meant = |loaded: &&LoadedPack| {
            plugin.is_none_or(|(plugin, _)| loaded.pack.plugin.as_deref() == Some(plugin))
        };
        Some(Self { name, pack: packs.iter().filter(is_meant).find(has_it)?, rest })
    }
}
