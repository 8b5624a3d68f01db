//! From a suite's pack entry to the exact files that runs get.

mod fetch;
mod manifest;

use std::path::{Path, PathBuf};

use flow_bench_agents::registry::PLUGIN_MANIFEST;
use flow_bench_protocol::batch::LockedPack;
use flow_bench_protocol::bundle::{Bundle, BundleError};
use flow_bench_protocol::limits::BUNDLE_BYTES;
use flow_bench_protocol::pack::{Install, Pack, Skill, plain_name};
use flow_bench_protocol::text::json_document;
use serde_json::{Value, json};

pub use fetch::Refresh;

use crate::failure::{Failure, Result};
use crate::files::{self, Ignored};
use crate::git;
use crate::suite::settings::entries::PackEntry;
use crate::suite::settings::name::name_problem;
use manifest::{Contents, HOOKS};

pub struct ResolvedPack {
    pub pack: Pack,
    pub lock: LockedPack,
    pub files: Bundle,
    pub added_files: Bundle,
}

/// Where to take a pack from, in place of its entry's `source`.
#[derive(Clone, Copy)]
pub enum Origin<'a> {
    Entry,
    /// The entry's source, at the commit that a batch has locked.
    Commit(&'a str),
    StandIn,
    Path(&'a Path),
}

struct Found {
    folder: Option<PathBuf>,
    source: String,
    commit: Option<String>,
    tag: Option<String>,
}

pub fn resolve(
    name: &str,
    entry: &PackEntry,
    suite: &Path,
    origin: Origin<'_>,
    refresh: Refresh,
) -> Result<ResolvedPack> {
    let in_pack = |mut failure: Failure| {
        failure.message = format!("the pack `{name}`: {}", failure.message);
        failure
    };
    let found = find(entry, suite, origin, refresh).map_err(in_pack)?;
    assemble(name, entry, suite, found, matches!(origin, Origin::StandIn)).map_err(in_pack)
}

fn find(entry: &PackEntry, suite: &Path, origin: Origin<'_>, refresh: Refresh) -> Result<Found> {
    let from_git = |source: &str, shown: &str, refresh: Refresh| {
        let reference = if let Origin::Commit(commit) = origin {
            commit
        } else {
            entry.reference.as_deref().unwrap_or("latest")
        };
        let fetch::Checkout { folder, commit, tag } = fetch::checkout(source, reference, refresh)?;
        Ok(Found {
            folder: Some(folder),
            source: fetch::without_credentials(shown),
            commit: Some(commit),
            tag,
        })
    };
    let (folder, shown) = match (origin, entry.source.as_deref(), entry.stand_in.as_deref()) {
        (Origin::Path(path), ..) => (path.to_owned(), path.display().to_string()),
        (Origin::StandIn, _, Some(stand_in)) => (suite.join(stand_in), stand_in.into()),
        (_, Some(url), _) if fetch::is_url(url) => return from_git(url, url, refresh),
        (_, Some(folder), _) => (suite.join(folder), folder.into()),
        (_, None, _) => {
            return Ok(Found { folder: None, source: "the suite's files".into(), commit: None, tag: None });
        }
    };
    let folder = folder
        .canonicalize()
        .map_err(|error| Failure::at(&folder, error).hint("a pack is a folder or a git URL"))?;
    let is_checkout = folder.join(".git").exists();
    let is_bare = folder.join("HEAD").is_file() && folder.join("objects").is_dir();
    // A folder named on the command line is taken as it is, edits and all.
    let wants_a_ref = entry.reference.is_some() && matches!(origin, Origin::Entry | Origin::Commit(_));
    if is_bare || (is_checkout && wants_a_ref) {
        return from_git(&folder.to_string_lossy(), &shown, Refresh::Always);
    }
    if wants_a_ref && entry.reference.as_deref() != Some("latest") {
        return Err(Failure::at(&folder, "it is no git repo, so it has no `ref`").hint("remove `ref`"));
    }
    let mut found = Found { folder: Some(folder.clone()), source: shown, commit: None, tag: None };
    if is_checkout && git::has_changes(&folder) == Some(false) {
        found.commit = git::text(&folder, ["rev-parse", "HEAD"]).ok();
        found.tag = git::text(&folder, ["describe", "--tags", "--exact-match"]).ok();
    }
    Ok(found)
}

fn assemble(
    name: &str,
    entry: &PackEntry,
    suite: &Path,
    found: Found,
    stand_in: bool,
) -> Result<ResolvedPack> {
    let folder = found.folder.as_deref().unwrap_or(suite);
    let too_large = |error: BundleError| Failure::at(folder, error);
    let files = found.folder.as_deref().map(read_files).transpose()?.unwrap_or_default();
    let contents = manifest::read(&files, folder)?;
    let skills = choose_skills(entry, &contents)?;
    let wires_hooks = entry.hooks != Some(false) && entry.install != Install::SkillsCli;
    let hooks = if wires_hooks { contents.hooks.clone() } else { manifest::Hooks::new() };
    // Or a suite could name any folder of this machine, and have an agent read it.
    let is_no_pack = found.folder.is_some() && contents.all_skills.is_empty() && contents.hooks.is_empty();
    if is_no_pack || (skills.is_empty() && hooks.is_empty() && entry.files.is_empty()) {
        return Err(Failure::at(folder, "there are no skills or hooks")
            .hint("a pack keeps each skill as skills/<name>/SKILL.md"));
    }

    let text_of = |key: &str| contents.manifest.get(key).and_then(Value::as_str).map(str::to_owned);
    let plugin =
        text_of("name").filter(|plugin| name_problem(plugin).is_none()).unwrap_or_else(|| name.into());
    let is_left_out = |path: &str| {
        let holds = |skill: &Skill| skill.file == path;
        contents.all_skills.iter().any(holds) && !skills.iter().any(holds)
    };
    // A hook may read a skill that is not on offer, so only a plugin, which offers all that it holds, loses it.
    let mut files = files.filter(|path| {
        entry.install != Install::Plugin || !(is_left_out(path) || (path == HOOKS && !wires_hooks))
    });
    if entry.install == Install::Plugin {
        let mut manifest = contents.manifest.clone();
        let nested = skills
            .iter()
            .filter_map(Skill::folder)
            .filter(|folder| folder.rsplit_once('/').is_none_or(|(parent, _)| parent != "skills"));
        manifest
            .insert("skills".into(), json!(nested.map(|folder| format!("./{folder}")).collect::<Vec<_>>()));
        manifest.insert("name".into(), json!(plugin));
        manifest.retain(|key, value| (key != "hooks" || wires_hooks) && *value != json!([]));
        files.add(PLUGIN_MANIFEST, json_document(&manifest)).map_err(too_large)?;
    }

    let mut added_files = Bundle::default();
    for (target, source) in &entry.files {
        added_files
            .add(target, files::read_bytes(&files::inside(suite, source)?, BUNDLE_BYTES)?)
            .map_err(too_large)?;
    }
    let digest = files.digest();
    let added = if added_files.is_empty() { None } else { Some(added_files.digest()) };
    let lock = LockedPack {
        source: found.source,
        release: found.tag.or_else(|| text_of("version")),
        commit: found.commit,
        stand_in,
        files: digest.clone(),
        added_files: added.clone(),
        install: entry.install,
        skills: skills.iter().map(|skill| skill.name.clone()).collect(),
        hook_events: hooks.keys().cloned().collect(),
    };
    let pack = Pack {
        name: name.into(),
        files: digest,
        added_files: added,
        install: entry.install,
        plugin: Some(plugin),
        skills,
        hooks,
    };
    Ok(ResolvedPack { pack, lock, files, added_files })
}

/// A skill's file is made what the CLIs expect, whatever its letter case, encoding and line endings.
fn read_files(folder: &Path) -> Result<Bundle> {
    let saved = files::read_tree(folder, Ignored::Keep)?;
    let is_skill =
        |path: &str| path.rsplit('/').next().is_some_and(|name| name.eq_ignore_ascii_case("SKILL.md"));
    let mut tidied = saved.filter(|path| !is_skill(path));
    for (path, file) in saved.iter().filter(|(path, _)| is_skill(path)) {
        let text = files::decode(&folder.join(path), &file.content)?;
        let path = format!("{}SKILL.md", &path[..path.len() - "SKILL.md".len()]);
        tidied.add(path, text.trim_start().to_owned()).map_err(|error| Failure::at(folder, error))?;
    }
    Ok(tidied)
}

fn choose_skills(entry: &PackEntry, contents: &Contents) -> Result<Vec<Skill>> {
    let named = |name: &String| {
        let mut skills = contents.listed_skills.iter().chain(&contents.all_skills);
        let known = contents.all_skills.iter().map(|skill| skill.name.as_str());
        skills
            .find(|skill| skill.name == plain_name(name))
            .cloned()
            .ok_or_else(|| Failure::unknown("skill", name, known))
    };
    let mut skills = match &entry.skills {
        Some(names) => names.iter().map(named).collect::<Result<_>>()?,
        None => contents.listed_skills.clone(),
    };
    for unwanted in entry.without.iter().map(named) {
        let unwanted = unwanted?;
        skills.retain(|skill| skill.name != unwanted.name);
    }
    // The installer knows only skills; and of a skill and a command with one name, the CLI takes the skill.
    let is_shadowed = |command: &Skill| {
        contents.listed_skills.iter().any(|skill| skill.name == command.name && skill.folder().is_some())
    };
    skills.retain(|skill| {
        skill.folder().is_some() || !(entry.install == Install::SkillsCli || is_shadowed(skill))
    });
    Ok(skills)
}
