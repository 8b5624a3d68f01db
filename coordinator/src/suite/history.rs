//! The history of a task with a `base`. Its commits only name their trees, and the files travel in one pack
//! for all of a repo's tasks.

use std::collections::BTreeSet;
use std::path::Path;

use flow_bench_base::limits::{self, UPSTREAM_BYTES};

use crate::failure::{Failure, Result};
use crate::git;

/// Enough history to read and review, and little enough to copy for every run.
pub const COMMITS_KEPT: usize = 50;

pub struct History {
    /// For `git fast-import`, in a repo that has the trees.
    pub commits: Vec<u8>,
    pub trees: Vec<String>,
}

impl History {
    /// `base` and its first parents.
    pub fn of(repo: &Path, base: &str) -> Result<Self> {
        if !git::is_repo(repo) {
            return Err(Failure::at(repo, format!("it is no git repo, so it has no commit `{base}`"))
                .hint("put a clone there, or leave out `base`"));
        }
        let commit = git::commit(repo, base).map_err(|_| {
            Failure::at(repo, format!("it has no commit `{base}`")).hint("fetch it there, or correct `base`")
        })?;
        require_sha1(repo, &commit)?;
        let most = format!("--max-count={COMMITS_KEPT}");
        let log = ["log", "-z", "--first-parent", "--no-show-signature", "--no-notes", "--encoding=UTF-8"];
        let format = "--format=%T%x00%an%x00%ae%x00%at%x00%B";
        let log = git::run(repo, log.into_iter().chain([format, &most, &commit, "--"]));
        let log = log.map_err(|said| Failure::at(repo, format!("cannot read its history: {said}")))?;
        let log = String::from_utf8_lossy(&log);
        let fields: Vec<&str> = log.split_terminator('\0').collect();

        let mut history = Self { commits: Vec::new(), trees: Vec::new() };
        for [tree, name, email, time, message] in fields.as_chunks().0.iter().rev() {
            let plain = |text: &str| text.replace(['<', '>', '\n'], "");
            let who =
                format!("{} <{}> {} +0000", plain(name), plain(email), time.parse::<u32>().unwrap_or(0));
            let size = message.len();
            let commit = format!(
                "commit refs/heads/main\ncommitter {who}\ndata {size}\n{message}\nM 040000 {tree} \"\"\n"
            );
            history.commits.extend(commit.bytes());
            history.trees.push((*tree).into());
        }
        Ok(history)
    }
}

/// All that these trees hold.
pub fn pack(repo: &Path, trees: &BTreeSet<&str>) -> Result<Vec<u8>> {
    // A partial clone must not fetch, and a large repo must not be held in memory twice.
    let settings = [
        "protocol.allow=never",
        "pack.threads=1",
        "pack.useBitmaps=false",
        "pack.windowMemory=32m",
        "pack.deltaCacheSize=16m",
        "core.bigFileThreshold=1m",
        "core.packedGitWindowSize=16m",
        "core.packedGitLimit=64m",
    ];
    let settings = settings.into_iter().flat_map(|setting| ["-c", setting]);
    let command = settings.chain(["pack-objects", "--revs", "--stdout", "--quiet", "--delta-base-offset"]);
    let list: String = trees.iter().flat_map(|tree| [tree, "\n"]).collect();
    let pack = git::feed(repo, command, list.as_bytes()).map_err(|said| {
        Failure::at(repo, format!("cannot read its files: {said}"))
            .hint("a partial clone will not do: clone it without --filter")
    })?;
    if pack.len() > UPSTREAM_BYTES {
        let limit = limits::describe(UPSTREAM_BYTES);
        return Err(Failure::at(repo, format!("with its tasks' history it is larger than {limit}"))
            .hint("choose fewer tasks with --task"));
    }
    Ok(pack)
}

pub fn require_sha1(repo: &Path, commit: &str) -> Result<()> {
    if commit.len() == 40 {
        return Ok(());
    }
    Err(Failure::at(repo, "it names its objects by SHA-256, and the repos in sandboxes use SHA-1").hint(
        "use a copy: git init --object-format=sha1 COPY && git fast-export --all | git -C COPY fast-import",
    ))
}
