//! The host's end of the conversation with a sandbox's supervisor (`docker/sandbox/supervisor.cjs`).

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::Engine;
use bytes::Bytes;
use flow_bench_base::bundle::Bundle;
use flow_bench_base::digest::Digest;
use flow_bench_base::limits;
use flow_bench_base::text::json_line;
use flow_bench_protocol::job::Fault;
use http::{HeaderMap, Method, Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::client::conn::http2::{self, SendRequest};
use hyper::upgrade::Upgraded;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio_util::task::AbortOnDropHandle;

use super::backend::{Backend, Container, Purpose, Spec};
use super::command::{Command, Exit};
use super::layout::WRITABLE;
use crate::failure::blame;

/// Where a CLI in a sandbox finds the gateway.
pub const MODEL_URL: &str = "http://127.0.0.1:47811";

/// For the harness's own commands, which take milliseconds unless the sandbox is broken.
pub const PATIENCE: Duration = Duration::from_secs(300);
/// A folder with less room than this is full: what is left after a failed write may be a few pages.
const LEAST_ROOM_KIB: u64 = 64;
pub const STARVED: &str = "the machine ran out of memory; give it more, or run fewer runs at a time";
const GONE: &str = "the sandbox stopped: it ran out of memory, or something in it killed its main process";

pub struct Sandbox {
    sender: SendRequest<Full<Bytes>>,
    container: Box<dyn Container>,
    hidden_files: Bundle,
    next_process: AtomicU32,
    _connection: AbortOnDropHandle<hyper::Result<()>>,
}

/// A running command. Dropping it kills the command.
pub struct Process {
    id: u32,
    output: Incoming,
    exit: Option<Exit>,
}

/// Hands out the connections that a sandbox makes to [`MODEL_URL`].
pub struct ModelPort(SendRequest<Full<Bytes>>);

impl Sandbox {
    pub async fn start(backend: &dyn Backend, spec: &Spec<'_>) -> Result<Self> {
        let launched = backend.launch(spec).await.context("could not start a sandbox")?;
        let hidden_files = match spec.purpose {
            Purpose::Verify { hidden, .. } => hidden.clone(),
            Purpose::SetUp | Purpose::Empty | Purpose::Work { .. } => Bundle::default(),
        };
        let pipe = TokioIo::new(tokio::io::join(launched.stdout, launched.stdin));
        let greet = async {
            let (mut sender, connection) = http2::Builder::new(TokioExecutor::new())
                .initial_stream_window_size(1 << 20)
                .initial_connection_window_size(16 << 20)
                .max_header_list_size(64 << 10)
                .handshake(pipe)
                .await?;
            let connection = AbortOnDropHandle::new(tokio::spawn(connection));
            sender.send_request(Request::post("http://sandbox/hello").body(Full::default())?).await?;
            anyhow::Ok((sender, connection))
        };
        let sandbox = match tokio::time::timeout(PATIENCE, greet)
            .await
            .unwrap_or_else(|late| Err(late.into()))
        {
            Ok((sender, connection)) => Self {
                sender,
                container: launched.container,
                hidden_files,
                next_process: AtomicU32::new(0),
                _connection: connection,
            },
            Err(error) => bail!("the sandbox did not start ({error}): {}", launched.container.remove().await),
        };
        if let Some(check) = launched.check
            && !sandbox.run(&check.command, limits::LOG_BYTES, PATIENCE).await?.0.success()
        {
            sandbox.remove().await;
            return Err(blame(Fault::Refused, check.problem));
        }
        Ok(sandbox)
    }

    /// What it has under `/hidden`.
    pub fn hidden_files(&self) -> &Bundle {
        &self.hidden_files
    }

    pub async fn spawn(&self, command: &Command) -> Result<Process> {
        let id = self.next_process.fetch_add(1, Ordering::Relaxed);
        let body = [json_line(command).as_bytes(), &command.stdin].concat();
        let response = self.post(&format!("exec/{id}"), body.into()).await?;
        Ok(Process { id, output: response.into_body(), exit: None })
    }

    /// Runs a command to its end, keeping at most `limit` bytes of output; more is an error.
    pub async fn run(&self, command: &Command, limit: usize, patience: Duration) -> Result<(Exit, Vec<u8>)> {
        self.run_within(command, limit, patience).await?.with_context(|| too_large(limit))
    }

    /// `None` if the command prints more than `limit`, which ends it.
    async fn run_within(
        &self,
        command: &Command,
        limit: usize,
        patience: Duration,
    ) -> Result<Option<(Exit, Vec<u8>)>> {
        let collect = async {
            let mut process = self.spawn(command).await?;
            let mut stdout = Vec::new();
            while let Some(chunk) = process.read().await? {
                if stdout.len() + chunk.len() > limit {
                    return Ok(None);
                }
                stdout.extend_from_slice(&chunk);
            }
            Ok(Some((process.exit()?, stdout)))
        };
        let late = |_| anyhow!("it did not end within {} s", patience.as_secs());
        tokio::time::timeout(patience, collect).await.map_err(late)?
    }

    /// The output of one of the harness's own commands, which must succeed.
    pub async fn output(&self, command: &Command, limit: usize) -> Result<Vec<u8>> {
        self.output_within(command, limit).await?.with_context(|| too_large(limit))
    }

    /// As [`Self::output`], but `None` if it is longer than `limit`.
    pub async fn output_within(&self, command: &Command, limit: usize) -> Result<Option<Vec<u8>>> {
        let Some((exit, stdout)) = self.run_within(command, limit, PATIENCE).await? else { return Ok(None) };
        ensure!(exit.success(), "the command {exit}");
        Ok(Some(stdout))
    }

    pub async fn text(&self, command: &Command) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.output(command, limits::DIFF_BYTES).await?).into_owned())
    }

    /// A regular file's content; `None` if there is no such file.
    pub async fn read(&self, path: &str, limit: usize) -> Result<Option<Vec<u8>>> {
        let read = Command::script(r#"[ -f "$1" ] && exec cat -- "$1""#).args([path]).cwd("/");
        let (exit, content) =
            self.run(&read, limit, PATIENCE).await.with_context(|| format!("could not read {path}"))?;
        Ok(exit.success().then_some(content))
    }

    /// As [`Self::read`], but a longer file is cut.
    pub async fn read_start(&self, path: &str, bytes: usize) -> Result<Option<Vec<u8>>> {
        let head =
            Command::script(r#"[ -f "$1" ] && exec head -c "$2" -- "$1""#).args([path, &bytes.to_string()]);
        let (exit, content) = self.run(&head.cwd("/"), bytes, PATIENCE).await?;
        Ok(exit.success().then_some(content))
    }

    /// The sandbox's folders that have reached `resources.disk_mb`.
    pub async fn full_folders(&self) -> Result<Vec<&'static str>> {
        let listing =
            self.text(&Command::new(["df", "-k", "--output=avail"]).args(WRITABLE).cwd("/")).await?;
        let mut full = Vec::new();
        for (folder, room) in WRITABLE.into_iter().zip(listing.lines().skip(1)) {
            if room.trim().parse::<u64>()? < LEAST_ROOM_KIB {
                full.push(folder);
            }
        }
        Ok(full)
    }

    /// Whether processes were killed for memory though the sandbox never reached its own limit.
    pub async fn was_starved(&self, exit: &Exit) -> bool {
        // Cgroups of version 2 count `oom`. Version 1 has a `failcnt`, which recent kernels leave at 0 where swap
        // is limited too, so there the peak decides.
        let reached_its_limit = "cd /sys/fs/cgroup; grep -qs '^oom [1-9]' memory.events || { cd memory && \
            [ $(($(<memory.max_usage_in_bytes) / 98)) -ge $(($(<memory.limit_in_bytes) / 100)) ]; } || echo no";
        exit.memory_kills > 0
            && self
                .text(&Command::script(reached_its_limit).cwd("/"))
                .await
                .is_ok_and(|said| said.trim() == "no")
    }

    pub async fn upload(&self, folder: &str, files: &Bundle) -> Result<()> {
        let unpack = Command::script(r#"mkdir -p -- "$1" && exec tar -x -C "$1""#).args([folder]);
        self.text(&unpack.stdin(files.to_tar())).await.with_context(|| format!("could not fill {folder}"))?;
        Ok(())
    }

    /// `signal` is a name such as `SIGINT`.
    pub async fn signal(&self, process: &Process, signal: &str) -> Result<()> {
        self.post(&format!("signal/{}/{signal}", process.id), Bytes::new()).await.map(drop)
    }

    /// Kills every command and all that they left running.
    pub async fn reap(&self) -> Result<()> {
        self.post("reap", Bytes::new()).await.map(drop)
    }

    /// Opens a port that leads where [`MODEL_URL`] does. A sandbox on the host's network may not own that one.
    pub async fn open_port(&self) -> Result<u16> {
        let response = self.post("listen", Bytes::new()).await?;
        Ok(response.headers().get("x-port").context("the sandbox opened no port")?.to_str()?.parse()?)
    }

    pub fn model_port(&self) -> ModelPort {
        ModelPort(self.sender.clone())
    }

    pub async fn save(&self, environment: &Digest, about: &str) -> Result<()> {
        self.container.save(environment, about).await
    }

    /// Dropping a sandbox ends it too, but without waiting.
    pub async fn remove(self) {
        self.container.remove().await;
    }

    async fn post(&self, path: &str, body: Bytes) -> Result<Response<Incoming>> {
        let request = Request::post(format!("http://sandbox/{path}")).body(Full::new(body))?;
        let response = tokio::time::timeout(PATIENCE, self.sender.clone().send_request(request)).await;
        response.context("the sandbox does not answer")?.map_err(|_| anyhow!(GONE))
    }
}

impl Process {
    /// The next piece of stdout; `None` once the command has ended. It is safe to cancel.
    pub async fn read(&mut self) -> Result<Option<Bytes>> {
        while let Some(frame) = self.output.frame().await {
            match frame.map_err(|_| anyhow!(GONE))?.into_data() {
                Ok(chunk) => return Ok(Some(chunk)),
                Err(frame) => self.exit = frame.trailers_ref().map(exit_from),
            }
        }
        Ok(None)
    }

    pub fn exit(self) -> Result<Exit> {
        self.exit.context(GONE)
    }
}

impl ModelPort {
    /// Fails once the sandbox is gone.
    pub async fn accept(&mut self) -> Result<Upgraded> {
        let request = Request::builder().method(Method::CONNECT).uri("model:80").body(Full::default())?;
        Ok(hyper::upgrade::on(self.0.send_request(request).await?).await?)
    }
}

fn too_large(limit: usize) -> String {
    format!("it is larger than {}", limits::describe(limit))
}

fn exit_from(trailers: &HeaderMap) -> Exit {
    let field = |name: &str| trailers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let stderr = base64::engine::general_purpose::STANDARD.decode(field("x-stderr")).unwrap_or_default();
    Exit {
        code: field("x-code").parse().ok(),
        signal: Some(field("x-signal")).filter(|signal| !signal.is_empty()).map(Into::into),
        stderr: String::from_utf8_lossy(&stderr).into_owned(),
        memory_kills: field("x-memory-kills").parse().unwrap_or(0),
    }
}
