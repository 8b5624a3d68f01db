//! Finds a pack's folder: on this machine or in git, below a subfolder, or behind a marketplace's entry.

use std::path::{Path, PathBuf};

use flow_bench_agents::cli::registry::{MARKETPLACE, PLUGIN_HOOKS, PLUGIN_MANIFEST, PROJECT_FOLDER};
use flow_bench_protocol::stored::batch::LockedPack;
use serde_json::{Map, Value};

use super::fetch::{self, Refresh};
use super::marketplace::{Marketplace, Place};
use crate::failure::{Failure, Result};
use crate::git;
use crate::suite::settings::entries::PackEntry;

/// Where to take a pack from, in place of its entry's `source`.
#[derive(Clone, Copy)]
pub enum Origin<'a> {
    Entry,
    /// The entry's source, at the commits that a batch has locked.
    Locked(&'a LockedPack),
    StandIn,
    Path(&'a Path),
}

#[derive(Default)]
pub struct Found {
    pub folder: Option<PathBuf>,
    /// The top of the source that holds `folder`.
    pub root: PathBuf,
    pub source: String,
    pub commit: Option<String>,
    pub tag: Option<String>,
    pub plugin_commit: Option<String>,
    /// What a marketplace says of it, in the shape of a plugin's manifest.
    pub listing: Map<String, Value>,
    /// The repo whose folder for the CLI it is, if `source` named that repo.
    pub repo: Option<PathBuf>,
    /// The suite named a folder of this machine that lies outside it.
    pub is_foreign: bool,
}

pub fn find(entry: &PackEntry, suite: &Path, origin: Origin<'_>, refresh: Refresh) -> Result<Found> {
    let mut found = find_root(entry, suite, origin, refresh)?;
    let Some(mut folder) = found.folder.take() else { return Ok(found) };
    found.root.clone_from(&folder);
    // `--pack` may name the pack itself, or a copy of its source.
    let applies =
        |folder: &Path, path: &str| !matches!(origin, Origin::Path(_)) || folder.join(path).exists();
    if let Some(path) = entry.path.as_deref().filter(|path| applies(&folder, path)) {
        folder = subfolder(&folder, path)?;
    }
    let is_a_pack = has_parts_of_its_own(&folder);
    let is_looked_into = !is_a_pack && entry.command.is_none();
    let plugin = entry.plugin.as_deref().filter(|_| applies(&folder, MARKETPLACE));
    if plugin.is_some() || (is_looked_into && folder.join(MARKETPLACE).exists()) {
        let listed = Marketplace::read(&folder)?.take(plugin)?;
        found.listing = listed.manifest;
        folder = match listed.place {
            Place::Here(path) => subfolder(&folder, &path)?,
            Place::Git { url, reference, path } => {
                let is_local = !entry.source.as_deref().is_some_and(fetch::is_remote);
                if !is_local && !fetch::is_remote(&url) {
                    return Err(Failure::at(
                        &folder.join(MARKETPLACE),
                        format!("{url} is no remote address"),
                    ));
                }
                let locked =
                    if let Origin::Locked(pack) = origin { pack.plugin_commit.as_ref() } else { None };
                let checkout = fetch::checkout(&url, locked.unwrap_or(&reference), refresh)?;
                found.plugin_commit = Some(checkout.commit);
                found.root = checkout.folder;
                subfolder(&found.root, &path)?
            }
        };
    } else if is_looked_into && folder.join(PROJECT_FOLDER).is_dir() {
        let own = subfolder(&folder, PROJECT_FOLDER)?;
        found.repo = Some(std::mem::replace(&mut folder, own));
    }
    Ok(Found { folder: Some(folder), ..found })
}

/// A program's source may have a folder `commands` or `agents` too, but with no Markdown in it.
fn has_parts_of_its_own(folder: &Path) -> bool {
    let walk = |folder: PathBuf, depth: usize| {
        ignore::WalkBuilder::new(folder)
            .standard_filters(false)
            .hidden(true)
            .follow_links(true)
            .max_depth(Some(depth))
            .build()
            .flatten()
    };
    let is_a_text = |entry: ignore::DirEntry| {
        entry.path().extension().is_some_and(|end| end == "md") && entry.file_name() != "README.md"
    };
    [PLUGIN_MANIFEST, PLUGIN_HOOKS].iter().any(|part| folder.join(part).exists())
        || ["skills", "commands", "agents"].iter().any(|part| walk(folder.join(part), 4).any(is_a_text))
        || walk(folder.into(), 2).any(|entry| entry.file_name().eq_ignore_ascii_case("SKILL.md"))
}

fn subfolder(root: &Path, path: &str) -> Result<PathBuf> {
    let named = root.join(path.trim().replace('\\', "/"));
    let real = |path: &Path| {
        path.canonicalize().map_err(|error| Failure::at(path, error).hint("name a subfolder of the source"))
    };
    let folder = real(&named)?;
    if !folder.starts_with(real(root)?) {
        return Err(Failure::at(&named, "it lies outside the source").hint("name a subfolder of the source"));
    }
    Ok(folder)
}

fn find_root(entry: &PackEntry, suite: &Path, origin: Origin<'_>, refresh: Refresh) -> Result<Found> {
    let from_git = |source: &str, shown: &str, refresh: Refresh| {
        let locked = if let Origin::Locked(pack) = origin { pack.commit.as_deref() } else { None };
        let reference = locked.or(entry.reference.as_deref()).unwrap_or("latest");
        let fetch::Checkout { folder, commit, tag } = fetch::checkout(source, reference, refresh)?;
        Ok::<_, Failure>(Found {
            folder: Some(folder),
            source: fetch::without_credentials(shown),
            commit: Some(commit),
            tag,
            ..Found::default()
        })
    };
    let (folder, shown) = match (origin, entry.source.as_deref()) {
        (Origin::Path(path), _) => (path.to_owned(), path.display().to_string()),
        (_, Some(url)) if fetch::is_url(url) => return from_git(url, url, refresh),
        (_, Some(folder)) => (suite.join(folder), folder.into()),
        (_, None) => {
            let source = if entry.command.is_some() { "its own installer" } else { "the suite's files" };
            return Ok(Found { source: source.into(), ..Found::default() });
        }
    };
    let folder = folder
        .canonicalize()
        .map_err(|error| Failure::at(&folder, error).hint("a pack is a folder or a git URL"))?;
    // A folder named on the command line is taken as it is, edits and all.
    let is_the_suites_choice = matches!(origin, Origin::Entry | Origin::Locked(_));
    let wants_a_ref = entry.reference.is_some() && is_the_suites_choice;
    let is_checkout = folder.join(".git").exists();
    if git::is_repo(&folder) && (!is_checkout || wants_a_ref) {
        return from_git(&folder.to_string_lossy(), &shown, Refresh::Always);
    }
    if wants_a_ref && entry.reference.as_deref() != Some("latest") {
        return Err(Failure::at(&folder, "it is no git repo, so it has no `ref`").hint("remove `ref`"));
    }
    let is_in_the_suite = suite.canonicalize().is_ok_and(|suite| folder.starts_with(suite));
    let mut found = Found {
        folder: Some(folder.clone()),
        source: shown,
        is_foreign: is_the_suites_choice && !is_in_the_suite && !is_checkout,
        ..Found::default()
    };
    if is_checkout && git::has_changes(&folder) == Some(false) {
        found.commit = git::text(&folder, ["rev-parse", "HEAD"]).ok();
        found.tag = git::text(&folder, ["describe", "--tags", "--exact-match"]).ok();
    }
    Ok(found)
}
