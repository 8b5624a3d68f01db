//! Refuses a pack that would load in part, since its runs would be taken for those of the whole.

use std::path::Path;

use flow_bench_agents::cli::registry::SERVERS_FILE;
use flow_bench_base::bundle::Bundle;
use flow_bench_protocol::job::pack::{Pack, Skill};
use serde_json::{Map, Value, json};

use super::manifest::Contents;
use super::reach::SHAREABLE;
use super::skills::is_below;
use crate::failure::{Failure, Result};
use crate::files::Gap;
use crate::suite::settings::entries::PackEntry;

/// A CLI reads these of a pack unasked, beside the shareable folders.
const READ_UNASKED: [&str; 4] = [".claude-plugin", "bin", SERVERS_FILE, ".lsp.json"];
/// Settings that bring further plugins, or replace the CLI's own instructions.
const LOADING_SETTINGS: [&str; 3] = ["enabledPlugins", "outputStyle", "agent"];
const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";

/// Something that the source has or names, and that a run would lack.
pub struct MissingPart {
    /// Within the pack.
    path: String,
    /// What the entry's `without` calls it.
    pub name: String,
    problem: String,
    fix: &'static str,
}

/// `links` are those that reading the pack could not follow, and `settings` those that it did not take.
pub fn missing_parts(
    files: &Bundle,
    links: Vec<Gap>,
    settings: &Map<String, Value>,
    contents: &Contents,
    entry: &PackEntry,
) -> Vec<MissingPart> {
    let mut parts = Vec::new();
    let mut add = |path: &str, problem: &str, fix: &'static str| {
        // A link into a folder that is missing too is told once.
        if !parts.iter().any(|part: &MissingPart| is_below(path, &part.path)) {
            let name = path.trim_end_matches("/SKILL.md").trim_end_matches(".md").rsplit('/').next();
            let name = name.unwrap_or(path).into();
            parts.push(MissingPart { path: path.into(), name, problem: problem.into(), fix });
        }
    };
    let lacks = |path: &str| !files.paths().any(|file| is_below(file, path));
    for link in links {
        add(&link.path, link.cause, "put a copy of what it should lead to in its place");
    }
    for line in files.text(".gitmodules").unwrap_or_default().lines() {
        if let Some((key, path)) = line.split_once('=')
            && key.trim() == "path"
            && lacks(path.trim())
        {
            let fix = "clone the pack with --recurse-submodules, and give that folder as `source`";
            add(path.trim(), "is a submodule that was not fetched", fix);
        }
    }
    for (path, _) in files.iter().filter(|(_, file)| file.content.starts_with(LFS_POINTER)) {
        add(
            path,
            "is only a pointer of Git LFS",
            "clone the pack with Git LFS, and give that folder as `source`",
        );
    }
    for path in contents.named_paths.iter().filter(|path| lacks(path)) {
        add(
            path,
            "is named in the pack's manifest, and is missing",
            "add it, or take it out of the manifest",
        );
    }
    // A CLI leaves these out of a plugin too, and a pack's own commands may put them in place.
    if contents.manifest.is_empty() && entry.setup.is_none() && entry.skills.is_none() {
        for path in &contents.skills.strays {
            add(
                path,
                "lies apart from the pack's other skills",
                "move it beside them, or name its folder with `path`",
            );
        }
    }
    for key in LOADING_SETTINGS {
        let is_in_use = match settings.get(key) {
            Some(Value::Object(switches)) => switches.values().any(|switch| switch != false),
            value => value.is_some_and(Value::is_string),
        };
        if is_in_use {
            add(
                key,
                "is in the pack's settings, of which only the hooks are taken",
                "give a config what it brings as a pack of its own",
            );
        }
    }
    parts
}

/// `folder` is where the pack's files came from.
pub fn require(
    pack: &Pack,
    files: &Bundle,
    contents: &Contents,
    entry: &PackEntry,
    missing: &[MissingPart],
    folder: &Path,
) -> Result<()> {
    let is_wanted = |part: &&MissingPart| !entry.without.contains(&part.name);
    let Some(part) =
        missing.iter().filter(is_wanted).find(|part| is_needed(part, pack, files, contents, entry))
    else {
        return Ok(());
    };
    let MissingPart { path, name, problem, fix } = part;
    Err(Failure::at(folder, format!("{path} {problem}, so the pack would load in part"))
        .hint(fix)
        .hint(format!(r#"to compare the rest of the pack, add "without": ["{name}"]"#)))
}

/// A pack's repo holds much that no run uses, such as the links of a virtual environment.
fn is_needed(
    part: &MissingPart,
    pack: &Pack,
    files: &Bundle,
    contents: &Contents,
    entry: &PackEntry,
) -> bool {
    let path = part.path.as_str();
    let folders = |skills: &[Skill]| -> Vec<String> {
        skills.iter().filter_map(Skill::folder).filter(|folder| !folder.is_empty()).map(Into::into).collect()
    };
    let chosen = folders(&pack.skills);
    if chosen.iter().any(|folder| is_below(path, folder)) {
        return true;
    }
    if folders(&contents.skills.all).iter().any(|folder| is_below(path, folder)) {
        return false;
    }
    let parent = |path: &str| path.rsplit_once('/').map_or("", |(parent, _)| parent).to_owned();
    let may_be_a_skill =
        is_below(path, "skills") || chosen.iter().any(|folder| parent(folder) == parent(path));
    if may_be_a_skill && !path.starts_with('.') {
        return entry.skills.as_ref().is_none_or(|names| names.contains(&part.name));
    }
    let mut known =
        SHAREABLE.into_iter().chain(READ_UNASKED).chain(contents.named_paths.iter().map(String::as_str));
    let is_a_part = known.any(|known| !known.is_empty() && (is_below(path, known) || is_below(known, path)));
    is_a_part
        || (contents.is_empty() && pack.command.is_none())
        || path.ends_with("SKILL.md")
        || LOADING_SETTINGS.contains(&path)
        || is_mentioned(path, pack, files)
}

fn is_mentioned(path: &str, pack: &Pack, files: &Bundle) -> bool {
    let texts = pack.skills.iter().map(|skill| skill.file.as_str());
    let texts = texts.chain(pack.subagents.iter().map(|subagent| subagent.file.as_str()));
    let texts =
        texts.chain(files.paths().filter(|path| is_below(path, "hooks"))).filter_map(|path| files.text(path));
    // A bare name such as `docs` may be a word of any text.
    let mentions = if path.contains(['/', '.']) {
        vec![path.into()]
    } else {
        vec![format!("/{path}"), format!("{path}/")]
    };
    let mut texts = texts.chain([json!([pack.hooks, pack.servers]).to_string()]);
    texts.any(|text| mentions.iter().any(|mention| text.contains(mention)))
}
