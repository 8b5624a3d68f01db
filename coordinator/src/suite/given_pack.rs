//! A pack as its README names it, and the config and the rule that compare it with no pack.

use std::path::{Path, PathBuf};

use flow_bench_protocol::job::pack::plain_name;
use serde_json::{Map, Value, json};

use super::editing::Configs;
use super::packs::{self, Origin, Refresh, ResolvedPack, is_url};
use super::{PackEntry, name_problem};
use crate::failure::{Failure, Result};

pub const CONFIG: &str = "pack";
const GITHUB: &str = "https://github.com/";
/// Claude Code has this marketplace from the start, so a README gives only its name.
const OFFICIAL: &str = "claude-plugins-official";
/// The words of an install command that come before the pack.
const INSTALLERS: [&str; 11] = [
    "claude",
    "/plugin",
    "plugin",
    "marketplace",
    "install",
    "add",
    "npx",
    "skills",
    "skills@latest",
    "git",
    "clone",
];

pub struct GivenPack {
    pub name: String,
    /// As `configs.json` has it.
    pub entry: Map<String, Value>,
    pub resolved: ResolvedPack,
}

impl GivenPack {
    /// Fetches and reads it, so that a pack that cannot run is refused first.
    pub fn find(given: &str) -> Result<Self> {
        let entry = entry(given, |path| Path::new(path).canonicalize().ok())?;
        let name = name(&entry);
        let typed: PackEntry = serde_json::from_value(entry.clone().into()).map_err(Failure::input)?;
        let no_suite = tempfile::tempdir().map_err(Failure::input)?;
        let resolved = packs::resolve(&name, &typed, no_suite.path(), Origin::Entry, Refresh::IfMissing);
        let resolved = resolved.map_err(|failure| match failure.message.contains("marketplace of") {
            true => failure.hint(format!("here, write PLUGIN@{given}")),
            false => failure,
        })?;
        Ok(Self { name, entry, resolved })
    }

    /// Given only the task, a pack that waits for commands does nothing, and would be found not worth it.
    pub fn require_acting_unasked(&self) -> Result<()> {
        let (pack, typed) = (&self.resolved.pack, self.resolved.typed_commands());
        let waits = pack.hooks.is_empty() && typed.len() == pack.skills.len();
        let Some(command) = typed.first().filter(|_| waits) else { return Ok(()) };
        let cause =
            format!("{} acts only on typed commands, such as {command}, and no step types one", self.name);
        Err(Failure::input(cause)
            .hint(format!("give --step '{command} {{task}}', or --step '{{task}}' to run it untyped")))
    }

    /// Gives a suite the pack, its config, and a rule and phases where it has none.
    pub fn add_to(&self, suite: &Path, steps: &[String]) -> Result<()> {
        let configs = Configs::open(suite)?;
        let mut config = json!({ "packs": [self.name], "steps": ["{task}"] });
        if !steps.is_empty() {
            config["steps"] = json!(steps);
        }
        if let Some(reps) = configs.before["configs"]["bare"].get("reps") {
            config["reps"] = reps.clone();
        }
        for (keys, value) in
            [(["packs", &self.name], self.entry.clone().into()), (["configs", CONFIG], config)]
        {
            if configs.before[keys[0]].get(keys[1]).is_some_and(|old| *old != value) {
                let problem = format!("`{}` has another `{}` already", keys[0], keys[1]);
                return Err(Failure::at(suite, problem).hint("rename that one, or add this pack by hand"));
            }
            configs.set(&keys, value);
        }
        for (key, value) in [("worth", json!({ "max_cost": 3, "min_gain": 10 })), ("phases", self.phases()?)]
        {
            if configs.before.get(key).is_none() {
                configs.set(&[key], value);
            }
        }
        configs.save()
    }

    /// The phases that the bundled suite gives to skills of these names.
    fn phases(&self) -> Result<Value> {
        let skills = &self.resolved.pack.skills;
        let mut phases = super::load(Some("flow-wide"))?.phases;
        for names in phases.values_mut() {
            names.retain(|name| skills.iter().any(|skill| plain_name(&skill.name) == name));
        }
        phases.retain(|_, names| !names.is_empty());
        Ok(json!(phases))
    }
}

/// No step gives the agent its task unless one says so.
pub fn require_the_task(steps: &[String]) -> Result<()> {
    if steps.is_empty() || steps.iter().any(|step| step.contains("{task}") || step.contains("{brief}")) {
        return Ok(());
    }
    Err(Failure::input("no --step has {task}, so the agent would never be told what to do")
        .hint(format!("write --step '{} {{task}}'", steps[0])))
}

/// `local` gives the real path of a folder of this machine.
fn entry(given: &str, local: impl Fn(&str) -> Option<PathBuf>) -> Result<Map<String, Value>> {
    let source = |source: String| Map::from_iter([("source".into(), source.into())]);
    if let Some(path) = local(given) {
        let folder = path.parent().filter(|_| path.is_file()).unwrap_or(&path);
        return Ok(source(folder.to_string_lossy().into()));
    }
    let mut words =
        given.split_whitespace().filter(|word| !INSTALLERS.contains(word) && !word.starts_with('-'));
    let named = words.next().unwrap_or_default().trim_end_matches('/');
    let unknown = || {
        Failure::input(format!("there is no folder `{given}`, and that is no address of a pack"))
            .hint("give a folder, a git URL, OWNER/NAME on GitHub, or PLUGIN@OWNER/MARKETPLACE")
    };
    if named != given && local(named).is_some() {
        return entry(named, local);
    }
    let on_github = named.strip_prefix(GITHUB).or(named.strip_prefix("github.com/"));
    if on_github.is_none() && is_url(named) {
        return Ok(source(named.into()));
    }
    if let Some((plugin, marketplace)) = named.split_once('@').filter(|(plugin, _)| !plugin.contains('/')) {
        let mut entry = match marketplace {
            OFFICIAL => source(format!("{GITHUB}anthropics/{OFFICIAL}")),
            _ => entry(marketplace, local).map_err(|_| {
                Failure::input(format!("`{marketplace}` is only a marketplace's name")).hint(format!(
                    "add its owner, as the README's `marketplace add` has it: {plugin}@OWNER/{marketplace}"
                ))
            })?,
        };
        entry.insert("plugin".into(), plugin.into());
        return Ok(entry);
    }
    let (place, skill) =
        on_github.unwrap_or(named).split_once('@').unwrap_or((on_github.unwrap_or(named), ""));
    let parts: Vec<&str> = place.split(['#', '?']).next().unwrap_or(place).split('/').collect();
    let is_an_owner =
        |owner: &str| !owner.is_empty() && owner.chars().all(|c| c.is_alphanumeric() || c == '-');
    let [owner, repo, rest @ ..] = &parts[..] else { return Err(unknown()) };
    // A mistyped path whose first folder is here is no repo on GitHub.
    if !is_an_owner(owner) || (on_github.is_none() && local(owner).is_some()) {
        return Err(unknown());
    }
    let mut entry = source(format!("{GITHUB}{owner}/{repo}"));
    let mut path = rest;
    if let ["tree" | "blob", reference, below @ ..] = rest {
        entry.insert("ref".into(), (*reference).into());
        path = if rest[0] == "blob" { &below[..below.len().saturating_sub(1)] } else { below };
    }
    if !path.is_empty() {
        entry.insert("path".into(), path.join("/").into());
    }
    let flagged = given.split_whitespace().skip_while(|word| !matches!(*word, "--skill" | "-s")).nth(1);
    if let Some(skill) = flagged.or(Some(skill)).filter(|skill| !skill.is_empty()) {
        entry.insert("skills".into(), json!([skill]));
    }
    Ok(entry)
}

fn name(entry: &Map<String, Value>) -> String {
    let place =
        ["plugin", "path", "source"].iter().find_map(|key| entry.get(*key)?.as_str()).unwrap_or_default();
    let name = place.rsplit(['/', ':']).next().unwrap_or(place).trim_end_matches(".git");
    if name_problem(name).is_none() { name.into() } else { CONFIG.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(given: &str) -> Result<Value> {
        let local = |path: &str| ["packs", "./shop"].contains(&path).then(|| Path::new("/here").join(path));
        entry(given, local).map(Into::into)
    }

    #[test]
    fn a_pack_is_found_from_what_its_readme_gives() {
        let kit = "https://github.com/a/kit";
        for (given, expected) in [
            ("packs", json!({ "source": "/here/packs" })),
            ("a/kit", json!({ "source": kit })),
            ("https://github.com/a/kit#install", json!({ "source": kit })),
            ("/plugin marketplace add a/kit", json!({ "source": kit })),
            ("npx skills@latest add a/kit --skill tdd", json!({ "source": kit, "skills": ["tdd"] })),
            ("a/kit@tdd", json!({ "source": kit, "skills": ["tdd"] })),
            ("a/kit/skills/tdd", json!({ "source": kit, "path": "skills/tdd" })),
            ("github.com/a/kit/blob/v2/tdd/SKILL.md", json!({ "source": kit, "ref": "v2", "path": "tdd" })),
            ("git@example.com:a/kit.git", json!({ "source": "git@example.com:a/kit.git" })),
            ("/plugin install lint@a/kit", json!({ "source": kit, "plugin": "lint" })),
            ("lint@./shop", json!({ "source": "/here/./shop", "plugin": "lint" })),
            (
                "lint@claude-plugins-official",
                json!({ "source": "https://github.com/anthropics/claude-plugins-official", "plugin": "lint" }),
            ),
        ] {
            assert_eq!(read(given).unwrap(), expected, "{given}");
        }
    }

    #[test]
    fn a_mistyped_path_is_not_looked_for_on_github() {
        for given in ["", "kit", "packs/kit", "./kit", "../a/kit", "/a/kit", "~/kit", "lint@shop"] {
            assert!(read(given).is_err(), "{given}");
        }
    }
}
