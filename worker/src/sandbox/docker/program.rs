//! The user's own `docker` or `podman` program. It knows their registries' logins, wherever those are kept, and
//! `docker` has the client that BuildKit needs.

use std::process::Stdio;

use anyhow::{Result, bail};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::engine::Engine;

/// Enough of a program's output to show why it failed.
pub const LAST_LINES: usize = 25;

/// `docker`, aimed at this engine.
pub fn docker(engine: &Engine) -> Command {
    let mut command = Command::new("docker");
    // The certificates of a context come only with the context, which the program finds as we did.
    if engine.address.tls.is_none() {
        command.env("DOCKER_HOST", &engine.address.host).env_remove("DOCKER_CONTEXT");
    }
    command
}

/// The program that comes with this engine or else the other, if one is installed.
pub async fn for_pulling(engine: &Engine) -> Option<Command> {
    if engine.is_podman && succeeds(Command::new("podman").arg("--version")).await {
        let mut podman = Command::new("podman");
        podman.args(["--url", &engine.address.host]);
        return Some(podman);
    }
    succeeds(docker(engine).arg("--version")).await.then(|| docker(engine))
}

pub async fn succeeds(command: &mut Command) -> bool {
    run(command, &[]).await.is_ok()
}

/// The error is the end of what the program said.
pub async fn run(command: &mut Command, input: &[u8]) -> Result<()> {
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
    // A group of its own keeps a terminal's Ctrl-C from looking like a failed build.
    let mut process = command.process_group(0).kill_on_drop(true).spawn()?;
    let stdin = process.stdin.take();
    let send = async move { stdin?.write_all(input).await.ok() };
    let output = tokio::join!(send, process.wait_with_output()).1?;
    if output.status.success() {
        return Ok(());
    }
    let said = String::from_utf8_lossy(&output.stderr);
    let lines: Vec<&str> = said.trim().lines().collect();
    bail!("{}", lines[lines.len().saturating_sub(LAST_LINES)..].join("\n"))
}
