//! Finds a pack's skills and commands, wherever it keeps them, and chooses among them.

use std::collections::HashSet;
use std::path::Path;

use flow_bench_base::bundle::Bundle;
use flow_bench_protocol::job::pack::{Skill, plain_name};
use flow_bench_protocol::stored::config::Install;

use crate::failure::{Failure, Result};
use crate::suite::settings::entries::PackEntry;

/// What lies below these is never taken for a skill unasked.
const NO_SKILLS: [&str; 7] = ["test", "tests", "fixtures", "examples", "evals", "template", "templates"];

pub struct Skills {
    /// Every skill and command that a suite may ask for.
    pub all: Vec<Skill>,
    /// The skills that the pack itself installs.
    pub listed: Vec<Skill>,
    /// The other files named `SKILL.md`.
    pub strays: Vec<String>,
    /// The skills lie where neither a CLI nor a manifest points, so an installer may have more to do with them.
    pub are_buried: bool,
}

impl Skills {
    /// `named` are the manifest's folders. If it `is_exclusive`, the folder `skills` adds nothing to them.
    pub fn find(
        files: &Bundle,
        folder: &Path,
        named: &[&str],
        is_exclusive: bool,
        command_roots: &[&str],
    ) -> Result<Self> {
        let is_named = |path: &str| named.iter().any(|folder| is_below(path, folder));
        let candidates = outermost(files);
        let pick = |is_one: &dyn Fn(&str) -> bool| -> Vec<&str> {
            candidates.iter().copied().filter(|path| is_one(path)).collect()
        };
        let mut chosen = pick(&|path| is_named(path) || is_below(path, "skills"));
        let mut are_buried = false;
        if chosen.is_empty() {
            chosen = pick(&|path| path.matches('/').count() <= 1 && may_be_a_skill(path));
        }
        let has_commands = files.paths().any(|path| command_root(path, command_roots).is_some());
        if chosen.is_empty() && !has_commands {
            chosen = pick(&may_be_a_skill);
            are_buried = !chosen.is_empty();
        }

        let (mut all, mut listed) = (Vec::new(), Vec::<Skill>::new());
        for path in files.paths() {
            let root = command_root(path, command_roots).filter(|_| !is_inside_any(path, &chosen));
            if root.is_none() && chosen.binary_search(&path).is_err() {
                continue;
            }
            let skill = Skill::read(path, root.unwrap_or_default(), &files.text(path).unwrap_or_default());
            let skill = skill.ok_or_else(|| {
                Failure::at(&folder.join(path), "the skill has no usable name")
                    .hint("give it a `name:` of letters, digits and hyphens")
            })?;
            // The CLI loads `skills/<name>` whatever the manifest says, but no deeper folder.
            let by_default =
                root.is_some() || named.is_empty() || (!is_exclusive && path.matches('/').count() == 2);
            let is_a_copy = listed
                .iter()
                .any(|other| other.name == skill.name && files.get(&other.file) == files.get(path));
            if (is_named(path) || by_default) && !is_a_copy {
                listed.push(skill.clone());
            }
            all.push(skill);
        }
        // A pack may keep copies of its skills for other CLIs, and in hidden folders those of its own developers.
        let known: HashSet<&str> = all.iter().map(Skill::folder_name).collect();
        let is_known = |path: &str| path.rsplit('/').nth(1).is_none_or(|folder| known.contains(folder));
        let mut strays = pick(&|path| may_be_a_skill(path) && !is_known(path) && !path.starts_with('.'));
        if !named.is_empty() {
            strays.clear();
        }
        Ok(Self { all, listed, strays: strays.into_iter().map(Into::into).collect(), are_buried })
    }

    /// The entry may also name `others`, which are servers and events, and the parts that are `missing`.
    pub fn choose(&self, entry: &PackEntry, others: &[&str], missing: &[&str]) -> Result<Vec<Skill>> {
        let named = |name: &String| {
            let skills = || self.listed.iter().chain(&self.all);
            let exact = skills().find(|skill| skill.full_name() == name.trim().trim_start_matches('/'));
            let known = self.all.iter().map(|skill| skill.name.as_str());
            exact
                .or_else(|| skills().find(|skill| skill.name == plain_name(name)))
                .cloned()
                .ok_or_else(|| Failure::unknown("skill", name, known.chain(others.iter().copied())))
        };
        let is_here = |name: &&String| !missing.contains(&name.as_str()) || named(name).is_ok();
        let mut skills = match &entry.skills {
            Some(names) => names.iter().filter(is_here).map(named).collect::<Result<_>>()?,
            None => self.listed.clone(),
        };
        for unwanted in entry.without.iter().filter(is_here).filter(|name| !others.contains(&name.as_str())) {
            let unwanted = named(unwanted)?.full_name();
            skills.retain(|skill| skill.full_name() != unwanted);
        }
        // The installer knows only skills; and of a skill and a command with one name, the CLI takes the skill.
        let is_shadowed = |command: &Skill| {
            self.listed.iter().any(|skill| skill.name == command.full_name() && skill.folder().is_some())
        };
        skills.retain(|skill| {
            skill.folder().is_some() || !(entry.install == Install::SkillsCli || is_shadowed(skill))
        });
        Ok(skills)
    }
}

pub fn is_below(path: &str, folder: &str) -> bool {
    folder.is_empty() || path == folder || path.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'))
}

/// Each `SKILL.md` that is not part of another skill, in path order. One at the top holds no others.
fn outermost(files: &Bundle) -> Vec<&str> {
    let skill_files = || files.paths().filter(|path| path.rsplit('/').next() == Some("SKILL.md"));
    let folders: HashSet<&str> = skill_files().filter_map(|path| path.strip_suffix("/SKILL.md")).collect();
    let is_inside_another = |path: &str| {
        let own = path.strip_suffix("/SKILL.md").unwrap_or_default();
        own.match_indices('/').any(|(end, _)| folders.contains(&own[..end]))
    };
    skill_files().filter(|path| !is_inside_another(path)).collect()
}

fn is_inside_any(path: &str, skill_files: &[&str]) -> bool {
    skill_files.iter().filter_map(|file| file.strip_suffix("/SKILL.md")).any(|folder| is_below(path, folder))
}

fn may_be_a_skill(path: &str) -> bool {
    !path.split('/').any(|part| NO_SKILLS.contains(&part))
}

fn command_root<'a>(path: &str, roots: &[&'a str]) -> Option<&'a str> {
    roots.iter().copied().find(|root| path.ends_with(".md") && is_below(path, root))
}
