//! A skill pack, as read from its own files.

use std::collections::BTreeMap;

use flow_bench_base::digest::Digest;
use flow_bench_base::front_matter::field;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::stored::config::Install;

/// Among the artefacts of a pack's `setup`: what it left in the home folder.
pub const PROGRAMS_FILE: &str = "programs.tar.gz";
/// Beside it, a line for each package and program in that.
pub const PACKAGES_FILE: &str = "packages.txt";

/// Groups of hooks by event, in the shape of a plugin's `hooks.json`.
pub type Hooks = BTreeMap<String, Vec<Value>>;
/// MCP servers by name, in the shape of `.mcp.json`.
pub type Servers = BTreeMap<String, Value>;

/// Everything that a worker needs to install a pack and to recognise it on the wire.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pack {
    /// The pack's name in the suite.
    pub name: String,
    /// The name of its folder in a sandbox. A model sees that path, so a fork's pack takes its parent's.
    pub folder: String,
    /// The bundle of its files.
    pub files: Digest,
    /// The bundle of files that the suite adds to the work copy with it.
    pub added_files: Option<Digest>,
    pub install: Install,
    /// The name in its plugin manifest, or else `folder`.
    pub plugin: String,
    pub skills: Vec<Skill>,
    /// The text that each muted skill's file had. It decides how the pack is installed, and no model gets it.
    pub muted: BTreeMap<String, String>,
    pub subagents: Vec<Subagent>,
    pub hooks: Hooks,
    pub servers: Servers,
    /// The programs of its language servers.
    pub language_servers: Vec<String>,
    /// The pack's files are the folder that a repo keeps for a CLI, and expect to be found there.
    pub is_project_folder: bool,
    /// Runs once, with network, and installs its programs.
    pub setup: Option<String>,
    /// The [`PROGRAMS_FILE`] that `setup` made.
    pub programs: Option<Digest>,
    /// The pack's own installer, which runs in each work copy.
    pub command: Option<String>,
}

impl Pack {
    /// Whether it may have skills and hooks that show only once it is installed.
    pub fn runs_commands(&self) -> bool {
        self.setup.is_some() || self.command.is_some()
    }

    /// The skill that a slash command means, with or without its slash and the plugin's prefix.
    pub fn skill(&self, command: &str) -> Option<&Skill> {
        let typed = command.trim().trim_start_matches('/');
        let unprefixed = typed.strip_prefix(&self.plugin).and_then(|rest| rest.strip_prefix(':'));
        let spellings = || [Some(typed), unprefixed].into_iter().flatten();
        let has_full_name = |skill: &&Skill| spellings().any(|name| name == skill.full_name());
        let has_other_name =
            |skill: &&Skill| spellings().any(|name| name == skill.name || name == skill.folder_name());
        self.skills.iter().find(has_full_name).or_else(|| self.skills.iter().find(has_other_name))
    }
}

/// A skill, or a plain slash command.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skill {
    pub name: String,
    /// The subfolders that a command lies in, as they come before its name: `web:` for `commands/web/check.md`.
    pub group: String,
    /// The skill's `SKILL.md` or command file, within the pack.
    pub file: String,
    pub model_invocable: bool,
    pub user_invocable: bool,
    /// The pack's own commands have put it where the CLI finds it.
    #[serde(skip)]
    pub is_in_place: bool,
}

impl Skill {
    /// A command's `root` is the folder of commands that it lies in. `None` if it has no usable name.
    pub fn read(file: &str, root: &str, text: &str) -> Option<Self> {
        let is = |key: &str, wanted: &str| field(text, key).is_some_and(|it| it.eq_ignore_ascii_case(wanted));
        let mut parts = file.rsplit('/');
        let (name, group) = match parts.next()? {
            "SKILL.md" => (field(text, "name").filter(is_name).or(parts.next()), String::new()),
            name => (name.strip_suffix(".md"), group(file, root)),
        };
        Some(Self {
            name: name.filter(is_name)?.into(),
            group,
            file: file.into(),
            model_invocable: !is("disable-model-invocation", "true"),
            user_invocable: !is("user-invocable", "false"),
            is_in_place: false,
        })
    }

    /// The folder that holds its `SKILL.md`; `None` for a plain command.
    pub fn folder(&self) -> Option<&str> {
        if self.file == "SKILL.md" { Some("") } else { self.file.strip_suffix("/SKILL.md") }
    }

    /// A CLI may list it under this, which is mostly its name.
    pub fn folder_name(&self) -> &str {
        self.folder().and_then(|folder| folder.rsplit('/').next()).filter(is_name).unwrap_or(&self.name)
    }

    pub fn full_name(&self) -> String {
        format!("{}{}", self.group, self.name)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subagent {
    pub name: String,
    /// Within the pack.
    pub file: String,
}

impl Subagent {
    /// `None` for a file that does not say what it is for, such as a README.
    pub fn read(file: &str, text: &str) -> Option<Self> {
        field(text, "description")?;
        let stem = file.rsplit('/').next()?.strip_suffix(".md");
        Some(Self {
            name: field(text, "name").filter(|name| !name.is_empty()).or(stem)?.into(),
            file: file.into(),
        })
    }
}

fn group(file: &str, root: &str) -> String {
    let below = file.strip_prefix(root).unwrap_or_default().trim_start_matches('/');
    below.rfind('/').map(|last| below[..=last].replace('/', ":")).unwrap_or_default()
}

fn is_name(name: &&str) -> bool {
    !name.is_empty()
        && !name.starts_with(['.', '-'])
        && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
}

/// A skill's or command's name without slash and plugin prefix.
pub fn plain_name(name: &str) -> &str {
    let name = name.trim().trim_start_matches('/');
    name.rsplit(':').next().unwrap_or(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_lose_slash_and_prefix() {
        assert_eq!(["/a", "p:a", "/p:a", "a"].map(plain_name), ["a"; 4]);
    }

    #[test]
    fn a_command_keeps_its_subfolders() {
        let full_name = |file, root| Skill::read(file, root, "").unwrap().full_name();
        assert_eq!(full_name("commands/web/ui/check.md", "commands"), "web:ui:check");
        assert_eq!(full_name("commands/check.md", "commands"), "check");
        assert_eq!(full_name("more/check.md", "more/check.md"), "check");
    }
}
