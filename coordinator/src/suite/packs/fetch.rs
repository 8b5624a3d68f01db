//! Fetches a pack from git once, and keeps each commit's files.

use std::path::{Path, PathBuf};

use flow_bench_base::digest::Digest;
use url::Url;

use crate::failure::{Failure, Result};
use crate::{cache, git};

/// The head of the remote's default branch, as a reference.
pub const DEFAULT_BRANCH: &str = "refs/default";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Refresh {
    /// Ask the remote, so that `latest` is the newest release today.
    Always,
    /// Ask it only for what the cache lacks.
    IfMissing,
}

pub struct Checkout {
    pub folder: PathBuf,
    pub commit: String,
    pub tag: Option<String>,
}

pub fn is_url(source: &str) -> bool {
    source.contains("://")
        || source.split_once(':').is_some_and(|(host, _)| host.contains('@') && !host.contains('/'))
}

pub fn is_remote(source: &str) -> bool {
    is_url(source) && !source.to_lowercase().starts_with("file:")
}

/// A URL as it may be shown and stored.
pub fn without_credentials(source: &str) -> String {
    match Url::parse(source) {
        Ok(mut url) if url.scheme().starts_with("http") && url.authority().contains('@') => {
            let _ = url.set_username("");
            let _ = url.set_password(None);
            url.into()
        }
        _ => source.into(),
    }
}

pub fn checkout(source: &str, reference: &str, refresh: Refresh) -> Result<Checkout> {
    let shown = without_credentials(source);
    let home = cache::folder(Path::new("packs").join(Digest::of(&shown).short()))?;
    let unusable = |error: std::io::Error| Failure::at(&home, error);
    // Two batches may want the same pack at once.
    let lock = std::fs::File::create(home.join("lock")).map_err(unusable)?;
    lock.lock().map_err(unusable)?;
    let mirror = home.join("git");
    if !mirror.exists() {
        git::run(&home, ["init", "--quiet", "--bare", "git"]).map_err(Failure::input)?;
    }

    let mut found = match refresh {
        Refresh::IfMissing => resolve(&mirror, reference),
        Refresh::Always => None,
    };
    if found.is_none() {
        tracing::info!("fetching {shown}");
        let refs = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*", "+HEAD:refs/default"];
        git::run(&mirror, ["fetch", "--quiet", "--prune", "--", source].into_iter().chain(refs)).map_err(
            |said| {
                Failure::input(format!("cannot fetch {shown}: {}", said.replace(source, &shown)))
                    .hint("check the address and the network, or use a local copy with --pack NAME=PATH")
            },
        )?;
        found = resolve(&mirror, reference);
    }
    let (commit, tag) = found.ok_or_else(|| {
        let newest = newest_release(&mirror).map(|tag| format!(", which is {tag}")).unwrap_or_default();
        Failure::input(format!("{shown} has no tag or commit `{reference}`"))
            .hint(format!("correct `ref`, or use \"latest\"{newest}"))
    })?;

    let folder = home.join(&commit);
    if !folder.exists() {
        let partial = tempfile::tempdir_in(&home).map_err(unusable)?;
        let work_tree = format!("--work-tree={}", partial.path().display());
        let _ = std::fs::remove_file(mirror.join("index"));
        git::run(&mirror, [&work_tree, "read-tree", "--reset", "-u", &commit])
            .map_err(|said| Failure::input(format!("cannot check out {commit} of {shown}: {said}")))?;
        std::fs::rename(partial.path(), &folder).map_err(unusable)?;
    }
    Ok(Checkout { folder, commit, tag })
}

/// The commit, and the tag that it has.
fn resolve(mirror: &Path, reference: &str) -> Option<(String, Option<String>)> {
    // A pack that makes no releases is at the head of its default branch.
    let name = if reference == "latest" {
        newest_release(mirror).unwrap_or_else(|| DEFAULT_BRANCH.into())
    } else {
        reference.into()
    };
    let commit = git::text(
        mirror,
        ["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{name}^{{commit}}")],
    )
    .ok()?;
    let tags = git::text(mirror, ["tag", "--points-at", &commit]).ok()?;
    let tag = tags.lines().find(|tag| *tag == name).or_else(|| newest(tags.lines())).map(Into::into);
    Some((commit, tag))
}

fn newest_release(mirror: &Path) -> Option<String> {
    newest(git::text(mirror, ["tag"]).ok()?.lines()).map(Into::into)
}

/// Understands `v1.2.3`, `1.2` and `name@1.2.3`. A pre-release is no release.
fn newest<'a>(tags: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let version = |tag: &str| {
        let number = tag.rsplit('@').next()?.trim_start_matches(['v', 'V']);
        let version = semver::Version::parse(number)
            .or_else(|_| semver::Version::parse(&format!("{number}.0")))
            .ok()?;
        version.pre.is_empty().then_some(version)
    };
    tags.filter_map(|tag| Some((version(tag)?, tag))).max().map(|(_, tag)| tag)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_release_is_by_number_and_never_a_pre_release() {
        let tags = ["v6.9.0", "v6.10.0", "v7.0.0-rc.1", "nightly", "pack@6.2.0", "v6.3"];
        assert_eq!(newest(tags.into_iter()), Some("v6.10.0"));
        assert_eq!(newest(["nightly"].into_iter()), None);
    }

    #[test]
    fn a_token_in_a_url_is_never_shown() {
        assert_eq!(without_credentials("https://me:token@example.com/a.git"), "https://example.com/a.git");
        assert_eq!(without_credentials("https://example.com/a@1"), "https://example.com/a@1");
    }
}
