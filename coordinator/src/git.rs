//! Git on the host, for packs and for the user's own repo. It never runs where an agent has been.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Stdio};

/// The error is what git said.
pub fn run<S: AsRef<OsStr>>(folder: &Path, args: impl IntoIterator<Item = S>) -> Result<Vec<u8>, String> {
    let mut git = Command::new("git");
    // The same files on every machine, and no way for a fetched repo to run anything.
    for setting in [
        "core.autocrlf=false",
        "core.eol=lf",
        "core.hooksPath=/dev/null",
        "core.fsmonitor=false",
        "protocol.ext.allow=never",
        "http.lowSpeedLimit=1",
        "http.lowSpeedTime=60",
    ] {
        git.args(["-c", setting]);
    }
    git.arg("-C").arg(folder).args(args).stdin(Stdio::null());
    git.envs([("GIT_TERMINAL_PROMPT", "0"), ("GIT_OPTIONAL_LOCKS", "0"), ("LC_ALL", "C")]);
    for inherited in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
        git.env_remove(inherited);
    }
    let output = git.output().map_err(|error| format!("git could not be run ({error}); install it"))?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    Err(String::from_utf8_lossy(&output.stderr).trim().trim_start_matches("fatal: ").into())
}

pub fn text<S: AsRef<OsStr>>(folder: &Path, args: impl IntoIterator<Item = S>) -> Result<String, String> {
    run(folder, args).map(|stdout| String::from_utf8_lossy(&stdout).trim_end().into())
}

/// `None` where finding out would run a program: `git status` runs the filters that a repo's own
/// configuration names, and a suite may be anybody's.
pub fn has_changes(repo: &Path) -> Option<bool> {
    let filters = text(repo, ["config", "--show-scope", "--get-regexp", r"^filter\."]).unwrap_or_default();
    let status =
        ["-c", "protocol.allow=never", "status", "--porcelain", "--no-renames", "--ignore-submodules=all"];
    let is_safe = filters.lines().all(|line| line.starts_with("global") || line.starts_with("system"));
    is_safe.then(|| text(repo, status).ok()).flatten().map(|changes| !changes.is_empty())
}
