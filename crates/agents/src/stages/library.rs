//! What is known of each skill: from its pack where there is one, and from what the run read.

use std::collections::{BTreeMap, HashMap, HashSet};

use flow_bench_protocol::job::pack::plain_name;

use super::wording::{REVIEW, SkillRole, Wording, letters, names_a_review, role};
use crate::cli::deed::{Delegation, paths_in};

/// A prompt quotes a template in runs of this many words, however its lines are wrapped.
const RUN_OF_WORDS: usize = 5;
/// So many runs show a template, or a third of all that a short one has.
const ENOUGH_RUNS: usize = 12;

#[derive(Default)]
pub struct Library {
    skills: HashMap<String, Wording>,
    /// The skill in each folder whose name is not the skill's.
    folders: HashMap<String, String>,
    /// The text of each of the skills' other Markdown files, any of which may be a subagent's prompt.
    templates: BTreeMap<SkillFile, String>,
    /// The suite's phase for each skill and command.
    phases: BTreeMap<String, String>,
}

/// A file in a skill's folder, other than its `SKILL.md`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SkillFile {
    pub skill: String,
    /// Within the folder.
    pub path: String,
}

impl Library {
    pub fn new(phases: BTreeMap<String, String>) -> Self {
        Self { phases, ..Self::default() }
    }

    /// A skill may be read in pieces, or be announced before its body comes, so the longest text is kept.
    pub fn add_skill(&mut self, name: &str, text: &str) {
        if self.skills.get(name).is_none_or(|known| known.bytes() < text.len()) {
            self.skills.insert(name.into(), Wording::of(text));
        }
    }

    pub fn add_folder(&mut self, skill: &str, folder_name: &str) {
        self.folders.insert(folder_name.into(), skill.into());
    }

    /// `path` is within the skill's folder.
    pub fn add_file(&mut self, skill: &str, path: &str, text: &str) {
        if path.ends_with(".md") {
            let file = SkillFile { skill: skill.into(), path: path.into() };
            self.templates.entry(file).or_insert_with(|| text.into());
        }
    }

    /// Takes what a call that named `paths` printed, and returns the skills whose files those are.
    pub fn add_output(&mut self, paths: &[String], text: &str) -> Vec<String> {
        let files: Vec<SkillFile> = paths.iter().filter_map(|path| self.file_at(path)).collect();
        // The texts of several files cannot be told apart.
        if let [file] = &files[..] {
            self.add_file(&file.skill, &file.path, text);
        }
        let mut skills: Vec<String> = files.into_iter().map(|file| file.skill).collect();
        skills.sort();
        skills.dedup();
        skills
    }

    pub(super) fn wording(&self, skill: &str) -> Option<&Wording> {
        self.skills.get(skill)
    }

    /// The suite's map decides, and the name where the map is silent.
    pub fn is_review(&self, stage: &str) -> bool {
        self.phases.get(stage).map_or_else(|| names_a_review(stage), |phase| phase == REVIEW)
    }

    /// Every CLI keeps a skill's folder somewhere under one called `skills`.
    pub(super) fn file_at(&self, path: &str) -> Option<SkillFile> {
        let mut parts: Vec<&str> = Vec::new();
        for part in path.split('/') {
            if part == ".." {
                parts.pop();
            } else {
                parts.push(part);
            }
        }
        let (above, under) = parts.split_at(parts.iter().rposition(|part| *part == "skills")?);
        let under = &under[1..];
        let known = under.iter().enumerate().find_map(|(place, part)| {
            let name = plain_name(part);
            let skill = self.skills.get_key_value(name).map(|(name, _)| name).or(self.folders.get(name))?;
            Some((place, skill.as_str()))
        });
        let (place, skill) = match known {
            Some(known) => known,
            // A transcript may not list the skills. Whatever lies in a folder such as `.agents/skills` is one.
            None if above.last()?.len() > 1 && above.last()?.starts_with('.') => {
                (0, plain_name(under.first().filter(|name| name.starts_with(char::is_alphanumeric))?))
            }
            None => return None,
        };
        let path = under[place + 1..].join("/");
        if path.is_empty() || path.eq_ignore_ascii_case("SKILL.md") {
            return None;
        }
        Some(SkillFile { skill: skill.into(), path })
    }

    /// The template that a subagent's prompt quotes most of, or else one that it tells the subagent to read.
    pub(super) fn template_of(&self, delegation: &Delegation) -> Option<SkillFile> {
        let words: Vec<&str> = letters(&delegation.prompt).collect();
        let quoted: HashSet<&[&str]> = words.windows(RUN_OF_WORDS).collect();
        let mut best = None;
        let mut most = 0;
        for (file, text) in &self.templates {
            let words: Vec<&str> = letters(text).collect();
            let runs = words.windows(RUN_OF_WORDS);
            let enough = ENOUGH_RUNS.min(runs.len().div_ceil(3));
            let shared = runs.filter(|run| quoted.contains(run)).count();
            if shared >= enough && shared > most {
                (best, most) = (Some(file.clone()), shared);
            }
        }
        best.or_else(|| {
            let paths = paths_in(&delegation.prompt);
            let mut named = paths.iter().filter_map(|path| self.file_at(path.trim_end_matches(['.', ':'])));
            named.find(|file| self.role_of(file).is_some())
        })
    }

    /// What a template's name, or else its first words, say that it is for.
    pub(super) fn role_of(&self, file: &SkillFile) -> Option<SkillRole> {
        if !file.path.ends_with(".md") {
            return None;
        }
        role(&file.path).or_else(|| role(self.templates.get(file)?))
    }
}
