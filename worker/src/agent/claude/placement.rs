//! Decides which of a pack's skills go into the work copy, and what they are called.
//!
//! Project scope cannot give a subagent, a command or a server the name that it has in a plugin. So with
//! `install: project`, such parts of a plugin are loaded as a plugin all the same.

use flow_bench_protocol::job::pack::Skill;
use flow_bench_protocol::stored::config::Install;

use crate::agent::pack::LoadedPack;

/// A plugin's parts that have no project scope.
const PLUGINS_ONLY: [&str; 5] = ["commands/", "output-styles/", "workflows/", "monitors/", "settings.json"];

pub struct Placement<'a> {
    pub loaded: &'a LoadedPack,
    /// The pack has a manifest, so its texts may use a plugin's names.
    pub is_plugin: bool,
    /// The pack's texts may have options in them, which only a plugin gets filled in.
    pub has_options: bool,
}

impl<'a> Placement<'a> {
    pub fn of(loaded: &'a LoadedPack) -> Self {
        let manifest = loaded.manifest();
        let has_options = manifest.as_ref().is_some_and(|manifest| manifest.contains_key("userConfig"));
        Self { loaded, is_plugin: manifest.is_some(), has_options }
    }

    pub fn is_in_the_plugin(&self, skill: &Skill) -> bool {
        match self.loaded.pack.install {
            _ if skill.is_in_place => false,
            Install::Plugin => true,
            Install::Project => {
                // A renamed skill has three names, and project scope has room for two.
                let is_renamed = skill.folder_name() != skill.name;
                let needs_a_plugins_names = self.is_plugin && (skill.folder().is_none() || is_renamed);
                self.has_options || needs_a_plugins_names || self.reaches_out_of_its_folder(skill)
            }
            Install::SkillsCli | Install::Command => false,
        }
    }

    /// The folder that the CLI is given as a plugin, if any.
    pub fn plugin_folder(&self) -> Option<String> {
        let LoadedPack { pack, files, .. } = self.loaded;
        let is_plugins_only = |path: &str| PLUGINS_ONLY.iter().any(|part| path.starts_with(part));
        // What its commands add is not known yet when the plugin is made, so it must not matter here.
        let has_other_parts = pack.runs_commands()
            || !(pack.subagents.is_empty() && pack.servers.is_empty())
            || files.paths().any(is_plugins_only);
        let needs_one = || {
            self.has_options
                || !pack.language_servers.is_empty()
                || (self.is_plugin && has_other_parts)
                || pack.skills.iter().any(|skill| self.is_in_the_plugin(skill))
        };
        match pack.install {
            Install::Plugin => Some(self.loaded.root()),
            Install::Project if needs_one() => Some(format!("{}.plugin", self.loaded.root())),
            Install::Project | Install::SkillsCli | Install::Command => None,
        }
    }

    /// Whether its skills' folders in the work copy begin with the plugin's name. They do if its own texts call
    /// them so, as in `superpowers:brainstorming`.
    pub fn prefixes_its_folders(&self) -> bool {
        let LoadedPack { pack, files, .. } = self.loaded;
        let names: Vec<String> =
            pack.skills.iter().map(|skill| format!("{}:{}", pack.plugin, skill.name)).collect();
        let read_by_agents =
            |path: &&str| path.starts_with("hooks/") || pack.skills.iter().any(|skill| skill.file == *path);
        let mut texts = files.paths().filter(read_by_agents).map(|path| self.loaded.original_text(path));
        pack.install == Install::Project && texts.any(|text| names.iter().any(|name| text.contains(name)))
    }

    /// As in `../../scripts/run.sh`, which leads nowhere from a copy of the folder. Other skills are copied too.
    fn reaches_out_of_its_folder(&self, skill: &Skill) -> bool {
        let LoadedPack { pack, files, .. } = self.loaded;
        let Some(folder) = skill.folder().filter(|_| !pack.is_project_folder) else { return false };
        let is_left_behind = |link: &str| {
            let mut parts: Vec<&str> = folder.split('/').collect();
            let below = link.trim_start_matches("../");
            let ups = (link.len() - below.len()) / "../".len();
            parts.truncate(parts.len().checked_sub(ups)?);
            parts.push(below.split('/').next()?.trim_end_matches('.'));
            let target = parts.join("/");
            let is_a_skill = target == "skills" || files.get(&format!("{target}/SKILL.md")).is_some();
            let exists = files.get(&target).is_some() || !files.subtree(&target).is_empty();
            Some(exists && !is_a_skill && parts.last() != Some(&""))
        };
        let text = self.loaded.original_text(&skill.file);
        let words = text.split(|c: char| !(c.is_alphanumeric() || "-_./".contains(c)));
        let mut links = words.filter_map(|word| Some(&word[word.find("../")?..]));
        links.any(|link| is_left_behind(link) == Some(true))
    }
}
