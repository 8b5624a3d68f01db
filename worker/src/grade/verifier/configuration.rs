//! Hidden tests run under the test runner's configuration as the task has it, whatever a patch makes of it.

use anyhow::Result;
use flow_bench_base::limits::TEXT_FILE_BYTES;
use flow_bench_protocol::job::grading::Grading;

use super::manifests::Manifest;
use super::work_copy::{Applied, BASE};
use crate::sandbox::{Command, REPO, Sandbox};
use flow_bench_source::files;

/// The files in which a patch changes the runner's configuration.
#[derive(Default)]
pub struct Configured {
    pub reverted: Vec<String>,
    /// The reference changes these too, so the task asks for it.
    pub kept: Vec<String>,
}

/// How much of a file has to be put back.
enum Settings {
    WholeFile,
    Part { restored: String },
}

/// Takes the patch's changes to the configuration off the work copy.
pub async fn restore(sandbox: &Sandbox, grading: &Grading, applied: &Applied) -> Result<Configured> {
    let mut configured = Configured::default();
    let mut whole_files = Vec::new();
    for path in applied.paths() {
        let settings = changed_settings(sandbox, path).await?;
        let configures = settings.is_some();
        let supports = grading.commands.runs_the_repos_tests() && supports_tests(path, applied);
        if !configures && !supports {
            continue;
        }
        if is_asked_for(grading, path) {
            configured.kept.push(path.into());
            continue;
        }
        // Agents edit the repo's tests all the time, which is worth no flag.
        if configures {
            configured.reverted.push(path.into());
        }
        match settings {
            Some(Settings::Part { restored }) => write(sandbox, path, restored).await?,
            Some(Settings::WholeFile) | None => whole_files.push(path),
        }
    }
    applied.revert(sandbox, &whole_files).await?;
    Ok(configured)
}

/// Whether the reference changes this file's settings too. Without an oracle, the patch is the reference.
pub fn is_asked_for(grading: &Grading, path: &str) -> bool {
    let oracle = grading.oracle.as_ref();
    oracle.is_none_or(|oracle| oracle.reference.configuration.iter().any(|changed| changed == path))
}

/// Makes these paths what they are in the upstream. Of a manifest, only the runner's settings go back.
pub async fn restore_original_tests(sandbox: &Sandbox, applied: &Applied, paths: &[&str]) -> Result<()> {
    let mut whole_files = Vec::new();
    for path in paths {
        match changed_settings(sandbox, path).await? {
            Some(Settings::Part { restored }) => write(sandbox, path, restored).await?,
            None if Manifest::at(path).is_some() => {}
            Some(Settings::WholeFile) | None => whole_files.push(*path),
        }
    }
    applied.revert(sandbox, &whole_files).await
}

/// A repo's own tests rest on its helpers and fixtures, and some runners load a mock unasked.
fn supports_tests(path: &str, applied: &Applied) -> bool {
    let is_mock = path.split('/').any(|folder| folder == "__mocks__");
    applied.tests.contains(path) && (is_mock || applied.altered.contains(path))
}

/// `None` unless the patch's change to this file is one to the runner's settings.
async fn changed_settings(sandbox: &Sandbox, path: &str) -> Result<Option<Settings>> {
    if files::is_runner_file(path) {
        return Ok(Some(Settings::WholeFile));
    }
    let Some(manifest) = Manifest::at(path) else { return Ok(None) };
    let upstream = read(sandbox, &format!("{BASE}/{path}")).await?.unwrap_or_default();
    Ok(match read(sandbox, &format!("{REPO}/{path}")).await? {
        None => manifest.restore_settings(&upstream, "").map(|_| Settings::WholeFile),
        Some(patched) if patched.len() >= TEXT_FILE_BYTES => Some(Settings::WholeFile),
        Some(patched) => {
            manifest.restore_settings(&upstream, &patched).map(|restored| Settings::Part { restored })
        }
    })
}

async fn read(sandbox: &Sandbox, path: &str) -> Result<Option<String>> {
    let start = sandbox.read_start(path, TEXT_FILE_BYTES).await?;
    Ok(start.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
}

async fn write(sandbox: &Sandbox, path: &str, text: String) -> Result<()> {
    sandbox.text(&Command::script(r#"rm -f -- "$1" && cat >"$1""#).args([path]).stdin(text)).await?;
    Ok(())
}
