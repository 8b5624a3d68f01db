//! A pack's files without some of its skills and hooks, ready to install.

use std::collections::BTreeSet;

use flow_bench_agents::cli::registry::{
    PLUGIN_HOOKS, PLUGIN_MANIFEST, PROJECT_FOLDER, SERVERS_FILE, SETTINGS_FILE,
};
use flow_bench_base::bundle::{Bundle, BundleError};
use flow_bench_base::text::json_document;
use flow_bench_protocol::job::pack::{Hooks, Skill, plain_name};
use flow_bench_protocol::stored::config::Install;
use serde_json::{Map, Value, json};

use super::ResolvedPack;
use super::skills::is_below;

pub struct Lighter<'a> {
    whole: &'a ResolvedPack,
    skills: Vec<&'a Skill>,
    hooks: Hooks,
}

impl<'a> Lighter<'a> {
    /// What the pack's entry left out stays out.
    pub fn new(whole: &'a ResolvedPack, skills: &[String], events: &[String]) -> Self {
        let ResolvedPack { pack, contents, .. } = whole;
        let mut hooks = pack.hooks.clone();
        hooks.retain(|event, _| !events.contains(event));
        if pack.install == Install::SkillsCli {
            hooks.clone_from(&contents.hooks);
        }
        let skills = pack.skills.iter().filter(|skill| !skills.contains(&skill.full_name())).collect();
        Self { whole, skills, hooks }
    }

    /// The skills and subagents that are kept, and whose texts have this name as a word.
    pub fn mentions_of(&self, name: &str) -> BTreeSet<&'a str> {
        let is_word = |c: char| c.is_alphanumeric() || "-_".contains(c);
        let has_it = |text: &str| text.split(|c| !is_word(c)).any(|word| word == plain_name(name));
        self.texts().into_iter().filter(|(_, text)| has_it(text)).map(|(owner, _)| owner).collect()
    }

    pub fn files(&self) -> Result<Bundle, BundleError> {
        let ResolvedPack { pack, contents, .. } = self.whole;
        if pack.install == Install::Command {
            return Ok(self.whole.files.clone());
        }
        let mut files = self.without_dropped_skills();
        let mut manifest: Option<Map<String, Value>> = files
            .text(PLUGIN_MANIFEST)
            .map(|text| serde_json::from_str(&text).unwrap_or(contents.manifest.clone()));
        let has_other_servers = pack.servers != contents.servers && pack.install != Install::SkillsCli;
        let parts = [
            ("hooks", PLUGIN_HOOKS, json!(self.hooks), self.hooks != contents.hooks),
            ("mcpServers", SERVERS_FILE, json!(pack.servers), has_other_servers),
        ];
        for (key, file, kept, _) in parts.into_iter().filter(|(.., differs)| *differs) {
            files = files.filter(|path| path != file);
            manifest.iter_mut().for_each(|manifest| drop(manifest.shift_remove(key)));
            if kept != json!({}) {
                files.add(file, json_document(&json!({ key: kept })))?;
            }
        }
        if let Some(mut manifest) = manifest {
            self.name_what_is_left(&mut manifest, &files);
            files.add(PLUGIN_MANIFEST, json_document(&manifest))?;
        }
        if pack.is_project_folder { self.as_project_folder(&files) } else { Ok(files) }
    }

    /// A dropped skill's other files stay if a kept one links into its folder, as they did in its trial.
    fn without_dropped_skills(&self) -> Bundle {
        let texts = self.texts();
        let is_dropped = |skill: &&Skill| {
            !self.skills.contains(skill)
                && (self.hooks.is_empty() || !self.whole.is_used_by_a_hook(&skill.file))
        };
        let mut gone = Vec::new();
        for skill in self.whole.contents.skills.all.iter().filter(is_dropped) {
            let link = format!("{}/", skill.folder_name());
            let is_needed =
                |folder: &str| folder.is_empty() || texts.iter().any(|(_, text)| text.contains(&link));
            gone.push(skill.folder().filter(|folder| !is_needed(folder)).unwrap_or(&skill.file));
        }
        self.whole.files.filter(|path| !gone.iter().any(|place| is_below(path, place)))
    }

    fn name_what_is_left(&self, manifest: &mut Map<String, Value>, files: &Bundle) {
        let bare = |path: &str| path.trim_start_matches('.').trim_matches('/').to_owned();
        let exists = |path: &str| files.paths().any(|file| is_below(file, &bare(path)));
        for key in ["skills", "commands"] {
            let mut paths: Vec<String> = match manifest.get(key) {
                Some(Value::String(path)) => vec![path.clone()],
                Some(Value::Array(paths)) => {
                    paths.iter().filter_map(|path| Some(path.as_str()?.into())).collect()
                }
                _ => continue,
            };
            paths.retain(|path| exists(path));
            if key == "skills" {
                // The folder of a dropped skill may be left, with no skill in it.
                let holds = |path: &String, folder: &str| is_below(folder, &bare(path));
                let kept: Vec<&str> = self.skills.iter().filter_map(|skill| skill.folder()).collect();
                paths.retain(|path| kept.iter().any(|folder| holds(path, folder)));
                for folder in kept {
                    if !paths.iter().any(|path| holds(path, folder)) {
                        paths.push(format!("./{folder}"));
                    }
                }
            }
            if paths.is_empty() {
                manifest.shift_remove(key);
            } else {
                manifest.insert(key.into(), json!(paths));
            }
        }
    }

    /// Undoes the layout of a plugin, in which such a folder was read.
    fn as_project_folder(&self, files: &Bundle) -> Result<Bundle, BundleError> {
        let mut repo = files.filter(|path| path == SERVERS_FILE);
        repo.add_tree(PROJECT_FOLDER, &files.filter(|path| path != SERVERS_FILE && path != PLUGIN_HOOKS))?;
        if !self.hooks.is_empty() {
            repo.add(
                format!("{PROJECT_FOLDER}/{SETTINGS_FILE}"),
                json_document(&json!({ "hooks": self.hooks })),
            )?;
        }
        Ok(repo)
    }

    /// Each file of a kept skill or subagent, with the name of whose it is.
    fn texts(&self) -> Vec<(&'a str, String)> {
        let ResolvedPack { pack, files, .. } = self.whole;
        let skills = self.skills.iter().map(|&skill| {
            (skill.name.as_str(), skill.folder().filter(|folder| !folder.is_empty()).unwrap_or(&skill.file))
        });
        let subagents =
            pack.subagents.iter().map(|subagent| (subagent.name.as_str(), subagent.file.as_str()));
        let mut texts = Vec::new();
        for (owner, place) in skills.chain(subagents) {
            let paths = files.paths().filter(|path| is_below(path, place));
            texts.extend(paths.filter_map(|path| Some((owner, files.text(path)?))));
        }
        texts
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::pack;
    use super::*;

    const HOOKS: &str = r#"{"hooks": {"Stop": [{"hooks": [{"command": "a"}]}], "PreToolUse": [{"hooks": [{"command": "b"}]}]}}"#;

    /// The lighter pack, read as any other.
    fn read_again(lighter: &Lighter<'_>) -> ResolvedPack {
        let files = lighter.files().unwrap();
        let texts: Vec<_> = files.paths().map(|path| (path, files.text(path).unwrap())).collect();
        pack(&texts.iter().map(|(path, text)| (*path, text.as_str())).collect::<Vec<_>>(), json!({}))
    }

    #[test]
    fn a_plugin_loses_its_skills_and_hooks_in_its_manifest_too() {
        let manifest =
            r#"{"name": "kit", "skills": ["./skills/a/plan", "./skills/a/lint", "./skills/a/ship"]}"#;
        let whole = pack(
            &[
                (PLUGIN_MANIFEST, manifest),
                (PLUGIN_HOOKS, HOOKS),
                ("skills/a/plan/SKILL.md", "Then use kit:ship. No linting."),
                ("skills/a/plan/show.sh", "cat ../ship/list.md"),
                ("skills/a/lint/SKILL.md", "Lint."),
                ("skills/a/lint/rules.md", "Rules."),
                ("skills/a/ship/SKILL.md", "Ship, after lint."),
                ("skills/a/ship/list.md", "A list."),
            ],
            json!({}),
        );
        let lighter = Lighter::new(&whole, &["lint".into(), "ship".into()], &["Stop".into()]);
        let again = read_again(&lighter);
        assert_eq!(again.lock.skills, ["plan"]);
        assert_eq!(again.lock.hook_events, ["PreToolUse"]);
        let paths: Vec<&str> = again.files.paths().filter(|path| path.starts_with("skills")).collect();
        assert_eq!(paths, ["skills/a/plan/SKILL.md", "skills/a/plan/show.sh", "skills/a/ship/list.md"]);
        assert_eq!(lighter.mentions_of("ship"), ["plan"].into());
        assert!(lighter.mentions_of("lint").is_empty());
    }

    #[test]
    fn a_repos_folder_for_the_cli_keeps_its_layout() {
        let files = [
            (".claude/settings.json", HOOKS),
            (".claude/commands/pr.md", "Open it."),
            (".claude/skills/plan/SKILL.md", "Plan."),
            (".claude/skills/old/SKILL.md", "Old."),
        ];
        let whole = pack(&files, json!({"without": ["old"]}));
        let again = read_again(&Lighter::new(&whole, &["pr".into()], &["PreToolUse".into()]));
        assert!(again.pack.is_project_folder);
        assert_eq!((again.lock.skills, again.lock.hook_events), (vec!["plan".into()], vec!["Stop".into()]));
    }
}
