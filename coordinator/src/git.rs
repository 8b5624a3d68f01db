//! Git on the host, for packs and for the user's own repo. It never runs where an agent has been.

use std::ffi::OsStr;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

/// The error is what git said.
pub fn run<S: AsRef<OsStr>>(folder: &Path, args: impl IntoIterator<Item = S>) -> Result<Vec<u8>, String> {
    feed(folder, args, b"")
}

/// For a command that reads all of its input before it prints.
pub fn feed<S: AsRef<OsStr>>(
    folder: &Path,
    args: impl IntoIterator<Item = S>,
    input: &[u8],
) -> Result<Vec<u8>, String> {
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
    git.arg("-C").arg(folder).args(args);
    git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    git.envs([("GIT_TERMINAL_PROMPT", "0"), ("GIT_OPTIONAL_LOCKS", "0"), ("LC_ALL", "C")]);
    for inherited in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
        git.env_remove(inherited);
    }
    let mut git = git.spawn().map_err(|error| format!("git could not be run ({error}); install it"))?;
    if let Some(mut stdin) = git.stdin.take() {
        // If it has stopped reading, its exit status says why.
        let _ = stdin.write_all(input);
    }
    let output = git.wait_with_output().map_err(|error| error.to_string())?;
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
    // A batch that is written into the repo is no change to it.
    let but_batches = format!(":!{}", flow_bench_store::RESULTS);
    let status = [
        "-c",
        "protocol.allow=never",
        "status",
        "--porcelain",
        "--no-renames",
        "--ignore-submodules=all",
        &but_batches,
    ];
    let is_safe = filters.lines().all(|line| line.starts_with("global") || line.starts_with("system"));
    is_safe.then(|| text(repo, status).ok()).flatten().map(|changes| !changes.is_empty())
}

/// Git itself would take any folder inside a repo for that repo.
pub fn is_repo(folder: &Path) -> bool {
    folder.join(".git").exists() || (folder.join("HEAD").is_file() && folder.join("objects").is_dir())
}

pub fn commit(repo: &Path, revision: &str) -> Result<String, String> {
    text(repo, ["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")])
}
