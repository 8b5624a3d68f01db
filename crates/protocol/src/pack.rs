//! A skill pack, as read from its own files.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::digest::Digest;

/// Everything that a worker needs to install a pack and to recognise it on the wire.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pack {
    /// Its name in the suite.
    pub name: String,
    /// The bundle of its files.
    pub files: Digest,
    /// The bundle of files that the suite adds to the work copy with it.
    pub added_files: Option<Digest>,
    pub install: Install,
    /// The name in its plugin manifest.
    pub plugin: Option<String>,
    pub skills: Vec<Skill>,
    /// Its hooks by event, in the shape of a plugin's `hooks.json`.
    pub hooks: BTreeMap<String, Vec<serde_json::Value>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Install {
    /// Skills and hooks are wired into the work copy's own settings.
    #[default]
    Project,
    /// The CLI loads the pack as a plugin.
    Plugin,
    /// The `skills` installer copies the skills into the work copy.
    SkillsCli,
}

/// A skill, or a plain slash command.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Skill {
    pub name: String,
    /// Its `SKILL.md` or command file, within the pack.
    pub file: String,
    pub model_invocable: bool,
    pub user_invocable: bool,
}

impl Skill {
    /// The folder that holds its `SKILL.md`; `None` for a plain command.
    pub fn folder(&self) -> Option<&str> {
        if self.file == "SKILL.md" { Some("") } else { self.file.strip_suffix("/SKILL.md") }
    }
}

/// A skill's or command's name without slash and plugin prefix.
pub fn plain_name(name: &str) -> &str {
    let name = name.trim().trim_start_matches('/');
    name.rsplit(':').next().unwrap_or(name)
}

/// The front matter and the body of a Markdown file with `\n` line endings.
pub fn split_front_matter(text: &str) -> (&str, &str) {
    let fenced = text.strip_prefix("---").filter(|rest| rest.trim_start_matches(' ').starts_with('\n'));
    match fenced.and_then(|rest| rest.split_once("\n---")) {
        Some((front, rest)) => (front, rest.split_once('\n').map_or("", |(_, body)| body)),
        None => ("", text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_lose_slash_and_prefix() {
        assert_eq!(["/a", "p:a", "/p:a", "a"].map(plain_name), ["a"; 4]);
    }

    #[test]
    fn front_matter_is_optional() {
        assert_eq!(split_front_matter("---\nname: a\n---\nbody\n---\n"), ("\nname: a", "body\n---\n"));
        assert_eq!(split_front_matter("body\n---\nmore"), ("", "body\n---\nmore"));
    }
}
