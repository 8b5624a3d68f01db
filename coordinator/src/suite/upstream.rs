//! The repo that agents work in, as a `git fast-import` stream of the branch `main`. A stream holds a
//! commit's ancestors and nothing else, so no later object, ref or reflog can come with it.

use std::collections::BTreeSet;
use std::path::Path;

use flow_bench_base::limits::{self, UPSTREAM_BYTES};
use jiff::Timestamp;
use serde::Deserialize;

use super::history::{self, COMMITS_KEPT};
use super::settings::json::JsonFile;
use crate::failure::{Failure, Result};
use crate::files::{self, Ignored};
use crate::git;

const DEFAULT_DATE: Timestamp = Timestamp::constant(1_767_225_600, 0);

/// `history.json`, beside a plain folder.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct History {
    commits: Vec<Commit>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Commit {
    message: String,
    date: Timestamp,
    /// Files, and folders with a final slash. The last commit also takes all that is left.
    #[serde(default)]
    paths: Vec<String>,
}

/// `left_out` are files and folders at the top of the repo, which no commit will have. `history` is the file
/// that splits plain files into commits, if it exists.
pub fn stream(folder: &Path, history: Option<&Path>, left_out: &[&str]) -> Result<Vec<u8>> {
    if !folder.is_dir() {
        return Err(Failure::at(folder, "the repo to work in is missing")
            .hint("put it there, as a git repo or as plain files, or name another with --repo PATH"));
    }
    if !folder.join(".git").exists() {
        return from_files(folder, history, left_out);
    }
    if git::text(folder, ["rev-list", "--all", "--max-count=1"]).is_ok_and(|newest| newest.is_empty()) {
        return Err(Failure::at(folder, "this git repo has no commit")
            .hint("commit its files, or remove its .git folder"));
    }
    if git::has_changes(folder) == Some(true) {
        tracing::warn!("{} has uncommitted changes, which runs will not see", folder.display());
    }
    from_head(folder, left_out)
}

/// The repo is only read.
fn from_head(repo: &Path, left_out: &[&str]) -> Result<Vec<u8>> {
    let commit = git::commit(repo, "HEAD").map_err(|said| Failure::at(repo, said))?;
    history::require_sha1(repo, &commit)?;
    let export = || {
        let copy = tempfile::tempdir().map_err(|error| error.to_string())?;
        git::run(copy.path(), ["init", "--quiet", "--initial-branch=unborn"])?;
        fetch(repo, &[format!("{commit}:refs/heads/main")], copy.path())?;
        let export = ["fast-export", "--reencode=yes", "refs/heads/main", "--"].map(String::from);
        git::run(
            copy.path(),
            export.into_iter().chain(left_out.iter().map(|path| format!(":(exclude){path}"))),
        )
    };
    let stream = export().map_err(|said| Failure::at(repo, format!("cannot read its history: {said}")))?;
    if stream.len() > UPSTREAM_BYTES {
        return Err(Failure::at(
            repo,
            format!("with its history it is larger than {}", limits::describe(UPSTREAM_BYTES)),
        )
        .hint("use a plain copy of its files"));
    }
    Ok(stream)
}

/// Copies commits with their recent history, and nothing that came after them.
pub fn fetch(repo: &Path, refspecs: &[String], into: &Path) -> std::result::Result<(), String> {
    let source = repo.canonicalize().map_err(|error| error.to_string())?;
    let source = git::text(&source, ["rev-parse", "--absolute-git-dir"])?;
    let depth = format!("--depth={COMMITS_KEPT}");
    let fetch =
        ["-c", "gc.auto=0", "fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--update-shallow"];
    let from = ["--no-recurse-submodules", &depth, &source];
    git::run(into, fetch.into_iter().chain(from).chain(refspecs.iter().map(String::as_str))).map(drop)
}

/// Authors and dates are fixed, so the commits are the same on every machine.
fn from_files(folder: &Path, history: Option<&Path>, left_out: &[&str]) -> Result<Vec<u8>> {
    let is_kept = |path: &str| !left_out.iter().any(|name| Path::new(path).starts_with(name));
    let tree = files::read_tree(folder, Ignored::Skip)?.filter(is_kept);
    let json = history.filter(|file| file.exists()).map(JsonFile::read).transpose()?;
    let mut commits = json
        .as_ref()
        .map(JsonFile::parse::<History>)
        .transpose()?
        .map_or_else(Vec::new, |history| history.commits);
    if commits.is_empty() {
        commits.push(Commit { message: "Initial commit".into(), date: DEFAULT_DATE, paths: Vec::new() });
    }
    let (mut stream, mut committed) = (Vec::new(), BTreeSet::new());
    for (index, Commit { message, date, paths }) in commits.iter().enumerate() {
        let covers = |listed: &String, path: &str| {
            path == listed || (listed.ends_with('/') && path.starts_with(listed))
        };
        if let Some((json, missing)) =
            json.as_ref().zip(paths.iter().find(|listed| !tree.paths().any(|path| covers(listed, path))))
        {
            return Err(json.error_at(
                &["commits", &index.to_string(), "paths"],
                format!("upstream/ has no `{missing}`"),
            ));
        }
        let who = format!("Developer <developer@example.invalid> {} +0000", date.as_second().max(0));
        stream.extend(
            format!("commit refs/heads/main\ncommitter {who}\ndata {}\n{message}\n\n", message.len() + 1)
                .bytes(),
        );
        let is_last = index + 1 == commits.len();
        for (path, file) in
            tree.iter().filter(|(path, _)| is_last || paths.iter().any(|listed| covers(listed, path)))
        {
            if committed.insert(path) {
                let mode = if file.executable { 755 } else { 644 };
                let quoted = path.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
                stream.extend(format!("M {mode} inline \"{quoted}\"\ndata {}\n", file.content.len()).bytes());
                stream.extend_from_slice(&file.content);
                stream.push(b'\n');
            }
        }
    }
    Ok(stream)
}
