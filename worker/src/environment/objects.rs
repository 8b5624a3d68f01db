//! Gives a sandbox its own task's part of the git pack that tasks share. No agent has touched any of it.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use flow_bench_base::digest::Digest;
use flow_bench_protocol::job::{Fault, Objects};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Child;
use tokio::sync::Mutex;

use crate::failure::blame;
use crate::link::Link;
use crate::sandbox::scratch::{self, Scratch};
use crate::sandbox::{Command, PATIENCE, Sandbox};

/// Where `set-up.sh` looks for them.
const PACK_IN_SANDBOX: &str = "/harness/objects.pack";
const PIECE_BYTES: u64 = 4 << 20;
/// A suite may have several repos, and a worker may serve several batches.
const STORES_KEPT: usize = 8;

pub struct ObjectStores {
    folder: PathBuf,
    /// A bare repo for each pack, the latest last.
    stores: Mutex<VecDeque<(Digest, Arc<Scratch>)>>,
}

impl ObjectStores {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, stores: Mutex::default() }
    }

    pub async fn send(&self, objects: &Objects, sandbox: &Sandbox, link: &Link) -> Result<()> {
        let store = self.store(&objects.pack, link).await?;
        // Without `--thin`, a delta is kept only if its base is sent too.
        let pack = ["pack-objects", "--revs", "--stdout", "--quiet", "--window=0"];
        let mut git = start_git(store.path(), &pack, (objects.trees.join("\n") + "\n").as_bytes()).await?;
        let mut output = git.stdout.take().context("no stdout")?;
        loop {
            let mut piece = Vec::new();
            if (&mut output).take(PIECE_BYTES).read_to_end(&mut piece).await? == 0 {
                return finish(git).await;
            }
            let append = Command::script(r#"cat >>"$1""#).args([PACK_IN_SANDBOX]).stdin(piece);
            let (exit, _) = sandbox.run(&append, 0, PATIENCE).await?;
            if !exit.success() {
                return Err(blame(Fault::Input, format!("copying the repo {exit}")));
            }
        }
    }

    pub async fn clear(&self) {
        self.stores.lock().await.clear();
    }

    pub fn sweep(&self) {
        scratch::sweep(&self.folder);
    }

    async fn store(&self, pack: &Digest, link: &Link) -> Result<Arc<Scratch>> {
        let mut stores = self.stores.lock().await;
        if let Some((_, store)) = stores.iter().find(|(known, _)| known == pack) {
            return Ok(store.clone());
        }
        std::fs::create_dir_all(&self.folder)?;
        let store = Arc::new(Scratch::new_in(&self.folder)?);
        finish(start_git(store.path(), &["init", "--quiet", "--bare", "--template="], b"").await?).await?;
        let content = link.blob(pack).await?;
        finish(start_git(store.path(), &["index-pack", "--stdin"], &content).await?).await?;
        if stores.len() == STORES_KEPT {
            stores.pop_front();
        }
        stores.push_back((pack.clone(), store.clone()));
        Ok(store)
    }
}

/// Each command used here reads all of its input before it prints.
async fn start_git(repo: &Path, args: &[&str], input: &[u8]) -> Result<Child> {
    let mut git = tokio::process::Command::new("git");
    git.args(["-c", "core.packedGitWindowSize=16m", "-c", "core.packedGitLimit=64m"]).args(args);
    git.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    git.env("GIT_DIR", repo).env("GIT_CONFIG_NOSYSTEM", "1");
    git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let started = git.process_group(0).kill_on_drop(true).spawn();
    let mut git = started.map_err(|error| {
        blame(Fault::Refused, format!("a task with a `base` needs git on the worker: {error}"))
    })?;
    // If it has stopped reading, its exit status says why.
    let _ = git.stdin.take().context("no stdin")?.write_all(input).await;
    Ok(git)
}

async fn finish(git: Child) -> Result<()> {
    let output = git.wait_with_output().await?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "git could not read the repo's objects: {}", said.trim());
    Ok(())
}
